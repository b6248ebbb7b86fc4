"""Steps that fill the uplinks of each leaf and each pod, in both directions. blame/bundles.py judges them."""

from __future__ import annotations

import itertools
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ..blame.bundles import BundleJudge, Side
from ..blame.crossings import Crossing, Transfer
from ..blame.grading import Grading
from ..blame.survey import Survey
from ..model.fleet import Endpoint
from .packing import PlannedStep

_MOST_FIRST_TRIES = 3
_FEWEST_RECHECKS = 2
_MOST_RECHECKS = 8
_MOST_STEPS = 96
_SAMPLE = 4  # When a whole tier falls short, this many sides are rechecked for all.
_FILLED = 0.9


def fill_steps(
    survey: Survey, grading: Grading, spoilt: Collection[Crossing], draw: random.Random
) -> Iterator[PlannedStep]:
    """The caller adds each step's outcomes to the survey before it asks for the next."""
    # Where routes are known, single flows have tested the links one by one.
    sides = [side for side in survey.sides if not (survey.routing.trusted and survey.has_crossed(side))]
    filler = _Filler(survey, {end for place in spoilt if not place.is_wide for end in place.ports}, draw)
    judge, tries, rechecks = BundleJudge(survey, grading, spoilt), Counter[Side](), Counter[Side]()
    for _ in range(_MOST_STEPS):
        unfilled = [
            side for side in sides if tries[side] < _MOST_FIRST_TRIES and not filler.was_filled(side, judge)
        ]
        if unfilled:
            step, aimed = filler.step(sorted(unfilled, key=lambda side: (-side[0].tier, tries[side])), ())
            tries.update(aimed)
        elif side := next((one for one in sides if filler.needs_single_ports(one, judge)), None):
            step, aimed = filler.step([side], ())
        else:
            # Its first steps may all have shared a slow partner, so even a proven side is rechecked.
            unsettled = [
                side
                for side in _to_recheck(judge)
                if rechecks[side] < (_FEWEST_RECHECKS if judge.short[side] else _MOST_RECHECKS)
            ]
            step, aimed = filler.step(
                sorted(unsettled, key=lambda side: (side[0].tier, rechecks[side])), judge.short
            )
            rechecks.update(aimed)
        if not aimed:
            return
        if step.transfers:
            yield step
            judge = BundleJudge(survey, grading, spoilt)


def _to_recheck(judge: BundleJudge) -> Iterator[Side]:
    for tier in sorted({bundle.tier for bundle, _ in judge.short}):
        short = [side for side in judge.short if side[0].tier == tier]
        yield from short if judge.cleared(tier) else short[:_SAMPLE]


class _Filler:
    def __init__(self, survey: Survey, unfit: Collection[Endpoint], draw: random.Random) -> None:
        self._survey, self._draw = survey, draw
        self._ends = {end for end in survey.bundles if end not in unfit}
        self._hosts = [host for host in survey.hosts.racks if host in survey.fleet]
        self._port_by_port: dict[Side, bool] = {}

    def was_filled(self, side: Side, judge: BundleJudge) -> bool:
        """Whether a step has asked of it all that it can carry, or all that its hosts can."""
        if side not in judge.fills:
            return False
        own_gbps = sum(self._survey.capacities.alone_gbps(end, side[1]) for end in self._own_ends(side))
        most_gbps = min(own_gbps, self._survey.side_place(side).capacity_gbps)
        return max(fill.expected_gbps for fill in judge.fills[side]) >= _FILLED * most_gbps

    def needs_single_ports(self, side: Side, judge: BundleJudge) -> bool:
        """Whether pairs of hosts cannot fill it, as when some have ports on both sides. It says so only once."""
        if side in self._port_by_port or side not in judge.fills or self.was_filled(side, judge):
            return False
        reached = max(len(fill.readings) for fill in judge.fills[side])
        self._port_by_port[side] = reached < _FILLED * len(self._between_ports(side))
        return self._port_by_port[side]

    def _between_ports(self, side: Side) -> list[Transfer]:
        """Each port has a partner of its own, on its rail if one is free. A host may then both send and receive."""
        survey, own = self._survey, self._own_ends(side)
        rails = survey.turn_of(own[0].rail) if own else ()
        outside = sorted(end for end in self._ends - side[0].ends if end.rail in rails)
        free = dict.fromkeys(
            end for end in self._draw.sample(outside, len(outside)) if end.host not in survey.broken_off
        )
        partners: dict[Endpoint, Endpoint] = {}
        for any_rail, near in itertools.product((False, True), own):
            fitting = (
                far
                for far in free
                if (any_rail or far.rail == near.rail) and survey.hosts.allows(near.host, far.host)
            )
            if near not in partners and (
                far := next((one for one in fitting if survey.are_joined(near, one)), None)
            ):
                partners[near] = far
                del free[far]
        return [Transfer(near, far) if side[1] else Transfer(far, near) for near, far in partners.items()]

    def step(self, wanted: Sequence[Side], suspects: Collection[Side]) -> tuple[PlannedStep, list[Side]]:
        """One that fills as many of these as it can, and those that it is aimed at.

        With no `suspects`, hosts use all their rails, and two wanted sides fill each other. A recheck loads only the
        suspect, with partners that are spread over sides that have done well.
        """
        if wanted and self._port_by_port.get(wanted[0]):
            return PlannedStep(load="fill", one_team=True).add(self._between_ports(wanted[0])), [wanted[0]]
        step, waiting = PlannedStep(load="fill"), set(wanted)
        aimed: list[Side] = []
        for side in wanted:
            own = self._own_ends(side)
            if self._port_by_port.get(side) or any(step.is_busy(end.host) for end in own):
                continue
            transfers = self._transfers(side, own, step, waiting, suspects)
            if (
                len({one.from_ if side[1] else one.to for one in transfers} & set(own)) == len(own)
                or not aimed
            ):
                step.add(transfers)
                aimed.append(side)
        return step, aimed

    def _own_ends(self, side: Side) -> list[Endpoint]:
        """The ports below it that can run at the same time."""
        survey = self._survey
        ends = sorted(end for end in side[0].ends if end in self._ends and end.host not in survey.broken_off)
        return max(([end for end in ends if end.rail in turn] for turn in survey.capacities.turns), key=len)

    def _transfers(
        self,
        side: Side,
        own: Sequence[Endpoint],
        step: PlannedStep,
        waiting: Collection[Side],
        suspects: Collection[Side],
    ) -> list[Transfer]:
        if not own:
            return []
        survey, (bundle, up) = self._survey, side
        rails, hosts = survey.capacities.rails, dict.fromkeys(end.host for end in own)
        shift, partners = self._partners(side, own[0], len(hosts), step, waiting, suspects)
        taken: set[str] = set()
        transfers = []
        for host in self._draw.sample(list(hosts), len(hosts)):
            free = (one for one in partners if one not in taken and survey.hosts.allows(host, one))
            partner = None if host in taken else next(free, None)
            if partner is None:
                continue
            taken.update((host, partner))
            for rail in survey.turn_of(own[0].rail):
                near, far = Endpoint(host, rail), Endpoint(partner, _shifted(rails, rail, shift))
                if (
                    {near, far} <= self._ends
                    and survey.are_joined(near, far)
                    and (near in bundle.ends or not suspects)
                ):
                    transfers.append(Transfer(near, far) if up else Transfer(far, near))
        return transfers

    def _partners(
        self,
        side: Side,
        end: Endpoint,
        wanted: int,
        step: PlannedStep,
        waiting: Collection[Side],
        suspects: Collection[Side],
    ) -> tuple[int, list[str]]:
        """How many rails further the partners' ports are, and the partners, with the best first.

        Flows keep to their rail unless that leaves the bundle no sound partner.
        """
        survey, (bundle, up) = self._survey, side
        rails, own_hosts = survey.capacities.rails, {one.host for one in bundle.ends}
        order = {other: self._draw.random() for other, _ in survey.sides}

        def drawbacks(far: Endpoint) -> tuple[bool, bool, int, bool, float]:
            crossed = survey.sides_between(*((end, far) if up else (far, end)))
            theirs = [other for other in crossed if other[1] != up]
            like = next((other for other in theirs if other[0].tier == bundle.tier), None)
            return (
                any(other in suspects for other in crossed if other != side),
                far.host in own_hosts,
                len(crossed),
                not suspects and like not in waiting,
                self._draw.random() if suspects or like is None else order.get(like[0], 0),
            )

        options = []
        for shift in range(len(rails)):
            ends = (Endpoint(host, _shifted(rails, end.rail, shift)) for host in self._hosts)
            ranked = sorted(
                (drawbacks(far), far.host)
                for far in ends
                if far in self._ends and far not in bundle.ends and survey.are_joined(end, far)
                and far.host not in survey.broken_off
            )  # fmt: skip
            sound = sum(not drawback[0] for drawback, _ in ranked)
            free = [
                host
                for drawback, host in ranked
                if not step.is_busy(host) and not (drawback[0] and sound >= wanted)
            ]
            # A host has one partner, so where the partners are its own hosts, only half of them cross it.
            can_fill = sum(not drawback[1] for drawback, _ in ranked) >= wanted
            is_sound = sum(not any(drawback[:2]) for drawback, _ in ranked) >= wanted
            options.append((is_sound, can_fill, min(sound, wanted), bool(ranked), -shift, free))
            if is_sound or (ranked and not suspects):
                break
        *_, shift, free = max(options)
        return -shift, free


def _shifted(rails: Sequence[int], rail: int, shift: int) -> int:
    return rails[(rails.index(rail) + shift) % len(rails)]
