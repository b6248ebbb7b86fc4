"""From the record of a run to its results: findings, statuses, and what a person signs."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..blame.cabling import cabling_faults
from ..blame.explaining import explain
from ..blame.host_cables import host_cable_faults
from ..blame.link_errors import port_tallies
from ..blame.uplink_outages import CountedFlap
from ..blame.wiring import wiring_faults
from ..fabric.locator import Locator
from ..fabric.mapping import map_switches
from ..fabric.plan.comparison import Cabling
from ..fabric.routes import Fabric
from ..findings.compose import findings_of
from ..findings.runs import BenchmarkWarning, Unfinished
from ..model.faults import Fault, in_run
from ..model.findings import Finding, Status
from ..model.link_readings import LinkReadings
from ..model.record import ExperimentRecord, RunRecord
from ..model.results import FORMAT, ExperimentResult, Results
from ..model.sign_off import Criteria, LinkRateCriteria, PlanCriteria, ScanCriteria
from ..planning.link_standards import link_standards
from ..preflight.usage import ports_in_use, verbs_uses
from ..results.collector import collector_paused
from ..results.readings import worst
from .cables import Cables, bytes_moved
from .comparison import baseline_faults, compare, comparison_faults
from .coverage import coverage_faults, coverage_of
from .expectations import expectation_name
from .host_verdicts import host_verdicts
from .judging import Judging
from .scans import MeasuredExperiment, measure_scan
from .statuses import mark_hosts, status_of, withdraw_findings
from .strict import strict_faults


@collector_paused()
def assemble(
    record: RunRecord,
    baseline: Results | None = None,
    readings: LinkReadings | None = None,
    scans: Mapping[int, MeasuredExperiment] | None = None,
) -> Results:
    """`scans` has those whose trials `scans.without_scan_trials` took out of the record."""
    run = record.run
    began, measured = {one.index: one for one in record.experiments}, dict(scans or {})
    for index, experiment in enumerate(run.benchmark.experiments):
        if experiment.is_scan and index in began and began[index].outcomes:
            measured[index] = measure_scan(run, began[index], record.fleet)
    fleet = {host: record.fleet[host] for host in run.hosts if host in record.fleet}
    fabric = Fabric(run.topology, fleet) if run.topology else None
    locator = Locator(fleet, fabric)

    def judged(scans: Mapping[int, MeasuredExperiment], flaps: Sequence[CountedFlap] = ()) -> Judging:
        judging = Judging(record, baseline, scans, locator, flaps)
        for index, experiment in enumerate(run.benchmark.experiments):
            judging.add(experiment, began.get(index, ExperimentRecord(index)))
        return judging

    judging, readings = judged(measured), readings or LinkReadings()
    cables = Cables(
        record, readings, bytes_moved(judging.experiments) if readings.after else ({}, None), locator
    )
    reconsidered = {index: cables.reconsidered(scan) for index, scan in measured.items()}
    flaps = list(cables.flaps()) if any(one.outages for one in judging.experiments) else []
    if flaps or any(
        list(reconsidered[index].faults) != list(scan.faults) for index, scan in measured.items()
    ):
        del judging  # A night's would otherwise be in memory twice.
        judging = judged(reconsidered, flaps)
    experiments = tuple(judging.experiments)
    coverage = coverage_of(experiments, judging.scanned, record)
    changes = [change for one in experiments for change in one.counters]
    cables.add_followers(port_tallies(changes, judging.watched_s, fleet), changes)
    coverage = cables.covering(coverage, any(one.scan for one in experiments))
    faults = list(host_cable_faults(locator)) if run.is_inspection else judging.faults()
    faults += (
        Fault(in_run(one), "misconfigured", BenchmarkWarning(one), "warning")
        for one in run.benchmark.warnings
    )
    if fabric:
        faults += cabling_faults(fabric, locator, whole_fabric=run.is_inspection)
        faults += wiring_faults(fabric, locator)
    faults += cables.faults
    faults = explain(faults, locator)
    faults += _unfinished(experiments, faults)
    faults += coverage_faults(coverage, experiments, faults)
    findings = findings_of(faults, locator)
    if run.strict:
        findings += findings_of(list(strict_faults(findings)), locator)
    results = Results(
        FORMAT,
        "passed",
        run.benchmark.name,
        run.started_at,
        experiments,
        tuple(findings),
        version=run.version,
        transports=run.transports,
        followers=run.hosts,
        fleet=tuple(fleet.values()),
        searches=tuple(judging.searches),
        ended_at=record.ended_at,
        criteria=_criteria(record, experiments, cables.provable_ber(), fabric),
        coverage=coverage,
        switches=map_switches(run.topology, record.fleet),
        impacts=tuple(judging.impacts),
        user=run.user,
        is_inspection=run.is_inspection,
        cables=cables.results,
    )
    if baseline is not None and any(one.measured_s for one in experiments):
        baseline = dataclasses.replace(baseline, run_dir=run.baseline)
        results = with_comparison(results, baseline, run.tolerance, run.passed_over)
    return concluded(results)


def with_comparison(
    results: Results, baseline: Results, tolerance: float, passed_over: str | None = None
) -> Results:
    """`results` judged against `baseline`, in place of any earlier comparison. `tolerance` is a fraction."""
    comparison = compare(baseline, results, tolerance)
    own = [finding for finding in results.findings if finding.kind not in ("regression", "comparison")]
    faults = [*comparison_faults(comparison, results), *baseline_faults(baseline, results, passed_over)]
    fresh = findings_of(faults, Locator({}))
    before, kept, added = map(_by_experiment, (results.findings, own, fresh))
    experiments = tuple(
        mark_hosts(withdraw_findings(one, before[index], kept[index]), added[index])
        for index, one in enumerate(results.experiments)
    )
    criteria = results.criteria and dataclasses.replace(
        results.criteria, baseline=comparison.baseline, tolerance_percent=comparison.tolerance_percent
    )
    return concluded(
        dataclasses.replace(
            results,
            experiments=experiments,
            findings=(*own, *fresh),
            comparison=comparison,
            criteria=criteria,
        )
    )


def concluded(results: Results) -> Results:
    """With the status and the hosts' verdicts that its findings give."""
    # For the run as a whole, an experiment that never ran is something planned that was not tested.
    statuses: list[Status] = [
        "error" if one.status == "not_run" else one.status for one in results.experiments
    ]
    return dataclasses.replace(
        results,
        status=worst([*statuses, status_of(results.findings)]),
        findings=tuple(sorted(results.findings, key=lambda finding: finding.severity != "error")),
        verdicts=host_verdicts(results, results.coverage),
    )


def _criteria(
    record: RunRecord,
    experiments: Sequence[ExperimentResult],
    provable_ber: float | None,
    fabric: Fabric | None,
) -> Criteria:
    run, standards = record.run, link_standards(record.fleet, fabric.planned_gbps if fabric else {})
    cabling = fabric.cabling if fabric else None
    rates = Counter(
        standards[end] for end in ports_in_use(run, verbs_uses(run, record.fleet)) if end in standards
    )
    scans = (
        ScanCriteria(one.name, one.scan.floor_percent, one.scan.floor_gbps, one.scan.sensitivity_percent)
        for one in experiments
        if one.scan
    )
    expectations = (expectation_name(one) for asked in run.benchmark.experiments for one in asked.expect)
    return Criteria(
        tuple(dict.fromkeys(scans)),
        tuple(dict.fromkeys(expectations)),
        run.baseline,
        100 * run.tolerance if run.baseline else None,
        run.strict,
        tuple(
            LinkRateCriteria(gbps, ports, source)
            for (gbps, source), ports in sorted(rates.items(), reverse=True)
        ),
        run.link_limits,
        provable_ber,
        plan=_plan_criteria(cabling) if cabling else None,
    )


def _plan_criteria(cabling: Cabling) -> PlanCriteria:
    plan = cabling.plan
    return PlanCriteria(plan.file, cabling.matched, plan.how_read, cabling.unlisted_at, bool(cabling.rated))


def _by_experiment(findings: Iterable[Finding]) -> dict[int | None, list[Finding]]:
    about = defaultdict(list)
    for finding in findings:
        for index in (finding.experiment, *finding.also_in):
            about[index].append(finding)
    return about


def _unfinished(experiments: Sequence[ExperimentResult], faults: Sequence[Fault]) -> list[Fault]:
    """A last resort, so that no run is an error without saying why."""
    places = [index for index, one in enumerate(experiments) if one.partial or one.status == "not_run"]
    if status_of(faults) == "passed":
        places = [index for index, one in enumerate(experiments) if one.status in ("not_run", "error")]
    elif any(one.failures for one in experiments):
        return []
    if not places or status_of(faults) == "error":
        return []
    return [Fault(in_run("unfinished"), "untested", Unfinished(), experiments=tuple(places))]
