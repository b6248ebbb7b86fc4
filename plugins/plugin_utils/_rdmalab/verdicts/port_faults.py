"""A link that went down, as counters and device events tell it, and the one error that its port ends with."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..model.counter_names import LINK_DOWN
from ..model.findings import MOST_EVIDENCE, Finding, FindingKind, PortRef
from ..model.fleet import Endpoint, Host
from ..model.port_names import hosts_of, port_name, port_ref
from ..results.counters import CounterTallies
from ..results.observations import PortLog
from ..text import listed
from .subjects import Subject

DOWN_EVENTS = ("IBV_EVENT_PORT_ERR", "IBV_EVENT_DEVICE_FATAL")
# These can disturb traffic, and are no fault of the port's.
_CHANGE_EVENTS = (
    "IBV_EVENT_PORT_ACTIVE",
    "IBV_EVENT_LID_CHANGE",
    "IBV_EVENT_PKEY_CHANGE",
    "IBV_EVENT_SM_CHANGE",
)
# Errors that put the fault in the ports that they name.
AT_FAULT: tuple[FindingKind, ...] = ("port", "host", "gpu_path")
# What a link that is down for a while looks like to those who see only the traffic.
_SYMPTOMS: tuple[FindingKind, ...] = ("path", "unclear", "no_path", "path_mtu")


@dataclass(frozen=True)
class LinkDown(Subject):
    end: Endpoint
    name: str = field(compare=False)
    port: PortRef = field(compare=False)
    signs: tuple[str, ...] = field(compare=False)

    def finding(self) -> Finding:
        message = (
            f"The link of {self.name} went down during the run. Check its cable and optics, the switch "
            "port, and the host's kernel log."
        )
        return Finding("port", "error", message, (self.end.host,), (self.port,), self.signs)


@dataclass(frozen=True)
class PortChanged(Subject):
    event: str
    ends: tuple[Endpoint, ...]

    def finding(self) -> Finding:
        message = (
            f"{listed(self.ends)} reported {self.event} during the run, which can interrupt traffic. "
            "Look in the logs of the switches and the subnet manager for what changed."
        )
        ports = tuple(PortRef(end.host, end.rail) for end in self.ends)
        return Finding("port_event", "warning", message, hosts_of(self.ends), ports)


def links_down(logs: Sequence[PortLog], fleet: Mapping[str, Host]) -> dict[Endpoint, LinkDown]:
    signs = defaultdict(list)
    readings = (port for log in logs for port in log.readings)
    for change in CounterTallies().add(readings, lambda _, name: name in LINK_DOWN).changes(fleet):
        if change.change:
            signs[Endpoint(change.host, change.rail)].append(str(change))
    for end, name in dict.fromkeys(event for log in logs for event in log.events):
        if name in DOWN_EVENTS:
            signs[end].append(f"{end} reported {name}")
    return {
        end: LinkDown(end, port_name(fleet, end), port_ref(fleet, end, "both"), tuple(lines))
        for end, lines in signs.items()
    }


def port_changes(log: PortLog, faulty: Iterable[Endpoint]) -> list[PortChanged]:
    """Leaves out the `faulty` ports, which have an error already."""
    ends, skipped = defaultdict(list), set(faulty)
    for end, name in log.events:
        if name in _CHANGE_EVENTS and end not in skipped:
            ends[name].append(end)
    return [PortChanged(name, tuple(sorted(same))) for name, same in ends.items()]


def ends_named(finding: Finding) -> set[Endpoint]:
    return {port.end for port in finding.ports}


def is_symptom(finding: Finding, downs: Iterable[Endpoint]) -> bool:
    """Whether it is about a path that ends at one of the links that went down."""
    ends = ends_named(finding)
    return finding.kind in _SYMPTOMS and len(ends) <= 2 and not ends.isdisjoint(downs)


def one_error_for_each_port(
    findings: Sequence[Finding], downs: Iterable[Endpoint], effects: Mapping[Endpoint, Sequence[Subject]]
) -> list[Finding]:
    """Leave a port whose link went down with its first error, and give each faulty port its `effects` as evidence."""
    kept: list[Finding | None] = list(findings)
    down = set(downs)
    for end in sorted({*down, *effects}):
        about = {place: one for place, one in enumerate(kept) if one and end in ends_named(one)}
        errors = [place for place, one in about.items() if one.severity == "error" and one.kind in AT_FAULT]
        if not errors:
            continue
        first, folded = about[errors[0]], []
        for place, one in about.items():
            is_repeat = end in down and place in errors[1:] and len(one.ports) == 1
            if is_repeat or is_symptom(one, down & {end}):
                folded.append(one)
                kept[place] = None
        lines = [line for one in folded for line in (one.message, *one.evidence[:2])]
        caused = dict.fromkeys(f"It caused this: {one.finding().message}" for one in effects.get(end, ()))
        places = sorted(
            {at for one in (first, *folded) for at in (one.experiment, *one.also_in) if at is not None}
        )
        kept[errors[0]] = dataclasses.replace(
            first,
            evidence=(*lines[:MOST_EVIDENCE], *first.evidence, *list(caused)[:MOST_EVIDENCE]),
            experiment=places[0] if places else None,
            also_in=tuple(places[1:]),
        )
    return [one for one in kept if one]
