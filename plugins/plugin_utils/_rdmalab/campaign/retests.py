"""A retest: which faults it is to look for, and what became of each. It passes only if all are fixed."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence

from ..model.faults import fault_id, in_run
from ..model.findings import MOST_EVIDENCE, Finding, PlaceRef
from ..model.open_faults import OpenFault, Standard, Workload
from ..model.record import Run
from ..model.results import Results
from ..model.sign_off import RetestedFinding, RetestOf
from ..text import counted
from ..verdicts.assemble import concluded
from .clearing import Examiner, Ruling
from .digest import digest_of, is_fault
from .ledger import Episode
from .sight import Sight
from .standards import Standards

WORST_FIRST = ("still_bad", "not_tested", "fixed")
_STILL_SO = " So this has not been repaired: "
_ACTION = "Run the benchmark that found them, with its settings, its hosts and its topology."


def scan_targets(episodes: Sequence[Episode]) -> tuple[Finding, ...] | None:
    """The findings to which a scan may keep. None if it must run whole, because that would not settle them all."""
    whole = any(run.left_gaps for one in episodes for run in one.seen_in) or any(
        _needs_a_whole_scan(standard) for one in episodes for standard in one.standards
    )
    # Tested on little but its bad paths, a healthy port would take the blame for them.
    paths = Counter(
        host for one in episodes if one.finding.place.kind == "path" for host in one.finding.hosts
    )
    whole = whole or max(paths.values(), default=0) > 1
    return None if whole or not episodes else tuple(one.finding for one in episodes)


def _needs_a_whole_scan(standard: Standard) -> bool:
    if not (standard.workload and standard.workload.is_scan):
        return False
    judged_as_a_whole = standard.checks or standard.baseline or standard.strict or standard.uplinks
    return bool(
        standard.watch_s
        or judged_as_a_whole
        or len(standard.hosts) > 2
        or not (standard.hosts or standard.links)
    )


def with_retest(results: Results, run: Run) -> Results:
    """`results`, with what became of the faults that `run` was to retest."""
    if run.retest is None and run.retest_faults is None:
        return results
    digest = digest_of(results)
    faults = run.retest_faults
    if faults is None:
        faults = tuple(_without_standards(run.retest or (), results, digest.sight()))
    examiner = Examiner(digest.summary, digest.sight())
    rulings = sorted(
        ((one, _worst(examiner, one)) for one in faults), key=lambda pair: WORST_FIRST.index(pair[1].outcome)
    )
    findings, skipped = list(results.findings), []
    for fault, ruling in rulings:
        if ruling.outcome == "still_bad" and not examiner.found_again(fault.finding):
            findings.append(_found_again(fault.finding, ruling))
        # Where an error of this run hides a fault, that error has already said why the retest does not pass.
        elif ruling.outcome == "not_tested" and not (
            results.status != "passed" and examiner.why_hidden(fault.standards[0])
        ):
            skipped.append((fault.finding, ruling))
    if skipped:
        findings.append(_not_retested(skipped))
    outcomes = tuple(
        RetestedFinding(one.kind, one.hosts, one.ports, ruling.outcome, one.message, ruling.words, one.id)
        for fault, ruling in rulings
        for one in [fault.finding]
    )
    return concluded(
        dataclasses.replace(results, findings=tuple(findings), retest_of=RetestOf(run.retest_of, outcomes))
    )


def _without_standards(findings: Sequence[Finding], results: Results, sight: Sight) -> Iterator[OpenFault]:
    """For a run that was told only the findings. A fault of speed needs a scan, and this run's own must do."""
    standards = Standards(results, sight)
    scan = next((place for place, one in enumerate(sight.exposures) if one.workload.is_scan), None)
    for finding in filter(is_fault, findings):
        needs_scan = finding.symptom in ("slow", "late", "lossy", "unsettled")
        (standard,) = standards.of(
            dataclasses.replace(finding, experiment=scan if needs_scan else None, also_in=())
        )
        standard = dataclasses.replace(standard, hosts=finding.hosts)
        if needs_scan and scan is None:
            standard = Standard(workload=Workload("", sight.transport, True, (), 0), needs_same_workload=True)
        yield OpenFault(finding, (standard,))


def _worst(examiner: Examiner, fault: OpenFault) -> Ruling:
    rulings = (examiner.rule(fault.finding, standard) for standard in fault.standards)
    return min(rulings, key=lambda ruling: WORST_FIRST.index(ruling.outcome))


def _found_again(earlier: Finding, ruling: Ruling) -> Finding:
    """The run's own comparisons saw nothing wrong, but it misses the rate that was expected of it before."""
    was = earlier.message.rpartition(_STILL_SO)[2]
    return dataclasses.replace(
        earlier, message=f"{ruling.words}{_STILL_SO}{was}", experiment=None, also_in=()
    )


def _not_retested(skipped: Sequence[tuple[Finding, Ruling]]) -> Finding:
    place = in_run("retest")
    return Finding(
        "retest",
        "error",
        f"{counted(len(skipped), 'open fault')} could not be retested. {skipped[0][1].words} {_ACTION}",
        tuple(sorted({host for finding, _ in skipped for host in finding.hosts})),
        evidence=tuple(f"{finding.message} {ruling.words}" for finding, ruling in skipped[:MOST_EVIDENCE]),
        verdict="error",
        id=fault_id(place.id, "unsettled"),
        place=PlaceRef(place.kind, place.id),
        symptom="unsettled",
        action=_ACTION,
    )
