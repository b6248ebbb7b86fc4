"""Carries findings and missed expectations into the statuses of an experiment and its parts."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Callable

from ..blame.culprits import Culprits
from ..model.faults import Fault, Place
from ..model.findings import Finding, Status
from ..model.port_names import Direction
from ..model.results import EntryResult, ExperimentResult, FlowResult, packed_flows
from ..results.observations import Observations
from ..results.readings import worst
from .expectations import Judgement, directions


def status_of(findings: Iterable[Fault | Finding]) -> Status:
    return worst(finding.verdict for finding in findings if finding.severity == "error")


def apply_faults(experiment: ExperimentResult, faults: Sequence[Fault]) -> ExperimentResult:
    """Mark the experiment, and the hosts and the flows through the ports that the faults name."""
    errors = [fault for fault in faults if fault.severity == "error"]
    if not errors:
        return experiment
    traffic = experiment.traffic
    if traffic[0].traits.is_scan:
        (scan,) = traffic
        tests = [_crosses(fault.place, *directions(scan)) for fault in errors if fault.place.ports]
        traffic = (_mark(scan, status_of(errors), lambda _, flow: any(test(flow) for test in tests)),)
    return mark_hosts(dataclasses.replace(experiment, traffic=traffic), errors)


def excuse_partners(experiment: ExperimentResult, seen: Observations, culprits: Culprits) -> ExperimentResult:
    """Judge a host only by the flows that no other host spoilt. If there are none, it was not tested."""
    if all(host.status == "passed" for host in experiment.hosts):
        return experiment
    spoilt = {id(outcome) for outcome in seen.failed if culprits.cause_of_failure(outcome)}
    own: dict[str, list[Status]] = defaultdict(list, {host: ["passed"] for host in seen.passed_hosts})
    excused = set()
    for one in seen.troubled:
        for end, partner in ((one.flow.from_, one.flow.to), (one.flow.to, one.flow.from_)):
            was_left = partner.host in culprits.absent and end.host not in culprits.absent
            is_victim = not culprits.names(end) and (culprits.explain(one.flow) or id(one.outcome) in spoilt)
            if was_left or is_victim:
                excused.add(end.host)
                # A flow that came back has tested this port for the rest of the time.
                if one.breaks and one.breaks[-1].length_s is not None:
                    own[end.host].append("passed")
            else:
                own[end.host].append(one.status)
    hosts = tuple(
        dataclasses.replace(host, status=worst(own[host.name] or ["not_run"]))
        if host.name in excused and host.status != "passed"
        else host
        for host in experiment.hosts
    )
    return dataclasses.replace(experiment, hosts=hosts)


def apply_judgements(
    experiment: ExperimentResult, judgements: Sequence[Judgement], faults: Sequence[Fault]
) -> ExperimentResult:
    traffic = tuple(_mark_missed(entry, judgements) for entry in experiment.traffic)
    checks = tuple(judgement.check for judgement in judgements)
    status = worst([experiment.status, *(check.status for check in checks)])
    return mark_hosts(dataclasses.replace(experiment, status=status, traffic=traffic, checks=checks), faults)


def withdraw_findings(
    experiment: ExperimentResult, before: Sequence[Finding], kept: Sequence[Finding]
) -> ExperimentResult:
    """Undo `mark_hosts` for those of `before` that are not `kept`. None of them has the verdict `error`."""
    if len(kept) == len(before):
        return experiment
    hosts = tuple(
        dataclasses.replace(host, status="passed") if host.status == "failed" else host
        for host in experiment.hosts
    )
    status = "passed" if experiment.status == "failed" else experiment.status
    failures = [finding for finding in kept if finding.verdict == "failed"]
    return mark_hosts(dataclasses.replace(experiment, status=status, hosts=hosts), failures)


def mark_hosts(experiment: ExperimentResult, findings: Sequence[Fault | Finding]) -> ExperimentResult:
    """Mark the experiment, and the hosts that the findings name."""
    naming = defaultdict(list)
    for finding in findings:
        for name in finding.hosts:
            naming[name].append(finding)
    hosts = tuple(
        dataclasses.replace(host, status=worst([host.status, status_of(naming[host.name])]))
        for host in experiment.hosts
    )
    return dataclasses.replace(
        experiment, status=worst([experiment.status, status_of(findings)]), hosts=hosts
    )


def _mark_missed(entry: EntryResult, judgements: Sequence[Judgement]) -> EntryResult:
    missed = [one for one in judgements if one.missed_in == entry.name]
    places = {place for one in missed for place in one.missed_flows}
    return _mark(entry, "failed", lambda place, _: place in places) if missed else entry


def _mark(entry: EntryResult, status: Status, failed: Callable[[int, FlowResult], bool]) -> EntryResult:
    """`failed` is given each flow with its place."""
    flows = packed_flows(
        dataclasses.replace(flow, status="failed")
        if flow.status == "passed" and failed(place, flow)
        else flow
        for place, flow in enumerate(entry.flows)
    )
    return dataclasses.replace(entry, status=worst([entry.status, status]), flows=flows)


def _crosses(place: Place, near: Direction, far: Direction) -> Callable[[FlowResult], bool]:
    sources, targets = (
        {
            (port.host, port.rail)
            for port in place.ports
            if way == "both" or port.direction in (way, "both", None)
        }
        for way in (near, far)
    )
    ends = all if place.kind == "path" else any
    return lambda flow: ends(((flow.from_, flow.rail) in sources, (flow.to, flow.to_rail) in targets))
