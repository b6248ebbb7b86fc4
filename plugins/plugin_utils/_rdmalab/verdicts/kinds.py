"""What each kind of finding means for the hosts that it names, and whether it is about the fabric."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..model.findings import Finding, FindingKind
from ..model.sign_off import Verdict
from ..text import counted, listed


class Meaning(NamedTuple):
    of_hosts: Verdict  # What an error of this kind makes of the hosts that it names.
    about_fabric: bool  # Whether a warning of this kind fails a strict run.


_KINDS: dict[Meaning, tuple[FindingKind, ...]] = {
    Meaning("bad", about_fabric=True): ("port", "host", "gpu_path", "port_unusable", "port_missing"),
    Meaning("suspect", about_fabric=True): (
        "path", "unclear", "rail", "fleet", "no_path", "path_mtu", "addressing", "subnet", "operations", "stall",
        "loss", "counters", "port_event", "mtu", "link_rate", "pcie", "bond", "pfc", "cabling", "firmware", "driver",
    ),
    Meaning("suspect", about_fabric=False): (
        "cpu_limited", "crowded", "receives", "shortfall", "expectation", "search", "regression", "strict",
        "numa", "memlock", "rdma_core", "kernel", "governor",
    ),
    # The fault is between the switches.
    Meaning("good", about_fabric=True): ("link", "uplink", "collisions", "oversubscribed", "topology"),
    Meaning("good", about_fabric=False): ("benchmark", "comparison"),
    Meaning("not_tested", about_fabric=True): (
        "coverage", "untested", "noise", "rails", "no_verbs", "probe", "no_loss_counter",
    ),
    Meaning("not_tested", about_fabric=False): ("failure", "cancelled", "unfinished", "retest"),
}  # fmt: skip
MEANINGS = {kind: meaning for meaning, kinds in _KINDS.items() for kind in kinds}


def leaves_all_untested(finding: Finding) -> bool:
    """Whether it says, of no host in particular, that the run did not test what it should have."""
    untested = MEANINGS[finding.kind].of_hosts == "not_tested" and finding.kind != "retest"
    return untested and finding.severity == "error" and not (finding.hosts or finding.links)


def strict_findings(findings: Sequence[Finding]) -> list[Finding]:
    """The error that `rdmalab_strict` adds. The warnings stay as they are."""
    warnings = [one for one in findings if one.severity == "warning" and MEANINGS[one.kind].about_fabric]
    if not warnings:
        return []
    message = (
        f"rdmalab_strict is set, and the run has {counted(len(warnings), 'warning')} about the fabric "
        f"({listed(one.kind for one in warnings)})."
    )
    hosts = (host for one in warnings if MEANINGS[one.kind].of_hosts != "good" for host in one.hosts)
    return [Finding("strict", "error", message, tuple(dict.fromkeys(hosts)))]
