"""The fewest moves that turn the cables as built into those of the plan.

The plan pairs ports, and so does the fabric. Where the two pairings differ, following a planned cable, then a built
one, then a planned one and so on leads along a path or round a cycle (the alternating paths of two matchings). Each
built cable on it has one end that can stay and one that must move to the port before it. No fewer moves will do, since
each of those cables is wrong. A cycle of two cables is a swap, and a path is a row that is shifted along.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Callable, Literal

from .built import NamedPort

Cable = tuple[NamedPort, NamedPort]


@dataclass(frozen=True)
class Move:
    from_: NamedPort
    to: NamedPort
    other_end: NamedPort  # That of the same cable, which tells a technician that it is the right one.


@dataclass(frozen=True)
class Recabling:
    """Moves that belong together. In a `shift` each leads to a port that is free by then."""

    shape: Literal[
        "shift", "swap", "rotation", "exchange"
    ]  # In an exchange, two devices have each other's cables.
    moves: tuple[Move, ...]


@dataclass
class Differences:
    repairs: list[Recabling] = field(default_factory=list)
    missing: list[Cable] = field(default_factory=list)
    extra: list[Cable] = field(default_factory=list)  # These come out before anything is moved.


def differences(
    planned: Mapping[NamedPort, NamedPort],
    built: Mapping[NamedPort, NamedPort],
    effort: Callable[[Move], float],
) -> Differences:
    """Both have each cable from both its ends. Where either end of the cables could move, `effort` chooses."""
    wanted = {near: far for near, far in planned.items() if built.get(near) != far}
    wrong = {near: far for near, far in built.items() if planned.get(near) != far}

    def least(*choices: Sequence[NamedPort]) -> Sequence[NamedPort]:
        return min(choices, key=lambda ends: sum(map(effort, _moves(ends))))

    found, cycles = Differences(), []
    for chain, is_cycle in _chains(wanted, wrong):
        ends = chain
        starts_free, ends_free = ends[0] not in wrong, ends[-1] not in wrong
        if is_cycle:
            other_side = [ends[1], ends[0], *ends[:1:-1]]
            cycles.append([_moves([*side, side[0]]) for side in (ends, other_side)])
            continue
        if starts_free and ends_free:
            *ends, unplugged = least(ends, ends[::-1])
            found.missing.append((ends[-1], unplugged))
        elif not starts_free and not ends_free:
            ends = list(least(ends[1:], ends[-2::-1]))
            found.extra.append((ends[0], wrong[ends[0]]))
        elif ends_free:
            ends.reverse()
        if moves := _moves(ends):
            found.repairs.append(Recabling("shift", moves))
    found.repairs = [*_rows(found.repairs), *_rings(cycles, planned, effort), *_wrong_at_both_ends(found)]
    return found


def _chains(
    wanted: Mapping[NamedPort, NamedPort], wrong: Mapping[NamedPort, NamedPort]
) -> Iterator[tuple[list[NamedPort], bool]]:
    """The ends along each path, and then round each cycle. A cycle begins with a planned cable."""
    seen: set[NamedPort] = set()
    for start in (*sorted(wanted.keys() ^ wrong.keys()), *sorted(wanted)):
        ends: list[NamedPort] = []
        end: NamedPort | None = start
        now, then = (wanted, wrong) if start in wanted else (wrong, wanted)
        while end is not None and end not in seen:
            seen.add(end)
            ends.append(end)
            end, now, then = now.get(end), then, now
        if ends:
            yield ends, end is not None


def _moves(ends: Sequence[NamedPort]) -> tuple[Move, ...]:
    """Along a chain that begins with a planned cable."""
    return tuple(Move(ends[at + 2], ends[at], ends[at + 1]) for at in range(0, len(ends) - 2, 2))


def _rows(shifts: Iterable[Recabling]) -> Iterator[Recabling]:
    """A row that is shifted by two ports or more makes several paths, with the same step on the same devices."""
    rows: dict[object, list[Move]] = defaultdict(list)
    for shift in shifts:
        steps = set(map(_step, shift.moves))
        rows[steps.pop() if len(steps) == 1 else shift] += shift.moves
    return (Recabling("shift", tuple(moves)) for moves in rows.values())


def _step(move: Move) -> object:
    before, after = (
        [int(digits) for digits in re.findall(r"[0-9]{1,9}", end[1])] for end in (move.from_, move.to)
    )
    return move.from_[0], move.to[0], tuple(b - a for a, b in zip(before, after))


def _rings(
    cycles: Sequence[Sequence[tuple[Move, ...]]],
    planned: Mapping[NamedPort, NamedPort],
    effort: Callable[[Move], float],
) -> Iterator[Recabling]:
    """Each cycle comes with the moves on either of its sides."""
    between: dict[frozenset[str], dict[int, tuple[Move, ...]]] = defaultdict(dict)
    for number, sides in enumerate(cycles):
        for moves in sides:
            if len(moves) == 2 and moves[0].from_[1] == moves[0].to[1]:
                between[frozenset((moves[0].from_[0], moves[0].to[0]))][number] = moves
    cables: dict[str, int] = defaultdict(int)
    for device, _ in planned if between else ():
        cables[device] += 1
    done: set[int] = set()
    for devices, swaps in between.items():
        if (
            len(swaps) > 1
            and all(2 * len(swaps) > cables[each] for each in devices)
            and done.isdisjoint(swaps)
        ):
            done.update(swaps)
            yield Recabling("exchange", tuple(move for moves in swaps.values() for move in moves))
    for number, sides in enumerate(cycles):
        if number not in done:
            moves = min(sides, key=lambda moves: sum(map(effort, moves)))
            yield Recabling("swap" if len(moves) == 2 else "rotation", moves)


def _wrong_at_both_ends(found: Differences) -> list[Recabling]:
    """An extra cable between two devices that lack one is that cable. It is taken out of `found`."""
    lacking: dict[tuple[str, str], list[Cable]] = defaultdict(list)
    for cable in found.missing:
        a, b = sorted(cable)
        lacking[a[0], b[0]].append((a, b))
    in_the_way = {move.to for repair in found.repairs for move in repair.moves}
    still_used = {move.from_ for repair in found.repairs for move in repair.moves}
    repairs, extra = [], []
    for cable in found.extra:
        a, b = sorted(cable)
        there = lacking[a[0], b[0]]
        if there and in_the_way.isdisjoint(cable) and still_used.isdisjoint(there[-1]):
            planned_a, planned_b = there.pop()
            repairs.append(Recabling("shift", (Move(a, planned_a, b), Move(b, planned_b, planned_a))))
        else:
            extra.append(cable)
    found.missing, found.extra = [cable for cables in lacking.values() for cable in cables], extra
    return repairs
