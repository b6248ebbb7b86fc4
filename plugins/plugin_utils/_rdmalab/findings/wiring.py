"""The words for what a topology shows."""

from __future__ import annotations

from dataclasses import replace

from ..blame.wiring import Caveats, Doubt, Miswired, SwappedRails
from ..fabric.locator import Locator
from ..fabric.wiring import MissingCable, SlowCable
from ..model.faults import Fault
from ..model.topology import SwitchCable
from ..text import counted, listed
from .places import place_name, port_names
from .words import Words, words

_AGAIN = "run the discover playbook again"
_DOUBTS: dict[Doubt, str] = {
    "stale": "The topology is out of date, so this may no longer be so.",
    "not_needed": "Traffic between this run's hosts does not need that cable.",
    "partly_seen": "Discovery could not see every cable of these switches, so it may be there after all.",
    "by_design": "It may have been built that way.",
    "few_hosts": "So few hosts share these switches that it may be the others that are wrong.",
}


@words.register
def _miswired(evidence: Miswired, fault: Fault, locator: Locator) -> Words:
    said = words(evidence.what, fault, locator)
    return replace(said, what=" ".join([said.what, *map(_DOUBTS.__getitem__, evidence.doubts)]))


@words.register
def _slow_cable(evidence: SlowCable, fault: Fault, locator: Locator) -> Words:
    cable, usual = evidence.cable, evidence.usual
    description = locator.fabric and locator.fabric.describe_cable(fault.place.links[0])
    return Words(
        f"{place_name(fault.place)} trained at {_rate(cable)}, and the cables beside it at {_rate(usual)}.",
        [description] if description else [],
        action=f"Reseat or replace it, and {_AGAIN}.",
        gbps=(cable.gbps, usual.gbps) if cable.gbps and usual.gbps else None,
    )


@words.register
def _missing_cable(evidence: MissingCable, fault: Fault, locator: Locator) -> Words:
    has = counted(evidence.has, "working cable") if evidence.has else "no working cable"
    sign = f" Also, {evidence.by_design}." if evidence.by_design else ""
    return Words(
        f"{evidence.switch} has {has} to {evidence.neighbour}, while {listed(evidence.like)} "
        f"{'each have' if evidence.like[1:] else 'has'} {evidence.usual}.{sign}"
    )


@words.register
def _swapped_rails(evidence: SwappedRails, fault: Fault, locator: Locator) -> Words:
    ports, fabric = fault.place.ports, locator.fabric
    places = [f"{port_names((port,))} goes to {fabric and fabric.switch_port(port.end)}" for port in ports]
    expected = [f"rail {port.rail} on {evidence.usual[port.rail]}" for port in ports]
    return Words(
        f"The cables of {fault.hosts[0]} are swapped: {listed(places, 8)}. On "
        f"{counted(evidence.agreeing, 'other host')}, the order is {listed(expected, 8)}. Its traffic on these rails "
        "crosses a spine needlessly.",
        kind="cabling",
        action=f"Swap the cables back and {_AGAIN}, or correct the order of its rdmalab_devices.",
    )


@words.register
def _caveats(evidence: Caveats, fault: Fault, locator: Locator) -> Words:
    return Words(" ".join(evidence.sentences), kind="topology", action="")


def _rate(cable: SwitchCable) -> str:
    parts = [
        f"{cable.gbps:g} Gb/s" if cable.gbps else "",
        counted(cable.lanes, "lane") if cable.lanes else "",
    ]
    return " on ".join(filter(None, parts))
