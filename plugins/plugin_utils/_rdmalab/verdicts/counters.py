"""The warnings that come from the ports' counters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..model.findings import Finding, PortRef
from ..model.fleet import Endpoint
from ..model.results import CounterChange
from ..text import listed
from .subjects import Subject

_MOST_EVIDENCE = 10
# Congestion is normal under load, so it shows in the results but is no finding.
_ADVICE = {
    "cable": "Counters show physical errors on {ports}. Reseat, clean or replace the cable and its optics.",
    "loss": (
        "Counters show lost or repeated packets on {ports}. Look for drops on the switches between them, "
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
    ends: frozenset[Endpoint]
    changes: Sequence[CounterChange] = field(compare=False)

    def finding(self) -> Finding:
        worst = sorted(self.changes, key=lambda change: -(change.change or 0))
        ports = tuple(dict.fromkeys(PortRef(change.host, change.rail, change.device) for change in worst))
        return Finding(
            kind="counters",
            severity="warning",
            message=_ADVICE[self.topic].format(
                ports=listed(Endpoint(port.host, port.rail) for port in ports)
            ),
            hosts=tuple(dict.fromkeys(port.host for port in ports)),
            ports=ports,
            evidence=tuple(map(str, worst[:_MOST_EVIDENCE])),
        )


def counter_warnings(changes: Sequence[CounterChange]) -> list[CounterWarning]:
    """One warning for each thing that the counters point to, however many ports show it."""
    groups: dict[str, list[CounterChange]] = defaultdict(list)
    for change in changes:
        if change.points_to in _ADVICE:
            if change.change:
                groups[change.points_to].append(change)
            if change.state != "counted":
                groups[change.state].append(change)
    return [
        CounterWarning(topic, frozenset(Endpoint(one.host, one.rail) for one in groups[topic]), groups[topic])
        for topic in _ADVICE
        if topic in groups
    ]
