"""What became of each finding of the earlier run. One that was not tested again keeps a retest from passing."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence

from ..model.findings import MOST_EVIDENCE, Finding, PortRef
from ..model.port_names import port_of
from ..model.results import FlowResult, Results
from ..model.sign_off import RetestedFinding, RetestOutcome
from ..text import counted, listed, rate
from .coverage import flows_of
from .host_verdicts import leaves_all_untested


def scans_of(results: Results) -> dict[int, bool]:
    """The places of the experiments that are scans, each with whether it used GPU memory."""
    return {
        place: any(entry.parameters.get(key) not in (None, "host") for key in ("memory", "to_memory"))
        for place, experiment in enumerate(results.experiments)
        for entry in experiment.traffic
        if entry.traits.is_scan
    }


def retested(
    earlier: Sequence[Finding], scans: Mapping[int, bool], results: Results
) -> tuple[RetestedFinding, ...]:
    """`scans` is `scans_of` the earlier run."""
    return tuple(
        RetestedFinding(one.kind, one.hosts, one.ports, outcome, one.message, after)
        for one in filter(_is_flagged, earlier)
        for outcome, after in [_outcome(one, scans, results)]
    )


def retest_findings(findings: Sequence[RetestedFinding], results: Results) -> list[Finding]:
    """An error for what was not tested again, unless another error has said why."""
    named = {host for one in results.findings if one.severity == "error" for host in one.hosts}
    skipped = [
        one for one in findings if one.outcome == "not_tested" and not (one.hosts and named >= {*one.hosts})
    ]
    if not skipped or any(map(leaves_all_untested, results.findings)):
        return []
    message = (
        f"{counted(len(skipped), 'finding')} of the earlier run could not be retested. {skipped[0].after}"
    )
    idle = {host for one in skipped for host in one.hosts}
    evidence = tuple(f"{one.before} {one.after}" for one in skipped[:MOST_EVIDENCE])
    return [Finding("retest", "error", message, tuple(sorted(idle)), evidence=evidence, verdict="error")]


def _is_flagged(finding: Finding) -> bool:
    return finding.severity == "error" or finding.kind == "unclear"


def _outcome(earlier: Finding, scans: Mapping[int, bool], results: Results) -> tuple[RetestOutcome, str]:
    for finding in filter(_is_flagged, results.findings):
        if _is_same_fault(earlier, finding):
            return "still_bad", finding.message
    flows = [flow for flow in flows_of(results.experiments) if flow.ops and _passes_through(flow, earlier)]
    if reason := (
        _why_not_judged(earlier, results)
        or _why_not_scanned(earlier, scans, results)
        or _why_not_reached(earlier, flows, results)
    ):
        return "not_tested", reason
    median = rate(statistics.median(flow.gbps or 0 for flow in flows))
    return "fixed", f"It did not show again in {counted(len(flows), 'flow')}, whose median was {median}."


def _is_same_fault(earlier: Finding, now: Finding) -> bool:
    if now.symptom in ("untested", "lost") and now.kind != earlier.kind:
        return False
    if earlier.place.kind == now.place.kind == "path":
        return earlier.place == now.place
    if earlier.links and now.links:
        return bool({*earlier.links} & {*now.links})
    if earlier.ports and now.ports:
        return bool({one.end for one in earlier.ports} & {one.end for one in now.ports})
    if earlier.hosts and now.hosts:
        return bool({*earlier.hosts} & {*now.hosts})
    return earlier.kind == now.kind


def _passes_through(flow: FlowResult, finding: Finding) -> bool:
    if finding.ports:
        is_named = all if finding.kind == "path" else any
        return is_named(any(port.end == end for port in finding.ports) for end in flow.ends)
    return not finding.hosts or flow.from_ in finding.hosts or flow.to in finding.hosts


def _why_not_judged(earlier: Finding, results: Results) -> str | None:
    """Traffic alone does not settle these."""
    if missing := [host for host in earlier.hosts if host not in results.followers]:
        return f"This run does not include {listed(missing)}. Run it on an inventory that does."
    if stop := next(filter(leaves_all_untested, results.findings), None):
        return stop.message
    if earlier.kind in ("expectation", "search") and not any(one.checks for one in results.experiments):
        return "This run judged no expectation. Run the benchmark again in full, with the same `expect`."
    if earlier.kind == "regression" and not results.comparison:
        return "This run was not compared with a baseline. Run it again in full, with rdmalab_baseline."
    if earlier.kind == "strict" and not (results.criteria and results.criteria.strict):
        return "This run was not strict. Run it again with rdmalab_strict."
    if earlier.kind in ("cancelled", "unfinished") and any(one.scan for one in results.experiments):
        return "A retest does not finish a scan that was cut short. Run the scan again in full."
    return None


def _why_not_scanned(earlier: Finding, scans: Mapping[int, bool], results: Results) -> str | None:
    """Other traffic is not held to a floor, and host memory does not cross the way to a GPU."""
    if earlier.experiment is None or earlier.experiment not in scans:
        return None
    now = scans_of(results)
    if not now:
        return "A scan found it, and this run has no scan. Give the retest the same rdmalab_benchmark."
    if scans[earlier.experiment] and not any(now.values()):
        return "It was found from GPU memory, which this run did not use. Give the retest the same rdmalab_benchmark."
    return None


def _why_not_reached(earlier: Finding, flows: Sequence[FlowResult], results: Results) -> str | None:
    fleet = {host.name: host for host in results.fleet}
    moved = {end for flow in flows for end in flow.ends}
    over_verbs = any(one.transport == "verbs" for one in results.experiments)

    def was_tested(port: PortRef) -> bool:
        # A rail's number can pass to another card, and tcp has rails of its own.
        now = port_of(fleet, port.end)
        return port.end in moved and (
            not port.device or (over_verbs and bool(now and now.device == port.device))
        )

    scans = [one.scan for one in results.experiments if one.scan]
    loaded = {one.link for scan in scans for one in scan.links if one.percent is not None}
    hosts = {end.host for end in moved}
    idle = [
        *(
            f"{port.end} ({port.device})" if port.device else port.end
            for port in earlier.ports
            if not was_tested(port)
        ),
        *(host for host in earlier.hosts if host not in hosts and not earlier.ports),
        *(
            f"the link from {link.from_} to {link.to}"
            for link in earlier.links
            if scans and link.from_.switch and link.to.switch and link not in loaded
        ),
    ]
    if idle:
        return f"This run sent no traffic through {listed(idle)}."
    return None if flows else "This run sent no traffic. Run the benchmark again in full."
