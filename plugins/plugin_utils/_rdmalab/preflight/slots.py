"""Lining up the ports of hosts that are built alike, so that each place can be judged across all of them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..model.fleet import FoundPort, Port

_MOST_MODELS = 32  # Where no two hosts are alike, comparing each with all the others would take long.


@dataclass(eq=False)
class Slot:
    """One place for a port, and what each host has there."""

    ports: dict[str, FoundPort]

    @property
    def first(self) -> FoundPort:
        return next(iter(self.ports.values()))

    @property
    def card(self) -> str:
        port = self.first.port
        return port.pci_address.rpartition(".")[0] if port.pci_address else port.device

    @property
    def place_on_card(self) -> tuple[str, int]:
        port = self.first.port
        return (port.pci_address or "").rpartition(".")[2], port.number

    @property
    def is_cabled(self) -> bool:
        """On any host. A card that does not open may be."""
        return any(each.cabled or not each.opens for each in self.ports.values())

    @property
    def is_configured(self) -> bool:
        """On any host."""
        return any(map(is_configured, self.ports.values()))

    @property
    def link_gbps(self) -> float:
        return max(each.port.link_gbps or 0 for each in self.ports.values())


@dataclass
class ServerModel:
    """Hosts that have their cards in the same places."""

    hosts: list[str] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)


def is_configured(found: FoundPort) -> bool:
    """Whether somebody has made it ready for traffic."""
    return found.cabled if found.port.link_layer == "infiniband" else found.port.subnet is not None


def slot_order(port: Port) -> tuple[list[int], str, int]:
    address = [int(part, 16) for part in re.findall(r"[0-9a-f]+", port.pci_address or "")]
    return address, re.sub(r"\d+", lambda digits: digits.group().zfill(8), port.device), port.number


def server_models(hosts: Mapping[str, Sequence[FoundPort]]) -> list[ServerModel]:
    layouts = {name: frozenset(_address(each.port) for each in found) for name, found in hosts.items()}
    counts = Counter(layouts.values())
    models: list[ServerModel] = []
    # The most usual layout comes first, so that the odd hosts are measured against it.
    for name in sorted(hosts, key=lambda name: (-counts[layouts[name]], -len(layouts[name]), name)):
        found = sorted(hosts[name], key=lambda each: slot_order(each.port))
        matches = (
            (model, _by_address(model, found) or _by_name(model, found)) for model in models[:_MOST_MODELS]
        )
        model, slots = next((match for match in matches if match[1]), (ServerModel(), [None] * len(found)))
        if not model.hosts:
            models.append(model)
        model.hosts.append(name)
        for each, slot in zip(found, slots):
            if slot:
                slot.ports[name] = each
            else:
                model.slots.append(Slot({name: each}))
    for model in models:
        model.slots.sort(key=lambda slot: slot_order(slot.first.port))
    return models


def _address(port: Port) -> tuple[str, int]:
    return port.pci_address or port.device, port.number


def _by_address(model: ServerModel, found: Sequence[FoundPort]) -> list[Slot | None]:
    """Each port's slot, or nothing if the host is of another model. Names shift when a card is missing."""
    free = {_address(slot.first.port): slot for slot in model.slots}
    slots = [free.pop(_address(each.port), None) for each in found]
    same_boards = sum(1 for each, slot in zip(found, slots) if slot and _same_board(each, slot))
    matched = len(model.slots) - len(free)
    if 2 * matched <= max(len(found), len(model.slots)) and 2 * same_boards < len(found):
        return []
    # A card that was moved to another slot stands for the one that seems to be missing.
    stand_ins = {(each.port.board, slot.first.port.board) for each, slot in zip(found, slots) if slot}
    for place, each in enumerate(found):
        for address, slot in free.items() if slots[place] is None else ():
            boards = each.port.board, slot.first.port.board
            if _same_board(each, slot) or (boards in stand_ins and each.port.number == address[1]):
                slots[place] = free.pop(address)
                break
    return slots


def _by_name(model: ServerModel, found: Sequence[FoundPort]) -> list[Slot | None]:
    """Virtual machines of one type may each have other PCI addresses."""
    named = {slot.first.port.name: slot for slot in model.slots}
    slots = [named.get(each.port.name) for each in found]
    return slots if all(slot and _same_board(each, slot) for each, slot in zip(found, slots)) else []


def _same_board(found: FoundPort, slot: Slot) -> bool:
    return (found.port.board, found.port.number) == (slot.first.port.board, slot.first.port.number)
