"""Compares a scan's findings with the truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from _rdmalab.model.findings import Finding
from _rdmalab.model.fleet import Endpoint

from .faults import Fault


@dataclass(frozen=True)
class Score:
    missed: tuple[Fault, ...]  # Not named by exactly one error.
    false_accusations: tuple[Finding, ...]  # Errors that name no fault rightly.

    @property
    def is_right(self) -> bool:
        return not self.missed and not self.false_accusations


def judge(faults: Sequence[Fault], findings: Sequence[Finding]) -> Score:
    errors = [finding for finding in findings if finding.severity == "error"]
    return Score(
        tuple(fault for fault in faults if sum(names(error, fault) for error in errors) != 1),
        tuple(error for error in errors if not any(names(error, fault) for fault in faults)),
    )


def _is_pod(finding: Finding, fault: Fault) -> bool:
    return (
        finding.place.kind == "uplinks"
        and "the pod of" in finding.place.id
        and bool(fault.hosts)
        and fault.hosts <= set(finding.hosts)
    )


def names(finding: Finding, fault: Fault) -> bool:
    if finding.kind not in fault.kinds or finding.certainty != "confirmed":
        return False
    if fault.switch:
        return fault.switch in finding.place.id.split(":")[1].split(" or ") or _is_pod(finding, fault)
    ports = {Endpoint(port.host, port.rail) for port in finding.ports}
    if finding.kind == "link":
        return set(fault.links) <= set(finding.links) <= {*fault.links, *fault.twins}
    if finding.kind == "host":
        return {*finding.hosts, *(port.host for port in ports)} == {fault.ports[0].host}
    if finding.kind == "rail":
        return {port.rail for port in ports} == {fault.ports[0].rail}
    if finding.kind == "fleet":
        return True
    directions = {port.direction for port in finding.ports}
    return ports == set(fault.ports) and (fault.direction is None or directions == {fault.direction})
