"""Which of a host's ports are its rails, and in what order."""

from __future__ import annotations

import ipaddress
import re
from collections import defaultdict
from collections.abc import Sequence

from ..model.fleet import Port
from ..transport.devices import FoundPort

_LONGEST_SHARED_PREFIX = 29  # A longer one is a routed link of its own, and says nothing about rails.


def named_rails(found: Sequence[FoundPort], names: Sequence[str]) -> tuple[Port, ...]:
    """The ports that rdmalab_devices lists. One that is not there keeps its place, with a problem."""
    ports = {(each.port.device, each.port.number): each.port for each in found}
    have = ", ".join(f"{port.device}:{port.number}" for port in sorted(ports.values(), key=_slot_order))
    rails = []
    for name in names:
        match = re.fullmatch(r"(.+):(\d{1,3})", name, re.ASCII)
        device, number = (match[1], int(match[2])) if match else (name, 1)
        problem = (
            f"{name} is missing: the host has {have}. Check the card and its driver, or rdmalab_devices."
        )
        rails.append(ports.get((device, number)) or Port(device, number, problem))
    return tuple(rails)


def found_rails(found: Sequence[FoundPort], default_interface: str | None) -> tuple[Port, ...]:
    """The fabric ports, apart from those for storage or management.

    They are the kind of card that carries the most. A port of that kind stays even if it is down or slow,
    since those are the faults that a run is meant to show.
    """
    kinds = defaultdict(list)
    for each in [each for each in found if each.usable] or found:
        kinds[each.port.link_layer, each.port.board, each.part].append(each)

    def is_management(each: FoundPort) -> bool:
        netdevs = {each.port.netdev, *(gid.netdev for gid in each.port.gids)} - {None}
        return each.port.link_layer == "ethernet" and default_interface in netdevs

    def without_management(kind: list[FoundPort]) -> list[FoundPort]:
        others = [each for each in kind if not is_management(each)]
        return others if any(map(_is_configured, others)) else kind

    def weight(kind: list[FoundPort]) -> tuple[bool, bool, bool, float, bool]:
        return (
            any(_is_configured(each) and not is_management(each) for each in kind),
            any(map(_is_configured, kind)),
            any(each.cabled for each in kind),
            len(kind) * max(each.port.link_gbps or 1 for each in kind),
            kind[0].port.link_layer == "infiniband",
        )

    fabric = max((without_management(_without_spares(kind)) for kind in kinds.values()), key=weight)
    return _in_rail_order([each.port for each in fabric])


def _is_configured(each: FoundPort) -> bool:
    return each.cabled if each.port.link_layer == "infiniband" else each.port.subnet is not None


def _without_spares(kind: list[FoundPort]) -> list[FoundPort]:
    """Leave out the empty second port of each card, unless some card here uses more than one."""
    cards = defaultdict(list)
    for each in kind:
        cards[each.port.pci_address.rpartition(".")[0] if each.port.pci_address else each.port.device].append(
            each
        )
    in_use = [[each for each in card if each.cabled or _is_configured(each)] for card in cards.values()]
    if any(len(ports) > 1 for ports in in_use):
        return kind
    return [
        (ports or sorted(card, key=lambda each: _slot_order(each.port)))[0]
        for ports, card in zip(in_use, cards.values())
    ]


def _in_rail_order(ports: Sequence[Port]) -> tuple[Port, ...]:
    """By subnet where each rail has its own, else by slot. A port with no address keeps its slot's place."""
    ordered = sorted(ports, key=_slot_order)
    subnets = {place: ipaddress.ip_network(port.subnet) for place, port in enumerate(ordered) if port.subnet}
    shared = all(
        subnet.version == 4 and subnet.prefixlen <= _LONGEST_SHARED_PREFIX for subnet in subnets.values()
    )
    if not shared or len(set(subnets.values())) < len(subnets):
        return tuple(ordered)
    by_subnet = iter(sorted(subnets, key=lambda place: int(subnets[place].network_address)))
    return tuple(ordered[next(by_subnet) if place in subnets else place] for place in range(len(ordered)))


def _slot_order(port: Port) -> tuple[list[int], str, int]:
    slot = [int(part, 16) for part in re.findall(r"[0-9a-f]+", port.pci_address or "")]
    return slot, re.sub(r"\d+", lambda digits: digits.group().zfill(8), port.device), port.number
