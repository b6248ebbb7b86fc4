"""A fault as it is followed from run to run: what it takes to clear it, and what a technician needs to find it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, Optional

from .benchmark import Transport
from .findings import Finding
from .sign_off import PlanCriteria
from .topology import Link

FaultState = Literal["open", "accepted", "cleared"]


@dataclass(frozen=True)
class Workload:
    """What one experiment asked of the fabric, whichever hosts it ran on."""

    name: str
    transport: Transport
    is_scan: bool
    entries: tuple[dict[str, Any], ...]  # Of each traffic entry, the settings that decide what it can show.
    duration_s: float  # In a scan, of each pair's turn.
    floor_percent: Optional[float] = None
    floor_gbps: Optional[float] = None
    sensitivity_percent: Optional[float] = None
    is_cover: bool = False


@dataclass(frozen=True)
class Standard:
    """What a later run must do before it counts as having looked for a fault. `campaign/clearing.py` applies it."""

    # Where. A port is named by its key, which `campaign/sight.py` explains.
    hosts: tuple[str, ...] = ()
    ports: dict[str, str] = field(default_factory=dict)  # Each with its host.
    port_counts: dict[str, int] = field(default_factory=dict)  # How many ports a host had, or should have.
    links: tuple[Link, ...] = ()  # Between switches.
    switches: tuple[str, ...] = ()
    plugged: tuple[str, ...] = ()  # Hosts that need only be in the topology, since no more was known of them.
    is_path: bool = False  # Its ports must talk to each other.
    # How.
    transport: Optional[Transport] = None  # The checks before a run depend on it.
    needs_topology: bool = False
    plan: Optional[PlanCriteria] = None  # The one that showed it. A later plan must say as much of its place.
    signals: dict[str, int] = field(default_factory=dict)  # What must be read again at each end of its link.
    workload: Optional[Workload] = None  # The one that showed it. None: it needs no traffic.
    needs_same_workload: bool = False
    needs_both_ways: bool = False
    uplinks: Optional[str] = None  # The id of a leaf's or a pod's uplinks that must be filled.
    watch_s: float = 0  # For a fault that comes and goes: how long its place carried traffic, and how much.
    watch_bytes: int = 0
    # Against what.
    checks: tuple[str, ...] = ()
    baseline: Optional[str] = None  # Its folder's name.
    tolerance_percent: Optional[float] = None
    repeats: int = 1
    strict: bool = False
    measured_gbps: Optional[float] = None
    expected_gbps: Optional[float] = None
    least_gbps: Optional[float] = (
        None  # `expected_gbps`, less what the run that found it could not tell apart.
    )
    link_gbps: Optional[float] = None
    pcie_gt_per_s: Optional[float] = None  # Of all lanes together.
    fellows: tuple[str, ...] = ()  # Hosts that had the same fault, and so are no yardstick for it.


@dataclass(frozen=True)
class Location:
    rack: Optional[str] = None
    unit: Optional[int] = None  # Its height in the rack, counted from the floor.


@dataclass(frozen=True)
class PartEnd:
    """Where a person finds one end of a cable, or a part."""

    device: str
    port: str = ""
    rack: Optional[str] = None
    unit: Optional[int] = None


@dataclass(frozen=True)
class PhysicalPart:
    """A cable with both its ends, or with one end a card, a host or a switch."""

    a: Optional[PartEnd] = None  # None: the fault is in no one part.
    b: Optional[PartEnd] = None
    label: str = ""
    serial: str = ""
    guid: str = ""  # This and the next are of the host's port.
    pci_address: str = ""


@dataclass(frozen=True)
class OpenFault:
    """A fault, with every standard that it has yet to be cleared to."""

    finding: Finding  # As it was last seen.
    standards: tuple[Standard, ...]


@dataclass(frozen=True)
class Repair:
    """One row of the repair list: a place, and its latest fault."""

    id: str
    state: FaultState
    symptom: str
    action: str
    next_action: str
    message: str
    part: PhysicalPart
    found_in: str  # The name of a run's folder.
    times_seen: int
    note: str  # Why it is still open, how it was cleared, or why it was accepted.
    suspected: bool = False
    came_back: int = 0  # How often a fault here was cleared before this one.
    other_ids: tuple[str, ...] = ()  # Further faults of the same place, in the same state.
    bad_hosts: tuple[str, ...] = ()  # Those that it is a reason to drain.
