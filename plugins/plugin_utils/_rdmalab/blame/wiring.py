"""The faults that a topology shows by itself, before any traffic."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..fabric.locator import Locator
from ..fabric.routes import Fabric
from ..fabric.wiring import MissingCable, SlowCable, Wiring, switches_of
from ..model.faults import Fault, Place, in_run
from ..model.findings import Severity, Symptom
from ..model.fleet import Endpoint
from ..model.topology import Link

# Why a fault should not fail this run.
Doubt = Literal["stale", "not_needed", "partly_seen", "by_design", "few_hosts"]


@dataclass(frozen=True)
class SwappedRails:
    usual: Sequence[str]  # The leaf of each rail on the other hosts.
    agreeing: int


@dataclass(frozen=True)
class Miswired:
    what: SlowCable | MissingCable | SwappedRails
    doubts: Sequence[Doubt]


@dataclass(frozen=True)
class Caveats:
    sentences: Sequence[str]  # As discovery stored them.


def wiring_faults(fabric: Fabric, locator: Locator) -> Iterator[Fault]:
    """A fault is an error if it is certain and lies between the run's hosts. Otherwise it is a warning.

    These rules guess at the design, so they leave alone what a plan covers.
    """
    wiring, plan = Wiring(fabric.topology), fabric.cabling
    leaves = list(dict.fromkeys(str(cable.switch_end.switch) for cable in fabric.host_cables.values()))
    known = {switch.name for switch in fabric.topology.switches if switch.fully_known}
    for slow in wiring.slow_cables():
        link = Link(slow.cable.a, slow.cable.b)
        if plan and plan.planned_gbps(link.from_):
            continue
        doubts: dict[Doubt, object] = {"not_needed": not wiring.would_carry(*switches_of(slow.cable), leaves)}
        yield _fault(fabric, locator.cable([link, link.reverse]), "trained_low", slow, doubts)
    for missing in wiring.missing_cables():
        ends = missing.switch, missing.neighbour
        if plan and all(map(plan.covers, ends)):
            continue
        doubts = {
            "not_needed": not wiring.would_carry(*ends, leaves),
            "partly_seen": known.isdisjoint(ends),
            "by_design": missing.by_design,
        }
        yield _fault(fabric, locator.absent_cable(*ends), "missing", missing, doubts)
    yield from _swapped_rails(fabric, locator)
    if fabric.caveats:
        yield Fault(in_run("topology"), "unsettled", Caveats(fabric.caveats), "warning")


def _fault(
    fabric: Fabric,
    place: Place,
    symptom: Symptom,
    what: SlowCable | MissingCable | SwappedRails,
    doubts: dict[Doubt, object],
) -> Fault:
    doubts["stale"] = fabric.is_stale
    raised = [doubt for doubt, holds in doubts.items() if holds]
    severity: Severity = "warning" if raised else "error"
    return Fault(place, symptom, Miswired(what, raised), severity, in_doubt="not_needed" not in raised)


def _swapped_rails(fabric: Fabric, locator: Locator) -> Iterator[Fault]:
    """Hosts that hang from the same leaves as most others, but in another order."""
    groups: dict[tuple[str, ...], dict[str, tuple[str, ...]]] = defaultdict(dict)
    for name, host in fabric.fleet.items():
        ends = (fabric.switch_port(Endpoint(name, rail)) for rail in range(len(host.ports)))
        order = tuple(str(end.switch) for end in ends if end)
        if len(order) == len(host.ports) and not (fabric.cabling and fabric.cabling.planned_ends(name)):
            groups[tuple(sorted(order))][name] = order
    for orders in groups.values():
        [(usual, agreeing)] = Counter(orders.values()).most_common(1)
        for name, order in orders.items() if 3 * agreeing >= 2 * len(orders) else ():
            if wrong := [Endpoint(name, rail) for rail, leaf in enumerate(order) if leaf != usual[rail]]:
                place = locator.part("port", dict.fromkeys(wrong))
                yield _fault(
                    fabric, place, "miscabled", SwappedRails(usual, agreeing), {"few_hosts": agreeing < 3}
                )
