"""What every transport must do for a trial."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Protocol

from ..engine.handles import Handles, Workspace
from ..model.assignment import QueuePair
from ..model.queue_pair_attributes import Attributes, QueuePairEnd


class Connections(Protocol):
    def create(self, workspace: Workspace) -> Iterator[tuple[QueuePair, Attributes]]:
        """Make the job's resources, and yield what the peers need to know."""

    def connect(self, peers: Mapping[QueuePairEnd, Attributes]) -> None:
        """Connect every queue pair that `create` made, given the attributes of the other ends."""

    def handles(self, workspace: Workspace) -> Handles:
        """What the engine needs to use that job's connections."""

    def close(self) -> None: ...
