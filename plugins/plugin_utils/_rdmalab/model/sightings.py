"""What a follower tells as it happens, in a trial whose flows reconnect. Times are from the trial's agreed start."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Optional

_MOST_SAMPLES, _SHORTEST_SAMPLE_S = 120, 5


def sample_step_s(length_s: float) -> int:
    """How often each port is sampled in a trial of this length."""
    return max(_SHORTEST_SAMPLE_S, math.ceil(length_s / _MOST_SAMPLES))


@dataclass(frozen=True)
class Break:
    """One flow's outage. It is told when it is noticed, and again with its length when the flow is back."""

    flow: int
    start_s: float  # When the queue pair that failed last completed an operation.
    cause: str
    length_s: Optional[float] = None


@dataclass(frozen=True)
class FlowErrors:
    """Errors that began no outage, such as corrupt data."""

    flow: int
    at_s: float
    error: str  # An ErrorClass.
    count: int


@dataclass(frozen=True)
class PortRise:
    """A device reported an event, or an error counter rose."""

    rail: int
    at_s: float
    name: str
    count: int  # Since the last one of that name.


@dataclass(frozen=True)
class PortSample:
    """One port, since its last sample."""

    rail: int
    end_s: float
    p50_us: Optional[float] = None  # This and the next are of the operations that it posted.
    p99_us: Optional[float] = None
    counters: dict[str, int] = field(default_factory=dict)  # The rises of those that do not count traffic.


@dataclass(frozen=True)
class Sightings:
    breaks: tuple[Break, ...] = ()
    errors: tuple[FlowErrors, ...] = ()
    rises: tuple[PortRise, ...] = ()
    samples: tuple[PortSample, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence[Sightings]) -> Sightings:
        """Each break once, as it was last told."""
        breaks = {(one.flow, one.start_s): one for part in parts for one in part.breaks}
        return cls(
            tuple(breaks.values()),
            tuple(one for part in parts for one in part.errors),
            tuple(one for part in parts for one in part.rises),
            tuple(one for part in parts for one in part.samples),
        )
