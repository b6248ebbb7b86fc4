"""How much the readings through one place say for or against it.

Each reading adds a log-likelihood ratio. A short one weighs much where short readings are rare, and nothing in a
step where most flows collided. A good one weighs heavily against, since no flow can beat a slow resource.
"""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .crossings import Crossing
from .grading import Grade, Marks
from .scan_readings import Reading, Step
from .survey import Survey

_SHORT_IF_FAULTY = 0.9  # The chance that a reading through a faulty place is short.
_AGAINST: dict[Grade, float] = {"good": -5, "fair": -1.5}
_MOST_FOR_ONE_PARTNER = 3  # Repeats with one partner cannot tell a port from the path to that partner.
# Before anything is measured, one reading in twenty is taken to be short. That counts as this many readings.
_PRIOR_SHORT, _PRIOR_READINGS = 0.05, 10
_VOTES: dict[Grade, int] = {"good": 2, "fair": 1, "short": 0}
_VOTES_TO_CLEAR = 2
_CLEARLY = 1.03  # A rate this many times another is not the same rate with noise.

# The chance of a false accusation that a scan accepts, for each kind of place.
FALSE_ALARM = 0.001
REPEATS = 3  # How often a place must fall short with nothing to slow it, before it is blamed.
_REPEATS_AT_THE_END = 2
_PARTNERS_AT_THE_END = 5
_REPEATS_WITHOUT_WEIGHT = 10


class _Partner(NamedTuple):
    """What a place's readings with one partner, or over one route, come to."""

    grade: Grade
    weight: float
    rechecked: bool
    short_alone: bool
    shorts: list[Reading]


@dataclass(eq=False)
class Suspect:
    """A place that the readings have not cleared."""

    place: Crossing
    readings: Sequence[Reading]  # All that ran through it.
    shorts: list[Reading]
    goods: int
    weight: float
    needed: float  # The weight at which it is not chance, given how many such places there are.
    short_alone: int  # In how many steps it fell short with nothing to slow it.
    fine_alone: int
    partners: int  # With how many partners, or over how many routes, it fell short.
    partners_alone: int
    rivals: Sequence[Suspect] = ()  # Other places that explain the same readings.
    by_latency: bool = False

    @property
    def is_confirmed(self) -> bool:
        return self.weight >= self.needed and self.short_alone >= max(REPEATS, 2 * self.fine_alone)

    @property
    def is_proven(self) -> bool:
        """For when no more readings can be had. A little less will do, if nothing speaks against it."""
        repeated = self.short_alone >= _REPEATS_AT_THE_END or (
            self.partners >= _PARTNERS_AT_THE_END
            and self.weight >= 2 * self.needed
            and not self.place.is_wide
        )
        # Where every flow is short, each one weighs little, so the count must speak.
        never_fine = self.short_alone >= _REPEATS_WITHOUT_WEIGHT and not self.goods
        return (
            self.is_confirmed
            or never_fine
            or (repeated and self.weight >= self.needed and not self.fine_alone)
        )

    @property
    def proof(self) -> list[Reading]:
        """The short readings that no other flow can have slowed, or all of them if it has none such yet."""
        return [one for one in self.shorts if one.step.quiet] or self.shorts

    @property
    def failed_rechecks(self) -> int:
        return len({reading.step for reading in self.shorts if reading.step.is_recheck})


class _Loads:
    """What a reading's step put through a switch link, which flows share. Elsewhere it is the reading's own rate."""

    def __init__(self, marks: Marks, through_link: Sequence[Reading]) -> None:
        self._marks = marks
        self._beside: dict[Step, list[Reading]] = defaultdict(list)
        for reading in through_link:
            self._beside[reading.step].append(reading)

    def gbps(self, reading: Reading) -> float:
        return sum(one.gbps for one in self._beside.get(reading.step, (reading,)))

    def least_gbps(self, reading: Reading) -> float:
        return sum(self._marks[one].least_gbps for one in self._beside.get(reading.step, (reading,)))

    def is_met(self, reading: Reading) -> bool:
        return len(self._beside.get(reading.step, ())) > 1 and self.gbps(reading) >= self.least_gbps(reading)


class Scales:
    """Weighs places by one set of marks. The caller may change a mark, and add to `explained`."""

    def __init__(self, survey: Survey, marks: Marks) -> None:
        self._survey = survey
        self.marks = marks
        self.explained: set[Reading] = set()  # Short readings that another suspect accounts for.
        self._short_weights = _short_weights(survey, marks)
        self._counts = Counter(place.kind for place in survey.through)
        self._counts["path"] = len(survey.paths)

    def is_short(self, reading: Reading) -> bool:
        mark = self.marks.get(reading)
        return mark is not None and mark.grade == "short" and reading not in self.explained

    def weigh(self, place: Crossing, readings: Sequence[Reading]) -> Suspect | None:
        """None if the place is cleared."""
        shorts = list(filter(self.is_short, readings))
        if not shorts:
            return None
        loads = _Loads(self.marks, readings if place.link else ())
        # A link that carried all that it should in a step did not hold back any one flow of that step.
        shorts = [one for one in shorts if not loads.is_met(one) or self.marks[one].lossy]
        if not shorts:
            return None
        goods = self._speaking_against(place, readings, shorts, loads)
        if place.is_wide and not self._is_mostly_short(shorts, goods):
            return None
        by_partner: dict[Hashable, list[Reading]] = defaultdict(list)
        for reading in (*shorts, *goods):
            ends = (reading.from_, reading.to) if place.link else reading.hosts
            by_partner[None if place.kind == "path" else (ends, reading.route)].append(reading)
        partners = [self._sum_up(place, same) for same in by_partner.values()]
        needed = math.log(max(self._counts[place.kind], self._counts["port"] // 8, 1) / FALSE_ALARM)
        if _is_cleared(place, partners, needed):
            return None
        steps = self._by_step([*shorts, *goods])
        alone = [grade for grade, reading in steps if self.ran_alone(place, reading)]
        return Suspect(
            place,
            readings,
            [reading for partner in partners for reading in partner.shorts],
            len(goods),
            sum(self._weight(grade, reading) for grade, reading in steps),
            needed,
            alone.count("short"),
            len(alone) - alone.count("short"),
            sum(partner.grade != "good" and bool(partner.shorts) for partner in partners),
            sum(partner.short_alone for partner in partners),
        )

    def ran_alone(self, place: Crossing, reading: Reading) -> bool:
        """Whether the reading loaded the place fully, with nothing else to slow it."""
        if place.needs_all_rails and len(self._rails_at_once(place, reading)) > 1:
            return reading.step.one_pair and self._rails_at_once(place, reading) <= reading.rails
        return reading.step.quiet

    def _rails_at_once(self, place: Crossing, reading: Reading) -> set[int]:
        turn = set(self._survey.turn_of(reading.from_.rail))
        return turn & {end.rail for end in place.ports} if place.ports else turn

    def _speaking_against(
        self, place: Crossing, readings: Sequence[Reading], shorts: Sequence[Reading], loads: _Loads
    ) -> list[Reading]:
        """The readings that passed, but that would have been short if the place were at fault."""
        marks = self.marks
        goods = [one for one in readings if one in marks and marks[one].grade != "short"]
        # A flow that got its small share says nothing for a link that fell short as a whole.
        if place.link:
            goods = [one for one in goods if loads.gbps(one) >= loads.least_gbps(one)]
        if place.needs_all_rails:
            goods = [one for one in goods if self._rails_at_once(place, one) <= one.rails]
        if place.kind in ("rail", "fleet"):
            goods = self._without_a_few_slower_ports(goods, len(shorts))
        # A host's rails may differ in rate, and a slower one that does well still clears the host as a whole.
        mixed = place.kind == "host" and len(set(map(self._survey.capacities.alone_gbps, place.ports))) > 1
        if (
            (place.is_wide and place.kind != "host")
            or mixed
            or 2 * sum(marks[one].lossy for one in shorts) > len(shorts)
        ):
            return goods
        # A 400G port that manages 300 does well with a 200G partner. So does a link with a flow that is held
        # back elsewhere.
        slow_gbps = statistics.median_low(map(loads.gbps, shorts))
        return [
            one
            for one in goods
            if loads.least_gbps(one) > slow_gbps or loads.gbps(one) > _CLEARLY * slow_gbps
        ]

    def _without_a_few_slower_ports(self, goods: list[Reading], shorts: int) -> list[Reading]:
        """A port that trained low gets its full rate from partners that are all too slow for theirs."""
        alone_gbps = self._survey.capacities.alone_gbps
        even = [one for one in goods if alone_gbps(one.from_) == alone_gbps(one.to, False)]
        return even if 2 * (len(goods) - len(even)) < shorts else goods

    def _is_mostly_short(self, shorts: Sequence[Reading], goods: Sequence[Reading]) -> bool:
        """A wide place is suspect only as a whole. Readings near the mark may fall on either side of it."""
        total = len(shorts) + len(goods)
        return (
            len(shorts) >= 0.6 * total
            and sum(self.marks[one].grade == "good" for one in goods) <= 0.05 * total
        )

    def _sum_up(self, place: Crossing, readings: Sequence[Reading]) -> _Partner:
        steps = self._by_step(readings)
        shorts = list(filter(self.is_short, readings))
        short_alone = sum(grade == "short" and self.ran_alone(place, one) for grade, one in steps)
        passed = [(grade, one) for grade, one in steps if grade != "short"]
        rechecked = any(one.step.is_recheck for _, one in passed)
        if not passed or len(passed) < short_alone:
            weight = min(
                _MOST_FOR_ONE_PARTNER, sum(self._weight(*step) for step in steps if step[0] == "short")
            )
            return _Partner("short", weight, False, short_alone > 0, shorts)
        if sum(_VOTES[grade] for grade, _ in passed) >= _VOTES_TO_CLEAR:
            return _Partner("good", _AGAINST["good"], rechecked, False, [])
        return _Partner("fair", _AGAINST["fair"], rechecked, False, shorts)

    def _by_step(self, readings: Sequence[Reading]) -> list[tuple[Grade, Reading]]:
        """One grade for each step, since one hiccup slows all the flows of a host at once."""
        if len(readings) == 1:
            return [(self.marks[readings[0]].grade, readings[0])]
        steps: dict[Step, list[Reading]] = defaultdict(list)
        for reading in readings:
            steps[reading.step].append(reading)
        middles = (
            sorted(same, key=lambda one: _VOTES[self.marks[one].grade])[len(same) // 2]
            for same in steps.values()
        )
        return [(self.marks[reading].grade, reading) for reading in middles]

    def _weight(self, grade: Grade, reading: Reading) -> float:
        return self._short_weights[reading.step] if grade == "short" else _AGAINST[grade]


def _is_cleared(place: Crossing, partners: Sequence[_Partner], needed: float) -> bool:
    if not any(partner.shorts for partner in partners):
        return True
    if place.kind == "path":
        return False
    weight = sum(partner.weight for partner in partners)
    # What is slow only beside other flows is not slow itself, however often that happened.
    fine = sum(_VOTES[partner.grade] for partner in partners if partner.rechecked) // _VOTES["good"]
    enough = 2 if place.is_wide or weight >= needed else 1
    return weight < 0 or fine >= max(enough, 0 if place.is_wide else sum(one.short_alone for one in partners))


def _short_weights(survey: Survey, marks: Marks) -> dict[Step, float]:
    """From how often readings were short: in each step, or in all quiet steps on paths that can do well."""

    def weight(readings: Sequence[Reading]) -> float:
        grades = [marks[one].grade for one in readings if one in marks]
        chance = (grades.count("short") + _PRIOR_SHORT * _PRIOR_READINGS) / (len(grades) + _PRIOR_READINGS)
        return max(0, math.log(_SHORT_IF_FAULTY / chance))

    def can_do_well(reading: Reading) -> bool:
        same = survey.paths[survey.port(reading.from_, True), survey.port(reading.to, False)]
        return any(
            one.route == reading.route and one in marks and marks[one].grade != "short" for one in same
        )

    quiet = weight([one for step in survey.steps if step.quiet for one in step.readings if can_do_well(one)])
    return {step: quiet if step.quiet else weight(step.readings) for step in survey.steps}
