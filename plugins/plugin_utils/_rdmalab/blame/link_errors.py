"""The errors and flaps that the hosts' own ports counted, against the limits in model/link_limits.py."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..fabric.locator import Locator
from ..fabric.signals.margins import FAILS_SINCE_BOOT, judge_rises, judge_totals
from ..model.counter_names import counter_kind
from ..model.faults import Fault
from ..model.findings import Severity, Symptom
from ..model.fleet import Endpoint, Host
from ..model.link_limits import LinkLimits, Margin
from ..model.link_signals import HEALTH_SIGNALS, LinkTally, signal_of, signals_of
from ..model.results import CounterChange
from ..planning.link_standards import working_ports
from .link_signals import SYMPTOMS

_FEWEST_ALIKE = 3


@dataclass(frozen=True)
class LinkErrors:
    margins: Sequence[Margin]  # The thinnest first.
    counters: Sequence[CounterChange] = ()


@dataclass(frozen=True)
class DamageOnMostPorts:
    counters: Sequence[CounterChange]


def port_tallies(
    changes: Iterable[CounterChange], watched_s: Mapping[Endpoint, float], fleet: Mapping[str, Host]
) -> dict[Endpoint, LinkTally]:
    """What each port that was watched counted meanwhile."""
    ports = working_ports(fleet)
    rises = {end: Counter(dict.fromkeys(ports[end].counters, 0)) for end in watched_s if end in ports}
    for change in changes:
        if change.change and (end := Endpoint(change.host, change.rail)) in rises:
            # A change is in bytes already, where its counter is in words.
            kind = counter_kind(change.counter)
            rises[end][change.counter] += change.change // (kind.scale if kind else 1)
    return {
        end: LinkTally(signals_of(its), watched_s[end], ports[end].link_gbps) for end, its in rises.items()
    }


def errors_under_load(
    changes: Sequence[CounterChange],
    watched_s: Mapping[Endpoint, float],
    limits: LinkLimits,
    locator: Locator,
) -> Iterator[Fault]:
    """A link that went down is left to port_events.py, which also hears the device's events."""
    by_end = defaultdict(list)
    for change in changes:
        if change.change and signal_of(change.counter) in HEALTH_SIGNALS:
            by_end[Endpoint(change.host, change.rail)].append(change)
    tallies = port_tallies(changes, {end: watched_s.get(end, 0) for end in by_end}, locator.fleet)
    margins = {
        end: [one for one in its if one.state != "good" and one.measure != "flaps"]
        for end, its in judge_rises(tallies, limits).items()
    }
    for rail, ends in _damaged_elsewhere(margins, watched_s).items():
        counters = sorted((one for end in ends for one in by_end[end]), key=lambda one: -(one.change or 0))
        severity = _severity(margins.pop(end)[0] for end in list(ends))
        yield Fault(
            locator.rail(rail, dict.fromkeys(ends, "receive")),
            "damaged",
            DamageOnMostPorts(counters),
            severity,
        )
    for end, its in margins.items():
        for symptom, own in _by_symptom(its).items():
            yield Fault(
                locator.cable_of(end, "receive"), symptom, LinkErrors(own, by_end[end]), _severity(own)
            )


def errors_since_boot(ends: Iterable[Endpoint], limits: LinkLimits, locator: Locator) -> Iterator[Fault]:
    ports, fleet = working_ports(locator.fleet), locator.fleet
    by_rail: dict[int, dict[Endpoint, LinkTally]] = defaultdict(dict)
    for end, port in ports.items():
        if port.link_gbps:
            counts = signals_of({**dict.fromkeys(port.counters, 0), **dict(port.counted)})
            by_rail[end.rail][end] = LinkTally(counts, fleet[end.host].uptime_s, port.link_gbps)
    # A rail's switch takes all its links down when it restarts, so each rail has its own typical count.
    margins = {end: its for totals in by_rail.values() for end, its in judge_totals(totals, limits).items()}
    for end in ends:
        for symptom, own in _by_symptom(one for one in margins.get(end, ()) if one.state != "good").items():
            severity = _severity(one for one in own if one.measure in FAILS_SINCE_BOOT)
            yield Fault(
                locator.cable_of(end, "both" if symptom == "flapping" else "receive"),
                symptom,
                LinkErrors(own),
                severity,
            )


def _damaged_elsewhere(
    margins: Mapping[Endpoint, Sequence[Margin]], watched: Iterable[Endpoint]
) -> dict[int, list[Endpoint]]:
    """A cut-through switch sends a damaged packet on, so one bad cable shows on every port that it sends to.

    Those ports count damaged packets, and no errors of their own link. This finds the rails where most ports do.
    """
    by_rail = defaultdict(list)
    for end, its in margins.items():
        if [one.measure for one in its] == ["damaged_packets"]:
            by_rail[end.rail].append(end)
    sizes = Counter(end.rail for end in watched)
    return {
        rail: ends
        for rail, ends in by_rail.items()
        if len(ends) >= _FEWEST_ALIKE and 2 * len(ends) > sizes[rail]
    }


def _by_symptom(margins: Iterable[Margin]) -> dict[Symptom, list[Margin]]:
    groups = defaultdict(list)
    for margin in sorted(margins, key=lambda one: one.rank, reverse=True):
        groups[SYMPTOMS.get(margin.measure, "damaged")].append(margin)
    return groups


def _severity(margins: Iterable[Margin]) -> Severity:
    return "error" if "past" in [one.state for one in margins] else "warning"
