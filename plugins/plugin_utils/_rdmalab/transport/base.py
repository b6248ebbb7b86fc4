"""What a transport is given, and what it must do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from ..engine.worker import Worker
from ..model.assignment import QueuePair


@dataclass(frozen=True)
class Offer:
    """What one end of a queue pair tells the other."""

    number: int = 0  # The QP's number, or the tcp port that it listens on.
    address: int = 0
    keys: tuple[int, ...] = ()  # Remote keys, or the secret that admits a tcp connection.


class Connections(Protocol):
    def create(self, worker: Worker) -> Iterator[tuple[QueuePair, Offer]]:
        """Make the worker's resources, and point the engine's structures at them."""

    def connect(self, offers: Mapping[tuple[int, bool], Offer]) -> None:
        """The peers' offers are by queue pair id, and by whether their end dials."""

    def close(self) -> None: ...
