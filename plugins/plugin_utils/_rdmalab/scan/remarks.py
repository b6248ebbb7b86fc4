"""What a scan says besides blame: collisions, what it could not see, and what it did not reach."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from ..blame.diagnosis import Diagnosis
from ..blame.gaps import most_load_gbps, underloaded_ports, was_filled, was_loaded
from ..blame.grading import Grading
from ..blame.scan_readings import Reading
from ..blame.scan_stalls import has_collapsed
from ..blame.survey import Survey
from ..model.findings import MOST_EVIDENCE, Finding
from ..model.port_names import hosts_of
from ..model.scan_summary import LinkResult
from ..text import counted, listed, rate
from . import evidence

_COLLIDING_SHARE, _FEWEST_COLLISIONS = 0.02, 4
_OVERSUBSCRIBED_RATIO = 1.75  # Hashing alone can cost a fabric of 1 to 1 over a third of its rate.
_UNEVEN = 0.1


def contention_findings(
    survey: Survey, diagnosis: Diagnosis, passing: Sequence[Reading], unchecked: Sequence[Reading]
) -> Iterator[Finding]:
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
    lines = [
        f"{len(slowed):,} of {counted(len(rounds), 'flow')} were slowed, to {share(slowed):.0%} of their rate"
    ]
    if passing:
        lines.append(
            f"{len(passing):,} did well when they ran again, with new flow labels and less beside them"
        )
    if uneven := sum(one.unevenness > _UNEVEN for one in slowed):
        lines.append(
            f"In {uneven:,}, the queue pairs got uneven rates, as they do when they take different routes"
        )
    if unchecked:
        lines.append(f"{len(unchecked):,} were not run again, so a slow path among them would not have shown")
    ratio = 1 / min(map(share, _busy_steps(survey, rounds)), default=1)
    if ratio >= _OVERSUBSCRIBED_RATIO:
        message = (
            f"The fabric is oversubscribed: under full load, traffic between switches gets 1 part in {ratio:.1f} of "
            f"the ports' rate, collisions included. No cable is to blame for that. Check that the design is about "
            f"{ratio:.1f} to 1."
        )
        yield Finding("oversubscribed", "warning", message, evidence=tuple(lines))
        return
    message = (
        f"Flows collided on links between switches, which cost the rounds {1 - share(rounds):.0%} of their "
        "throughput. That is normal where routes are hashed or static, and no cable is to blame. More queue pairs "
        "or adaptive routing would spread the load better."
    )
    yield Finding("collisions", "warning", message, evidence=tuple(lines))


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


def _came_and_went(diagnosis: Diagnosis, readings: Sequence[Reading]) -> Iterator[Finding]:
    if readings:
        worst = sorted(readings, key=lambda one: evidence.share_of([one], diagnosis.marks))[:MOST_EVIDENCE]
        yield Finding(
            "unclear",
            "warning",
            f"{counted(len(readings), 'flow')} lost over a quarter of the rate once, and that did not happen again. "
            "It fits other work on a host, congestion, or a rare fault. To look again, use rdmalab_retest.",
            hosts_of(end for one in readings for end in (one.from_, one.to)),
            evidence=tuple(evidence.flow_line(one, diagnosis.marks) for one in worst),
        )


def sensitivity_findings(survey: Survey, grading: Grading) -> Iterator[Finding]:
    wanted, resolution = grading.sensitivity_percent, grading.resolution
    if wanted and resolution and 100 * resolution > wanted:
        yield Finding(
            "noise",
            "error",
            f"This scan had to see a loss of {wanted:g}%, but can see only one of {resolution:.0%}, because healthy "
            f"flows differ by {grading.noise:.1%}. Stop other work on the hosts and the fabric, raise `duration`, "
            "or allow a larger `sensitivity`.",
            verdict="error",
        )
    if survey.capacities.has_rates and not grading.by_capacity:
        yield Finding(
            "coverage",
            "warning",
            "This scan's messages or window are too small to fill a link, so its flows were only compared with each "
            "other. To hold them to the link rate, use a `size` of 16KiB or more, with 512KiB or more in flight.",
        )


def coverage_findings(survey: Survey, links: Collection[LinkResult]) -> Iterator[Finding]:
    hosts, routing = survey.hosts, survey.routing
    if lonely := [host for host in hosts.racks if host in survey.fleet and not hosts.has_partner(host)]:
        yield Finding(
            "coverage",
            "error",
            f"The scan did not test {listed(lonely)}: with `scope: {hosts.scope}`, no other host can be a partner. "
            "Use `scope: all`, correct rdmalab_rack, or leave such hosts out with --limit.",
            tuple(lonely),
            verdict="error",
        )
    if survey.capacities.has_rates and (ports := _never_filled(survey)):
        yield Finding(
            "coverage",
            "warning",
            f"No partner or route could fill {listed(ports, 6)}. A fault that leaves that much would not have shown.",
        )
    if routing.contradicted:
        yield Finding(
            "topology",
            "warning",
            "The traffic did not follow the routes that the topology predicts, so no switch link was tested or can "
            "be named. The topology may be out of date, or the switches may route adaptively. Run discover again.",
        )
    elif survey.entry.mode == "cover":
        yield from _links_left(survey, links)


def link_results(survey: Survey, diagnosis: Diagnosis) -> tuple[LinkResult, ...]:
    """A link that is not blamed gets its best reading, since the others were slowed elsewhere."""
    fabric, marks = survey.routing.fabric, diagnosis.marks
    suspects = {one.place: one for suspect in diagnosis.suspects for one in (suspect, *suspect.rivals)}
    results = []
    for link in fabric.links if fabric else ():
        place, percent = survey.link_place(link), None
        readings = survey.through.get(place, ())
        if place in suspects:
            percent = 100 * evidence.share_of(suspects[place].shorts, marks)
        elif was_loaded(survey, place) and any(marks[one].grade != "short" for one in readings):
            percent = 100 * min(1, max(one.gbps / marks[one].expected_gbps for one in readings))
        results.append(LinkResult(link, None if percent is None else round(percent, 1)))
    return tuple(results)


def _never_filled(survey: Survey) -> list[str]:
    capacities = survey.capacities
    short = {port.ports[0] for port in underloaded_ports(survey)}
    loads = {end: most_load_gbps(survey, survey.port(end, True)) for end in capacities.ports}
    return [
        f"{end} (beyond {rate(gbps)})"
        for end, gbps in loads.items()
        if gbps and (end in short or gbps < 0.9 * capacities.alone_gbps(end))
    ]


def _links_left(survey: Survey, links: Collection[LinkResult]) -> Iterator[Finding]:
    unreached = [one.link for one in links if one.percent is None]
    if unreached:
        yield Finding(
            "coverage",
            "warning",
            f"The scan did not test {len(unreached):,} of {counted(len(links), 'switch link')}, counting each "
            "direction. It can reach a link only by a known route between two healthy ports.",
            evidence=tuple(f"from {link.from_} to {link.to}" for link in unreached[:MOST_EVIDENCE]),
        )
    tested = (one.link for one in links if one.percent is not None and survey.capacities.has_rates)
    if faster := [link for link in tested if not was_filled(survey, survey.link_place(link))]:
        yield Finding(
            "coverage",
            "warning",
            f"The scan tested {counted(len(faster), 'switch link')} only up to the rate of one host port, which is "
            "less than such a link can carry.",
            evidence=tuple(f"from {link.from_} to {link.to}" for link in faster[:MOST_EVIDENCE]),
        )
