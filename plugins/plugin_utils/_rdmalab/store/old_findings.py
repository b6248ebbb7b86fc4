"""Gives a place, a symptom and an id to the findings of releases 0.1.0 and 0.2.0, which stored only words."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from ..fabric.locator import Locator
from ..findings.actions import actions_for
from ..model.faults import Place, fault_id, in_run
from ..model.findings import Finding, FindingKind, PlaceRef, Symptom
from ..model.fleet import Host, Port

_SYMPTOMS: dict[Symptom, tuple[FindingKind, ...]] = {
    "slow": ("port", "host", "gpu_path", "path", "link", "uplink", "rail", "fleet", "unclear", "shortfall"),
    "down": ("port_unusable", "no_path", "bond"),
    "missing": ("port_missing",),
    "miscabled": ("cabling",),
    "trained_low": ("link_rate",),
    "damaged": ("counters",),
    "lossy": ("loss",),
    "stalling": ("stall",),
    "broken": ("operations",),
    "congested": ("collisions", "oversubscribed"),
    "cpu_limited": ("cpu_limited", "crowded", "receives"),
    "lost": ("failure", "cancelled"),
    "untested": (
        "coverage",
        "untested",
        "noise",
        "rails",
        "no_verbs",
        "probe",
        "no_loss_counter",
        "unfinished",
    ),
    "unsettled": ("retest", "comparison", "topology", "port_event"),
    "missed_limit": ("expectation", "search", "strict"),
    "regressed": ("regression",),
}
_BY_KIND = {kind: symptom for symptom, kinds in _SYMPTOMS.items() for kind in kinds}
# Those releases gave one kind to every fault of a place, and told them apart with these words.
_BY_WORDS: dict[str, Symptom] = {
    " went down during the run": "flapping",
    " outage": "flapping",
    " stalls for part of the time": "stalling",
    " the usual READ latency": "late",
    " carries no traffic": "down",
    " loses packets": "lossy",
    " trained at ": "trained_low",
    " working cable": "missing",
}


def with_ids(findings: Sequence[Finding], fleet: Iterable[Host] = ()) -> tuple[Finding, ...]:
    if all(one.id for one in findings):
        return tuple(findings)
    hosts = {**_hosts_named(findings), **{host.name: host for host in fleet}}
    on_verbs, on_tcp = Locator(hosts), Locator(hosts, verbs=False)
    return tuple(
        one if one.id else _with_id(one, on_verbs if all(port.device for port in one.ports) else on_tcp)
        for one in findings
    )


def _with_id(old: Finding, locator: Locator) -> Finding:
    symptom, place = _BY_KIND.get(old.kind, "misconfigured"), _place(old, locator)
    if symptom == "slow":
        symptom = next((said for words, said in _BY_WORDS.items() if words in old.message), symptom)
    return dataclasses.replace(
        old,
        id=fault_id(place.id, symptom),
        place=PlaceRef(place.kind, place.id),
        symptom=symptom,
        certainty="suspected" if old.kind == "unclear" else "confirmed",
        action=actions_for(place.kind, symptom).first,
    )


def _place(old: Finding, locator: Locator) -> Place:
    ends = {port.end: port.direction for port in old.ports}
    of_few_hosts = len(old.hosts) <= max(1, len(locator.fleet) / 2)
    if old.kind == "link":
        return locator.cable(old.links) if old.links else Place("cable", f"cable:{old.message}")
    if old.kind == "uplink":
        return locator.uplinks(",".join(old.hosts))
    if old.kind == "host" and old.hosts:
        return locator.host(old.hosts[0])
    if old.kind == "gpu_path" and ends:
        return locator.part("gpu_path", ends)
    if ends and (
        old.kind in ("port", "cabling") or (old.kind in ("port_unusable", "port_missing") and of_few_hosts)
    ):
        return locator.part("port", ends)
    if ends and old.kind in ("path", "unclear", "no_path", "rail"):
        return locator.around(ends)
    if old.kind in ("fleet", "rail", "port_unusable", "port_missing"):
        return locator.everywhere()
    return in_run(old.message)


def _hosts_named(findings: Sequence[Finding]) -> dict[str, Host]:
    """A journal has the findings of the run that it retests, but not that run's hosts."""
    ports: dict[str, dict[int, Port]] = {}
    for one in (port for finding in findings for port in finding.ports if port.device):
        ports.setdefault(one.host, {})[one.rail] = Port(str(one.device), pci_address=one.pci_address)
    return {
        name: Host(name, ports=tuple(own.get(rail, Port(f"rail{rail}")) for rail in range(max(own) + 1)))
        for name, own in ports.items()
    }
