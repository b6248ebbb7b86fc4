"""Which fault explains which, so that one cause ends as one finding.

Three things happen here, in this order:

1. Sightings of the same fault, in several experiments or by several sources, become one.
2. What many ports show alike goes to what they share (shared_causes.py).
3. A fault that the table below explains by another is folded into that one, as its evidence.

Only a confirmed error explains anything, so folding never turns a run that fails into one that passes.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from ..fabric.locator import Locator
from ..model.faults import Fault, Place
from ..model.findings import PortRef, Symptom
from ..model.fleet import Endpoint
from .shared_causes import with_shared_causes

_OF_AN_OUTAGE: tuple[Symptom, ...] = ("slow", "lossy", "stalling", "late", "unsettled", "broken")

# Each symptom, and those that it explains: at its own place, on a path that ends there, or in the uplinks that
# its cable is one of. A symptom explains only those in later rows, so no two faults can explain each other.
EXPLAINS: Mapping[Symptom, tuple[Symptom, ...]] = {
    "missing": ("down", *_OF_AN_OUTAGE),
    "miscabled": ("down", "broken"),
    "flapping": ("down", "damaged", "misconfigured", *_OF_AN_OUTAGE),
    "down": _OF_AN_OUTAGE,
    "trained_low": ("slow", "broken"),
    "dim": ("damaged", "lossy", "slow", "stalling", "broken"),
    "damaged": ("lossy", "slow", "stalling", "broken"),
    "lossy": ("slow", "stalling", "broken"),
    "slow": ("stalling", "broken"),
    "stalling": ("broken",),
    "late": ("broken",),
}
_DEEPEST_FIRST = list(EXPLAINS)
_CAUSES = ("port", "slot", "gpu_path", "host", "cable", "uplinks", "switch", "rail", "fleet")
# A rail that is slow may hide a worse port inside it. One that went down leaves nothing more to learn.
_WIDE, _EXPLAINS_WHEN_WIDE = ("rail", "fleet"), ("missing", "flapping", "down")


def explain(faults: Iterable[Fault], locator: Locator) -> list[Fault]:
    """One fault for each cause, in the order in which they were first seen."""
    merged = merge(with_shared_causes(merge(faults), locator))
    causes: dict[Hashable, list[Fault]] = defaultdict(list)
    for fault in sorted(filter(_can_explain, merged), key=lambda one: _DEEPEST_FIRST.index(one.symptom)):
        for part in _parts(fault.place):
            causes[part].append(fault)
    errors = {one.place.id: one for one in reversed(merged) if one.severity == "error"}

    effects: dict[Fault | None, list[Fault]] = defaultdict(list)
    for fault in merged:
        # A warning about a place that an error names is evidence for that error.
        same_place = errors.get(fault.place.id) if fault.severity == "warning" else None
        effects[same_place or _cause_of(fault, causes, locator)].append(fault)

    def with_effects(fault: Fault) -> Fault:
        own = effects.get(fault, ())
        # A port counts only the damage that arrives, and its traffic may show that the other direction is bad too.
        same = [one.place for one in own if one.place.id == fault.place.id and one.severity == "error"]
        whole = dataclasses.replace(fault, place=_joined([fault.place, *same])) if same else fault
        return _fold(whole, [with_effects(one) for one in own])

    return [with_effects(fault) for fault in effects[None]]


def merge(faults: Iterable[Fault]) -> list[Fault]:
    """One fault for each id. The strongest sighting gives the words."""
    sightings: dict[str, list[Fault]] = defaultdict(list)
    for fault in faults:
        sightings[fault.id].append(fault)
    merged = []
    for same in sightings.values():
        first, *later = sorted(same, key=lambda one: (one.severity != "error", one.certainty != "confirmed"))
        equals = [one for one in later if (one.severity, one.certainty) == (first.severity, first.certainty)]
        place = _joined([first.place, *(one.place for one in equals)]) if equals else first.place
        merged.append(_fold(dataclasses.replace(first, place=place), later))
    return merged


def _can_explain(fault: Fault) -> bool:
    if not fault.is_confirmed_error or fault.place.kind not in _CAUSES:
        return False
    return fault.symptom in (_EXPLAINS_WHEN_WIDE if fault.place.kind in _WIDE else EXPLAINS)


def _parts(place: Place) -> Iterator[Hashable]:
    yield from place.ends
    if place.kind == "cable":
        yield from _cables(place)
    yield from place.switches


def _cables(place: Place) -> Iterator[Hashable]:
    return (frozenset((link.from_, link.to)) for link in place.links)


def _cause_of(fault: Fault, causes: Mapping[Hashable, Sequence[Fault]], locator: Locator) -> Fault | None:
    place = fault.place

    def causes_at(parts: Iterable[Hashable]) -> list[Fault]:
        """The deepest cause at each part that has one."""
        found = (next(filter(explains_it, causes.get(part, ())), None) for part in parts)
        return list(filter(None, found))

    def explains_it(cause: Fault) -> bool:
        # A setting stays wrong whatever else happened. Only a probe of a path fails when a link is down.
        setting = fault.symptom == "misconfigured" and place.kind != "path"
        # A cable that is slow does not account for another cable of the same switch, but the switch does.
        sibling = place.kind == cause.place.kind == "cable" and {*_cables(place)}.isdisjoint(
            _cables(cause.place)
        )
        wider = cause.place.kind == "uplinks" and cause.place.id != place.id
        narrower = (cause.place.kind, cause.symptom) == ("cable", fault.symptom) and (
            place.kind == "uplinks" or {*_cables(cause.place)} < {*_cables(place)}
        )
        return narrower or (fault.symptom in EXPLAINS[cause.symptom] and not (setting or sibling or wider))

    if place.kind == "uplinks" and locator.fabric and not causes_at(place.switches):
        # Where packets are sprayed, one slow cable of a spine sets the pace of other leaves too.
        spines = (link.to.switch for link in locator.fabric.links if link.from_.switch in place.switches)
        return next((one for one in causes_at(spines) if one.place.kind == "cable"), None)
    if place.kind in ("cable", "uplinks"):
        return next(iter(causes_at(_parts(place))), None)
    found = causes_at(port.end for port in place.ports)
    if not found and place.kind == "path" and _may_be_elsewhere(fault) and (fabric := locator.fabric):
        # Where packets are spread, every flow of a leaf crosses each of its uplinks.
        leaves = (end.switch for port in place.ports if (end := fabric.switch_port(port.end)))
        return next((one for one in causes_at(leaves) if one.place.kind == "cable"), None)
    # One end of each flow accounts for a path. Any other place needs a cause at every port.
    needed = len(place.ports) / 2 if place.kind == "path" else len(place.ports)
    return found[0] if found and len(found) >= needed and place.kind != "run" else None


def _may_be_elsewhere(path: Fault) -> bool:
    """Whether nothing has shown that a path is bad by every route."""
    return path.certainty == "suspected" or path.symptom == "stalling"


def _fold(fault: Fault, others: Sequence[Fault]) -> Fault:
    if not others:
        return fault
    experiments = sorted({index for one in (fault, *others) for index in one.experiments})
    return dataclasses.replace(fault, experiments=tuple(experiments), folded=(*fault.folded, *others))


def _joined(places: Sequence[Place]) -> Place:
    """The same place, with every port and direction in which it was seen."""
    ports: dict[Endpoint, PortRef] = {}
    for port in (port for place in places for port in place.ports):
        first = ports.setdefault(port.end, port)
        if first.direction != port.direction:
            ports[port.end] = dataclasses.replace(first, direction="both")
    return dataclasses.replace(
        places[0],
        hosts=tuple(dict.fromkeys(host for place in places for host in place.hosts)),
        ports=tuple(ports.values()),
        links=tuple(dict.fromkeys(link for place in places for link in place.links)),
    )
