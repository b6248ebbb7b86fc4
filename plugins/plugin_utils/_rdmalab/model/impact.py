"""What the rest of an experiment did to one entry: its numbers under load, against those of its idle run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional


@dataclass(frozen=True)
class Factor:
    """One metric of the entry's total. `factor` is `loaded` divided by `idle`."""

    metric: str  # As `expect` names it.
    idle: float
    loaded: float
    factor: float


@dataclass(frozen=True)
class Load:
    """Another entry of the experiment."""

    entry: str
    traffic_class: int
    service_level: int
    gbps: Optional[float]


@dataclass(frozen=True)
class CongestionCounter:
    """How much a pause or ECN counter rose, added over ports. Null: none of them has it, or it was stuck or reset."""

    counter: str
    idle: Optional[int]  # This and the next are on the probe's ports.
    loaded: Optional[int]
    on_load_ports: Optional[int]  # On the ports that only the load used.


@dataclass(frozen=True)
class Impact:
    """One entry under load, against the same entry running alone."""

    experiment: int  # This and the next are places in Results.experiments.
    idle_experiment: int
    entry: str
    traffic_class: int
    dscp: int
    service_level: int
    factors: tuple[Factor, ...]  # The one that says most about this kind of entry comes first.
    problem: Optional[str]  # Why there are no factors.
    loads: tuple[Load, ...]
    counters: tuple[CongestionCounter, ...]
