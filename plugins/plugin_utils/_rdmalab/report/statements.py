"""The statements that a person signs, which the table and the page both show."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ..model.results import Results
from ..model.sign_off import Coverage, Criteria, HostVerdict, RetestedFinding, ScanCriteria
from ..results.names import experiment_name
from ..text import counted, listed, utc
from ..verdicts.host_verdicts import WORST_FIRST
from .margins import link_coverage, link_criteria

_MOST_REASONS = 4

_STANDARDS = {
    "variable": "as rdmalab_link_rate says",
    "plan": "as the cabling plan says",
    "like": "the best that like cards have in this run (rdmalab_link_rate is not set)",
}


def statements(results: Results) -> list[tuple[str, str]]:
    """Each has a heading and its sentences. One that the results have nothing for is left out."""
    lines = [("When", _when(results))]
    if results.criteria and results.experiments:
        lines.append(("Criteria", " ".join((*_criteria(results.criteria), *link_criteria(results)))))
    elif results.is_inspection:
        lines.append(
            ("Criteria", " ".join(("No cable is missing, slow or swapped.", *link_criteria(results))))
        )
    if results.criteria and (plan := results.criteria.plan):
        agrees = f"The fabric agrees with {plan.file} on {counted(plan.cables, 'cable')}."
        lines.append(("Cabling plan", " ".join([agrees, *plan.how_read])))
    if results.coverage:
        lines.append(("Coverage", " ".join((*_coverage(results.coverage), *link_coverage(results)))))
        if results.coverage.left_out:
            lines.append(("Left out", " ".join(_left_out(results.coverage))))
        if results.experiments:
            lines.append(("Smallest fault", _smallest_fault(results.coverage, results)))
    if results.verdicts and results.experiments:
        counts = Counter(one.verdict for one in results.verdicts)
        tally = [f"{counts[verdict]:,} {spoken(verdict)}" for verdict in WORST_FIRST if counts[verdict]]
        lines.append(("Hosts", f"{listed(tally)}."))
    return lines


def retest_statement(results: Results) -> str | None:
    if results.retest_of is None:
        return None
    counts = Counter(one.outcome for one in unfixed_first(results.retest_of.findings))
    tally = listed(f"{count:,} {spoken(outcome)}" for outcome, count in counts.items())
    if not counts:
        return (
            f"This is a retest of {results.retest_of.run or 'an earlier run'}, which had left nothing open."
        )
    return f"This is a retest of the faults that were open after {results.retest_of.run or 'an earlier run'}: {tally}."


def unfixed_first(findings: Iterable[RetestedFinding]) -> list[RetestedFinding]:
    return sorted(findings, key=lambda one: ("still_bad", "not_tested", "fixed").index(one.outcome))


def hosts_not_good(results: Results) -> list[HostVerdict]:
    """The worst first. A preflight tests no host, so it lists only those that it found fault with."""
    hidden = ("good",) if results.experiments else ("good", "not_tested")
    shown = [one for one in results.verdicts if one.verdict not in hidden]
    return sorted(shown, key=lambda one: WORST_FIRST.index(one.verdict))


def spoken(stored: str) -> str:
    """`not_tested` as `not tested`."""
    return stored.replace("_", " ")


def _when(results: Results) -> str:
    end = f"ended {utc(results.ended_at)}" if results.ended_at else "its end was not recorded"
    text = f"The run began {utc(results.started_at)}, and {end}."
    older = [one for one in results.experiments if one.started_at and one.started_at < results.started_at]
    if older:
        text += (
            f" It resumed an earlier run, and has older readings of {listed(map(experiment_name, older))}, "
            f"which date from {utc(min(one.started_at or 0 for one in older))}."
        )
    return text


def _criteria(criteria: Criteria) -> Iterator[str]:
    yield "Every planned port moves traffic, no operation fails, and no port reports that its link went down."
    yield from map(_scan_criteria, criteria.scans)
    if criteria.expectations:
        yield f"Expected: {listed(criteria.expectations, 12)}."
    if criteria.baseline:
        yield f"No regression of {criteria.tolerance_percent or 0:g}% or more against {criteria.baseline}."
    for rate in criteria.link_rates:
        yield f"{counted(rate.ports, 'port')} must have a link of {rate.gbps:g} Gb/s, {_STANDARDS[rate.standard]}."
    if criteria.strict:
        yield "No warning about the fabric (rdmalab_strict)."
    if not (criteria.scans or criteria.expectations or criteria.baseline):
        yield "No rate or latency was required."


def _scan_criteria(scan: ScanCriteria) -> str:
    if scan.floor_gbps is not None:
        floor = f"every flow gets at least {scan.floor_gbps:g} Gb/s"
    elif scan.floor_percent is not None:
        floor = f"every flow gets at least {scan.floor_percent:g}% of what its path can carry"
    else:
        floor = "no flow is slower than the others (there was no floor)"
    # A site's own floor may pass a larger loss, so this says nothing of what would be reported.
    sensitivity = scan.sensitivity_percent
    seen = f", and noise must not hide a loss of {sensitivity:g}%" if sensitivity else ""
    return f"In the scan {scan.experiment}, {floor}{seen}."


def _coverage(coverage: Coverage) -> Iterator[str]:
    if not coverage.ports_planned:
        yield "No benchmark traffic was planned."
        return
    yield f"{coverage.ports_tested:,} of {counted(coverage.ports_planned, 'planned port')} moved traffic."
    if coverage.untested_ports:
        yield f"Not tested: {listed(port.end for port in coverage.untested_ports)}."
    if not coverage.switch_links_planned:
        if not coverage.switch_links_counted:
            yield "Which links between switches it crossed is not known."
        return
    yield f"{coverage.switch_links_tested:,} of {counted(coverage.switch_links_planned, 'switch link')} carried it."
    if coverage.untested_links:
        yield f"Not tested: {listed((f'{link.from_} to {link.to}' for link in coverage.untested_links), 2)}."


def _left_out(coverage: Coverage) -> Iterator[str]:
    by_reason = defaultdict(list)
    for port in coverage.left_out:
        by_reason[port.reason].append(f"{port.host} {port.device}:{port.number}")
    for reason, ports in list(by_reason.items())[:_MOST_REASONS]:
        others = f" The same holds for {listed(ports[1:], 2)}." if ports[1:] else ""
        yield f"{ports[0]} {reason.rstrip('.')}.{others}"
    if len(by_reason) > _MOST_REASONS:
        yield "The rest are in results.json."


def _smallest_fault(coverage: Coverage, results: Results) -> str:
    if coverage.smallest_fault_percent is not None:
        return (
            f"A port that lost {coverage.smallest_fault_percent:.1f}% of its rate or more would have shown."
        )
    if any(one.scan for one in results.experiments):
        return "Not known, because a scan measured no healthy flow."
    return "Not known, because only a scan compares the ports with each other."
