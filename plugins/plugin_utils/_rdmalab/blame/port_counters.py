"""The warnings that come from the ports' counters, less what an error has already explained."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..fabric.locator import Locator
from ..model.counter_names import counter_kind
from ..model.faults import Fault
from ..model.findings import Symptom
from ..model.fleet import Endpoint
from ..model.results import CounterChange
from ..results.counters import CounterTallies, PortReading
from ..results.observations import Observations
from .culprits import Culprits

# A healthy fabric repeats a packet now and then. Loss is worth a warning when it reaches both of these.
_LEAST_LOSSES = 10
_LEAST_LOSSES_PER_PACKET = 1e-6
# When more ports than this lose alike, the cause is in what they share, and naming them all helps nobody.
_MOST_LOSSY_PORTS = 4
# Congestion is normal under load, so it shows in the results but is no finding.
Topic = Literal["loss", "receiver", "stuck", "reset"]
_SYMPTOMS: dict[Topic, Symptom] = {
    "loss": "lossy",
    "receiver": "cpu_limited",
    "stuck": "unsettled",
    "reset": "unsettled",
}


@dataclass(frozen=True)
class CountersMoved:
    topic: Topic
    changes: Sequence[CounterChange]  # The largest first.


def counter_faults(seen: Observations, culprits: Culprits, locator: Locator) -> Iterator[Fault]:
    """One fault for each thing that counters point to, however many ports show it. Errors are in link_errors.py."""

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
    for change in CounterTallies().add(seen.ports.readings, is_news).changes(locator.fleet):
        if change.change:
            groups[change.points_to].append(change)
        if change.state != "counted":
            groups[change.state].append(change)
    groups["loss"] = _worst_losses(groups["loss"], seen.packets)
    for topic in (topic for topic in _SYMPTOMS if groups[topic]):
        changes = sorted(groups[topic], key=lambda change: -(change.change or 0))
        ends = dict.fromkeys(map(_end, changes))
        widespread = topic == "loss" and len(ends) > _MOST_LOSSY_PORTS
        place = locator.everywhere() if widespread else locator.among(ends)
        # A cable whose errors could not have shown was not tested.
        blind = topic == "stuck" and any(change.points_to == "cable" for change in changes)
        yield Fault(
            place.about(topic),
            _SYMPTOMS[topic],
            CountersMoved(topic, changes),
            "error" if blind else "warning",
        )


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
