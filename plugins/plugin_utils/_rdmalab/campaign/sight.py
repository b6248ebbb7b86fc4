"""What one run could see: its ports and cables, and the traffic that each of them carried.

It is a small part of the run's results, and is kept in columns, so that a hundred runs of 8,192 ports are read in
seconds. A port's *key* names it in every run. That is its host and its PCI address, since the kernel numbers devices
anew when a card is missing, and so do we with rails. A port without an address of its own goes by its device.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

from ..model.benchmark import Transport
from ..model.faults import IN_A_HOST
from ..model.fleet import Endpoint, Host, device_port_name
from ..model.open_faults import Workload
from ..model.results import EntryResult, ExperimentResult, Results
from ..model.scan_summary import ScanSummary
from ..model.sign_off import PlanCriteria
from ..model.topology import Link, LinkEnd
from ..results.names import setting_name

# The settings of an entry that decide which faults it can show. The others say where it runs, or are left to planning.
_TELLING = (
    "pattern", "bidirectional", "burst", "rate", "connection", "queue_pairs", "threads", "validate", "memory",
    "to_memory", "mtu", "service_level", "traffic_class",
)  # fmt: skip


class Read(enum.IntFlag):
    TOTALS = 1
    RISES = 2  # Before and after the load.
    LIGHT = 4
    RAW_ERRORS = 8


@dataclass(frozen=True)
class PortTable:
    """The lists run side by side, with an item for each port. Over tcp, each of a host's addresses is a port."""

    keys: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    over_verbs: list[bool] = field(default_factory=list)
    working: list[bool] = field(default_factory=list)
    guids: list[Optional[str]] = field(default_factory=list)
    boards: list[Optional[str]] = field(default_factory=list)
    firmware: list[Optional[str]] = field(default_factory=list)
    link_gbps: list[Optional[float]] = field(default_factory=list)
    pcie_gt_per_s: list[Optional[float]] = field(default_factory=list)
    switch_ports: list[Optional[str]] = field(default_factory=list)
    errors: list[int] = field(default_factory=list)  # What its own counters of loss and damage rose by.


@dataclass(frozen=True)
class Exposure:
    """One experiment. The lists from `ports` to `partners` run side by side, for the ports that moved traffic."""

    workload: Workload
    hosts: tuple[str, ...]
    passed_checks: tuple[str, ...]
    smallest_fault_percent: Optional[float]
    ports: list[int]  # Their places in the PortTable.
    seconds: list[float]
    moved_bytes: list[int]
    # Its best flow in its slower direction. That is its own rate, since the others may have been held back elsewhere.
    best_gbps: list[float]
    both_ways: list[bool]
    partners: list[list[int]]  # Only those with a later place in the PortTable.
    # In a scan, what each of `Sight.link_ends` sent, as a percentage of a healthy link's. None: it was not loaded.
    link_percents: list[Optional[float]]
    filled_uplinks: tuple[str, ...]  # The ids of the places that it filled together, where it knew no routes.

    @functools.cached_property
    def row_of(self) -> dict[int, int]:
        return {port: row for row, port in enumerate(self.ports)}

    @functools.cached_property
    def usual_gbps(self) -> float | None:
        rates = [gbps for gbps in self.best_gbps if gbps]
        return statistics.median(rates) if rates else None


@dataclass(frozen=True)
class Sight:
    transport: Transport  # The one that it preferred.
    followers: tuple[str, ...]
    racks: dict[str, Optional[str]]  # Of every host that joined.
    kernels: dict[str, Optional[str]]
    ports: PortTable
    switches: tuple[str, ...]
    link_ends: list[str]  # The two ends of each cable between switches follow each other.
    exposures: tuple[Exposure, ...]
    plugged: tuple[str, ...] = ()  # The hosts whose cables it knew.
    plan: Optional[PlanCriteria] = None
    # These three are only of links whose own ends were read. Ends are named as in `link_ends`.
    signals: dict[str, int] = field(default_factory=dict)  # What was read there, as the bits of `Read`.
    link_errors: dict[str, int] = field(
        default_factory=dict
    )  # The errors and flaps at each end that was watched.
    counted_links: list[int] = field(
        default_factory=list
    )  # Those of `link_ends` whose counters showed the load.

    @functools.cached_property
    def port_at(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.ports.keys)}

    @functools.cached_property
    def ports_of(self) -> dict[tuple[str, bool], list[int]]:
        """By the host, and whether they are its RDMA ports."""
        found = defaultdict(list)
        for place, owner in enumerate(zip(self.ports.hosts, self.ports.over_verbs)):
            found[owner].append(place)
        return dict(found)

    @functools.cached_property
    def _end_at(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.link_ends)}

    def carried(self, exposure: Exposure) -> set[int]:
        """The places in `link_ends` that a scan loaded, by its routes or by the switches' counters."""
        routed = {place for place, percent in enumerate(exposure.link_percents) if percent is not None}
        return routed.union(self.counted_links) if exposure.workload.is_scan else set()

    def place_of(self, link: Link) -> int | None:
        """The place in `link_ends` of the port that it leaves from, if the topology has that cable."""
        place = self._end_at.get(str(link.from_))
        return place if place is not None and self.link_ends[place ^ 1] == str(link.to) else None


class PortKeys:
    """The key of each port of one run. A rail that only stands for a missing card has none."""

    def __init__(self, fleet: Sequence[Host]) -> None:
        self.of_rails = {
            Endpoint(host.name, rail): key for host in fleet for rail, key in _keys_of(host).items()
        }

    def key(self, end: Endpoint, transport: Transport | None) -> str | None:
        return f"{end.host} tcp {end.rail}" if transport == "tcp" else self.of_rails.get(end)


def end_name(host: str, port_name: str) -> str:
    """A host's port, as the end of a cable."""
    return str(LinkEnd(port_name if ":" in port_name else f"{port_name}:1", host=host))


def _keys_of(host: Host) -> dict[int, str]:
    sharers = Counter((port.pci_address, port.number) for port in host.ports)
    return {
        rail: f"{host.name} {device_port_name(port.pci_address, port.number)}"
        if port.pci_address and sharers[port.pci_address, port.number] == 1
        else f"{host.name} {port.name}"
        for rail, port in enumerate(host.ports)
        if not port.missing
    }


def sight_of(results: Results) -> Sight:
    """`exposures` has an item for each of the run's experiments, in their order."""
    if results.is_inspection:  # It asked no host, so it has seen none.
        results = dataclasses.replace(results, followers=(), fleet=())
    table = _Table(results)
    link_ends = [
        str(end)
        for switch in results.switches
        for port, other, other_port in switch.switch_cables
        for end in (LinkEnd(port, switch.name), LinkEnd(other_port, other))
    ]
    exposures = tuple(_exposure(one, results, table, link_ends) for one in results.experiments)
    sight = Sight(
        _preferred(results),
        results.followers,
        {host.name: host.rack for host in results.fleet},
        {host.name: host.kernel for host in results.fleet},
        table.ports,
        tuple(switch.name for switch in results.switches),
        link_ends,
        exposures,
        tuple(dict.fromkeys(host for switch in results.switches for _, host, _ in switch.host_cables)),
        plan=results.criteria.plan if results.criteria else None,
    )
    _add_signals(sight, results)
    return sight


def _add_signals(sight: Sight, results: Results) -> None:
    places = {name: place for place, name in enumerate(sight.link_ends)}
    for cable in results.cables:
        for end in cable.ends:
            name = str(end)
            read = {"watched": Read.TOTALS | Read.RISES, "totals": Read.TOTALS}.get(end.state, Read(0))
            read |= Read.LIGHT if end.light_dbm is not None else 0
            read |= Read.RAW_ERRORS if end.raw_ber is not None else 0
            if read:
                sight.signals[name] = int(read)
            if end.state == "watched":
                sight.link_errors[name] = (end.errors or 0) + (end.flaps or 0)
            if cable.loaded and name in places:
                sight.counted_links.append(places[name])


class _Table:
    """Builds the PortTable. The RDMA ports are known at the start, and those of tcp once a flow has used them."""

    def __init__(self, results: Results) -> None:
        self.ports = PortTable()
        self._keys = PortKeys(results.fleet)
        self._places: dict[tuple[str, int, bool], int] = {}
        plugged = {
            Endpoint(host, rail): str(LinkEnd(port, switch.name))
            for switch in results.switches
            for port, host, rail in switch.host_cables
        }
        errors: Counter[Endpoint] = Counter()
        for change in (change for one in results.experiments for change in one.counters):
            if change.points_to in ("cable", "loss"):
                errors[Endpoint(change.host, change.rail)] += change.change or 0
        fleet = {host.name: host for host in results.fleet}
        for end, key in self._keys.of_rails.items():
            port = fleet[end.host].ports[end.rail]
            links = [link.gt_per_s * link.width for link in (port.pcie, *port.pcie_upstream) if link]
            self._add(
                end,
                True,
                keys=key,
                names=port.name,
                working=port.problem is None,
                guids=port.port_guid or port.guid,
                boards=port.board,
                firmware=port.firmware,
                link_gbps=port.link_gbps,
                pcie_gt_per_s=min(links, default=None),
                switch_ports=plugged.get(end),
                errors=errors[end],
            )
        # Only of RDMA ports, since they alone are signed for.
        self.faulty = {
            self._places.get((port.host, port.rail, True))
            for one in results.findings
            if one.severity == "error" and one.place.kind in IN_A_HOST
            for port in one.ports
        }

    def place(self, host: str, rail: int, over_verbs: bool) -> int | None:
        if (host, rail, over_verbs) not in self._places and not over_verbs:
            end = Endpoint(host, rail)
            self._add(
                end, False, keys=self._keys.key(end, "tcp"), names=f"tcp {rail}", working=True, errors=0
            )
        return self._places.get((host, rail, over_verbs))

    def _add(self, end: Endpoint, over_verbs: bool, **cells: object) -> None:
        self._places[end.host, end.rail, over_verbs] = len(self.ports.keys)
        cells.update(hosts=end.host, over_verbs=over_verbs)
        for name, column in vars(self.ports).items():
            column.append(cells.get(name))


@dataclass
class _Traffic:
    """Of one port in one experiment."""

    seconds: float = 0
    moved_bytes: int = 0
    rates_gbps: tuple[list[float], list[float]] = field(
        default_factory=lambda: ([], [])
    )  # From it, and to it.
    partners: set[int] = field(default_factory=set)


def _exposure(
    experiment: ExperimentResult, results: Results, table: _Table, link_ends: list[str]
) -> Exposure:
    workload = _workload(experiment, results)
    by_port = _traffic_by_port(experiment, workload, table)
    traffic = by_port.values()
    scan = experiment.scan
    percents = {str(one.link.from_): one.percent for one in scan.links} if scan else {}
    return Exposure(
        workload,
        tuple(host.name for host in experiment.hosts),
        tuple(check.name for check in experiment.checks if check.status == "passed"),
        scan.smallest_fault_percent if scan else None,
        list(by_port),
        [round(one.seconds, 3) for one in traffic],
        [one.moved_bytes for one in traffic],
        [_slower(max(rates) for rates in one.rates_gbps if rates) for one in traffic],
        [all(one.rates_gbps) for one in traffic],
        [sorted(other for other in one.partners if other > port) for port, one in by_port.items()],
        [percents.get(end) for end in link_ends] if percents else [],
        tuple(one.place for one in scan.uplinks) if scan else (),
    )


def _slower(rates_gbps: Iterator[float]) -> float:
    return float(f"{min(rates_gbps, default=0):.5g}")


def _traffic_by_port(experiment: ExperimentResult, workload: Workload, table: _Table) -> dict[int, _Traffic]:
    """A flow with a faulty port says nothing of its partner's rate.

    A scan's rechecks are left out, since how many there are depends on what it found.
    """
    by_port: dict[int, _Traffic] = defaultdict(_Traffic)
    over_verbs = workload.transport == "verbs"
    for flow in itertools.chain.from_iterable(entry.flows for entry in experiment.traffic):
        source, target = (
            table.place(flow.from_, flow.rail, over_verbs),
            table.place(flow.to, flow.to_rail, over_verbs),
        )
        if not flow.ops or source is None or target is None or source == target:
            continue
        for side, (port, other) in enumerate(((source, target), (target, source))):
            traffic, seconds = by_port[port], flow.measured_s or 0
            # A scan's flows take turns, and all others run side by side.
            traffic.seconds = traffic.seconds + seconds if workload.is_scan else max(traffic.seconds, seconds)
            traffic.moved_bytes += flow.bytes or 0
            if other not in table.faulty or port in table.faulty:
                traffic.rates_gbps[side].append(flow.gbps or 0)
            traffic.partners.add(other)
    return by_port


def _preferred(results: Results) -> Transport:
    return results.transports[0] if results.transports else "verbs"


def _workload(experiment: ExperimentResult, results: Results) -> Workload:
    scan = experiment.scan or ScanSummary()
    return Workload(
        setting_name(experiment.name, experiment.point),
        experiment.transport or _preferred(results),
        any(entry.traits.is_scan for entry in experiment.traffic),
        tuple(map(_settings, experiment.traffic)),
        max((entry.parameters["duration_s"] or 0 for entry in experiment.traffic), default=0),
        scan.floor_percent,
        scan.floor_gbps,
        scan.sensitivity_percent,
        is_cover=any(entry.parameters["mode"] == "cover" for entry in experiment.traffic),
    )


def _settings(entry: EntryResult) -> dict[str, Any]:
    ops = entry.parameters["ops"]
    settings = {key: entry.parameters[key] for key in _TELLING}
    settings["to_memory"] = settings["to_memory"] or settings["memory"]
    return {
        "op": [op["op"] for op in ops],
        "size": [[op["min_bytes"], op["max_bytes"]] for op in ops],
        **settings,
        **entry.asked,
    }
