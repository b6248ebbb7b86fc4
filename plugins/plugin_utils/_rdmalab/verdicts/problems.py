"""The errors about what broke or could not be tested."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..model.findings import MOST_EVIDENCE, Finding
from ..model.fleet import Endpoint
from ..model.record import Failure, Phase, RunRecord
from ..model.results import Event, ExperimentResult
from ..results.metrics import grouped
from ..results.readings import FlowReading, add_errors
from ..text import counted, listed
from .subjects import Subject


@dataclass(frozen=True)
class Stopped(Subject):
    """A host, a trial or the run did not reach its end."""

    host: str | None
    phase: Phase
    cancelled: bool
    failure: Failure = field(compare=False)
    events: Sequence[Event] = field(compare=False)

    @classmethod
    def of(cls, failure: Failure, events: Sequence[Event] = ()) -> Stopped:
        return cls(failure.host, failure.phase, failure.cancelled, failure, events)

    def finding(self) -> Finding:
        message = str(self.failure)
        return Finding(
            "cancelled" if self.cancelled else "failure",
            "error",
            message if self.host else message[0].upper() + message[1:],
            hosts=(self.host,) if self.host else (),
            evidence=tuple(map(describe_event, self.events)),
            verdict="error",
        )


@dataclass(frozen=True)
class FailedOperations(Subject):
    entry: str
    ends: frozenset[Endpoint]
    readings: Sequence[FlowReading] = field(compare=False)
    events: Sequence[Event] = field(compare=False)

    def finding(self) -> Finding:
        errors = describe_errors(add_errors(one.errors for one in self.readings))
        flows = listed(flow_names(self.readings), 3)
        return Finding(
            "operations",
            "error",
            f"Operations of {self.entry} failed in phase traffic ({errors}) on {flows}.",
            hosts_in(self.readings),
            evidence=tuple(map(describe_event, self.events[:MOST_EVIDENCE])),
            verdict="error",
        )


@dataclass(frozen=True)
class UntestedFlows(Subject):
    ends: frozenset[Endpoint]
    readings: Sequence[FlowReading] = field(compare=False)  # All have the same problem.

    def finding(self) -> Finding:
        flows = f"{counted(len(self.readings), 'flow')} could not be tested"
        message = f"{flows} ({listed(flow_names(self.readings), 2)}): {self.readings[0].problem}"
        return Finding("untested", "error", message, hosts_in(self.readings), verdict="error")


def experiment_problems(
    experiment: ExperimentResult, readings: Sequence[FlowReading], record: RunRecord, known: Sequence[Finding]
) -> list[Subject]:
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
    subjects: list[Subject] = []
    for failure in experiment.failures:
        lost = absent.get(failure.host)
        if lost and (lost.phase == failure.phase or lost.message == failure.message):
            subjects.append(Stopped.of(lost))
        else:
            subjects.append(
                Stopped.of(failure, [one for one in experiment.events if one.host == failure.host])
            )
    subjects += [
        Stopped.of(absent[host.name])
        for host in experiment.hosts
        if host.name in absent and host.status == "error"
    ]
    broken = [one for one in unexplained if one.errors and not one.outcome.failure]
    for entry, same in grouped(broken, lambda one: one.entry.name).items():
        events = [event for event in experiment.events if event.entry in (entry, None)]
        subjects.append(FailedOperations(entry, ends_in(same), same, events))
    untested = [one for one in unexplained if one.flow.untested or not (one.errors or one.outcome.failure)]
    subjects += [
        UntestedFlows(ends_in(same), same) for same in grouped(untested, lambda one: one.problem).values()
    ]
    return subjects


def describe_event(event: Event) -> str:
    peer = f" with {event.peer}" if event.peer else ""
    return f"at {event.at_s:.3f} s, {event.host}{peer}: {event.message}"


def describe_errors(errors: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {error}" for error, count in errors.items())


def ends_in(readings: Iterable[FlowReading]) -> frozenset[Endpoint]:
    return frozenset(end for one in readings for end in (one.flow.from_, one.flow.to))


def hosts_in(readings: Iterable[FlowReading]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(end.host for one in readings for end in (one.flow.from_, one.flow.to)))


def flow_names(readings: Iterable[FlowReading]) -> list[str]:
    return [f"{one.flow.from_} -> {one.flow.to}" for one in readings]
