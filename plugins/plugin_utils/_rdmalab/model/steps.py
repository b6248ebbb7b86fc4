"""Work whose later trials depend on how the earlier ones went."""

from __future__ import annotations

from collections.abc import Generator, Sequence

from .plan import Trial
from .record import Outcome

# Yields trials on disjoint hosts, to run at the same time, and is sent outcomes in the same order.
# An outcome has measurements only if its trial `steers`.
Steps = Generator[Sequence[Trial], Sequence[Outcome], None]


class Unawaited(list[Trial]):
    """A step whose outcomes the next step does not depend on.

    Whoever runs it may ask for the next step while it is running, and send its outcomes with those of a later one.
    """
