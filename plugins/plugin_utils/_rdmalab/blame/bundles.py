"""Holds the uplinks of each leaf and each pod to their capacity, in steps that fill them.

One flow cannot show a slow uplink among many, since its packets take the others. So all the hosts below a bundle
cross it at once, and their total is compared with what the bundle should carry. Collisions and slow partners only
take away, so a bundle is judged by its best step, and is blamed only when every one of several falls short.

Where packets are spread evenly, a healthy bundle carries nearly all of its capacity. Where flows keep to hashed or
static routes, some always collide, and a bundle is held only to the others of its tier.
"""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..fabric.bundles import Bundle
from ..model.faults import Fault, in_run
from ..model.port_names import Direction, direction_of
from ..model.scan_summary import UplinkResult
from ..text import natural_order
from .crossings import Crossing
from .grading import Grading, middle_and_spread
from .scan_readings import Reading, Step
from .survey import Survey
from .weighing import REPEATS

# A full bundle must reach this share of the floor for one flow. The rest allows for congestion control.
_UNDER_FLOOR = 0.96
# Even static routes that collide badly leave a bundle this share of its capacity.
_LEAST_WITH_COLLISIONS = 0.3
_SIGMAS = 4
_REPEATS_WITH_COLLISIONS = 6
_FULL = 0.9  # A step counts if it asked this much of the most that any step asked.
_EVEN = 0.1  # The flows of a sprayed bundle, and the queue pairs of each, differ by less than this.

Side = tuple[Bundle, bool]  # A bundle, and whether the payload goes up it.


class Fill(NamedTuple):
    """What one step put through one side of a bundle."""

    gbps: float
    expected_gbps: float
    readings: Sequence[Reading]

    @property
    def share(self) -> float:
        return self.gbps / self.expected_gbps

    @property
    def is_even(self) -> bool:
        """Whether flows between the same leaves got the same, and so did the queue pairs of each."""
        by_way = defaultdict(list)
        for one in self.readings:
            by_way[tuple(place for place in one.places if place.bundle)].append(one.gbps / one.expected_gbps)
        alike = [share > (1 - _EVEN) * max(same) for same in by_way.values() if same[1:] for share in same]
        is_mostly_alike = 4 * sum(alike) >= 3 * len(alike) > 0
        return is_mostly_alike and statistics.median(one.unevenness for one in self.readings) < _EVEN


@dataclass(frozen=True)
class WeakBundle:
    gbps: float
    expected_gbps: float
    cables: int
    steps: int
    direction: Direction | None  # None where several bundles are at fault, or one of two is.
    like_share: float | None  # What the healthy bundles of its tier carried.


@dataclass(frozen=True)
class IdleBundles:
    names: Sequence[str]


class BundleJudge:
    """Made afresh after each wave of steps. `spoilt` has the crossings that are already suspected."""

    def __init__(self, survey: Survey, grading: Grading, spoilt: Collection[Crossing]) -> None:
        self._survey, self._grading = survey, grading
        self._readings: dict[Side, dict[Step, list[Reading]]] = defaultdict(lambda: defaultdict(list))
        self.carried: set[Side] = set()
        for reading in survey.filling:
            is_sound = not any(place in spoilt and not place.is_wide for place in reading.places)
            for side in survey.sides_between(reading.from_, reading.to):
                self.carried.add(side)
                if is_sound and side[0].links:
                    self._readings[side][reading.step].append(reading)
        self.fills: dict[Side, list[Fill]] = {}
        self.short: dict[Side, bool] = {}  # The sides that no step has cleared, and whether that is proven.
        for tier in sorted({bundle.tier for bundle, _ in self._readings}):
            self._judge_tier([side for side in self._readings if side[0].tier == tier])

    def best(self, side: Side) -> Fill:
        return max(self.fills[side], key=lambda fill: fill.share)

    def cleared(self, tier: int) -> list[Side]:
        return [side for side in self.fills if side[0].tier == tier and side not in self.short]

    def results(self) -> tuple[UplinkResult, ...]:
        shares = defaultdict(list)
        for side in self.fills:
            shares[side[0]].append(self.best(side).share)
        return tuple(
            UplinkResult(self._survey.uplinks_place([bundle]).id, round(100 * min(1, *both), 1))
            for bundle, both in shares.items()
            if len(both) == 2
        )

    def faults(self) -> Iterator[Fault]:
        for tier in sorted({bundle.tier for bundle, _ in self.short}):
            short = sorted(
                (side for side in self.short if side[0].tier == tier), key=lambda side: self.best(side).share
            )
            short, cleared = [side for side in short if self._own_fills(side)], self.cleared(tier)
            like = statistics.median(self.best(side).share for side in cleared) if cleared else None
            for sides in self._causes(short) if cleared or not short else [short]:
                bundles = list(dict.fromkeys(bundle for bundle, _ in (*sides, *self._rivals_above(sides[0]))))
                proven = [one for one in sides if self.short[one] and self._was_often_filled_apart(one)]
                shown = (proven or sides)[0]
                best = self.best(shown)
                direction = direction_of(up for _, up in sides) if len(bundles) == 1 else None
                evidence = WeakBundle(
                    best.gbps,
                    best.expected_gbps,
                    len(shown[0].links),
                    len(self.fills[shown]),
                    direction,
                    like,
                )
                yield Fault(
                    self._survey.uplinks_place(bundles),
                    "slow",
                    evidence,
                    certainty="confirmed" if proven else "suspected",
                )

    def idle_faults(self) -> Iterator[Fault]:
        """A tier that carried no traffic does not pass."""
        idle = (
            side
            for side in self._survey.sides
            if side not in self.carried and not self._survey.has_crossed(side)
        )
        if names := sorted({bundle.name for bundle, _ in idle}, key=natural_order):
            yield Fault(in_run("idle uplinks"), "untested", IdleBundles(names))

    def _judge_tier(self, sides: Sequence[Side]) -> None:
        for side in sides:
            if fills := self._fills(side):
                self.fills[side] = fills
        bests = {side: self.best(side) for side in sides if side in self.fills}
        if not bests:
            return
        fabric = self._survey.routing.fabric
        # The expected rates already allow for the collisions of known routes, and adaptive routing has none.
        is_known = self._survey.routing.trusted or bool(fabric and fabric.topology.adaptive_routing)
        is_even = is_known or 2 * sum(one.is_even for one in bests.values()) > len(bests)
        usual, spread = middle_and_spread([min(1, one.share) for one in bests.values()])
        floor = _UNDER_FLOOR * self._grading.floor_share if is_even else _LEAST_WITH_COLLISIONS
        least = max(floor, usual - max(self._grading.least_loss * usual, 0 if is_even else _SIGMAS * spread))
        for side, best in bests.items():
            if best.share < least:
                self.short[side] = len(self.fills[side]) >= (REPEATS if is_even else _REPEATS_WITH_COLLISIONS)

    def _fills(self, side: Side) -> list[Fill]:
        """Its fullest steps, without the flows that a weak bundle of a lower tier has slowed."""
        fills = []
        for readings in self._readings[side].values():
            sound = [one for one in readings if not any(self.short.get(lower) for lower in self._sides(one))]
            if sound:
                fills.append(
                    Fill(sum(one.gbps for one in sound), sum(one.expected_gbps for one in sound), sound)
                )
        most = max((one.expected_gbps for one in fills), default=0)
        return [one for one in fills if one.expected_gbps >= _FULL * most]

    def _sides(self, reading: Reading) -> Sequence[Side]:
        return self._survey.sides_between(reading.from_, reading.to)

    def _crosses(self, fill: Fill, side: Side) -> bool:
        """Whether most of its flows did."""
        return 2 * sum(side in self._sides(one) for one in fill.readings) >= len(fill.readings)

    def _depends_on(self, side: Side, other: Side) -> bool:
        return all(self._crosses(fill, other) for fill in self.fills[side])

    def _own_fills(self, side: Side) -> list[Fill]:
        """Without those that went through a weaker pod, and so cannot show a fault of a leaf."""
        higher = [other for other, proven in self.short.items() if proven and other[0].tier > side[0].tier]
        least_share = self.best(side).share + self._grading.least_loss
        weaker = [other for other in higher if self.best(other).share < least_share]
        return [fill for fill in self.fills[side] if not any(self._crosses(fill, other) for other in weaker)]

    def _rivals_above(self, side: Side) -> list[Side]:
        """The pods that all its flows crossed, and that nothing has cleared, as for the only leaf of a pod."""
        crossed = set.intersection(
            *({*self._sides(one)} for fill in self.fills[side] for one in fill.readings)
        )
        return [one for one in crossed if one[0].tier > side[0].tier and one not in self.fills]

    def _was_often_filled_apart(self, side: Side) -> bool:
        return len(self._own_fills(side)) >= REPEATS

    def _causes(self, short: Sequence[Side]) -> Iterator[list[Side]]:
        """Both sides of a bundle are one cause. So are two bundles that were never filled apart."""

        causes: dict[frozenset[Bundle], list[Side]] = defaultdict(list)
        for side in short:
            others = [other for other in short if other != side and self._depends_on(side, other)]
            if all(self._depends_on(other, side) for other in others):
                causes[frozenset(bundle for bundle, _ in (side, *others))].append(side)
        for bundles, sides in causes.items():
            if len(bundles) == 1 or not any(frozenset([bundle]) in causes for bundle in bundles):
                yield sides
