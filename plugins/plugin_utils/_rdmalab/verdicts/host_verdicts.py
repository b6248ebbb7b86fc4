"""One verdict for each host of a run, which a drain can act on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..model.findings import Finding
from ..model.results import Results
from ..model.sign_off import Coverage, HostVerdict, Verdict
from ..results.names import experiment_name
from .kinds import MEANINGS, leaves_all_untested

WORST_FIRST: tuple[Verdict, ...] = ("bad", "suspect", "not_tested", "good")


def host_verdicts(results: Results, coverage: Coverage) -> tuple[HostVerdict, ...]:
    claims = defaultdict(list)
    for claim in _claims(results, coverage):
        claims[claim.host].append(claim)
    return tuple(
        min(claims[host], key=lambda one: WORST_FIRST.index(one.verdict)) for host in results.followers
    )


def _claims(results: Results, coverage: Coverage) -> Iterator[HostVerdict]:
    """All that can be said of each host. Among equal verdicts, the first gives the reason."""
    for finding in results.findings:
        verdict = _verdict(finding, len(results.followers))
        if verdict != "good":
            hosts = results.followers if leaves_all_untested(finding) else finding.hosts
            yield from (HostVerdict(host, verdict, finding.message) for host in hosts)
    for port in coverage.untested_ports:
        yield HostVerdict(port.host, "not_tested", f"Its rail {port.rail} moved no traffic.")
    took_part = set()
    for experiment in results.experiments:
        for host in experiment.hosts:
            took_part.add(host.name)
            if host.status == "not_run":
                reason = f"Its traffic in {experiment_name(experiment)} was cut short, through no fault of its own."
                yield HostVerdict(host.name, "not_tested", reason)
        if experiment.status == "not_run":
            reason = f"{experiment_name(experiment)} did not run."
            yield from (HostVerdict(name, "not_tested", reason) for name in results.followers)
    for experiment in results.experiments:
        reason = f"Its traffic in {experiment_name(experiment)} did not end well."
        yield from (
            HostVerdict(one.name, "not_tested", reason) for one in experiment.hosts if one.status == "error"
        )
    for name in results.followers:
        if name in took_part:
            yield HostVerdict(
                name, "good", "Every planned port moved traffic, and no fault was found in this host."
            )
        else:
            yield HostVerdict(name, "not_tested", "The run gave it no traffic.")


def _verdict(finding: Finding, host_count: int) -> Verdict:
    if finding.severity == "warning":
        return "suspect" if finding.kind == "unclear" else "good"
    if finding.kind == "no_path" and len(finding.ports) == 1:
        return "bad"  # Nothing reaches that port, and it reaches nothing.
    if finding.kind in ("port_unusable", "port_missing") and len(finding.hosts) > max(1, host_count / 2):
        return "not_tested"  # What most hosts have, such as no subnet manager, is no reason to drain them.
    return MEANINGS[finding.kind].of_hosts
