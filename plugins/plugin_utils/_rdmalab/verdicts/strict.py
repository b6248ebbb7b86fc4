"""The error that `rdmalab_strict` adds. The warnings stay as they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..findings.runs import Strict
from ..model.faults import BETWEEN_SWITCHES, Fault, in_run
from ..model.findings import Finding, FindingKind

_NOT_ABOUT_THE_FABRIC: tuple[FindingKind, ...] = (
    "cpu_limited", "crowded", "receives", "shortfall", "expectation", "search", "numa", "memlock", "rdma_core",
    "kernel", "governor", "benchmark", "comparison", "retest",
)  # fmt: skip


def strict_faults(findings: Sequence[Finding]) -> Iterator[Fault]:
    warnings = [
        one for one in findings if one.severity == "warning" and one.kind not in _NOT_ABOUT_THE_FABRIC
    ]
    if warnings:
        hosts = (host for one in warnings if one.place.kind not in BETWEEN_SWITCHES for host in one.hosts)
        place = in_run("strict", tuple(dict.fromkeys(hosts)))
        yield Fault(place, "missed_limit", Strict([one.kind for one in warnings]))
