"""Takes a run's experiments one by one: measures each, finds what is wrong in it, and judges its expectations."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from ..benchmark.idle_runs import IdleRuns
from ..blame.cautions import cautions
from ..blame.culprits import Culprits
from ..blame.explaining import explain
from ..blame.flow_problems import Stopped, ends_in, flow_problems, stopped
from ..blame.laggards import laggards
from ..blame.link_errors import errors_since_boot, errors_under_load
from ..blame.outages import outage_faults
from ..blame.port_counters import counter_faults
from ..blame.port_events import links_down, port_changes
from ..blame.uplink_outages import CountedFlap
from ..fabric.locator import Locator
from ..findings.limits import NoRateFound
from ..findings.runs import NothingToRetest
from ..model.benchmark import Experiment, Search
from ..model.faults import Fault, in_run
from ..model.findings import Status
from ..model.fleet import Endpoint
from ..model.impact import Impact
from ..model.record import ExperimentRecord, RunRecord
from ..model.results import Check, ExperimentResult, Results, SearchResult
from ..preflight.faults import preflight_faults
from ..preflight.usage import ports_in_use, verbs_uses
from ..results.experiments import measure
from ..results.impact import impact_of
from ..results.names import setting_name
from ..results.observations import Observations, PortLog
from ..search.judgement import as_experiment, describe_search, search_result, search_step
from .comparability import by_setting, setting_key, unlike
from .counter_limits import judge_counter
from .coverage import scan_ports
from .expectations import expectation_name, judge
from .scans import MeasuredExperiment
from .statuses import apply_faults, apply_judgements, excuse_partners, mark_hosts, status_of


class Judging:
    def __init__(
        self,
        record: RunRecord,
        baseline: Results | None,
        scans: Mapping[int, MeasuredExperiment],
        locator: Locator,
        flaps: Sequence[CountedFlap] = (),
    ) -> None:
        """`scans` has every scan that had a trial, by its index."""
        self.experiments: list[ExperimentResult] = []
        self.searches: list[SearchResult] = []
        self.scanned: set[Endpoint] = set()  # The ports that scans were asked to test.
        self.impacts: list[Impact] = []
        self._idle_runs = IdleRuns()
        self.watched_s: dict[Endpoint, float] = {}  # For how long each port's counters were watched.
        self._record, self._limits = record, record.run.link_limits
        self._scans, self._flaps = scans, flaps
        self._baseline = by_setting(baseline.experiments if baseline else ())
        self._locator, self._tcp_locator = locator, Locator(record.fleet, verbs=False)
        self._preflight = preflight_faults(record, locator)
        self._since_boot = list(
            errors_since_boot(
                ports_in_use(record.run, verbs_uses(record.run, record.fleet)), self._limits, locator
            )
        )
        self._seen: list[Fault] = []
        # A trial that a link breaks may send no counters, so another trial can be the one that tells of it.
        logs = [
            scans[one.index].observations.ports if one.index in scans else PortLog(one.outcomes)
            for one in record.experiments
        ]
        self._downs = links_down([PortLog(record.probes), *logs], locator)

    def add(self, experiment: Experiment, record: ExperimentRecord) -> None:
        is_retest = self._record.run.retest is not None
        began = record.index in self._scans
        if experiment.search and record.outcomes:
            self._add_search(experiment, experiment.search, record)
        elif experiment.is_scan and is_retest and record.ended and not (began or record.failure):
            place = in_run(f"retest of {experiment.name}")
            self._seen.append(Fault(place, "untested", NothingToRetest(experiment.name), "warning"))
        else:
            self._check(experiment, *self._measure(experiment, record))
            if experiment.is_scan and not is_retest:
                transport = self.experiments[-1].transport or self._record.run.transports[0]
                self.scanned |= scan_ports(experiment, transport, self._record.fleet)

    def faults(self) -> list[Fault]:
        """Every sighting, over preflight and all the experiments so far."""
        failures = filter(None, (*self._record.absent, self._record.failure))
        absences = [absence for one in self.experiments for absence in one.absences]
        stops = (stopped(failure, self._locator, absences=absences) for failure in failures)
        # Errors that are too few to prove anything in one experiment may add up over a sweep.
        changes = [change for one in self.experiments for change in one.counters]
        overall = (
            errors_under_load(changes, self.watched_s, self._limits, self._locator)
            if self.experiments[1:]
            else ()
        )
        return [*self._preflight, *stops, *self._seen, *self._downs.values(), *overall, *self._since_boot]

    def _measure(self, experiment: Experiment, record: ExperimentRecord) -> tuple[int, bool]:
        """Add an experiment's numbers. Returns its place, and whether an error has named a cause."""
        result, seen, found = self._scans.get(record.index) or MeasuredExperiment(
            *measure(experiment, record, self._record.fleet)
        )
        on_verbs = result.transport == "verbs"
        locator = self._locator if on_verbs else self._tcp_locator
        found = (*found, *outage_faults(result, self._downs, self._flaps, locator), *self._downs_in(seen))
        if on_verbs:
            for end, watched_s in seen.watched_s.items():
                self.watched_s[end] = self.watched_s.get(end, 0) + watched_s
            found += (
                *errors_under_load(result.counters, seen.watched_s, self._limits, locator),
                *laggards(result, locator),
            )
        causes = explain(found, locator)
        absent = {failure.host for failure in self._record.absent if failure.host} | seen.part_timers
        culprits = Culprits.of([*self._preflight, *causes], absent, locator.fabric)
        problems, caused = flow_problems(result, seen, self._record.absent, culprits, locator)

        result = excuse_partners(result, seen, culprits)
        unfit = [one for one in self._preflight if on_verbs and not one.place.ends.isdisjoint(seen.packets)]
        broke = [one for one in problems if one.symptom in ("broken", "lost") and not _is_cancelled(one)]
        self.experiments.append(apply_faults(mark_hosts(result, unfit), [*causes, *broke]))
        index = len(self.experiments) - 1
        self._report(index, [*found, *problems, *caused])
        self._report(index, cautions(result, seen, searching=experiment.search is not None))
        self._report(index, counter_faults(seen, culprits, self._locator))
        self._report(index, port_changes(seen.ports, {*culprits.faulty, *self._downs}, self._locator))
        return index, status_of(causes) != "passed" or bool(seen.part_timers)

    def _downs_in(self, seen: Observations) -> list[Fault]:
        """The links that went down in this experiment, or at another time of the run if their flows broke here."""
        if not self._downs:
            return []
        broken = ends_in(one for one in seen.troubled if one.status in ("error", "failed"))
        here = {*broken, *links_down([seen.ports], self._locator)}
        return [down for end, down in self._downs.items() if end in here]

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
        faults = [judgement.fault for judgement in judgements if judgement.fault]
        self.experiments[index] = apply_judgements(result, judgements, faults)
        self._report(index, faults)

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
            setting = setting_name(found.name, found.point)
            evidence = NoRateFound(setting, describe_search(found))
            self._report(
                index,
                [
                    Fault(
                        in_run(setting), "missed_limit", evidence, "error" if experiment.expect else "warning"
                    )
                ],
            )
            checks = tuple(
                Check(expectation_name(one), "failed", "no rate passed") for one in experiment.expect
            )
            status: Status = "failed" if checks else "passed"
            self.experiments[index] = dataclasses.replace(
                self.experiments[index], checks=checks, status=status
            )

    def _report(self, index: int, faults: Iterable[Fault]) -> None:
        self._seen += (dataclasses.replace(fault, experiments=(index,)) for fault in faults)


def _is_cancelled(fault: Fault) -> bool:
    return isinstance(fault.evidence, Stopped) and fault.evidence.failure.cancelled
