"""One verdict for each host of a run, which a drain can act on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..model.faults import BETWEEN_SWITCHES, IN_A_HOST
from ..model.findings import Finding, Symptom
from ..model.results import Results
from ..model.sign_off import Coverage, HostVerdict, Verdict
from ..results.names import experiment_name

WORST_FIRST: tuple[Verdict, ...] = ("bad", "suspect", "not_tested", "good")
# With one of these in a part of it, a host is not fit for work.
_DEFECTS: tuple[Symptom, ...] = (
    "slow", "lossy", "damaged", "flapping", "stalling", "down", "trained_low", "late", "dim", "missing",
)  # fmt: skip
_NOT_TESTED: tuple[Symptom, ...] = ("untested", "lost")


def host_verdicts(results: Results, coverage: Coverage | None) -> tuple[HostVerdict, ...]:
    claims = defaultdict(list)
    for claim in _claims(results, coverage):
        claims[claim.host].append(claim)
    return tuple(
        min(claims[host], key=lambda one: WORST_FIRST.index(one.verdict)) for host in results.followers
    )


def _claims(results: Results, coverage: Coverage | None) -> Iterator[HostVerdict]:
    """All that can be said of each host. Among equal verdicts, the first gives the reason."""
    for finding in results.findings:
        verdict = verdict_of(finding)
        if verdict != "good":
            hosts = results.followers if leaves_all_untested(finding) else finding.hosts
            yield from (HostVerdict(host, verdict, finding.message) for host in hosts)
    if coverage is None:
        reason = "The results do not say which of its ports were tested."
        yield from (HostVerdict(name, "not_tested", reason) for name in results.followers)
    for port in coverage.untested_ports if coverage else ():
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


def verdict_of(finding: Finding) -> Verdict:
    """What a finding makes of the hosts that it names."""
    if finding.certainty == "suspected":
        return "suspect"
    if finding.severity == "warning":
        return "good"
    if finding.place.kind in BETWEEN_SWITCHES:
        has_rivals = {bool(link.from_.host or link.to.host) for link in finding.links} == {True, False}
        return "suspect" if has_rivals and finding.symptom == "flapping" else "good"
    if finding.place.kind in IN_A_HOST and finding.symptom in _DEFECTS:
        return "bad"
    # What most hosts have, such as no subnet manager, is no reason to drain them.
    dead_everywhere = finding.symptom in ("down", "missing") and finding.place.kind != "path"
    return "not_tested" if dead_everywhere or finding.symptom in _NOT_TESTED else "suspect"


def leaves_all_untested(finding: Finding) -> bool:
    """Whether it says, of no host in particular, that the run did not test what it should have."""
    nowhere = not (finding.hosts or finding.links) and finding.place.kind not in BETWEEN_SWITCHES
    return nowhere and finding.severity == "error" and finding.symptom in _NOT_TESTED
