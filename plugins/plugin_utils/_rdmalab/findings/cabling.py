"""The words for what a cabling plan shows. A port has the plan's name for it too, since that is on its label."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import replace

from ..blame.cabling import AgainstThePlan, Contested, PlanLimits, Unplanned, Unplugged, WrongRates
from ..fabric.locator import Locator
from ..fabric.plan.built import NamedPort
from ..fabric.plan.comparison import AbsentDevice, Cabling
from ..fabric.plan.devices import plain_name
from ..fabric.plan.moves import Cable, Move, Recabling
from ..model.faults import Fault
from ..text import counted, listed
from .words import Words, words

_AGAIN = "Then run the discover playbook again."
_MOST_MOVES_IN_A_SENTENCE = 4


@words.register
def _against_the_plan(evidence: AgainstThePlan, fault: Fault, locator: Locator) -> Words:
    assert locator.fabric and locator.fabric.cabling
    said = _words(evidence.what, locator.fabric.cabling, fault)
    what, action = said.what, f"{said.action} {_AGAIN}"
    if evidence.is_elsewhere:
        what += " Traffic between this run's hosts does not depend on that."
    if fault.certainty == "suspected":
        what += " Some nodes did not answer ibnetdiscover, so it may be there after all."
    return replace(said, what=what, action=action, kind="cabling")


@words.register
def _limits(evidence: PlanLimits, fault: Fault, locator: Locator) -> Words:
    assert locator.fabric and locator.fabric.cabling
    action = "Correct the plan." if fault.severity == "error" else ""
    return Words(" ".join(evidence.sentences), locator.fabric.cabling.plan.how_read, "cabling", action)


@words.register
def _contested(evidence: Contested, fault: Fault, locator: Locator) -> Words:
    assert locator.fabric and locator.fabric.cabling
    cabling = locator.fabric.cabling
    ends = listed(_end(end, cabling) for end in evidence.ends)
    return Words(
        f"The cables of {ends} cannot be compared with the plan, because LLDP gives them several neighbours.",
        kind="cabling",
        action=f"If a cable was just moved, wait two minutes for LLDP to forget its old neighbour. {_AGAIN}",
    )


@functools.singledispatch
def _words(what: object, cabling: Cabling, fault: Fault) -> Words:
    raise TypeError(f"there are no words for {type(what).__name__}")


@_words.register
def _repair(repair: Recabling, cabling: Cabling, fault: Fault) -> Words:
    moves = repair.moves
    steps = [_step(move, cabling) for move in moves]
    lines = [f"{step}{_in_the_plan(move.to, cabling)}" for step, move in zip(steps, moves)]
    first, second = (_end(end, cabling) for end in (moves[0].to, moves[0].from_))
    if repair.shape == "swap":
        others = listed(_end(move.other_end, cabling) for move in reversed(moves))
        what = f"Two cables are crossed: {first} and {second} lead to {others}, and the plan has the reverse."
        return Words(what, lines, action=f"Swap these two ends: {first} and {second}.")
    if repair.shape == "exchange":
        a, b = (_device(end[0], cabling) for end in (moves[0].to, moves[0].from_))
        action = "If their names are exchanged, correct those. Otherwise swap their cables, port for port."
        return Words(
            f"{a} and {b} have each other's cables, on {counted(len(moves) // 2, 'port')}.",
            lines,
            action=action,
        )
    if len(moves) == 1:
        what = f"The cable from {_end(moves[0].other_end, cabling)} is in {second}, and the plan has it in {first}."
    else:
        devices = listed(_device(move.from_[0], cabling) for move in moves)
        what = f"{len(moves):,} cable ends are in the wrong ports of {devices}."
    before = ""
    if repair.shape == "rotation":
        before = "Unplug them all first. "
    elif any(moves[0].to in cable for cable in cabling.extra):
        before = f"First unplug the cable in {first}, which the plan does not have. "
    if len(moves) <= _MOST_MOVES_IN_A_SENTENCE:
        return Words(what, lines, action=before + " ".join(f"{step}." for step in steps))
    ports = "; ".join(
        f"{_port(move.from_, cabling, moves[0])} to {_port(move.to, cabling, moves[0])}" for move in moves
    )
    where = _device(moves[0].from_[0], cabling)
    return Words(what, lines, action=f"{before}On {where}, move the cables in this order: {ports}.")


@_words.register
def _unplugged(what: Unplugged, cabling: Cabling, fault: Fault) -> Words:
    return Words(
        f"The cable {_between(what.cable, cabling)} is missing or down{_in_the_plan(what.cable[0], cabling)}.",
        action="Plug it in, or reseat both its ends and check that both ports are enabled.",
    )


@_words.register
def _unplanned(what: Unplanned, cabling: Cabling, fault: Fault) -> Words:
    return Words(
        f"The cable {_between(what.cable, cabling)} is not in the plan.",
        action="Unplug it, or add it to the plan.",
    )


@_words.register
def _absent(absent: AbsentDevice, cabling: Cabling, fault: Fault) -> Words:
    kind, count = "switch" if cabling.is_switch(absent.device) else "host", len(absent.cables)
    none = (
        f"none of its {count:,} cables in the plan is up"
        if count > 1
        else "its one cable in the plan is not up"
    )
    behind = f" That cuts off {listed(absent.cut_off)}." if absent.cut_off else ""
    return Words(
        f"The {kind} {_device(absent.device, cabling)} is absent: {none}.{behind}",
        [f"The plan has cables to {listed((_end(far, cabling) for _, far in absent.cables), 16)}"],
        action=f"Check that the {kind} has power and is cabled.",
    )


@_words.register
def _wrong_rates(rates: WrongRates, cabling: Cabling, fault: Fault) -> Words:
    lines = [
        f"The cable {_between(each.cable, cabling)} trained at {each.gbps:g} Gb/s, and the plan has "
        f"{each.planned_gbps:g} Gb/s{_in_the_plan(each.cable[0], cabling)}"
        for each in rates.cables[:16]
    ]
    [((gbps, planned), _)] = Counter((each.gbps, each.planned_gbps) for each in rates.cables).most_common(1)
    if len(rates.cables) == 1:
        what, lines = f"{lines[0]}.", []
    else:
        where = f" of {_device(fault.place.name, cabling)}" if fault.place.kind == "switch" else ""
        what = (
            f"{len(rates.cables):,} cables{where} trained at another rate than the plan's, most at {gbps:g} Gb/s where "
            f"it has {planned:g} Gb/s."
        )
    if gbps > planned:
        return Words(what, lines, action="Correct the plan, or the speed that is set on those ports.")
    action = (
        "Check the speed that is set on these switch ports, and the type of the cables."
        if lines
        else "Reseat both ends of the cable, and check the speed that is set on the switch port."
    )
    return Words(what, lines, action=action, gbps=(gbps, planned))


def _step(move: Move, cabling: Cabling) -> str:
    other, now, then = (_end(end, cabling) for end in (move.other_end, move.from_, move.to))
    return f"Move the cable of {other} from {now} to {then}"


def _between(cable: Cable, cabling: Cabling) -> str:
    return f"between {_end(cable[0], cabling)} and {_end(cable[1], cabling)}"


def _device(device: str, cabling: Cabling) -> str:
    rack, unit = cabling.location(device)
    where = ", ".join(filter(None, (rack and f"rack {rack}", unit and f"unit {unit}")))
    return f"{plain_name(device)} ({where})" if where else plain_name(device)


def _end(end: NamedPort, cabling: Cabling) -> str:
    return f"{plain_name(end[0])} port {_labelled(end, cabling)}"


def _port(end: NamedPort, cabling: Cabling, first: Move) -> str:
    return f"port {_labelled(end, cabling)}" if end[0] == first.from_[0] else _end(end, cabling)


def _labelled(end: NamedPort, cabling: Cabling) -> str:
    return cabling.labelled_port(cabling.link_end(end))


def _in_the_plan(end: NamedPort, cabling: Cabling) -> str:
    label = cabling.label(cabling.link_end(end))
    return f" ({f'label {label}; ' if label else ''}{cabling.row(end)} of the plan)"
