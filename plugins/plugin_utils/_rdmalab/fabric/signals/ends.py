"""Joins the readings to the ends of a fabric's cables, and works out what each end counted and how far to trust it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Optional

from ...model.cables import EndState
from ...model.fleet import Endpoint, Host
from ...model.link_limits import LinkLimits, Margin
from ...model.link_readings import EndReading, LinkReadings, Sweep
from ...model.link_signals import LinkSignal, LinkTally, signal_of, signals_of
from ...model.topology import LinkEnd
from ..routes import Fabric
from .infiniband import peer_name
from .margins import FAILS_SINCE_BOOT, judge_light, judge_rises, judge_stretches, judge_totals, provable_ber
from .rises import ERROR_SIGNALS, Rise

# Vendors count headers differently, so two ends never agree exactly. An end that shows less than this is behind.
_LEAST_SHOWN = 0.8
# Fewer bytes than this are what an idle link carries.
IDLE_BYTES = 1 << 20
# Stands for the bits behind a tool's own average, where it does not say for how long it has counted.
_MANY_BITS = 10**16

_Key = tuple[LinkEnd, str, Optional[str]]  # With the source, and the interface or the plane that it read.


@dataclass
class LinkEndRecord:
    """All that is known of one end."""

    end: LinkEnd
    far: LinkEnd | None = None
    endpoint: Endpoint | None = None  # The rail of this run that its cable serves.
    state: EndState = "unread"
    readings: list[EndReading] = field(default_factory=list)  # The latest from each source.
    rise: dict[LinkSignal, int] = field(default_factory=dict)
    seconds: float | None = None
    bits: float | None = None
    margins: list[Margin] = field(default_factory=list)
    was_asked: bool = False  # During the run.
    now_plugged_into: str | None = None
    is_down: bool = False  # It was already, when the run began.

    @property
    def bytes(self) -> int | None:
        """In both directions."""
        sent, received = self.rise.get("sent_bytes"), self.rise.get("received_bytes")
        return None if sent is None or received is None else sent + received


def link_ends(
    readings: LinkReadings,
    fleet: Mapping[str, Host],
    fabric: Fabric | None,
    limits: LinkLimits,
    run_s: float | None,
    least_bytes: Mapping[Endpoint, float],
) -> dict[LinkEnd, LinkEndRecord]:
    """Both ends of every known cable, and any other switch port that has a neighbour.

    `run_s` serves for readings that have no times. `least_bytes` is what each rail is known to have moved.
    """
    if readings == LinkReadings():
        return {}
    directory = _Directory(fleet, fabric)
    records = directory.records
    saved, before, after = (directory.place(one) for one in (readings.saved, readings.before, readings.after))
    latest = {**saved, **before, **after}
    for (end, _, _), reading in latest.items():
        records[end].readings.append(reading)
        if not ERROR_SIGNALS.isdisjoint(map(signal_of, (*reading.counters, *reading.stated_ber))):
            records[end].state = "totals"
    for end, _, _ in (*before, *after):
        records[end].was_asked = True
    rises, of_stretches = _rises(directory, before, after, readings.during, run_s, limits)
    for key, rise in rises.items():
        if rise.tally:
            _note_rise(records[key[0]], rise.tally, rise.state, adds=bool(key[2]))
    for key, first in before.items():
        record, peer = records[key[0]], directory.peers.get(key[0])
        record.is_down |= first.is_up is False
        if peer and first.peer and _identity(first.peer) != _identity(peer):
            record.state, record.now_plugged_into = "moved", directory.words_for(first.peer)
    _mark_stale(records, least_bytes)
    tallies = {key: rise.tally for key, rise in rises.items() if rise.tally}
    _judge(records, tallies, latest, directory.gbps, limits)
    for end, margin in (*of_stretches, *_before_resuming(directory, readings, limits)):
        records[end].margins.append(margin)
    return records


def bare_ends(fleet: Mapping[str, Host], fabric: Fabric | None) -> dict[LinkEnd, LinkEndRecord]:
    """Both ends of every known cable, with nothing read."""
    return _Directory(fleet, fabric).records


class _Directory:
    """Tells which end a reading is of."""

    def __init__(self, fleet: Mapping[str, Host], fabric: Fabric | None) -> None:
        self.records: dict[LinkEnd, LinkEndRecord] = {}
        self.gbps: dict[LinkEnd, float | None] = {}
        self.peers: dict[LinkEnd, str] = {}  # What the topology says that each switch port is plugged into.
        self._hosts: dict[tuple[str, str | None], LinkEnd] = {}
        self._switches: dict[str, str] = {}
        self._planed: set[str] = set()
        for name, host in fleet.items():
            for rail, port in enumerate(host.ports):
                end, endpoint = LinkEnd(f"{port.device}:{port.number}", host=name), Endpoint(name, rail)
                far = fabric.switch_port(endpoint) if fabric else None
                self.records[end], self.gbps[end] = LinkEndRecord(end, far, endpoint), port.link_gbps
                self._hosts[name, port.netdev] = self._hosts[name, end.port] = end
                if far:
                    self.records.setdefault(far, LinkEndRecord(far, end, endpoint))
        if fabric:
            self._add_switches(fabric)

    def _add_switches(self, fabric: Fabric) -> None:
        topology, guids = fabric.topology, {}
        for switch in topology.switches:
            self._switches.update(
                dict.fromkeys((switch.guid or switch.name, *switch.plane_guids), switch.name)
            )
            self.peers.update((LinkEnd(port, switch.name), peer) for port, peer in switch.neighbours)
            if switch.plane_guids:
                self._planed.add(
                    switch.name
                )  # Each plane has peers of its own, which the topology does not keep.
            elif switch.guid:
                guids[switch.name] = switch.guid
        for cable in topology.switch_cables:
            for end, far in ((cable.a, cable.b), (cable.b, cable.a)):
                self.records[end], self.gbps[end] = LinkEndRecord(end, far), cable.gbps
                if end.switch in guids and far.switch in guids:
                    self.peers[end] = peer_name(guids[far.switch], far.port)
        for one in topology.host_cables:
            end = one.switch_end
            far = LinkEnd(
                one.netdev or str(one.port_number), host=one.host or one.description or one.port_guid
            )
            self.records.setdefault(end, LinkEndRecord(end, far))
            self.gbps[end] = one.gbps
            if one.port_guid and end.switch in guids:
                self.peers[end] = one.port_guid

    def place(self, sweep: Sweep | None) -> dict[_Key, EndReading]:
        placed: dict[_Key, EndReading] = {}
        for reading in sweep.ends if sweep else ():
            if reading.on_host:
                end = self._hosts.get((reading.machine, reading.port))
                part = reading.netdev
            else:
                switch = self._switches.get(reading.machine)
                end, part = LinkEnd(reading.port, switch), reading.machine if switch in self._planed else None
                if switch and reading.peer and end not in self.records:
                    self.records[end] = LinkEndRecord(end)
            if end in self.records:
                placed[end, reading.source, part] = reading
        return placed

    def words_for(self, peer: str) -> str:
        """The topology's name for it, in place of a GUID."""
        known = (
            self.records[end].far for end, its in self.peers.items() if its == peer and end in self.records
        )
        guid, _, port = peer.partition(" port ")
        return str(
            next(known, None) or (LinkEnd(port, self._switches[guid]) if guid in self._switches else peer)
        )


def _identity(peer: str) -> str:
    """Its chassis and port. A neighbour that was renamed has not moved."""
    return peer.partition(" (")[2] or peer


def _rises(
    directory: _Directory,
    before: Mapping[_Key, EndReading],
    after: Mapping[_Key, EndReading],
    during: Mapping[int, Callable[[], Sweep]],
    run_s: float | None,
    limits: LinkLimits,
) -> tuple[dict[_Key, Rise], list[tuple[LinkEnd, Margin]]]:
    """With them come the margins of single stretches, since a night's average would hide an hour of errors."""
    rises = {key: Rise(first, 0, directory.gbps.get(key[0])) for key, first in before.items()}
    margins: list[tuple[LinkEnd, Margin]] = []

    def add(placed: Mapping[_Key, EndReading], at_s: float | None) -> None:
        from_s = {key: rises[key].last_at_s for key in placed if key in rises}
        stretches = {key: rises[key].add(placed[key], at_s) for key in from_s}
        if during and at_s:
            parts = {key: one for key, one in stretches.items() if from_s[key] or placed is not after}
            for key, its in judge_stretches(parts, limits).items():
                margins.extend((key[0], replace(one, between_s=(from_s[key], at_s))) for one in its)

    for at_s in sorted(during):
        # A reading that lacks a counter is left out, and the next stretch is the longer for it.
        placed = directory.place(during[at_s]())
        add({key: one for key, one in placed.items() if key in rises and rises[key].can_follow(one)}, at_s)
        # A switch may have missed the first reading.
        for key in placed.keys() - rises.keys():
            rises[key] = Rise(placed[key], at_s, directory.gbps.get(key[0]))
    add(after, run_s)
    for key in rises.keys() - (before.keys() & after.keys()):
        rises[key].mark_partial()
    return rises, margins


def _before_resuming(
    directory: _Directory, readings: LinkReadings, limits: LinkLimits
) -> Iterator[tuple[LinkEnd, Margin]]:
    """The margins of each stretch of the runs that this one goes on from, and of the pauses after them."""
    parts: list[Iterable[Sweep]] = [[readings.before or Sweep()]]
    earlier = readings.earlier
    while earlier:
        parts.insert(0, earlier.in_order)
        earlier = earlier.earlier
    rises: dict[_Key, Rise] = {}
    for place, sweep in (one for part in parts if readings.earlier for one in enumerate(part)):
        placed = directory.place(sweep)
        known = (key for key, one in placed.items() if key in rises and rises[key].can_follow(one))
        stretches = {key: rises[key].add(placed[key], None) for key in known}
        rises.update(
            {key: Rise(placed[key], 0, directory.gbps.get(key[0])) for key in placed.keys() - rises.keys()}
        )
        for (end, _, _), margins in judge_stretches(stretches, limits).items():
            # People reseat cables in a pause. Hosts reboot, and their followers saw any other flap of their ports.
            flaps_count = place and not directory.records[end].endpoint
            for margin in (one for one in margins if flaps_count or one.measure != "flaps"):
                yield end, replace(margin, before_resuming=True)


def _note_rise(record: LinkEndRecord, tally: LinkTally, state: EndState, *, adds: bool) -> None:
    """Planes and the members of a bond add up. Two sources count the same things."""
    for signal, count in tally.counts.items():
        known = record.rise.get(signal, 0)
        record.rise[signal] = known + count if adds and signal.endswith("bytes") else max(known, count)
    record.seconds, record.bits = record.seconds or tally.seconds, record.bits or tally.bits
    if state != "unread" and record.state in ("unread", "totals", "watched"):
        record.state = state


def _total(reading: EndReading, gbps: float | None = None) -> LinkTally:
    tally = LinkTally(signals_of(reading.counters), reading.age_s, reading.gbps or gbps)
    if not reading.stated_ber:
        return tally
    # The tool's own average stands where its count is missing, or is not of the bits that are known.
    bits = round(tally.bits or _MANY_BITS)
    counts = {
        signal: count
        for signal, count in tally.counts.items()
        if tally.bits or not (count and signal in ERROR_SIGNALS)
    }
    stated = signals_of({name: round(ber * bits) for name, ber in reading.stated_ber.items()})
    larger = {signal: count for signal, count in stated.items() if count > 2 * counts.get(signal, 0)}
    return replace(tally, counts={**counts, **larger, "bits": bits})


def _mark_stale(records: Mapping[LinkEnd, LinkEndRecord], least_bytes: Mapping[Endpoint, float]) -> None:
    """An agent may answer from a cache, and some switches show Linux only the packets of their own CPU."""
    checked: Counter[str | None] = Counter()
    behind: dict[str | None, list[LinkEndRecord]] = defaultdict(list)
    counting = [
        one for one in records.values() if one.end.switch and one.bytes is not None and one.state != "moved"
    ]
    for record in counting:
        far = records.get(record.far) if record.far else None
        known = least_bytes.get(record.endpoint, 0) if record.endpoint else (far and far.bytes) or 0
        if known > IDLE_BYTES:
            checked[record.end.switch] += 1
            if (record.bytes or 0) < _LEAST_SHOWN * known:
                behind[record.end.switch].append(record)
    whole = {switch for switch, ends in behind.items() if 2 * len(ends) > checked[switch]}
    idle_beside = (
        one for one in counting if one.far and one.far.switch in whole and (one.bytes or 0) < IDLE_BYTES
    )
    for record in (
        *(one for ends in behind.values() for one in ends),
        *(one for one in counting if one.end.switch in whole),
        *idle_beside,
    ):
        record.state = "stale"


def _judge(
    records: Mapping[LinkEnd, LinkEndRecord],
    rises: Mapping[_Key, LinkTally],
    latest: Mapping[_Key, EndReading],
    gbps: Mapping[LinkEnd, float | None],
    limits: LinkLimits,
) -> None:
    for key, margins in judge_rises(rises, limits).items():
        records[key[0]].margins += margins
    # A restart takes down all the links of a host or of a rail's switch, so each kind of end has its own median.
    fleets: dict[object, dict[_Key, LinkTally]] = defaultdict(dict)
    for key, reading in latest.items():
        end, record = key[0], records[key[0]]
        kind = (
            record.endpoint.rail
            if record.endpoint
            else "host"
            if record.far and record.far.host
            else "switch"
        )
        fleets[reading.source, reading.on_host, kind][key] = _total(reading, gbps.get(end))
        if reading.light_dbm is not None and reading.low_alarm_dbm is not None:
            records[end].margins.append(judge_light(reading.light_dbm, reading.low_alarm_dbm, limits))
    for totals in fleets.values():
        for key, margins in judge_totals(totals, limits).items():
            record = records[key[0]]
            # mlxlink's averages are the very numbers that operators hold to the limits.
            capped = (
                replace(one, state="thin")
                if one.state == "past" and one.measure not in FAILS_SINCE_BOOT and key[1] != "mlxlink"
                else one
                for one in margins
            )
            record.margins += list(_still_true(capped, record))
    for record in records.values():
        record.margins = [_flaps_of_both_ends(one, record, records) for one in record.margins]


def _still_true(totals: Iterable[Margin], record: LinkEndRecord) -> Iterator[Margin]:
    """Totals include errors from before a repair. A run that was long enough to show the limit met overrules them."""
    now = {one.measure: one for one in record.margins if not one.since_boot}
    for margin in totals:
        during = now.get(margin.measure)
        if margin.state == "good":
            yield from () if during else (margin,)
        elif margin.measure == "flaps" or record.state != "watched":
            yield margin
        elif margin.value is not None:
            is_per_bit = during and margin.measure != "near_misses"
            proven = is_per_bit and record.bits and provable_ber(record.bits) <= margin.limit
            yield replace(margin, state="thin") if proven else margin


def _flaps_of_both_ends(
    margin: Margin, record: LinkEndRecord, records: Mapping[LinkEnd, LinkEndRecord]
) -> Margin:
    """A switch also counts each restart of its neighbour as a flap, so its total needs the neighbour's to agree."""
    if not (margin.state == "past" and margin.since_boot and margin.measure == "flaps" and record.end.switch):
        return margin
    theirs: Sequence[Margin] = records[record.far].margins if record.far and record.far in records else ()
    agrees = any(one.measure == "flaps" and one.state == "past" for one in theirs)
    return margin if agrees else replace(margin, state="thin")
