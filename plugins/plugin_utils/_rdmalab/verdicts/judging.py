"""Takes a run's experiments one by one: measures each, finds what is wrong in it, and judges its expectations."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..benchmark.idle_runs import IdleRuns
from ..model.benchmark import Experiment, Search
from ..model.findings import Finding, Status
from ..model.fleet import Endpoint
from ..model.impact import Impact
from ..model.record import ExperimentRecord, RunRecord
from ..model.results import Check, ExperimentResult, Results, SearchResult
from ..preflight.findings import preflight_findings
from ..results.experiments import measure
from ..results.impact import impact_of
from ..results.names import setting_name
from ..results.observations import Observations, PortLog
from ..search.judgement import as_experiment, describe_search, search_result, search_step
from .cautions import experiment_cautions
from .comparability import by_setting, setting_key, unlike
from .counter_limits import judge_counter
from .counters import counter_warnings
from .coverage import scan_ports
from .culprits import Culprits
from .expectations import expectation_name, judge
from .outages import outage_findings
from .port_faults import ends_named, is_symptom, links_down, one_error_for_each_port, port_changes
from .problems import Stopped, ends_in, experiment_problems
from .scans import MeasuredExperiment
from .statuses import apply_findings, apply_judgements, excuse_partners, mark_hosts, status_of
from .subjects import Sighting, Subject, Worded, merge


@dataclass(frozen=True)
class NothingToRetest(Subject):
    experiment: str

    def finding(self) -> Finding:
        message = f"The earlier run flagged nothing to retest among these hosts, so {self.experiment} sent no traffic."
        return Finding("retest", "warning", message)


@dataclass(frozen=True)
class NoRateFound(Subject):
    setting: str
    required: bool
    search: SearchResult = field(compare=False)

    def finding(self) -> Finding:
        message = f"In {self.setting}, {describe_search(self.search)}."
        return Finding("search", "error" if self.required else "warning", message)


class Judging:
    def __init__(
        self, record: RunRecord, baseline: Results | None, scans: Mapping[int, MeasuredExperiment]
    ) -> None:
        """`scans` has every scan that had a trial, by its index."""
        self.experiments: list[ExperimentResult] = []
        self.searches: list[SearchResult] = []
        self.scanned: set[Endpoint] = set()  # The ports that scans were asked to test.
        self.impacts: list[Impact] = []
        self._idle_runs = IdleRuns()
        self._record = record
        self._scans = scans
        self._baseline = by_setting(baseline.experiments if baseline else ())
        self._preflight = list(dict.fromkeys(preflight_findings(record)))
        self._sightings: list[Sighting] = []
        # A trial that a link breaks may send no counters, so another trial can be the one that tells of it.
        logs = [
            scans[one.index].observations.ports if one.index in scans else PortLog(one.outcomes)
            for one in record.experiments
        ]
        self._downs = links_down([PortLog(record.probes), *logs], record.fleet)
        self._effects: dict[Endpoint, list[Subject]] = defaultdict(list)

    def add(self, experiment: Experiment, record: ExperimentRecord) -> None:
        is_retest = self._record.run.retest is not None
        began = record.index in self._scans
        if experiment.search and record.outcomes:
            self._add_search(experiment, experiment.search, record)
        elif experiment.is_scan and is_retest and record.ended and not (began or record.failure):
            self._sightings.append((NothingToRetest(experiment.name), None))
        else:
            self._check(experiment, *self._measure(experiment, record))
            if experiment.is_scan and not is_retest:
                transport = self.experiments[-1].transport or self._record.run.transports[0]
                self.scanned |= scan_ports(experiment, transport, self._record.fleet)

    def findings(self) -> list[Finding]:
        """One for each cause, over preflight and all the experiments so far."""
        record = self._record
        stops = [(Stopped.of(failure), None) for failure in (*record.absent, record.failure) if failure]
        downs = [(down, None) for down in self._downs.values()]
        merged = merge([*stops, *self._sightings, *downs])
        return one_error_for_each_port([*self._preflight, *merged], self._downs, self._effects)

    def _measure(self, experiment: Experiment, record: ExperimentRecord) -> tuple[int, bool]:
        """Add an experiment's numbers. Returns its place, and whether an error has named a cause."""
        fleet = self._record.fleet
        result, seen, blamed = self._scans.get(record.index) or MeasuredExperiment(
            *measure(experiment, record, fleet)
        )
        blamed = (*blamed, *outage_findings(result, fleet, self._downs))
        downs = self._downs_in(seen)
        causes = [one for one in blamed if not is_symptom(one, self._downs)]
        causes += [down.finding() for down in downs]
        absent = (failure.host for failure in self._record.absent if failure.host)
        culprits = Culprits.of([*self._preflight, *causes], absent, self._record.run.topology, fleet)
        problems, effects = experiment_problems(result, seen, self._record.absent, culprits)
        for end, subjects in effects.items():
            self._effects[end] += subjects

        result = excuse_partners(result, seen, culprits)
        used = frozenset(seen.packets) if result.transport == "verbs" else frozenset()
        result = mark_hosts(result, [one for one in self._preflight if ends_named(one) & used])
        broke = [found for one in problems if (found := one.finding()).kind in ("operations", "failure")]
        self.experiments.append(apply_findings(result, [*causes, *broke]))
        index = len(self.experiments) - 1
        self._report(index, [*map(Worded.of, blamed), *downs, *problems])
        self._report(index, experiment_cautions(result, seen, searching=experiment.search is not None))
        self._report(index, counter_warnings(seen, fleet, culprits))
        self._report(index, port_changes(seen.ports, {*culprits.faulty, *self._downs}))
        return index, status_of(causes) != "passed"

    def _downs_in(self, seen: Observations) -> list[Subject]:
        """The links that went down in this experiment, or at another time of the run if their flows broke here."""
        if not self._downs:
            return []
        broken = ends_in(one for one in seen.troubled if one.status in ("error", "failed"))
        here = links_down([seen.ports], self._record.fleet)
        return [down for end, down in self._downs.items() if end in here or end in broken]

    def _check(self, experiment: Experiment, index: int, blamed: bool) -> None:
        result = self.experiments[index]
        earlier = self._baseline.get(setting_key(result.name, result.point), [])
        alike = earlier if earlier and not unlike(earlier[0], result) else []
        fleet = self._record.fleet if result.transport == "verbs" else {}
        idle = {name: (at, self.experiments[at]) for name, at in self._idle_runs.of(experiment).items()}
        self._idle_runs.add(experiment, index)
        self.impacts += [impact_of(name, (index, result), run, fleet) for name, run in idle.items()]
        alone = {name: run for name, (_, run) in idle.items()}
        judgements = [
            judge_counter(one, result, fleet)
            if one.counter
            else judge(one, result, alike, fleet, blamed, alone.get(one.entry))
            for one in experiment.expect
        ]
        subjects = [judgement.subject for judgement in judgements if judgement.subject]
        self.experiments[index] = apply_judgements(result, judgements, [one.finding() for one in subjects])
        self._report(index, subjects)

    def _add_search(self, experiment: Experiment, search: Search, record: ExperimentRecord) -> None:
        steps = []
        for outcome in record.outcomes:
            index, _ = self._measure(*as_experiment(experiment, search, record, outcome))
            steps.append(search_step(search, index, outcome, self.experiments[index]))
        ended = record.ended and record.failure is None
        found = search_result(experiment, search, steps, ended and self.experiments[index].status == "passed")
        self.searches.append(found)
        if not ended:
            # The rates that it never reached.
            self._measure(experiment, dataclasses.replace(record, outcomes=()))
        best = next((step.experiment for step in steps if step.rate == found.found), None)
        if best is not None:
            self._check(experiment, best, blamed=False)
        elif found.complete:
            self._report(
                index, [NoRateFound(setting_name(found.name, found.point), bool(experiment.expect), found)]
            )
            checks = tuple(
                Check(expectation_name(one), "failed", "no rate passed") for one in experiment.expect
            )
            status: Status = "failed" if checks else "passed"
            self.experiments[index] = dataclasses.replace(
                self.experiments[index], checks=checks, status=status
            )

    def _report(self, index: int, subjects: Iterable[Subject]) -> None:
        self._sightings += [(subject, index) for subject in subjects]
