"""What results.json has of an entry with `on_error: reconnect`. Times are from the start that all hosts share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional

from .fleet import Endpoint


@dataclass(frozen=True)
class FlowOutage:
    """From one flow's last completed operation to its first after it was connected again."""

    from_: Endpoint
    to: Endpoint
    entry: str
    start_s: float
    length_s: float
    recovered: bool  # If not, it lasts to the end of what was measured.
    cause: str


@dataclass(frozen=True)
class Outage:
    """Flows that stopped together and share a port, from the first one's start to the last one's end."""

    start_s: float
    time: Optional[float]  # Its start, as Unix time on the control node.
    length_s: float
    recovered: bool
    flows: tuple[FlowOutage, ...]

    @property
    def ports(self) -> frozenset[Endpoint]:
        return frozenset(end for flow in self.flows for end in (flow.from_, flow.to))


@dataclass(frozen=True)
class PortIncident:
    """A device event, or a rise of an error counter."""

    at_s: float
    name: str
    count: int


@dataclass(frozen=True)
class PortTimeline:
    """One port through the run. The lists run side by side, with an item for each interval."""

    host: str
    rail: int
    ends_s: tuple[float, ...]  # Each interval begins where the one before it ends.
    from_gbps: tuple[Optional[float], ...]  # Of the flows that have the port as their `from`.
    to_gbps: tuple[Optional[float], ...]
    p50_us: tuple[Optional[float], ...]
    p99_us: tuple[Optional[float], ...]
    counters: dict[str, tuple[int, ...]] = field(default_factory=dict)  # Only those that rose.
    incidents: tuple[PortIncident, ...] = ()

    @property
    def port(self) -> Endpoint:
        return Endpoint(self.host, self.rail)


@dataclass(frozen=True)
class HostAbsence:
    """A part of a burn-in that went on without one host."""

    host: str
    start_s: float
    time: Optional[float]  # Its start, as Unix time on the control node.
    length_s: float
    rejoined: bool  # If not, it lasts to the end.
