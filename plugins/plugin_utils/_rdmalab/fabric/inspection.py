"""Findings from a topology alone, before any traffic."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from ..model.findings import Finding
from ..model.fleet import Endpoint
from ..model.port_names import port_name, port_ref
from ..model.topology import Link, SwitchCable
from ..text import counted, listed
from .routes import Fabric
from .wiring import MissingCable, SlowCable, Wiring, switches_of

_AGAIN = "run the discover playbook again"
_STALE = "The topology is out of date, so this may no longer be so."
_ELSEWHERE = "Traffic between this run's hosts does not need that cable."


def topology_findings(fabric: Fabric) -> list[Finding]:
    """A fault is an error if it is certain and lies between the run's hosts. Otherwise it is a warning."""
    wiring = Wiring(fabric.topology)
    leaves = list(dict.fromkeys(str(cable.switch_end.switch) for cable in fabric.host_cables.values()))
    return [
        *(
            _slow(fabric, slow, _doubts(fabric, wiring, leaves, *switches_of(slow.cable)))
            for slow in wiring.slow_cables()
        ),
        *(_missing(fabric, wiring, leaves, missing) for missing in wiring.missing_cables()),
        *_swapped_rails(fabric),
        *([Finding("topology", "warning", " ".join(fabric.caveats))] if fabric.caveats else []),
    ]


def _doubts(fabric: Fabric, wiring: Wiring, leaves: Sequence[str], a: str, b: str) -> list[str]:
    """The reasons why a fault between two switches should not fail this run."""
    return [_STALE] * fabric.is_stale + [_ELSEWHERE] * (not wiring.would_carry(a, b, leaves))


def _severity(doubts: Sequence[str]) -> Literal["error", "warning"]:
    return "warning" if doubts else "error"


def _slow(fabric: Fabric, slow: SlowCable, doubts: Sequence[str]) -> Finding:
    link = Link(slow.cable.a, slow.cable.b)
    message = (
        f"The cable from {link.from_} to {link.to} trained at {_rate(slow.cable)}, and the cables beside it at "
        f"{_rate(slow.usual)}. Reseat or replace it, and {_AGAIN}."
    )
    evidence = tuple(filter(None, [fabric.describe_cable(link)]))
    return Finding(
        "link", _severity(doubts), " ".join([message, *doubts]), evidence=evidence, links=(link, link.reverse)
    )


def _rate(cable: SwitchCable) -> str:
    parts = [
        f"{cable.gbps:g} Gb/s" if cable.gbps else "",
        counted(cable.lanes, "lane") if cable.lanes else "",
    ]
    return " on ".join(filter(None, parts))


def _missing(fabric: Fabric, wiring: Wiring, leaves: Sequence[str], missing: MissingCable) -> Finding:
    switch, neighbour = missing.switch, missing.neighbour
    doubts = _doubts(fabric, wiring, leaves, switch, neighbour)
    if not any(each.fully_known for each in fabric.topology.switches if each.name in (switch, neighbour)):
        doubts.append("Discovery could not see every cable of these switches, so it may be there after all.")
    if missing.by_design:
        doubts.append(f"{missing.by_design}, so it may have been built that way.")
    has = counted(missing.has, "working cable") if missing.has else "no working cable"
    message = (
        f"{switch} has {has} to {neighbour}, while {listed(missing.like)} "
        f"{'each have' if missing.like[1:] else 'has'} {missing.usual}. Look for a port that is down on both "
        f"switches, repair its cable, and {_AGAIN}."
    )
    return Finding("link", _severity(doubts), " ".join([message, *doubts]))


def _swapped_rails(fabric: Fabric) -> Iterator[Finding]:
    """Hosts that hang from the same leaves as most others, but in another order."""
    groups: dict[tuple[str, ...], dict[str, tuple[str, ...]]] = defaultdict(dict)
    for name, host in fabric.fleet.items():
        ends = (fabric.switch_port(Endpoint(name, rail)) for rail in range(len(host.ports)))
        order = tuple(str(end.switch) for end in ends if end)
        if len(order) == len(host.ports):
            groups[tuple(sorted(order))][name] = order
    for orders in groups.values():
        [(usual, agreeing)] = Counter(orders.values()).most_common(1)
        if 3 * agreeing >= 2 * len(orders):
            few = ["So few hosts share these switches that it may be the others that are wrong."] * (
                agreeing < 3
            )
            for name, order in orders.items():
                if order != usual:
                    yield _swapped(fabric, name, order, usual, agreeing, few + [_STALE] * fabric.is_stale)


def _swapped(
    fabric: Fabric,
    host: str,
    order: Sequence[str],
    usual: Sequence[str],
    agreeing: int,
    doubts: Sequence[str],
) -> Finding:
    wrong = [Endpoint(host, rail) for rail, leaf in enumerate(order) if leaf != usual[rail]]
    places = [f"{port_name(fabric.fleet, end)} goes to {fabric.switch_port(end)}" for end in wrong]
    expected = [f"rail {end.rail} on {usual[end.rail]}" for end in wrong]
    message = (
        f"The cables of {host} are swapped: {listed(places, 8)}. On {counted(agreeing, 'other host')}, the order is "
        f"{listed(expected, 8)}. Its traffic on these rails crosses a spine needlessly. Swap the cables back and "
        f"{_AGAIN}, or correct the order of its rdmalab_devices."
    )
    return Finding(
        "cabling",
        _severity(doubts),
        " ".join([message, *doubts]),
        hosts=(host,),
        ports=tuple(port_ref(fabric.fleet, end) for end in wrong),
        links=tuple(filter(None, map(fabric.host_link, wrong))),
    )
