"""From the trials of one experiment to its numbers. Verdicts come later."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..model.benchmark import Experiment, Transport
from ..model.findings import Status
from ..model.fleet import Host
from ..model.outages import Outage, PortTimeline
from ..model.plan import LATENCY_SUFFIX, Decision
from ..model.record import ExperimentRecord, Failure, Outcome
from ..model.results import EntryResult, Event, ExperimentResult, HostResult
from .counters import CounterTallies, port_readings
from .entries import entry_result, unmeasured_entry
from .hosts import HostReports, host_results
from .legs import JoinedLegs
from .metrics import grouped
from .observations import Observations
from .outages import outages_of, timelines_of
from .readings import FlowReading, read_scan, read_trial, worst
from .scan_tally import ScanTally

MOST_EVENTS = 32


def measure(
    experiment: Experiment, record: ExperimentRecord, fleet: Mapping[str, Host]
) -> tuple[ExperimentResult, Observations]:
    """`record` holds one trial, a burn-in's legs, a scan's many trials, or none if the experiment never began."""
    if record.outcomes[1:] and experiment.traffic[0].on_error == "reconnect":
        return _measure_legs(experiment, record, fleet)
    tally = ExperimentTally(experiment, fleet)
    for outcome in record.outcomes:
        tally.add(outcome)
    return tally.result(record), tally.observations


def _measure_legs(
    experiment: Experiment, record: ExperimentRecord, fleet: Mapping[str, Host]
) -> tuple[ExperimentResult, Observations]:
    legs = JoinedLegs(record.outcomes)
    tally = ExperimentTally(experiment, fleet, legs)
    tally.add(legs.outcome)
    tally.observations.part_timers = legs.part_timers
    result = tally.result(record)
    return replace(
        result,
        events=tuple(replace(one, time=legs.unix_time(one.at_s)) for one in result.events),
        outages=tuple(replace(one, time=legs.unix_time(one.start_s)) for one in result.outages),
        absences=tuple(replace(one, time=legs.unix_time(one.start_s)) for one in legs.absences),
    ), tally.observations


class ExperimentTally:
    """Takes an experiment's trials in order. It keeps none of a scan's."""

    def __init__(
        self, experiment: Experiment, fleet: Mapping[str, Host], legs: JoinedLegs | None = None
    ) -> None:
        self._legs = legs
        self.observations = Observations()
        self._experiment, self._fleet = experiment, fleet
        self._scan = ScanTally(experiment.traffic[0]) if experiment.is_scan else None
        self._only_rechecks = False  # Then they are its readings, since it has no others.
        self._outcomes: list[Outcome] = []
        self._readings: list[FlowReading] = []
        self._transport: Transport | None = None
        self._starts: list[float] = []
        self._ended_at = 0.0
        self._spreads_s: list[float] = []
        self._events: list[Event] = []
        self._outages: list[Outage] = []
        self._timelines: list[PortTimeline] = []
        self._reports, self._counters = HostReports(), CounterTallies()
        # These keep each value once, in the order in which they came.
        self._failures: dict[Failure, None] = dict.fromkeys(legs.failures if legs else ())
        self._decisions: dict[Decision, None] = {}
        self._hosts: dict[str, None] = {}
        self._idle: dict[str, None] = {}
        self._crowded: dict[str, None] = {}
        self._notes: dict[str, None] = {}

    def add(self, outcome: Outcome) -> Sequence[FlowReading]:
        """Returns its flows as they were read."""
        if outcome.failure:
            self._failures[outcome.failure] = None
        # A trial that only traces routes measures nothing, but its failure counts.
        if outcome.trial.purpose == "trace":
            self.observations.add(outcome, ())
            return ()
        readings = self._add_flows(outcome)
        self.observations.add(outcome, readings)
        self._transport = self._transport or outcome.trial.transport
        self._hosts.update(dict.fromkeys(outcome.trial.hosts))
        self._counters.add(port_readings(outcome))
        self._events = sorted([*self._events, *_events(outcome)], key=_event_time)[:MOST_EVENTS]
        if outcome.started_at:
            self._starts = [min([*self._starts, outcome.started_at])]
            self._ended_at = max(self._ended_at, outcome.started_at + _length_s(outcome))
        if outcome.start_spread_s is not None:
            self._spreads_s = [max([*self._spreads_s, outcome.start_spread_s])]
        if plan := outcome.plan:
            self._decisions.update(dict.fromkeys(plan.decisions))
            self._idle.update(dict.fromkeys(() if self._scan else plan.idle))
            self._crowded.update(dict.fromkeys(plan.crowded))
            self._notes.update(dict.fromkeys(plan.notes))
        for host, measured in outcome.measurements.items():
            self._notes.update((f"{host}: {note}", None) for note in measured.notes)
        return readings

    def result(self, record: ExperimentRecord) -> ExperimentResult:
        """`record` says how the experiment ended. Its outcomes are not read."""
        experiment = self._experiment
        failures = tuple(dict.fromkeys(filter(None, [*self._failures, record.failure])))
        stops: list[Status] = ["not_run" if failure.cancelled else "error" for failure in failures]
        if not (record.ended or stops):
            stops.append("error" if self._transport else "not_run")
        traffic = tuple(self._entries(worst(stops) if stops else "error"))
        windows = [entry.measured_s for entry in traffic if entry.measured_s]
        return ExperimentResult(
            experiment.name,
            experiment.point,
            experiment.repeat,
            worst([*stops, *(entry.status for entry in traffic)]),
            partial=bool(stops and (windows or self._starts)),
            transport=self._transport,
            measured_s=max(windows, default=None),
            seed=experiment.seed,
            started_at=min(self._starts, default=None),
            start_spread_s=max(self._spreads_s, default=None),
            hosts=self._host_results(traffic),
            traffic=traffic,
            failures=failures,
            events=tuple(self._events),
            decisions=tuple(dict.fromkeys([*record.decisions, *self._decisions])),
            notes=(*self._notes, *_latency_notes(traffic)),
            idle=tuple(self._idle),
            crowded=tuple(self._crowded),
            counters=self._counters.changes(self._fleet),
            outages=tuple(self._outages),
            timelines=tuple(self._timelines),
            elapsed_s=self._ended_at - self._starts[0] if self._starts else None,
        )

    def _add_flows(self, outcome: Outcome) -> list[FlowReading]:
        if self._scan is None:
            readings = read_trial(outcome, self._fleet)
            if self._legs:
                self._legs.spread_over_the_window(readings)
            self._outcomes.append(outcome)
            self._readings += readings
            self._outages += outages_of(outcome, readings)
            self._timelines += timelines_of(outcome, readings)
            self._reports.add(outcome)
            return readings
        readings = read_scan(self._experiment.traffic[0].name, outcome, self._fleet)
        is_recheck = outcome.trial.purpose == "recheck"
        self._only_rechecks = is_recheck and (self._only_rechecks or self._transport is None)
        if is_recheck and not self._only_rechecks:
            self._scan.add_rechecks(readings)
        else:
            self._scan.add(readings)
            self._reports.add(outcome)
        return readings

    def _entries(self, otherwise: Status) -> Iterator[EntryResult]:
        seed, by_entry = self._experiment.seed, grouped(self._readings, lambda one: one.entry.name)
        for entry in self._experiment.traffic:
            if entry.name in by_entry:
                yield entry_result(entry, seed, by_entry[entry.name])
            else:
                yield (self._scan and self._scan.entry(seed)) or unmeasured_entry(entry, seed, otherwise)

    def _host_results(self, traffic: Sequence[EntryResult]) -> tuple[HostResult, ...]:
        if self._scan:
            return self._scan.hosts(self._experiment.placement.hosts, traffic[0], self._reports)
        return host_results(self._hosts, self._readings, self._outcomes, self._reports)


def _length_s(outcome: Outcome) -> float:
    counts = (count for measured in outcome.measurements.values() for count in measured.flows)
    return max((count.began_s + count.measured_s for count in counts), default=0)


def _events(outcome: Outcome) -> Iterator[Event]:
    for host, measured in outcome.measurements.items():
        for event in measured.events:
            peer = entry = None
            if outcome.plan and event.flow is not None:
                flow = outcome.plan.flows[event.flow]
                peer = flow.peer_of(host)
                is_traffic = outcome.trial.purpose == "traffic"
                entry = flow.entry if is_traffic else flow.entry.removesuffix(LATENCY_SUFFIX)
            time = None if outcome.started_at is None else outcome.started_at + event.at_s
            yield Event(host, peer, entry, event.error, event.at_s, time, event.message)


def _event_time(event: Event) -> float:
    return event.time or event.at_s


def _latency_notes(traffic: Sequence[EntryResult]) -> Iterator[str]:
    for entry in traffic:
        connection = entry.parameters["connection"]
        if entry.latency_us and connection != "rc" and not entry.traits.is_round_trip:
            yield (
                f"{entry.name}: {connection.upper()} is not acknowledged, so its latency ends at the "
                "local send, not at delivery."
            )
