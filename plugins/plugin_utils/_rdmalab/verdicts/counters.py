"""The warnings that come from the ports' counters, less what an error has already explained."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..model.counter_names import counter_kind
from ..model.findings import Finding, PortRef
from ..model.fleet import Endpoint, Host
from ..model.results import CounterChange
from ..results.counters import CounterTallies, PortReading
from ..results.observations import Observations
from ..text import counted, listed
from .culprits import Culprits
from .subjects import Subject

_MOST_EVIDENCE = 10
# A healthy fabric repeats a packet now and then. Loss is worth a warning when it reaches both of these.
_LEAST_LOSSES = 10
_LEAST_LOSSES_PER_PACKET = 1e-6
# When more ports than this lose alike, the cause is in what they share, and naming them all helps nobody.
_MOST_LOSSY_PORTS = 4
# Congestion is normal under load, so it shows in the results but is no finding.
_ADVICE = {
    "cable": "Counters show physical errors on {ports}. Reseat, clean or replace the cable and its optics.",
    "loss": (
        "Counters show lost or repeated packets on {ports}. Look for drops on the switches on their way, "
        "and check PFC and ECN for this traffic class."
    ),
    "receiver": (
        "Counters show a receiver that ran out of receives on {ports}. That is the host, not the fabric: "
        "raise `receives`."
    ),
    "stuck": (
        "Error counters are stuck at their maximum on {ports}, so new errors cannot show. "
        "Clear them (`perfquery -R`) and run again."
    ),
    "reset": "Counters fell during the experiment on {ports}: they were reset, so errors may be missing.",
}


@dataclass(frozen=True)
class CounterWarning(Subject):
    topic: str  # A key of _ADVICE.
    named: frozenset[Endpoint]  # Empty: too many ports show it alike.
    changes: Sequence[CounterChange] = field(compare=False)

    def finding(self) -> Finding:
        worst = sorted(self.changes, key=lambda change: -(change.change or 0))
        ports = tuple(dict.fromkeys(PortRef(change.host, change.rail, change.device) for change in worst))
        where = listed(map(_end, worst)) if self.named else f"{counted(len(ports), 'port')} alike"
        return Finding(
            kind="receives" if self.topic == "receiver" else "counters",
            severity="warning",
            message=_ADVICE[self.topic].format(ports=where),
            hosts=tuple(dict.fromkeys(port.host for port in ports)) if self.named else (),
            ports=ports if self.named else (),
            evidence=tuple(map(str, worst[:_MOST_EVIDENCE])),
        )


def counter_warnings(
    seen: Observations, fleet: Mapping[str, Host], culprits: Culprits
) -> list[CounterWarning]:
    """One warning for each thing that the counters point to, however many ports show it."""

    def is_news(port: PortReading, name: str) -> bool:
        kind = counter_kind(name)
        if kind is None or port.end in culprits.faulty:
            return False
        if kind.points_to == "receiver":
            return port.needs_receives
        # Both ends of a flow count its losses, so a bad port shows in the counters of each of its partners.
        return kind.points_to != "loss" or not (
            port.troubled
            or any(any(map(culprits.names, ends)) or culprits.lie_between(*ends) for ends in port.flows)
        )

    groups: dict[str, list[CounterChange]] = defaultdict(list)
    for change in CounterTallies().add(seen.ports.readings, is_news).changes(fleet):
        if change.change:
            groups[change.points_to].append(change)
        if change.state != "counted":
            groups[change.state].append(change)
    groups["loss"] = _worst_losses(groups["loss"], seen.packets)
    warnings = []
    for topic in (topic for topic in _ADVICE if groups[topic]):
        ends = frozenset(map(_end, groups[topic]))
        widespread = topic == "loss" and len(ends) > _MOST_LOSSY_PORTS
        warnings.append(CounterWarning(topic, frozenset() if widespread else ends, groups[topic]))
    return warnings


def _worst_losses(changes: Sequence[CounterChange], packets: Counter[Endpoint]) -> list[CounterChange]:
    """Those of the ports that lose enough to matter, and over half as much as the worst port."""
    losses: dict[Endpoint, int] = {}
    for change in changes:
        # Several counters count the same lost packet.
        losses[_end(change)] = max(losses.get(_end(change), 0), change.change or 0)
    lossy = {
        end: count
        for end, count in losses.items()
        if count >= max(_LEAST_LOSSES, _LEAST_LOSSES_PER_PACKET * packets[end])
    }
    most = max(lossy.values(), default=0)
    return [change for change in changes if 2 * lossy.get(_end(change), 0) > most]


def _end(change: CounterChange) -> Endpoint:
    return Endpoint(change.host, change.rail)
