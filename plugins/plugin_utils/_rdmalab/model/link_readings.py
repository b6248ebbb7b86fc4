"""What the tools on hosts and switches said about their links, at discovery and around a run's load."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, Optional

# `kernel` is sysfs, ethtool and tc. Each source has counters of its own, which may have been cleared at other times.
ReadingSource = Literal["mlxlink", "kernel", "ibqueryerrors", "snmp"]


@dataclass(frozen=True)
class EndReading:
    """What one source said about one end of a link, at one moment."""

    machine: str  # A name in the inventory, or an InfiniBand switch's GUID.
    port: str  # On a host, such as `mlx5_0:1`, or its interface where the device is not known.
    source: ReadingSource
    on_host: bool = False
    counters: dict[str, int] = field(default_factory=dict)  # By any name that `signal_of` knows.
    stuck: tuple[str, ...] = ()  # Those at their maximum, which can rise no further.
    stated_ber: dict[str, float] = field(default_factory=dict)  # The tool's own averages, by counter.
    clock_s: Optional[float] = None  # When it was read, on the clock of the machine that read it.
    age_s: Optional[float] = None  # How long the counters have run.
    changed_s: Optional[float] = None  # At what age the link last went up or down.
    is_up: Optional[bool] = None
    gbps: Optional[float] = None
    supported_gbps: Optional[float] = None  # The most that both the port and its cable can do.
    light_dbm: Optional[float] = None  # Received on the weakest lane.
    low_alarm_dbm: Optional[float] = None
    serial: Optional[str] = None
    peer: Optional[str] = None  # What it is plugged into, as in Switch.neighbours.
    netdev: Optional[str] = None
    port_guid: Optional[str] = None
    pci_address: Optional[str] = None


@dataclass(frozen=True)
class Sweep:
    """Every end that could be read at one moment."""

    ends: tuple[EndReading, ...] = ()
    problems: tuple[str, ...] = ()  # Whole sentences on what could not be read.


@dataclass(frozen=True)
class LinkReadings:
    saved: Sweep = field(default_factory=Sweep)  # What the topology's folder held.
    before: Optional[Sweep] = None  # None if the run was not to read the links.
    after: Optional[Sweep] = None  # None also until they have been read.
    # By their seconds into the run. Each is loaded when it is needed, since a large fabric's would fill the memory.
    during: Mapping[int, Callable[[], Sweep]] = field(default_factory=dict)
    earlier: Optional[LinkReadings] = None  # Those of the run that this one resumes.

    @property
    def in_order(self) -> Iterator[Sweep]:
        """Those that were taken for this run itself."""
        yield from filter(None, [self.before])
        yield from (self.during[at_s]() for at_s in sorted(self.during))
        yield from filter(None, [self.after])

    @property
    def is_pending(self) -> bool:
        return self.before is not None and self.after is None
