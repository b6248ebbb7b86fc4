"""Every port and cable that a series of runs has known of, and which of them a scan has tested.

Only a scan tests, because only a scan holds each port and link to a rate. Whatever any run has seen must be tested, so
that leaving a host or a card out of later runs hides nothing. A card that was replaced must be tested again. A cable is
forgotten only when a later topology shows one of its ports with another cable.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Optional

from ..model.open_faults import Standard
from ..text import natural_order, time_span
from .digest import RunSummary
from .sight import Exposure, PortTable, Sight

_LEAST_BURN_IN_SHARE = 0.98  # The measured time is a little under the duration that was asked for.
_IN_DOUBT = "The cause of a warning"
_LINK_UNTESTED = (
    "No whole scan has loaded this link. Scan with `mode: cover`. Under adaptive routing, only the switches' "
    "counters can show that."
)


@dataclass(frozen=True)
class Untested:
    id: str
    state: Literal["open", "accepted"]
    name: str
    why: str
    note: str = ""  # The reason for which it was accepted.


@dataclass(frozen=True)
class FabricCoverage:
    hosts: int
    ports: int
    ports_tested: int
    switch_links: int  # Each direction of a cable is one link. Without a topology none is known.
    switch_links_tested: int
    has_topology: bool
    # Each port counts with its best run, and these three are those of the port that did worst.
    lowest_floor_percent: Optional[float]
    smallest_fault_percent: Optional[float]
    shortest_burn_in_s: float
    burn_in_asked_s: float
    untested: tuple[Untested, ...]


@dataclass(frozen=True)
class InventoryPort:
    """As it was last seen."""

    host: str
    rack: Optional[str]
    kernel: Optional[str]
    device: str
    board: Optional[str]
    firmware: Optional[str]
    guid: Optional[str]
    link_gbps: Optional[float]
    switch_port: Optional[str]


@dataclass
class _PortRecord:
    host: str
    over_verbs: bool
    guid: str | None
    described: tuple[PortTable, int]
    switch_port: str | None = None
    scanned: bool = False
    floor_percent: float = 0
    smallest_fault_percent: float = 100
    burn_in_s: float = 0
    doubts: Mapping[str, str] = field(default_factory=dict)  # Those of its latest scan, and of retests since.


class Stocktaking:
    def __init__(self) -> None:
        self._racks: dict[str, str | None] = {}
        self._kernels: dict[str, str | None] = {}
        self._ports: dict[str, _PortRecord] = {}
        self._far_ends: dict[str, str] = {}
        self._loaded: set[str] = set()  # The links that were tested, by the port that they leave from.
        self._has_topology = False

    def add(self, run: RunSummary, sight: Sight) -> None:
        self._racks = {**dict.fromkeys(sight.followers), **self._racks, **sight.racks}
        self._kernels.update(sight.kernels)
        self._has_topology |= bool(sight.switches)
        records = [self._described(sight.ports, place) for place in range(len(sight.ports.keys))]
        self._add_cables(sight.link_ends)
        if not (run.problem or run.obstacle):
            for exposure in sight.exposures:
                self._add_traffic(run, exposure, records)
                self._loaded.update(sight.link_ends[place] for place in sight.carried(exposure))

    def expect(self, hosts: Iterable[str]) -> None:
        """Call it after the last run. An inventory that shares no host with the runs is of something else."""
        expected = dict.fromkeys(hosts)
        if not self._racks.keys().isdisjoint(expected):
            self._racks = {**expected, **self._racks}

    def _described(self, table: PortTable, place: int) -> _PortRecord:
        key, guid = table.keys[place], table.guids[place]
        record = self._ports.get(key)
        if record is None or (guid and record.guid and guid != record.guid):
            record = self._ports[key] = _PortRecord(
                table.hosts[place], table.over_verbs[place], guid, (table, place)
            )
        record.described, record.guid = (table, place), guid or record.guid
        record.switch_port = table.switch_ports[place] or record.switch_port
        return record

    def _add_cables(self, ends: Sequence[str]) -> None:
        for a, b in zip(ends[::2], ends[1::2]):
            if self._far_ends.get(a) != b:
                for end in (a, b, self._far_ends.get(a, a), self._far_ends.get(b, b)):
                    self._far_ends.pop(end, None)
                    self._loaded.discard(end)
                self._far_ends.update({a: b, b: a})

    def _add_traffic(self, run: RunSummary, exposure: Exposure, records: Sequence[_PortRecord]) -> None:
        workload, smallest = exposure.workload, exposure.smallest_fault_percent
        # A burn-in loads a port for its whole length, as fast as it will go.
        is_burn_in = any(entry["pattern"] != "pingpong" and not entry["rate"] for entry in workload.entries)
        for port, seconds, both_ways in zip(exposure.ports, exposure.seconds, exposure.both_ways):
            record = records[port]
            if not workload.is_scan:
                record.burn_in_s = max(record.burn_in_s, seconds if is_burn_in and both_ways else 0)
            elif both_ways:
                record.scanned = True
                record.doubts = {**record.doubts, **run.doubts} if run.retest_of else run.doubts
                record.floor_percent = max(record.floor_percent, workload.floor_percent or 0)
                record.smallest_fault_percent = min(
                    record.smallest_fault_percent, 100 if smallest is None else smallest
                )

    def _counted_ports(self) -> dict[str, _PortRecord]:
        """Sockets say nothing of an RDMA port, so they count only where no host has one."""
        return {key: one for key, one in self._ports.items() if one.over_verbs} or self._ports

    def coverage(
        self, accepted: Mapping[str, str], excused: Sequence[Standard], burn_in_s: float
    ) -> FabricCoverage:
        """`excused` has the places that were accepted as dead, and that nobody can test."""
        ports = self._counted_ports()
        scanned = [one for one in ports.values() if one.scanned]
        with_fault = {
            *(key for one in excused for key in one.ports),
            *(host for one in excused if not one.ports for host in one.hosts),
            *(str(end) for one in excused for link in one.links for end in (link.from_, link.to)),
        }
        untested = []
        for key, name, why in (*self._gaps(ports, burn_in_s), *_doubts(scanned)):
            id_ = f"untested:{key.replace(' ', ':')}"
            note = accepted.get(id_, "Its fault was accepted." if key in with_fault else "")
            untested.append(Untested(id_, "accepted" if note else "open", name, why, note))
        smallest = max((one.smallest_fault_percent for one in scanned), default=100)
        return FabricCoverage(
            len(self._racks),
            len(ports),
            len(scanned),
            len(self._far_ends),
            len(self._loaded),
            self._has_topology,
            min((one.floor_percent for one in scanned), default=0) or None,
            smallest if smallest < 100 else None,
            min((one.burn_in_s for one in ports.values()), default=0),
            burn_in_s,
            tuple(untested),
        )

    def _gaps(self, ports: Mapping[str, _PortRecord], burn_in_s: float) -> Iterator[tuple[str, str, str]]:
        with_ports = {one.host for one in ports.values()}
        for host in self._racks:
            if host not in with_ports:
                yield host, host, "No run has found a port on this host."
        for key, one in ports.items():
            table, place = one.described
            name = f"{one.host} {table.names[place]}"
            if not one.scanned:
                yield key, name, "No whole scan has tested this port both ways with a healthy partner."
            elif one.burn_in_s < _LEAST_BURN_IN_SHARE * burn_in_s:
                yield (
                    key,
                    name,
                    f"It had {time_span(one.burn_in_s)} of the {time_span(burn_in_s)} of burn-in.",
                )
        for end, far_end in self._far_ends.items():
            if end not in self._loaded:
                yield (
                    end,
                    f"{end} to {far_end}",
                    _LINK_UNTESTED,
                )

    def inventory(self) -> tuple[InventoryPort, ...]:
        rows = [
            InventoryPort(
                one.host,
                self._racks[one.host],
                self._kernels.get(one.host),
                table.names[place],
                table.boards[place],
                table.firmware[place],
                one.guid,
                table.link_gbps[place],
                one.switch_port,
            )
            for one in self._counted_ports().values()
            for table, place in [one.described]
        ]
        return tuple(sorted(rows, key=lambda row: natural_order(row.host)))


def _doubts(scanned: Iterable[_PortRecord]) -> Iterator[tuple[str, str, str]]:
    doubts = {id_: message for one in scanned for id_, message in one.doubts.items()}
    return ((id_, _IN_DOUBT, message) for id_, message in doubts.items())
