"""The errors about what broke or could not be tested."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..model.findings import MOST_EVIDENCE, Finding
from ..model.fleet import Endpoint
from ..model.record import Failure, Phase
from ..model.results import Event, ExperimentResult
from ..results.metrics import grouped
from ..results.observations import Observations
from ..results.readings import FlowReading, add_errors
from ..text import counted, listed
from .culprits import Culprits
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


@dataclass(frozen=True)
class StalledFlows(Subject):
    entry: str
    ends: frozenset[Endpoint]
    readings: Sequence[FlowReading] = field(compare=False)

    def finding(self) -> Finding:
        worst = sorted(self.readings, key=lambda one: -one.stalled_s)
        lines = [f"{name}: {one.problem}" for name, one in zip(flow_names(worst), worst)]
        message = (
            f"{counted(len(worst), 'flow')} of {self.entry} stalled ({lines[0]}). Look for a link that went "
            "down on the way, a storm of pause frames, or a host that froze."
        )
        return Finding(
            "stall", "error", message, hosts_in(worst), evidence=tuple(lines[1 : 1 + MOST_EVIDENCE])
        )


def experiment_problems(
    experiment: ExperimentResult,
    seen: Observations,
    absences: Sequence[Failure],
    culprits: Culprits,
) -> tuple[list[Subject], dict[Endpoint, list[Subject]]]:
    """What no error has explained yet, and apart from that, what each faulty port caused."""
    absent = {failure.host: failure for failure in absences}
    causes = defaultdict(list)
    for outcome in seen.failed:
        causes[outcome.failure].append(culprits.cause_of_failure(outcome))
    subjects: list[Subject] = []
    effects: dict[Endpoint, list[Subject]] = defaultdict(list)
    for failure in experiment.failures:
        lost = absent.get(failure.host)
        if lost and (lost.phase == failure.phase or lost.message == failure.message):
            subjects.append(Stopped.of(lost))
            continue
        stopped = Stopped.of(failure, [one for one in experiment.events if one.host == failure.host])
        # A failure that also came without a faulty port has a cause of its own.
        if causes[failure] and all(causes[failure]):
            for end in set(filter(None, causes[failure])):
                effects[end].append(stopped)
        else:
            subjects.append(stopped)
    subjects += [
        Stopped.of(absent[host.name])
        for host in experiment.hosts
        if host.name in absent and host.status == "error"
    ]
    troubled = [one for one in seen.troubled if one.status in ("error", "failed")]
    subjects += _flow_problems([one for one in troubled if not culprits.explain(one.flow)], experiment.events)
    for faulty, same in grouped(troubled, lambda one: culprits.faulty_end(one.flow)).items():
        if faulty:
            effects[faulty] += _flow_problems(same, experiment.events)
    return subjects, effects


def _flow_problems(readings: Sequence[FlowReading], events: Sequence[Event]) -> Iterator[Subject]:
    broken = [one for one in readings if one.errors and not one.outcome.failure]
    for entry, same in grouped(broken, lambda one: one.entry.name).items():
        yield FailedOperations(
            entry, ends_in(same), same, [one for one in events if one.entry in (entry, None)]
        )
    for entry, same in grouped(
        (one for one in readings if one.stalled_s), lambda one: one.entry.name
    ).items():
        yield StalledFlows(entry, ends_in(same), same)
    untested = [
        one
        for one in readings
        if one.flow.untested or not (one.errors or one.outcome.failure or one.stalled_s)
    ]
    for same in grouped(untested, lambda one: one.problem).values():
        yield UntestedFlows(ends_in(same), same)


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
