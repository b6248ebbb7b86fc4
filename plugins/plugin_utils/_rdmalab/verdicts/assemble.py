"""From the record of a run to its results, findings and statuses."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..model.benchmark import Experiment, Search
from ..model.findings import Finding, Status
from ..model.record import ExperimentRecord, RunRecord
from ..model.results import FORMAT, Check, ExperimentResult, Results, SearchResult
from ..preflight.findings import preflight_findings
from ..results.collector import collector_paused
from ..results.experiments import measure
from ..results.names import setting_name
from ..results.readings import worst
from ..scan.blame import blame
from ..search.judgement import as_experiment, describe_search, search_result, search_step
from ..text import counted
from .cautions import cpu_warnings, experiment_cautions
from .comparability import by_setting, setting_key, unlike
from .comparison import compare, comparison_findings
from .counters import counter_warnings
from .expectations import expectation_name, judge
from .problems import Stopped, experiment_problems
from .statuses import apply_findings, apply_judgements, mark_hosts, status_of, withdraw_findings
from .subjects import Sighting, Subject, Worded, errors_first, merge


@dataclass(frozen=True)
class NothingToRetest(Subject):
    experiment: str

    def finding(self) -> Finding:
        message = f"The earlier run flagged nothing to retest, so {self.experiment} sent no traffic."
        return Finding("retest", "warning", message)


@dataclass(frozen=True)
class NoRateFound(Subject):
    setting: str
    required: bool
    search: SearchResult = field(compare=False)

    def finding(self) -> Finding:
        message = f"In {self.setting}, {describe_search(self.search)}."
        return Finding("search", "error" if self.required else "warning", message)


@collector_paused()
def assemble(record: RunRecord, baseline: Results | None = None) -> Results:
    run = record.run
    assembly = _Assembly(
        record, by_setting(baseline.experiments if baseline else ()), preflight_findings(record)
    )
    began = {one.index: one for one in record.experiments}
    for index, experiment in enumerate(run.benchmark.experiments):
        assembly.add(experiment, began.get(index, ExperimentRecord(index)))
    stops = [(Stopped.of(failure), None) for failure in (*record.absent, record.failure) if failure]
    findings = [
        *dict.fromkeys(assembly.preflight),
        *merge([*stops, *assembly.sightings]),
        *(Finding("benchmark", "warning", warning) for warning in dict.fromkeys(run.benchmark.warnings)),
        *cpu_warnings(assembly.experiments),
    ]
    results = Results(
        FORMAT,
        "passed",
        run.benchmark.name,
        run.started_at,
        tuple(assembly.experiments),
        errors_first(findings + _unfinished(assembly.experiments, findings)),
        version=run.version,
        transports=run.transports,
        followers=run.hosts,
        fleet=tuple(record.fleet[host] for host in run.hosts if host in record.fleet),
        searches=tuple(assembly.searches),
    )
    if baseline is not None and any(one.measured_s for one in results.experiments):
        return with_comparison(results, dataclasses.replace(baseline, run_dir=run.baseline), run.tolerance)
    return dataclasses.replace(results, status=_run_status(results.experiments, results.findings))


def with_comparison(results: Results, baseline: Results, tolerance: float) -> Results:
    """`results` judged against `baseline`, in place of any earlier comparison. `tolerance` is a fraction."""
    comparison = compare(baseline, results, tolerance)
    own = [finding for finding in results.findings if finding.kind not in ("regression", "comparison")]
    fresh = comparison_findings(comparison, results)
    before, kept, added = map(_by_experiment, (results.findings, own, fresh))
    experiments = tuple(
        mark_hosts(withdraw_findings(one, before[index], kept[index]), added[index])
        for index, one in enumerate(results.experiments)
    )
    findings = errors_first([*own, *fresh])
    status = _run_status(experiments, findings)
    return dataclasses.replace(
        results, status=status, experiments=experiments, findings=findings, comparison=comparison
    )


def _by_experiment(findings: Iterable[Finding]) -> dict[int | None, list[Finding]]:
    about = defaultdict(list)
    for finding in findings:
        for index in (finding.experiment, *finding.also_in):
            about[index].append(finding)
    return about


def _run_status(experiments: Sequence[ExperimentResult], findings: Iterable[Finding]) -> Status:
    # For the run as a whole, an experiment that never ran is something planned that was not tested.
    statuses: list[Status] = ["error" if one.status == "not_run" else one.status for one in experiments]
    return worst([*statuses, status_of(findings)])


def _unfinished(experiments: Sequence[ExperimentResult], findings: Sequence[Finding]) -> list[Finding]:
    """A last resort, so that no run is an error without saying why."""
    places = [index for index, one in enumerate(experiments) if one.partial or one.status == "not_run"]
    if status_of(findings) == "passed":
        places = [index for index, one in enumerate(experiments) if one.status in ("not_run", "error")]
    elif any(one.failures for one in experiments):
        return []
    if not places or status_of(findings) == "error":
        return []
    message = (
        f"{counted(len(places), 'experiment')} did not finish. To go on, give this run to rdmalab_resume."
    )
    return [
        Finding(
            "unfinished", "error", message, experiment=places[0], verdict="error", also_in=tuple(places[1:])
        )
    ]


@dataclass
class _Assembly:
    record: RunRecord
    baseline: dict[str, list[ExperimentResult]]
    preflight: list[Finding]
    experiments: list[ExperimentResult] = field(default_factory=list)
    searches: list[SearchResult] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)

    def add(self, experiment: Experiment, record: ExperimentRecord) -> None:
        if experiment.search and record.outcomes:
            self._add_search(experiment, experiment.search, record)
        elif (
            experiment.is_scan
            and self.record.run.retest is not None
            and record.ended
            and not (record.outcomes or record.failure)
        ):
            self.sightings.append((NothingToRetest(experiment.name), None))
        else:
            self._check(experiment, *self._measure(experiment, record))

    def _measure(self, experiment: Experiment, record: ExperimentRecord) -> tuple[int, bool]:
        """Add an experiment's numbers. Returns its place, and whether blame has named a cause."""
        result, readings = measure(experiment, record, self.record.fleet)
        causes: list[Finding] = []
        if experiment.is_scan and record.outcomes:
            causes, summary = blame(experiment, record, self.record.fleet, self.record.run.topology)
            result = dataclasses.replace(result, scan=summary)
        others = [
            *experiment_problems(result, readings, self.record, [*self.preflight, *causes]),
            *experiment_cautions(result, readings, searching=experiment.search is not None),
            *counter_warnings(result.counters),
        ]
        index = len(self.experiments)
        broke = [found for one in others if (found := one.finding()).kind in ("operations", "failure")]
        self.experiments.append(apply_findings(result, [*causes, *broke]))
        self._report(index, [*map(Worded.of, causes), *others])
        return index, status_of(causes) != "passed"

    def _check(self, experiment: Experiment, index: int, blamed: bool) -> None:
        result = self.experiments[index]
        earlier = self.baseline.get(setting_key(result.name, result.point), [])
        alike = earlier if earlier and not unlike(earlier[0], result) else []
        fleet = self.record.fleet if result.transport == "verbs" else {}
        judgements = [judge(expectation, result, alike, fleet, blamed) for expectation in experiment.expect]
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
        self.sightings += [(subject, index) for subject in subjects]
