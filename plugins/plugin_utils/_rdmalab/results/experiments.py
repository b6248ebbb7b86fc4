"""From the trials of one experiment to its numbers. Verdicts come later."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from ..model.benchmark import Experiment
from ..model.findings import Status
from ..model.fleet import Host
from ..model.plan import LATENCY_SUFFIX
from ..model.record import ExperimentRecord, Outcome
from ..model.results import EntryResult, Event, ExperimentResult
from .counters import explain_counters
from .entries import entry_result, unmeasured_entry
from .hosts import host_results
from .metrics import grouped
from .readings import FlowReading, read_scan, read_trial, worst

T = TypeVar("T")
MOST_EVENTS = 32


def measure(
    experiment: Experiment, record: ExperimentRecord, fleet: Mapping[str, Host]
) -> tuple[ExperimentResult, list[FlowReading]]:
    """`record` holds one trial, or a scan's many, or none if the experiment never began."""
    # A trial that only traces routes measures nothing, but its failure counts.
    outcomes, scan = [one for one in record.outcomes if one.trial.purpose != "trace"], experiment.is_scan
    rechecks: list[FlowReading] = []
    if scan:
        # A run that only rechecks has no other readings.
        first = [one for one in outcomes if one.trial.purpose != "recheck"] or outcomes
        again = [one for one in outcomes if one.trial.purpose == "recheck" and first is not outcomes]
        readings = read_scan(experiment.traffic[0].name, first, fleet)
        rechecks = read_scan(experiment.traffic[0].name, again, fleet)
    else:
        first = outcomes
        readings = [reading for outcome in outcomes for reading in read_trial(outcome, fleet)]
    failures = _distinct(filter(None, [*(one.failure for one in record.outcomes), record.failure]))
    interrupted = not record.ended or record.failure is not None
    stops: list[Status] = ["not_run" if failure.cancelled else "error" for failure in failures]
    if interrupted and not stops:
        stops.append("error" if outcomes else "not_run")
    traffic = _entries(experiment, readings, rechecks, worst(stops) if stops else "error")
    plans = [outcome.plan for outcome in outcomes if outcome.plan]
    windows = [entry.measured_s for entry in traffic if entry.measured_s]
    hosts = _distinct(host for outcome in outcomes for host in outcome.trial.hosts)
    if scan:
        hosts = tuple(host for host in experiment.placement.hosts if host in hosts)
    result = ExperimentResult(
        experiment.name,
        experiment.point,
        experiment.repeat,
        worst([*stops, *(entry.status for entry in traffic)]),
        partial=bool(stops) and (bool(windows) or any(outcome.started_at for outcome in outcomes)),
        transport=outcomes[0].trial.transport if outcomes else None,
        measured_s=max(windows, default=None),
        seed=experiment.seed,
        started_at=min((one.started_at for one in outcomes if one.started_at), default=None),
        start_spread_s=max(
            (one.start_spread_s for one in outcomes if one.start_spread_s is not None), default=None
        ),
        hosts=host_results(hosts, readings, first, traffic, in_turns=scan),
        traffic=traffic,
        failures=failures,
        events=_events(outcomes),
        decisions=_distinct([*record.decisions, *(one for plan in plans for one in plan.decisions)]),
        notes=_notes(outcomes, traffic),
        idle=() if scan else _distinct(host for plan in plans for host in plan.idle),
        crowded=_distinct(host for plan in plans for host in plan.crowded),
        counters=explain_counters(outcomes, fleet),
    )
    return result, readings + rechecks


def _distinct(values: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _entries(
    experiment: Experiment,
    readings: Sequence[FlowReading],
    rechecks: Sequence[FlowReading],
    otherwise: Status,
) -> tuple[EntryResult, ...]:
    by_entry = grouped(readings, lambda one: one.entry.name)
    return tuple(
        entry_result(entry, experiment.seed, by_entry[entry.name], rechecks)
        if entry.name in by_entry
        else unmeasured_entry(entry, experiment.seed, otherwise)
        for entry in experiment.traffic
    )


def _events(outcomes: Sequence[Outcome]) -> tuple[Event, ...]:
    events = []
    for outcome in outcomes:
        for host, measured in outcome.measurements.items():
            for event in measured.events:
                peer = entry = None
                if outcome.plan and event.flow is not None:
                    flow = outcome.plan.flows[event.flow]
                    peer = flow.peer_of(host)
                    entry = (
                        flow.entry
                        if outcome.trial.purpose == "traffic"
                        else flow.entry.removesuffix(LATENCY_SUFFIX)
                    )
                time = None if outcome.started_at is None else outcome.started_at + event.at_s
                events.append(Event(host, peer, entry, event.error, event.at_s, time, event.message))
    return tuple(sorted(events, key=lambda event: event.time or event.at_s)[:MOST_EVENTS])


def _notes(outcomes: Sequence[Outcome], traffic: Sequence[EntryResult]) -> tuple[str, ...]:
    notes = [note for outcome in outcomes if outcome.plan for note in outcome.plan.notes]
    for outcome in outcomes:
        notes += [
            f"{host}: {note}" for host, measured in outcome.measurements.items() for note in measured.notes
        ]
    for entry in traffic:
        connection = entry.parameters["connection"]
        if entry.latency_us and connection != "rc" and not entry.traits.is_round_trip:
            notes.append(
                f"{entry.name}: {connection.upper()} is not acknowledged, so its latency ends at the "
                "local send, not at delivery."
            )
    return _distinct(notes)
