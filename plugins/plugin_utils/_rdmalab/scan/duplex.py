"""Steps in which each port sends and receives at once. blame/duplex.py judges them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ..blame.crossings import Crossing, Transfer
from ..blame.duplex import DuplexJudge
from ..blame.grading import Grading
from ..blame.survey import Survey
from ..model.fleet import Endpoint
from .packing import PlannedStep

_MOST_STEPS = 96
_MOST_TRIES = 10  # For one port.
_THINNING = 4  # Each try runs this many times fewer pairs at once, so that collisions fade.
_CROWDED_TRIES = 2  # After these, a port runs where nothing can disturb it.
_SAMPLE = 2  # When a whole rail falls short, this many of its ports are rechecked for all.


def duplex_steps(survey: Survey, grading: Grading, spoilt: Collection[Crossing]) -> Iterator[PlannedStep]:
    """For every port that has had traffic, and is not `spoilt`. The caller adds each step's outcomes to the survey."""
    unfit = {end for place in spoilt if place.kind != "path" for end in place.ports}
    fit = dict.fromkeys(end for end in survey.capacities.ports if end not in unfit)
    wanted = [end for end in fit if survey.through.get(survey.port(end, True))]
    tries, met = Counter[Endpoint](), Counter[frozenset[str]]()
    for _ in range(_MOST_STEPS):
        judge = DuplexJudge(survey, grading, spoilt)
        unread = [end for end in wanted if end not in judge.cleared and end not in judge.short]
        waiting = [end for end in unread if not tries[end]] or [
            *(end for end in unread if tries[end] < _CROWDED_TRIES),
            *(end for end in _unsettled(judge) if tries[end] < _MOST_TRIES),
        ]
        if not waiting:
            return
        stage = min(tries[end] for end in waiting)
        alike = [end for end in waiting if tries[end] == stage or stage > _CROWDED_TRIES]
        step = _step(survey, judge, sorted(alike, key=tries.__getitem__), fit, tries, met)
        if step.transfers:
            yield step


def _step(
    survey: Survey,
    judge: DuplexJudge,
    waiting: Sequence[Endpoint],
    fit: Collection[Endpoint],
    tries: Counter[Endpoint],
    met: Counter[frozenset[str]],
) -> PlannedStep:
    """Pairs on one leaf run on all their rails. Others may collide, so each try runs fewer of them at once."""
    step, needy, turn = PlannedStep(load="duplex"), set(waiting), survey.turn_of(waiting[0].rail)
    thinning = _THINNING ** tries[waiting[0]]
    must_be_quiet = tries[waiting[0]] > _CROWDED_TRIES
    apart: list[tuple[Endpoint, Endpoint]] = []
    for end in (end for end in waiting if end.rail in turn and not step.is_busy(end.host)):
        partner = _partner(survey, judge, end, step, fit, needy, met, needs_a_sound_one=tries[end] > 1)
        if partner is None:
            tries[end] += not step.transfers
            continue
        pairs = [(Endpoint(end.host, rail), Endpoint(partner.host, rail)) for rail in turn]
        pairs = [(near, far) for near, far in pairs if near in fit and far in fit]
        if thinning > 1 and not survey.share_a_leaf(end, partner):
            pairs = [pair for pair in pairs if pair[0] in needy][
                : 1 if must_be_quiet else max(1, len(turn) // thinning)
            ]
            crowded = len(apart) * thinning > len(fit)
            if apart and (not survey.is_quiet([*apart, *pairs]) if must_be_quiet else crowded):
                continue
            apart += pairs
        met[frozenset((end.host, partner.host))] += 1
        for near, far in pairs:
            step.add([Transfer(near, far), Transfer(far, near)])
            tries.update(needy & {near, far})
    return step


def _unsettled(judge: DuplexJudge) -> Iterator[Endpoint]:
    sampled = Counter[int]()
    wide = {rail for rail in {end.rail for end in judge.short} if judge.is_widespread(rail)}
    for end in judge.short:
        sampled[end.rail] += 1
        if not judge.is_proven(end) and not (end.rail in wide and sampled[end.rail] > _SAMPLE):
            yield end


def _partner(
    survey: Survey,
    judge: DuplexJudge,
    end: Endpoint,
    step: PlannedStep,
    fit: Collection[Endpoint],
    needy: Collection[Endpoint],
    met: Counter[frozenset[str]],
    needs_a_sound_one: bool,
) -> Endpoint | None:
    """A near one, so that the flows cross no uplink. Suspects first try each other, since most have only collided."""
    own_gbps = survey.capacities.alone_gbps(end)

    def drawbacks(other: Endpoint) -> tuple[float, bool, int]:
        return (
            -min(own_gbps, survey.capacities.alone_gbps(other)),
            other not in (judge.cleared if needs_a_sound_one else needy),
            met[frozenset((end.host, other.host))],
        )

    def usable(others: Sequence[Endpoint]) -> list[Endpoint]:
        return [
            other
            for other in others
            if other in fit and not step.is_busy(other.host) and other.host not in survey.broken_off
            and survey.hosts.allows(end.host, other.host)
        ]  # fmt: skip

    near = [
        other for other in usable(survey.neighbours(end)) if not needs_a_sound_one or other in judge.cleared
    ]
    is_matched = any(survey.capacities.alone_gbps(other) >= own_gbps for other in near)
    everyone = () if is_matched else [Endpoint(host, end.rail) for host in survey.hosts.racks]
    return min([*near, *usable(everyone)], key=drawbacks, default=None)
