"""Measures and blames each scan as its trials go by, since a large scan's trials do not fit in memory."""

from __future__ import annotations

import dataclasses
import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..blame.scan_faults import scan_faults
from ..blame.scan_readings import ReadTrial
from ..blame.survey import Survey
from ..model.benchmark import Experiment
from ..model.faults import Fault
from ..model.fleet import Host
from ..model.packed import Packed
from ..model.record import ExperimentRecord, Outcome, Run, RunEvent, TrialRecord
from ..model.results import ExperimentResult
from ..results.experiments import ExperimentTally
from ..results.observations import Observations


class MeasuredExperiment(NamedTuple):
    result: ExperimentResult
    observations: Observations
    faults: Sequence[Fault] = ()


def without_scan_trials(
    events: Iterable[RunEvent], scans: dict[int, MeasuredExperiment]
) -> Iterator[RunEvent]:
    """Pass on the rest of a run's stream. Each scan that had a trial is put in `scans`, by its index."""
    stream = iter(events)
    run = next(stream)
    assert isinstance(run, Run)
    yield run
    fleet: dict[str, Host] = {}
    running: dict[int, _Scan] = {}
    for event in stream:
        if isinstance(event, Host):
            fleet[event.name] = event
        elif isinstance(event, TrialRecord) and event.experiment is not None:
            experiment = run.benchmark.experiments[event.experiment]
            if experiment.is_scan:
                if event.experiment not in running:
                    in_order = {name: fleet[name] for name in run.hosts if name in fleet}
                    running[event.experiment] = _Scan(experiment, in_order, run)
                running[event.experiment].add(event.outcome)
                continue
        elif isinstance(event, ExperimentRecord) and event.index in running:
            scans[event.index] = running.pop(event.index).finish(event)
        yield event


def measure_scan(run: Run, record: ExperimentRecord, fleet: Mapping[str, Host]) -> MeasuredExperiment:
    """For a scan whose trials, at least one, are all in `record`."""
    scan = _Scan(run.benchmark.experiments[record.index], fleet, run)
    for outcome in record.outcomes:
        scan.add(outcome)
    return scan.finish(record)


class _Scan:
    def __init__(self, experiment: Experiment, fleet: Mapping[str, Host], run: Run) -> None:
        self._experiment, self._fleet, self._topology = experiment, fleet, run.topology
        self._is_retest = run.retest is not None
        self._tally = ExperimentTally(experiment, fleet)
        self._survey: Survey | None = None
        self._step: list[ReadTrial] = []
        # Where any few of the hosts would do, only the last trial settles which they were.
        self._held: Packed[ReadTrial] = Packed()
        self._chosen: set[str] = set()

    def add(self, outcome: Outcome) -> None:
        read = ReadTrial(outcome, self._tally.add(outcome))
        if self._experiment.placement.count is None:
            self._add_to_step(read)
        else:
            self._held.extend([read])
            self._chosen.update(outcome.trial.hosts)

    def finish(self, record: ExperimentRecord) -> MeasuredExperiment:
        for read in self._held:
            self._add_to_step(read)
        faults, summary = scan_faults(
            self._end_step(), record.ended and not (record.failure or self._is_retest)
        )
        # The survey is full of cycles, and the reports need its room. It is young, since the collector is paused.
        self._survey = None
        gc.collect(0)
        result = dataclasses.replace(self._tally.result(record), scan=summary)
        return MeasuredExperiment(result, self._tally.observations, faults)

    def _add_to_step(self, read: ReadTrial) -> None:
        if self._step and self._step[0].outcome.trial.step != read.outcome.trial.step:
            self._end_step()
        self._step.append(read)

    def _end_step(self) -> Survey:
        if self._survey is None:
            hosts = [
                host for host in self._experiment.placement.hosts if host in self._chosen or not self._chosen
            ]
            verbs = self._step[0].outcome.trial.transport == "verbs"
            self._survey = Survey(self._experiment.traffic[0], hosts, self._fleet, verbs, self._topology)
        self._survey.add_read(self._step)
        self._step = []
        return self._survey
