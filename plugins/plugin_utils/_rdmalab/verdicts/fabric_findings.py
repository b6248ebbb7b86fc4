"""Joins what the topology and the switches' counters show to what the traffic found, one finding for each cable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..fabric.inspection import topology_findings
from ..fabric.routes import Fabric
from ..fabric.switch_counters import switch_counter_findings
from ..model.findings import Finding
from ..model.topology import LinkEnd, SwitchCounters


def with_fabric_findings(
    findings: Sequence[Finding], fabric: Fabric, counters: SwitchCounters
) -> list[Finding]:
    """A finding about a cable that an error already names, and names alone, becomes evidence for that error."""
    joined = list(findings)
    blamed = {_cable(one): place for place, one in enumerate(joined) if one.severity == "error"}
    for finding in (*topology_findings(fabric), *switch_counter_findings(fabric, counters)):
        cable = _cable(finding)
        if cable and cable in blamed:
            error = joined[blamed[cable]]
            joined[blamed[cable]] = replace(error, evidence=(finding.message, *error.evidence))
            continue
        if finding.severity == "error":
            blamed[cable] = len(joined)
        joined.append(finding)
    return joined


def _cable(finding: Finding) -> frozenset[LinkEnd] | None:
    """The two ends of the cable that it names. None if it names several, or none."""
    ends = frozenset(end for link in finding.links for end in (link.from_, link.to))
    return ends if len(ends) == 2 else None
