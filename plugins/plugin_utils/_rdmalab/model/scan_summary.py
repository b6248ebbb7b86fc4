"""What a scan held its flows to, and how much it could see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

from .topology import Link


@dataclass(frozen=True)
class LinkResult:
    """One direction of a cable between two switches."""

    link: Link
    # The traffic that it carried, as a percentage of what a healthy link would have. None: it was not tested.
    percent: Optional[float]


@dataclass(frozen=True)
class UplinkResult:
    """The uplinks of a leaf or a pod, taken together, in the steps that filled them."""

    place: str  # As a finding's `place.id`.
    percent: float  # Of what they should have carried, in the slower direction.


@dataclass(frozen=True)
class ScanSummary:
    """What a scan held its flows to, and how much it could see."""

    # The floor in force, as a share of what a flow's path can carry or as a rate. Without either, flows were
    # only compared with each other.
    floor_percent: Optional[float] = None
    floor_gbps: Optional[float] = None
    sensitivity_percent: Optional[float] = None
    # The smallest loss of rate that would have been reported. None: no healthy flow was measured.
    smallest_fault_percent: Optional[float] = None
    links: tuple[LinkResult, ...] = ()  # Every switch link of the topology.
    uplinks: tuple[UplinkResult, ...] = ()  # Only those that no known route has tested link by link.
