"""Which slots of a server model hold the fabric's ports, and why each of the others does not.

The fabric is the kind of card that carries the most. A port of that kind stays a rail when it is down, slow or
missing, since those are the faults that a run is meant to show. It is dropped only when the other hosts show
that nobody meant to use it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .slots import ServerModel, Slot, slot_order


class _CardKind(NamedTuple):
    link_layer: str
    board: str
    chip: int


class Exclusion(NamedTuple):
    reason: str
    like_rails: bool = False
    dark_everywhere: bool = False


def fabric_slots(model: ServerModel) -> tuple[list[Slot], dict[Slot, Exclusion]]:
    excluded: dict[Slot, Exclusion] = {}
    usable = [slot for slot in model.slots if any(each.usable for each in slot.ports.values())] or model.slots
    kinds = [_without_unused_ports(slots, excluded) for slots in _by_kind(usable)]
    management = _management([slot for slots in kinds for slot in slots])
    candidates = [kept for slots in kinds if (kept := [slot for slot in slots if slot not in management])]
    fabric = max(candidates, key=lambda slots: _weight(slots, candidates))
    fabric = _without_uncabled_cards(fabric, len(model.hosts), excluded)
    for slot in management:
        like_rails = any(slot in slots and fabric[0] in slots for slots in kinds)
        excluded[slot] = Exclusion("holds the default route, so it is probably for management", like_rails)
    for slot in model.slots:
        if slot not in fabric:
            excluded.setdefault(slot, _other_kind(slot, fabric))
    return fabric, excluded


def _by_kind(slots: Sequence[Slot]) -> list[list[Slot]]:
    """A slot that holds the usual card on any host is of that kind, whatever has replaced it on the others."""
    seen = {
        slot: Counter(
            _CardKind(each.port.link_layer, each.port.board or "", each.port.chip or 0)
            for each in slot.ports.values()
            if each.opens and each.usable
        )
        for slot in slots
    }
    overall: Counter[_CardKind] = sum(seen.values(), Counter())
    kinds = defaultdict(list)
    for slot, counts in seen.items():
        # Of a card that opens on no host, only the board is known.
        board = slot.first.port.board or ""
        choices = list(counts) or [kind for kind in overall if kind.board == board]
        layers = Counter(kind.link_layer for kind in counts.elements())
        ranked = [(layers[kind.link_layer], overall[kind], kind) for kind in choices]
        kinds[max(ranked)[2] if ranked else _CardKind("", board, 0)].append(slot)
    return _with_other_boards(kinds)


def _with_other_boards(kinds: dict[_CardKind, list[Slot]]) -> list[list[Slot]]:
    """Join the kinds that differ only in their board. But a few such cards beside many are likely for storage."""
    joined: dict[object, list[Slot]] = {}
    for kind, slots in sorted(kinds.items(), key=lambda item: -len(item[1])):
        shape = kind._replace(board=""), len(slots) / _cards(slots), max(slot.link_gbps for slot in slots)
        if 1 < _cards(slots) <= _cards(joined.get(shape, ())) / 2:
            joined[kind] = slots
        else:
            joined[shape] = sorted(
                [*joined.get(shape, ()), *slots], key=lambda slot: slot_order(slot.first.port)
            )
    return list(joined.values())


def _cards(slots: Sequence[Slot]) -> int:
    return len({slot.card for slot in slots})


def _is_dark(slot: Slot) -> bool:
    return not (slot.is_cabled or slot.is_configured)


def _without_unused_ports(slots: Sequence[Slot], excluded: dict[Slot, Exclusion]) -> list[Slot]:
    """Each card keeps as many ports as the busiest card of its kind uses, as with planes or empty cages."""
    cards = defaultdict(list)
    for slot in slots:
        cards[slot.card].append(slot)
    in_use = {
        name: [slot for slot in card if slot.is_configured] or [slot for slot in card if slot.is_cabled]
        for name, card in cards.items()
    }
    usual = {slot.place_on_card for slot in max(in_use.values(), key=len)}
    for name, card in cards.items():
        ranked = sorted(card, key=lambda slot: (slot not in in_use[name], slot.place_on_card not in usual))
        for slot in ranked[max(1, len(usual)) :]:
            state = "has no address" if slot.is_cabled else "is down"
            excluded[slot] = Exclusion(
                f"is a further port of its card, and {state} on every host", slot.is_cabled
            )
    return [slot for slot in slots if slot not in excluded]


def _management(slots: Sequence[Slot]) -> list[Slot]:
    """The default route's port, unless it is faster than every other port that is ready."""
    routed = [
        slot
        for slot in slots
        if 2 * sum(each.has_default_route for each in slot.ports.values()) > len(slot.ports)
    ]
    others = [slot for slot in slots if slot not in routed and slot.is_configured]
    return [slot for slot in routed if any(not 0 < other.link_gbps < _member_gbps(slot) for other in others)]


def _member_gbps(slot: Slot) -> float:
    return max((each.port.link_gbps or 0) / each.port.bond_members for each in slot.ports.values())


def _weight(
    slots: Sequence[Slot], candidates: Sequence[Sequence[Slot]]
) -> tuple[bool, bool, bool, float, bool]:
    live_cards = max((_cards(kind) for kind in candidates if any(slot.is_cabled for slot in kind)), default=0)
    # Counted by bus, since one card's many functions overflow into further device numbers.
    cards = len({slot.card.rpartition(":")[0] for slot in slots if slot.first.role == "physical"})
    # If most cards are down, that is the fabric, and the few that are up are for storage.
    dead_fabric = 0 < live_cards < cards and not any(slot.is_cabled for slot in slots)
    return (
        dead_fabric,
        any(slot.is_configured for slot in slots),
        any(slot.is_cabled for slot in slots),
        len(slots) * max(slot.link_gbps or 1 for slot in slots),
        slots[0].first.port.link_layer == "infiniband",
    )


def _without_uncabled_cards(slots: Sequence[Slot], hosts: int, excluded: dict[Slot, Exclusion]) -> list[Slot]:
    """A site may cable only half its cards. But one dark rail among many is more likely a dead switch."""
    if all(map(_is_dark, slots)):
        return list(slots)
    for slot in slots:
        if _is_dark(slot) and 2 * len(slot.ports) <= hosts:
            excluded[slot] = Exclusion("is an uncabled card that most hosts do not have")
    kept = [slot for slot in slots if slot not in excluded]
    dark = [slot for slot in kept if _is_dark(slot)]
    if hosts > 1 and len(dark) > 1 and 2 * len(dark) >= len(kept):
        reason = "is down on every host, so it was probably never cabled"
        excluded.update(dict.fromkeys(dark, Exclusion(reason, like_rails=True, dark_everywhere=True)))
    return [slot for slot in kept if slot not in excluded]


def _other_kind(slot: Slot, fabric: Sequence[Slot]) -> Exclusion:
    if not (slot.first.usable and slot.first.opens):
        return Exclusion(f"cannot be tested ({(slot.first.port.problem or '').rstrip('.')})")
    if not slot.is_cabled:
        # The speed of a port that is down is unknown, so beside a single rail it may have been the fabric.
        doubtful = slot.is_configured or (_cards(fabric) == 1 and slot.first.role == "physical")
        return Exclusion("is another kind of card than the rails, and is down", doubtful)
    if not slot.is_configured:
        return Exclusion("is another kind of card than the rails, and has no IP address")
    as_fast = slot.link_gbps >= max(rail.link_gbps for rail in fabric)
    return Exclusion("is another kind of card than the rails, so it is probably for storage", as_fast)
