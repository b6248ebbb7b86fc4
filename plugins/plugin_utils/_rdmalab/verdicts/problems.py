"""Findings about what broke or could not be tested: one for each cause, however often it showed."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Sequence

from ..model.findings import MOST_EVIDENCE, Finding
from ..model.fleet import Endpoint
from ..model.record import Failure, RunRecord
from ..model.results import Event, ExperimentResult
from ..results.entries import fell_short
from ..results.metrics import grouped
from ..results.readings import FlowReading, add_errors
from ..text import counted, listed, number

# Findings of these kinds differ from one sweep point to the next only in their numbers.
_REPEATING = ("failure", "operations", "untested", "shortfall", "loss")
_NUMBER = re.compile(r"(?<![\w.-])\d[\d.,]*")


def failure_finding(failure: Failure, evidence: Sequence[str] = ()) -> Finding:
    message = str(failure)
    return Finding(
        "cancelled" if failure.cancelled else "failure",
        "error",
        message if failure.host else message[0].upper() + message[1:],
        hosts=(failure.host,) if failure.host else (),
        evidence=tuple(evidence),
        verdict="error",
    )


def experiment_problems(
    experiment: ExperimentResult, readings: Sequence[FlowReading], record: RunRecord, known: Sequence[Finding]
) -> list[Finding]:
    """`known` is what preflight and blame have said, which needs no saying again."""
    named = [finding for finding in known if finding.severity == "error"]
    bad_ports = {Endpoint(port.host, port.rail) for finding in named for port in finding.ports}
    bad_hosts = {
        host for finding in named if finding.kind != "fleet" and not finding.ports for host in finding.hosts
    }
    absent = {failure.host: failure for failure in record.absent}

    def explained(reading: FlowReading) -> bool:
        ends = (reading.flow.from_, reading.flow.to)
        return any(end in bad_ports or end.host in bad_hosts or end.host in absent for end in ends)

    unexplained = [one for one in readings if one.status == "error" and not explained(one)]
    findings = []
    for failure in experiment.failures:
        lost = absent.get(failure.host)
        if lost and (lost.phase == failure.phase or lost.message == failure.message):
            findings.append(failure_finding(lost))
        else:
            events = [event for event in experiment.events if event.host == failure.host]
            findings.append(failure_finding(failure, [describe_event(event) for event in events]))
    findings += [
        failure_finding(absent[host.name])
        for host in experiment.hosts
        if host.name in absent and host.status == "error"
    ]
    went_on = [one for one in unexplained if not one.outcome.failure]
    findings += _operation_findings([one for one in went_on if one.errors], experiment.events)
    findings += _untested_findings(
        [one for one in unexplained if one.flow.untested or not (one.errors or one.outcome.failure)]
    )
    return findings


def experiment_warnings(
    experiment: ExperimentResult, readings: Sequence[FlowReading], searching: bool
) -> list[Finding]:
    paths = grouped(readings, lambda one: one.flow.path.warnings if one.flow.path else ())
    findings = [
        Finding("path", "warning", warning, hosts=_hosts(same))
        for warnings, same in paths.items()
        for warning in warnings
    ]
    for entry in experiment.traffic:
        if fell_short(entry) and not (searching or experiment.partial):
            message = (
                f"{entry.name} did not reach its rate: {number(entry.ops_per_s)} ops/s were achieved of "
                f"{number(entry.offered_ops_per_s)} offered. Its latency includes the wait to be posted."
            )
            findings.append(Finding("shortfall", "warning", message))
        if entry.lost and entry.status == "passed":
            message = (
                f"{entry.name} lost {number(entry.loss_percent)}% of its messages ({entry.lost:,} in all)."
            )
            findings.append(Finding("loss", "warning", message))
    return findings


def cpu_warnings(experiments: Sequence[ExperimentResult]) -> list[Finding]:
    limited = [[host.name for host in one.hosts if host.cpu_limited] for one in experiments]
    crowded = [list(one.crowded) for one in experiments]
    return [
        *_cpu_warning(
            "cpu_limited",
            limited,
            "The sender's CPU, or its receiver's, set the pace on {}, so the fabric may be faster than these numbers.",
        ),
        *_cpu_warning(
            "crowded",
            crowded,
            "There were more busy threads than cores on {}, so the engine yielded, which costs speed.",
        ),
    ]


def describe_event(event: Event) -> str:
    peer = f" with {event.peer}" if event.peer else ""
    return f"at {event.at_s:.3f} s, {event.host}{peer}: {event.message}"


def describe_errors(errors: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {error}" for error, count in errors.items())


def merge_findings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Fold repeats of a cause into its first finding, and put errors first."""
    causes: dict[object, list[Finding]] = {}
    for finding in findings:
        causes.setdefault(_cause(finding), []).append(finding)
    merged = [_fold(same) for same in causes.values()]
    return tuple(sorted(merged, key=lambda finding: finding.severity != "error"))


def _cause(finding: Finding) -> object:
    message = finding.message
    if finding.kind in _REPEATING:
        message = _NUMBER.sub("", message)
    elif finding.kind == "expectation":
        message = message.partition(", but ")[0]  # The limit, without the worst value.
    return finding.kind, finding.severity, message, frozenset(finding.hosts), frozenset(finding.ports)


def _fold(same: Sequence[Finding]) -> Finding:
    first = same[0]
    places = sorted({index for one in same for index in (one.experiment, *one.also_in) if index is not None})
    evidence = next((one.evidence for one in same if one.evidence), ())
    variants = list(dict.fromkeys(one.message for one in same))[1:]
    return dataclasses.replace(
        first,
        evidence=(*evidence, *(f"Also: {message}" for message in variants[:MOST_EVIDENCE])),
        experiment=places[0] if places else None,
        also_in=tuple(places[1:]),
    )


def _cpu_warning(kind: str, by_experiment: Sequence[Sequence[str]], template: str) -> list[Finding]:
    places = [index for index, hosts in enumerate(by_experiment) if hosts]
    if not places:
        return []
    hosts = tuple(dict.fromkeys(host for some_hosts in by_experiment for host in some_hosts))
    message = template.format(listed(hosts))
    return [Finding(kind, "warning", message, hosts, experiment=places[0], also_in=tuple(places[1:]))]


def _hosts(readings: Iterable[FlowReading]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(end.host for one in readings for end in (one.flow.from_, one.flow.to)))


def _flows(readings: Sequence[FlowReading]) -> list[str]:
    return [f"{one.flow.from_} -> {one.flow.to}" for one in readings]


def _operation_findings(readings: Sequence[FlowReading], events: Sequence[Event]) -> list[Finding]:
    findings = []
    for entry, same in grouped(readings, lambda one: one.entry.name).items():
        errors = describe_errors(add_errors(one.errors for one in same))
        message = f"Operations of {entry} failed in phase traffic ({errors}) on {listed(_flows(same), 3)}."
        evidence = [describe_event(event) for event in events if event.entry in (entry, None)]
        findings.append(
            Finding(
                "operations",
                "error",
                message,
                _hosts(same),
                evidence=tuple(evidence[:MOST_EVIDENCE]),
                verdict="error",
            )
        )
    return findings


def _untested_findings(readings: Sequence[FlowReading]) -> list[Finding]:
    return [
        Finding(
            "untested",
            "error",
            f"{counted(len(same), 'flow')} could not be tested ({listed(_flows(same), 2)}): {problem}",
            _hosts(same),
            verdict="error",
        )
        for problem, same in grouped(readings, lambda one: one.problem).items()
    ]
