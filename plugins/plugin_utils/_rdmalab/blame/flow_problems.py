"""The faults of flows and trials that broke, stalled or could not be tested."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..fabric.locator import Locator
from ..model.faults import Fault, Place, in_run
from ..model.fleet import Endpoint
from ..model.outages import HostAbsence
from ..model.record import Failure
from ..model.results import Event, ExperimentResult
from ..results.metrics import grouped
from ..results.observations import Observations
from ..results.readings import FlowReading
from .culprits import Culprits


@dataclass(frozen=True)
class Stopped:
    """A host, a trial or the run did not reach its end."""

    failure: Failure
    events: Sequence[Event] = ()
    absences: Sequence[HostAbsence] = ()  # Of that host, in a burn-in.


@dataclass(frozen=True)
class FailedOperations:
    readings: Sequence[FlowReading]  # All are of one entry.
    events: Sequence[Event]


@dataclass(frozen=True)
class UntestedFlows:
    readings: Sequence[FlowReading]  # All have the same problem.


@dataclass(frozen=True)
class StalledFlows:
    readings: Sequence[FlowReading]  # All are of one entry.


def stopped(
    failure: Failure, locator: Locator, events: Sequence[Event] = (), absences: Sequence[HostAbsence] = ()
) -> Fault:
    place = locator.host(failure.host) if failure.host else in_run("trials")
    aspect = "cancelled" if failure.cancelled else failure.phase
    return Fault(
        place.about(aspect),
        "lost",
        Stopped(failure, events, [one for one in absences if one.host == failure.host]),
    )


def flow_problems(
    experiment: ExperimentResult,
    seen: Observations,
    absences: Sequence[Failure],
    culprits: Culprits,
    locator: Locator,
) -> tuple[list[Fault], list[Fault]]:
    """What no error has explained yet, and apart from that, what faulty ports caused, each placed at its port."""
    absent = {failure.host: failure for failure in absences}
    causes = defaultdict(list)
    for outcome in seen.failed:
        causes[outcome.failure].append(culprits.cause_of_failure(outcome))
    stops = grouped(
        (one for one in seen.troubled if _stopped_its_trial(one, culprits)), lambda one: one.outcome.failure
    )
    own: list[Fault] = []
    caused: list[tuple[Endpoint, Fault]] = []
    for failure in experiment.failures:
        lost = absent.get(failure.host)
        if lost and (lost.phase == failure.phase or lost.message == failure.message):
            own.append(stopped(lost, locator, absences=experiment.absences))
            continue
        fault = stopped(failure, locator, [one for one in experiment.events if one.host == failure.host])
        if broken := stops.get(failure):
            # The host only reported the failure. Either end, or the path between them, may be the cause.
            fault = replace(
                fault, place=_place_of(broken, locator).about(broken[0].entry.name), symptom="broken"
            )
        # A failure that also came without a faulty port has a cause of its own.
        if causes[failure] and all(causes[failure]):
            caused += ((end, fault) for end in dict.fromkeys(filter(None, causes[failure])))
        else:
            own.append(fault)
    own += (
        stopped(absent[host.name], locator, absences=experiment.absences)
        for host in experiment.hosts
        if host.name in absent and host.status == "error"
    )
    troubled = [one for one in seen.troubled if one.status in ("error", "failed")]
    own += _of_flows([one for one in troubled if not culprits.explain(one.flow)], experiment.events, locator)
    for faulty, same in grouped(troubled, lambda one: culprits.faulty_end(one.flow)).items():
        if faulty:
            caused += ((faulty, one) for one in _of_flows(same, experiment.events, locator))
    return own, [replace(one, place=locator.port(end).about(one.id), symptom="broken") for end, one in caused]


def ends_in(readings: Iterable[FlowReading]) -> list[Endpoint]:
    return list(dict.fromkeys(end for one in readings for end in (one.flow.from_, one.flow.to)))


def _stopped_its_trial(reading: FlowReading, culprits: Culprits) -> bool:
    """Whether its trial ended because its operations failed, between two hosts that were both there."""
    failure, hosts = reading.outcome.failure, {reading.flow.from_.host, reading.flow.to.host}
    if not (failure and reading.errors and reading.entry.on_error == "stop"):
        return False
    return failure.host in hosts and hosts.isdisjoint(culprits.absent)


def _place_of(readings: Sequence[FlowReading], locator: Locator) -> Place:
    """Flows that fail say who took part, and not which port is at fault."""
    around = locator.around(ends_in(readings))
    return Place("path" if len(around.hosts) < 3 else "fleet", around.id, around.hosts)


def _of_flows(readings: Sequence[FlowReading], events: Sequence[Event], locator: Locator) -> Iterator[Fault]:
    broken = (one for one in readings if one.errors and not one.outcome.failure)
    for entry, same in grouped(broken, lambda one: one.entry.name).items():
        theirs = [one for one in events if one.entry in (entry, None)]
        yield Fault(_place_of(same, locator).about(entry), "broken", FailedOperations(same, theirs))
    for entry, same in grouped(
        (one for one in readings if one.stalled_s), lambda one: one.entry.name
    ).items():
        yield Fault(_place_of(same, locator).about(entry), "stalling", StalledFlows(same))
    untested = (
        one
        for one in readings
        if one.flow.untested or not (one.errors or one.outcome.failure or one.stalled_s)
    )
    for same in grouped(untested, lambda one: one.problem).values():
        yield Fault(_place_of(same, locator).about("flows"), "untested", UntestedFlows(same))
