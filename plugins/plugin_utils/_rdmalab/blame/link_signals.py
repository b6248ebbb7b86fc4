"""The faults that links report of themselves: errors, flaps, light, a low rate, and a cable that was moved."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Optional

from ..fabric.locator import Locator
from ..fabric.signals.ends import LinkEndRecord
from ..model.cables import EndState
from ..model.faults import Fault, Place, in_run
from ..model.findings import Symptom
from ..model.link_limits import LinkMeasure, Margin
from ..model.link_readings import LinkReadings
from ..model.link_signals import signals_of
from ..model.topology import Link, LinkEnd

SYMPTOMS: Mapping[LinkMeasure, Symptom] = {"flaps": "flapping", "light": "dim", "overruns": "lossy"}
# When this share of a switch's cables to other switches flap, and at least so many, the switch did.
_MOST_OF_A_SWITCH, _FEWEST_CABLES = 0.75, 3

Records = Mapping[LinkEnd, LinkEndRecord]
# The damaged packets at each port of an Ethernet switch, by the switch and by whether they are totals.
DamagedArrivals = dict[tuple[Optional[str], bool], Counter[LinkEnd]]


@dataclass(frozen=True)
class EndSignals:
    end: LinkEnd
    margins: Sequence[Margin]  # The thinnest first.
    serial: str | None
    is_needed: bool  # False if this run's traffic does not need its cable.


@dataclass(frozen=True)
class SwitchFlapped:
    ends: Sequence[LinkEnd]


@dataclass(frozen=True)
class BelowItsRate:
    ends: Sequence[LinkEnd]
    gbps: float
    should_gbps: float
    since_discovery: bool = False  # Otherwise `should_gbps` is what the port and its cable support.


@dataclass(frozen=True)
class WentDown:
    """Since the topology was made."""


@dataclass(frozen=True)
class MovedCables:
    records: Sequence[LinkEndRecord]


@dataclass(frozen=True)
class UntrustedCounters:
    state: EndState
    ends: Sequence[LinkEnd]


@dataclass(frozen=True)
class UnreadLinks:
    problems: Sequence[str]  # As the readers gave them. None at all: the second reading is still to come.


def link_faults(records: Records, is_needed: Callable[[Link], bool], locator: Locator) -> list[Fault]:
    """`is_needed` says whether a link between switches lies between the run's hosts."""

    def needs(record: LinkEndRecord) -> bool:
        far = record.far
        return bool(record.endpoint or (far and far.switch and is_needed(Link(far, record.end))))

    damaged = _damaged_arrivals(records)
    faults = []
    for record in records.values():
        margins = [one for one in record.margins if one.state != "good" and _is_its_own(one, record, damaged)]
        by_symptom: dict[Symptom, list[Margin]] = defaultdict(list)
        for margin in sorted(margins, key=lambda one: one.rank, reverse=True):
            by_symptom[SYMPTOMS.get(margin.measure, "damaged")].append(margin)
        for symptom, own in by_symptom.items():
            serial = next((one.serial for one in record.readings if one.serial), None)
            evidence = EndSignals(record.end, own, serial, needs(record))
            severity = own[0].state == "past" and evidence.is_needed
            place = place_of(record, locator, both_ways=symptom == "flapping")
            faults.append(Fault(place, symptom, evidence, "error" if severity else "warning"))
        if change := _change_since_discovery(record, locator):
            symptom = "down" if isinstance(change, WentDown) else "trained_low"
            place = place_of(record, locator, both_ways=True)
            faults.append(Fault(place, symptom, change, "error" if needs(record) else "warning"))
    return [*_with_flapping_switches(faults, records, locator), *_below_supported(records, locator)]


def unread_faults(records: Records, readings: LinkReadings) -> Iterator[Fault]:
    """Warnings for what lowers the coverage."""
    sweeps = (readings.saved, readings.before, readings.after)
    if problems := list(dict.fromkeys(problem for one in sweeps if one for problem in one.problems)):
        yield Fault(in_run("unread links"), "untested", UnreadLinks(problems), "warning")
    if readings.is_pending:
        yield Fault(in_run("links not read again"), "untested", UnreadLinks(()), "warning")
    by_state = defaultdict(list)
    for record in records.values():
        by_state[record.state].append(record)
    for state in ("reset", "stuck", "stale"):
        if ends := [record.end for record in by_state[state]]:
            yield Fault(
                in_run(f"{state} link counters"), "untested", UntrustedCounters(state, ends), "warning"
            )
    unwatched = (*by_state["unread"], *by_state["totals"]) if readings.after else ()
    silent = [
        one.end for one in unwatched if one.was_asked and one.end.switch and one.far and not one.is_down
    ]
    if silent:
        yield Fault(in_run("silent links"), "untested", UntrustedCounters("unread", silent), "warning")
    if by_state["moved"]:
        yield Fault(in_run("moved cables"), "unsettled", MovedCables(by_state["moved"]), "warning")


def place_of(record: LinkEndRecord, locator: Locator, *, both_ways: bool = False) -> Place:
    """The cable of an end, in the direction that arrives there."""
    end, far = record.end, record.far
    if (far is not None and record.state == "moved") or (far is None and end.switch):
        return Place("cable", f"cable:{end.switch}/{end.port}", name=str(end))
    if record.endpoint:
        return locator.cable_of(record.endpoint, "both" if both_ways else "receive" if end.host else "send")
    assert far is not None
    return locator.cable([Link(far, end), Link(end, far)] if both_ways else [Link(far, end)])


def _damaged_arrivals(records: Records) -> DamagedArrivals:
    damaged: DamagedArrivals = defaultdict(Counter)
    for record in records.values():
        # InfiniBand marks a packet that was damaged earlier, and counts it apart.
        if record.end.switch and record.readings and record.readings[0].source != "ibqueryerrors":
            total = signals_of(record.readings[0].counters).get("damaged_packets", 0)
            damaged[record.end.switch, True][record.end] = total
            earlier = (
                one for one in record.margins if one.before_resuming and one.measure == "damaged_packets"
            )
            rise = record.rise.get("damaged_packets", 0) + sum(one.count or 0 for one in earlier)
            damaged[record.end.switch, False][record.end] = rise
    return damaged


def _is_its_own(margin: Margin, record: LinkEndRecord, damaged: DamagedArrivals) -> bool:
    far = record.far
    if margin.measure == "flaps":
        # Other people restart their hosts.
        return bool(record.endpoint or (far and far.switch))
    if margin.measure != "damaged_packets" or far is None:
        return True
    # A cut-through switch has begun to send a packet on before it sees the damage, so the next hop counts it too.
    arrived = damaged.get((far.switch, margin.since_boot), Counter())
    return (margin.count or 0) > sum(arrived.values()) - arrived[far]


def _change_since_discovery(record: LinkEndRecord, locator: Locator) -> WentDown | BelowItsRate | None:
    """Of a cable between switches. Preflight sees a host's own."""
    far, fabric = record.far, locator.fabric
    if not (fabric and far and far.switch and record.end.switch) or record.state == "moved":
        return None
    if record.is_down:
        return WentDown()
    was, (now, *planes) = fabric.gbps(Link(record.end, far)), [one.gbps for one in record.readings] or [None]
    return BelowItsRate([record.end], now, was, True) if was and now and now < was and not planes else None


def _with_flapping_switches(faults: Sequence[Fault], records: Records, locator: Locator) -> Iterator[Fault]:
    flaps: dict[str, dict[LinkEnd, list[Fault]]] = defaultdict(lambda: defaultdict(list))
    for fault in faults:
        if (fault.symptom, fault.severity, fault.place.kind) == ("flapping", "error", "cable"):
            for link in fault.place.links:
                flaps[str(link.from_.switch)][link.from_].append(fault)
    cables = Counter(one.end.switch for one in records.values() if one.far and one.far.switch)
    taken: set[Fault] = set()
    for switch, ends in flaps.items():
        if len(ends) >= max(_FEWEST_CABLES, _MOST_OF_A_SWITCH * cables[switch]):
            own = tuple(fault for its in ends.values() for fault in its)
            taken.update(own)
            yield replace(Fault(locator.switch(switch), "flapping", SwitchFlapped(list(ends))), folded=own)
    yield from (fault for fault in faults if fault not in taken)


def _below_supported(records: Records, locator: Locator) -> Iterator[Fault]:
    """The switch's port may be the limit, so this is an error only where other ports like it do reach their rate."""
    alike: dict[float, dict[float, list[LinkEndRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records.values():
        for reading in record.readings:
            if reading.gbps and reading.supported_gbps and reading.is_up:
                alike[reading.supported_gbps][reading.gbps].append(record)
    for supported, by_rate in alike.items():
        rails = {
            one.endpoint.rail
            for rate, its in by_rate.items()
            for one in its
            if one.endpoint and rate >= supported
        }
        for gbps, its in ((rate, its) for rate, its in by_rate.items() if rate < supported):
            odd = [one for one in its if one.endpoint and one.endpoint.rail in rails]
            for record in odd:
                evidence = BelowItsRate([record.end], gbps, supported)
                yield Fault(place_of(record, locator, both_ways=True), "trained_low", evidence)
            if rest := [one.end for one in its if not (one.endpoint and one.endpoint.rail in rails)]:
                place = locator.everywhere().about(f"{gbps:g} of {supported:g}")
                evidence = BelowItsRate(rest, gbps, supported)
                yield Fault(place, "trained_low", evidence, "warning", in_doubt=not _has_a_standard(locator))


def _has_a_standard(locator: Locator) -> bool:
    """Whether the user has said what rate was bought."""
    planned = locator.fabric and locator.fabric.planned_gbps
    return bool(planned) or all(host.built_gbps for host in locator.fleet.values())
