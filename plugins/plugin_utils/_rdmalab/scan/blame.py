"""A scan's findings, from its record: one error for each cause, and what it could not see.

diagnosis.py explains the method.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..blame.causes import group_causes
from ..blame.diagnosis import Diagnosis, diagnose
from ..blame.gpu_paths import HostMemoryChecks
from ..blame.grading import Grading
from ..blame.scan_stalls import StallingPort, stalling_ports
from ..blame.survey import Survey
from ..blame.uplinks import WeakUplink, weak_uplinks
from ..blame.weighing import Suspect
from ..model.benchmark import Experiment
from ..model.findings import Finding
from ..model.fleet import Host
from ..model.record import ExperimentRecord
from ..model.scan_summary import ScanSummary
from ..model.topology import Topology
from ..text import counted
from . import evidence, remarks
from .naming import (
    cause_finding,
    direction_of,
    host_links,
    port_phrase,
    port_refs,
    uplink_phrase,
    when_phrase,
)
from .perftest import perftest_commands


def blame(
    experiment: Experiment,
    record: ExperimentRecord,
    fleet: Mapping[str, Host],
    topology: Topology | None = None,
) -> tuple[list[Finding], ScanSummary]:
    entry = experiment.traffic[0]
    verbs = any(outcome.trial.transport == "verbs" for outcome in record.outcomes[:1])
    hosts = experiment.placement.hosts
    if experiment.placement.count is not None:
        chosen = {host for outcome in record.outcomes for host in outcome.trial.hosts}
        hosts = tuple(host for host in hosts if host in chosen)
    survey = Survey(entry, hosts, fleet, verbs, topology)
    survey.add(record.outcomes)
    return blame_survey(survey)


def blame_survey(survey: Survey) -> tuple[list[Finding], ScanSummary]:
    """For a survey that has been given every trial of its scan."""
    entry, grading = survey.entry, Grading(survey)
    diagnosis = diagnose(survey, grading)
    uplinks = list(weak_uplinks(survey, diagnosis, grading.least_loss))
    stalling = stalling_ports(survey, diagnosis.narrowly_blamed)

    explained = {one for uplink in uplinks for one in uplink.readings}
    explained.update(one for port in stalling for one in survey.through[port.place])
    doubtful = [suspect for suspect in diagnosis.suspects if _is_only_slowed(suspect)]
    unchecked = [one for suspect in doubtful for one in suspect.shorts if not one.step.is_recheck]
    passing = [one for one in diagnosis.passing if not one.step.is_recheck and one not in explained]
    links = remarks.link_results(survey, diagnosis)
    findings = [
        *_cause_findings(
            survey, grading, diagnosis, [one for one in diagnosis.suspects if not _is_only_slowed(one)]
        ),
        *_uplink_findings(survey, uplinks),
        *_stall_findings(survey, stalling),
        *remarks.sensitivity_findings(survey, grading),
        *remarks.coverage_findings(survey, links),
        *remarks.contention_findings(survey, diagnosis, passing, unchecked),
    ]
    floor_gbps = entry.floor.value if entry.floor and entry.floor.unit == "gbps" else None
    smallest = grading.smallest_fault
    smallest_percent = None if smallest is None else round(100 * smallest, 1)
    return findings, ScanSummary(
        grading.floor_percent, floor_gbps, grading.sensitivity_percent, smallest_percent, links
    )


def _is_only_slowed(suspect: Suspect) -> bool:
    """A path that the rechecks had no time for, and that has only ever been short beside other flows."""
    crowded = not suspect.short_alone and all(len(one.step.readings) > 1 for one in suspect.shorts)
    return (
        suspect.place.kind == "path"
        and crowded
        and suspect.failed_rechecks < 3
        and suspect.weight < suspect.needed / 2
    )


def _cause_findings(
    survey: Survey, grading: Grading, diagnosis: Diagnosis, suspects: Sequence[Suspect]
) -> Iterator[Finding]:
    causes = group_causes(survey, suspects)
    checks = HostMemoryChecks(survey, diagnosis.marks)
    blames = any(cause.proven for cause in causes)
    for cause in causes:
        finding = cause_finding(
            survey, cause, diagnosis.latency_marks if cause.by_latency else diagnosis.marks, checks.of(cause)
        )
        # What is left open does not pass. Beside a proven fault it may be that fault's echo, and the run fails anyway.
        echo = blames and not cause.proven
        # Where no rate was promised, a slow CPU breaks no promise.
        excused = finding.kind == "cpu_limited" and not (grading.by_capacity or survey.entry.floor)
        yield dataclasses.replace(finding, severity="warning") if echo or excused else finding


def _uplink_findings(survey: Survey, uplinks: Sequence[WeakUplink]) -> Iterator[Finding]:
    directions = defaultdict(list)
    for uplink in uplinks:
        directions[uplink.place.rack, uplink.place.rail].append(uplink)
    for (rack, _), same in directions.items():
        first = same[0]
        yield Finding(
            "uplink",
            "error",
            f"{uplink_phrase(first.place)} carries {first.share / first.like_share:.0%} of what those of other racks "
            f"carry{when_phrase(one.place.sends for one in same)}. Check that all the links from the rack's switch "
            "to the spine are up, and at their full rate. With rdmalab_topology, a scan can name the cable.",
            tuple(host for host, its in survey.hosts.racks.items() if its == rack),
            evidence=(
                f"With all its hosts busy, its flows got {first.share:.0%} of their rate, and those of racks of the "
                f"same size got {first.like_share:.0%}",
                "One pair alone does well, so the limit is in what the pairs share",
            ),
        )


def _stall_findings(survey: Survey, ports: Sequence[StallingPort]) -> Iterator[Finding]:
    by_cable = defaultdict(list)
    for port in ports:
        end = port.place.ports[0]
        facts = survey.capacities.ports[end]
        by_cable[end.host, (facts and facts.cable) or end.rail].append(port)
    for same in by_cable.values():
        sides = [port.place.sends for port in same]
        ends = {port.place.ports[0]: direction_of(sides) for port in same}
        refs, readings = port_refs(survey, ends), [one for port in same for one in port.readings]
        what = f"{port_phrase(survey, refs[0])} stalls for part of the time{when_phrase(sides)}."
        advice = "Check its cable and optics, the switch port, and what else runs on the host."
        located = len({frozenset(one.hosts) for one in readings}) > 1
        if not located:
            refs = port_refs(survey, {readings[0].from_: "both", readings[0].to: "both"})
            advice = (
                "It had only one partner, so the fault may be at the other end: scan them with more hosts."
            )
        stalls, seconds = sum(port.stalls for port in same), sum(port.seconds for port in same)
        yield Finding(
            "port" if located else "path",
            "error",
            f"{what} {advice}",
            tuple(dict.fromkeys(ref.host for ref in refs)),
            refs,
            evidence=(
                f"Its rate collapsed {counted(stalls, 'time')} in {seconds:,} seconds of traffic",
                *evidence.counter_lines(survey, readings, ends),
            ),
            reproduce=perftest_commands(survey, readings[-1], by_latency=False),
            links=tuple(host_links(survey, ends)),
        )
