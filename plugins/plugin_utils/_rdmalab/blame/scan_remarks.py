"""What a scan says besides blame: collisions, what it could not see, and what it did not reach."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..model.faults import Fault, in_run
from ..model.findings import MOST_EVIDENCE, Severity
from ..model.fleet import Endpoint
from ..model.port_names import hosts_of
from ..model.scan_summary import LinkResult
from ..model.topology import Link
from .diagnosis import Diagnosis
from .gaps import most_load_gbps, underloaded_ports, was_filled, was_loaded
from .grading import Grading
from .scan_readings import Reading
from .scan_stalls import has_collapsed
from .shortfalls import OneFlow, one_flow, share_of
from .survey import Survey

_COLLIDING_SHARE, _FEWEST_COLLISIONS = 0.02, 4
_OVERSUBSCRIBED_RATIO = 1.75  # Hashing alone can cost a fabric of 1 to 1 over a third of its rate.
_UNLIKELY_RATIO = 6  # Few fabrics are built so thin, and slow links look the same.
_UNEVEN = 0.1


@dataclass(frozen=True)
class Contention:
    flows: int
    slowed: int
    slowed_share: float  # Of their rate.
    share: float  # Of the rate of all the flows.
    recovered: int  # They did well when they ran again.
    uneven: int  # Their queue pairs got different rates.
    unchecked: int
    oversubscription: float | None


@dataclass(frozen=True)
class CameAndWent:
    flows: int
    worst: Sequence[OneFlow]


@dataclass(frozen=True)
class TooNoisy:
    wanted_percent: float
    resolution: float
    noise: float


@dataclass(frozen=True)
class NoPartner:
    scope: str


@dataclass(frozen=True)
class UnfilledPorts:
    loads_gbps: Mapping[Endpoint, float]


@dataclass(frozen=True)
class ScanGap:
    """Something that the scan could not see."""

    why: Literal["small_messages", "routes_contradicted", "links_unreached", "links_unfilled"]
    links: Sequence[Link] = ()
    all_links: int = 0


def contention_faults(
    survey: Survey, diagnosis: Diagnosis, passing: Sequence[Reading], unchecked: Sequence[Reading]
) -> Iterator[Fault]:
    """`passing` fell short in the rounds and did well later. `unchecked` fell short, and were not run again."""
    marks = diagnosis.marks
    rounds = [one for one in marks if not one.step.is_recheck and one not in diagnosis.blamed]
    if survey.shares_cpus or not rounds:
        return
    predicted = [one for one in rounds if one.route and one.expected_gbps < 0.9 * one.alone_gbps]
    slowed = [*passing, *unchecked]
    if len(slowed) + len(predicted) < max(_FEWEST_COLLISIONS, _COLLIDING_SHARE * len(rounds)):
        yield from _came_and_went(diagnosis, [one for one in slowed if has_collapsed(survey, one, marks)])
        return
    if survey.entry.mode == "cover" and len(slowed) < _COLLIDING_SHARE * len(rounds):
        return  # Its only collisions are those that it made on purpose, to test the routes.

    def share(readings: Sequence[Reading]) -> float:
        full_gbps = sum(
            one.alone_gbps if one.route and survey.capacities.has_rates else marks[one].expected_gbps
            for one in readings
        )
        return sum(one.gbps for one in readings) / full_gbps

    slowed = list(dict.fromkeys([*slowed, *predicted]))
    # A topology gives the design, so there is nothing to guess.
    ratio = 1 if survey.sides else 1 / min(map(share, _busy_steps(survey, rounds)), default=1)
    contention = Contention(
        len(rounds),
        len(slowed),
        share(slowed),
        share(rounds),
        recovered=len(passing),
        uneven=sum(one.unevenness > _UNEVEN for one in slowed),
        unchecked=len(unchecked),
        oversubscription=ratio if ratio >= _OVERSUBSCRIBED_RATIO else None,
    )
    place = survey.locator.everywhere().about("contention")
    if ratio >= _UNLIKELY_RATIO:
        yield Fault(place, "unsettled", contention)
    elif not (survey.filling and survey.routing.is_adaptive):
        yield Fault(place, "congested", contention, "warning", in_doubt=ratio >= _OVERSUBSCRIBED_RATIO)


def _busy_steps(survey: Survey, rounds: Sequence[Reading]) -> list[list[Reading]]:
    """The flows between racks in the step of median speed among the fullest. Without racks, all flows count."""
    racks, steps = survey.hosts.racks, defaultdict(list)
    for reading in rounds:
        source, target = (racks[host] for host in reading.hosts)
        if reading.route or (reading.route is None and (source != target or source is None)):
            steps[reading.step].append(reading)
    most = max(map(len, steps.values()), default=0)
    fullest = sorted(
        (same for same in steps.values() if len(same) >= 0.9 * most),
        key=lambda same: statistics.fmean(one.gbps for one in same),
    )
    return fullest[len(fullest) // 4 :][:1]


def _came_and_went(diagnosis: Diagnosis, readings: Sequence[Reading]) -> Iterator[Fault]:
    if readings:
        worst = sorted(readings, key=lambda one: share_of([one], diagnosis.marks))[:MOST_EVIDENCE]
        place = in_run("came and went", hosts_of(end for one in readings for end in (one.from_, one.to)))
        evidence = CameAndWent(len(readings), [one_flow(one, diagnosis.marks) for one in worst])
        yield Fault(place, "unsettled", evidence, "warning", "suspected")


def sensitivity_faults(grading: Grading, has_failed: bool) -> Iterator[Fault]:
    """A fault that slows many flows a little looks like noise, so beside one this is only a doubt."""
    wanted, resolution = grading.sensitivity_percent, grading.resolution
    if wanted and resolution and 100 * resolution > wanted:
        evidence = TooNoisy(wanted, resolution, grading.noise or 0)
        yield Fault(
            in_run("noise"), "untested", evidence, "warning" if has_failed else "error", in_doubt=True
        )


def coverage_faults(
    survey: Survey, grading: Grading, links: Collection[LinkResult], is_whole: bool
) -> Iterator[Fault]:
    """A scan is not whole if it was a retest or cut short, or if a fault kept its flows from some links."""
    hosts, routing, entry = survey.hosts, survey.routing, survey.entry
    if survey.capacities.has_rates and not grading.by_capacity:
        # A `floor` or a `sensitivity` is the user's own standard. With neither, nothing would hold the fleet.
        would_pass_blindly = is_whole and not (entry.floor or entry.sensitivity_percent)
        yield _gap(ScanGap("small_messages"), "error" if would_pass_blindly else "warning", not entry.floor)
    if lonely := [host for host in hosts.racks if host in survey.fleet and not hosts.has_partner(host)]:
        yield Fault(in_run("no partner", tuple(lonely)), "untested", NoPartner(hosts.scope))
    if survey.capacities.has_rates and (ports := _never_filled(survey)):
        yield Fault(in_run("unfilled ports"), "untested", UnfilledPorts(ports), "warning", in_doubt=True)
    if routing.contradicted:
        yield _gap(ScanGap("routes_contradicted"))
    elif survey.covers_links and routing.trusted:
        unreached = [one.link for one in links if one.percent is None]
        if usable := [link for link in unreached if is_whole and survey.should_carry(link)]:
            yield _gap(ScanGap("links_unreached", usable, len(links)), "error")
        elif unreached:
            yield _gap(ScanGap("links_unreached", unreached, len(links)))
        tested = (one.link for one in links if one.percent is not None and survey.capacities.has_rates)
        if faster := [link for link in tested if not was_filled(survey, survey.link_place(link))]:
            yield _gap(ScanGap("links_unfilled", faster, len(links)))
    elif entry.mode == "cover" and links and not survey.filling:
        yield _gap(ScanGap("links_unreached", [one.link for one in links], len(links)))


def _gap(gap: ScanGap, severity: Severity = "warning", in_doubt: bool = False) -> Fault:
    return Fault(in_run(gap.why), "untested", gap, severity, in_doubt=in_doubt)


def link_results(survey: Survey, diagnosis: Diagnosis) -> tuple[LinkResult, ...]:
    """A link that is not blamed gets its best reading, since the others were slowed elsewhere."""
    fabric, marks = survey.routing.fabric, diagnosis.marks
    suspects = {one.place: one for suspect in diagnosis.suspects for one in (suspect, *suspect.rivals)}
    results = []
    for link in fabric.links if fabric else ():
        place, percent = survey.link_place(link), None
        readings = survey.through.get(place, ())
        if place in suspects:
            percent = 100 * share_of(suspects[place].shorts, marks)
        elif was_loaded(survey, place) and any(marks[one].grade != "short" for one in readings):
            percent = 100 * min(1, max(one.gbps / marks[one].expected_gbps for one in readings))
        results.append(LinkResult(link, None if percent is None else round(percent, 1)))
    return tuple(results)


def _never_filled(survey: Survey) -> dict[Endpoint, float]:
    capacities = survey.capacities
    short = {port.ports[0] for port in underloaded_ports(survey)}
    loads = {end: most_load_gbps(survey, survey.port(end, True)) for end in capacities.ports}
    return {
        end: gbps
        for end, gbps in loads.items()
        if gbps and (end in short or gbps < 0.9 * capacities.alone_gbps(end))
    }
