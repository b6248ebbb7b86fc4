"""Work whose later trials depend on how the earlier ones went."""

from __future__ import annotations

from collections.abc import Generator, Sequence

from .plan import Trial
from .record import Outcome

# Yields trials on disjoint hosts, to run at the same time, and is sent their outcomes in the same order.
# An outcome has measurements only if its trial `steers`.
Steps = Generator[Sequence[Trial], Sequence[Outcome], None]
