"""Holds each reading to its pass mark.

On links with a rate, the mark is the floor: a share of what the capacity model expects. Where healthy flows do
better than the model, the mark rises with them. Without link rates it comes from the healthy flows alone.
"""

from __future__ import annotations

import bisect
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..planning.settings import OUTSTANDING_PER_QUEUE_PAIR
from .scan_readings import Reading
from .survey import Survey

# `short` is under the mark, `fair` is just over it, and `good` is nearer to the healthy level than to the mark.
Grade = Literal["short", "fair", "good"]

DEFAULT_FLOOR_PERCENT = 94
# Healthy hosts reach less from GPU memory. docs/gpu-memory.md has the published pass marks that this lies under.
_GPU_FLOOR_PERCENT = 88
DEFAULT_SENSITIVITY_PERCENT = 10
# The mark lies this far down towards the smallest fault that must be seen, which leaves the rest for noise.
_MARK_OF_SENSITIVITY = 0.55
_SEEN_SIGMAS = 1.65  # A fault this far beyond the mark makes 19 readings of 20 short.
_GOOD_OVER_MARK = 1.02
# Healthy hardware fills its link only with messages and a window of at least these sizes.
_FILLING_MESSAGE_BYTES, _FILLING_WINDOW_BYTES = 16 << 10, 512 << 10

# Without a link rate, each host's kernel sets the pace. The mark is then so many deviations under the healthy
# level, but within these losses. A round only raises suspicions, so its mark is higher.
_SIGMAS, _ROUND_SIGMAS, _LEAST_LOSS, _MOST_LOSS = 3, 1.5, 0.25, 2 / 3
# A few controls may agree by chance. So they are pooled with this many imagined ones, as noisy as the least loss.
_IMAGINED_CONTROLS = 6
_HEALTHY_SHARE = 0.2  # At least this much of a fleet is taken to be healthy.
FEWEST_CONTROLS = 3
_MAD_TO_SIGMA = 1.4826

_LOSSY_GAPS_PER_PACKET = 1e-3


class Mark(NamedTuple):
    grade: Grade
    least_gbps: float
    expected_gbps: float  # What a report calls the expected rate.
    lossy: bool = False


Marks = dict[Reading, Mark]
_Kind = tuple[float, bool]


@dataclass(frozen=True)
class Level:
    """What healthy flows get: a share of the expected rate, or Gb/s where there is no link rate."""

    value: float
    noise: float  # Their relative standard deviation.


class Grading:
    """Made once the rounds are over. Rechecks change only what a lone flow is compared with."""

    def __init__(self, survey: Survey) -> None:
        self._survey, entry = survey, survey.entry
        self._floor = entry.floor
        percent_floor = entry.floor.value if entry.floor and entry.floor.unit == "percent" else None
        self.by_capacity = survey.capacities.has_rates and (percent_floor is not None or _can_fill(survey))
        self.floor_percent = percent_floor
        self.sensitivity_percent = entry.sensitivity_percent
        if self.by_capacity:
            default_percent = _GPU_FLOOR_PERCENT if entry.uses_gpu else DEFAULT_FLOOR_PERCENT
            self.floor_percent = percent_floor if entry.floor else default_percent
            self.sensitivity_percent = entry.sensitivity_percent or DEFAULT_SENSITIVITY_PERCENT
        self.least_loss = (
            _MARK_OF_SENSITIVITY * self.sensitivity_percent / 100 if self.sensitivity_percent else _LEAST_LOSS
        )

        rounds = [reading for reading in survey.readings if not reading.step.is_recheck]
        self._lossy = max(_LOSSY_GAPS_PER_PACKET, unusual_gaps_per_packet(rounds))
        self._levels = self._levels_by_capacity(rounds) if self.by_capacity else {}
        self._in_rounds = healthy_level([one.gbps for one in rounds if one.gbps], self.least_loss)
        self._alone: dict[int | None, Level] = {}  # By Step.lone_flows.
        self.marks: Marks = {}
        self.update()

    def update(self) -> None:
        """Grade the readings that have come since."""
        survey = self._survey
        # A route that is dropped changes what was expected of the earlier readings too.
        for reading in survey.readings if survey.routing.contradicted else survey.readings[len(self.marks) :]:
            self.marks[reading] = self._mark(reading)
        if not self.by_capacity:
            self._compare_with_controls()

    @property
    def floor_share(self) -> float:
        """The floor as a share of the expected rate, even where it was given as a rate."""
        if self._floor is None or self._floor.unit != "gbps":
            return (self.floor_percent or 0) / 100
        capacities = self._survey.capacities
        return self._floor.value / max(map(capacities.alone_gbps, capacities.ports))

    @property
    def noise(self) -> float | None:
        """None if no healthy flow was measured."""
        if self.by_capacity:
            return max((level.noise for level in self._levels.values()), default=None)
        return self._in_rounds.noise if self._in_rounds else None

    @property
    def resolution(self) -> float | None:
        """The smallest loss that the noise lets a single reading show, whatever the floor."""
        if self.noise is None:
            return None
        if self.by_capacity:
            return 1 - (1 - self.least_loss) * math.exp(-_SEEN_SIGMAS * self.noise)
        assert self._in_rounds
        alone = self._alone.get(1, self._in_rounds)
        # A fault must show in a round, where flows may have been slower anyway, and again alone.
        in_rounds = self._in_rounds.value * (1 - self._loss(self.noise, _ROUND_SIGMAS)) / alone.value
        return 1 - min(in_rounds, 1 - self._loss(alone.noise)) * math.exp(-_SEEN_SIGMAS * self.noise)

    @property
    def smallest_fault(self) -> float | None:
        """The smallest loss that would have been reported, given the marks and the noise."""
        if self.noise is None or not self.by_capacity:
            return self.resolution
        passing = [(mark.least_gbps / one.gbps) for one, mark in self.marks.items() if mark.grade != "short"]
        if not passing:
            return None
        return 1 - statistics.median(passing) * math.exp(-_SEEN_SIGMAS * self.noise)

    def _levels_by_capacity(self, rounds: Sequence[Reading]) -> dict[_Kind, Level]:
        """One for each kind of flow. A flow that is held by PCIe may beat the model by a tenth."""
        shares, most_gaps = defaultdict(list), unusual_gaps_per_packet(rounds)
        for one in (one for one in rounds if one.gaps_per_packet <= most_gaps):
            if one.expected_gbps == one.alone_gbps and one.gbps >= self._floor_gbps(one):
                shares[_kind_of(one)].append(one.gbps / one.expected_gbps)
        levels = {kind: healthy_level(same, self.least_loss) for kind, same in shares.items()}
        return {kind: level for kind, level in levels.items() if level}

    def _floor_gbps(self, reading: Reading) -> float:
        if self._floor and self._floor.unit == "gbps":
            return self._floor.value * (reading.expected_gbps / reading.alone_gbps if self.by_capacity else 1)
        return reading.expected_gbps * (self.floor_percent or 0) / 100 if self.by_capacity else 0

    def _loss(self, noise: float, sigmas: float = _SIGMAS) -> float:
        if self.floor_percent is not None:  # A share of what healthy flows get, since nothing else is known.
            return 1 - self.floor_percent / 100
        return max(self.least_loss, min(-math.expm1(-sigmas * noise), _MOST_LOSS))

    def _mark(self, reading: Reading) -> Mark:
        floor_gbps = self._floor_gbps(reading)
        if self.by_capacity:
            expected_gbps, level = reading.expected_gbps, self._levels.get(_kind_of(reading))
            share = level.value if level else 0
            healthy_gbps = expected_gbps * (share if expected_gbps == reading.alone_gbps else min(share, 1))
            relative_gbps = healthy_gbps * (1 - self.least_loss)
        else:
            alone = reading.step.lone_flows
            level = self._alone.get(alone, self._in_rounds)
            expected_gbps = healthy_gbps = level.value if level else 0
            relative_gbps = healthy_gbps * (
                1 - self._loss(level.noise if level else 0, _SIGMAS if alone else _ROUND_SIGMAS)
            )
            expected_gbps = max(expected_gbps, floor_gbps)
        # A site's own floor decides, unless it also asks for a sensitivity.
        floor_decides = floor_gbps and self._floor and self._survey.entry.sensitivity_percent is None
        least_gbps = floor_gbps if floor_decides else max(floor_gbps, relative_gbps)
        lossy = reading.gaps_per_packet > self._lossy
        grade = grade_of(reading.gbps, least_gbps, healthy_gbps)
        return Mark("short" if lossy else grade, least_gbps, expected_gbps, lossy)

    def _compare_with_controls(self) -> None:
        """What a lone pair gets is not what a pair gets in a round, and it depends on how many rails it uses.

        So it is compared with healthy pairs that ran alone on as many rails.
        """
        if self._in_rounds is None:
            return
        controls: dict[int, list[float]] = defaultdict(list)
        for readings in self._survey.paths.values():
            if any(not one.step.is_recheck and self.marks[one].grade != "short" for one in readings):
                for one in readings:
                    if one.step.lone_flows and one.gbps and not self.marks[one].lossy:
                        controls[one.step.lone_flows].append(math.log(one.gbps))
        imagined = _IMAGINED_CONTROLS * max(self.least_loss, self._in_rounds.noise) ** 2
        for flows, same in controls.items():
            if len(same) >= FEWEST_CONTROLS:
                middle, noise = middle_and_spread(same)
                pooled = math.sqrt((len(same) * noise**2 + imagined) / (len(same) + _IMAGINED_CONTROLS))
                self._alone[flows] = Level(math.exp(middle), pooled)
        for reading in self._survey.readings:
            if reading.step.lone_flows:
                self.marks[reading] = self._mark(reading)


def _kind_of(reading: Reading) -> _Kind:
    """The rate that it can reach, and whether it is spread over uplinks, which is never quite perfect."""
    return reading.alone_gbps, any(place.bundle for place in reading.places)


def unusual_gaps_per_packet(readings: Sequence[Reading]) -> float:
    """Ten times the loss of the healthy ones among these flows."""
    gaps = sorted(reading.gaps_per_packet for reading in readings) or [0]
    return 10 * gaps[int(len(gaps) * _HEALTHY_SHARE)]


def grade_of(gbps: float, least_gbps: float, healthy_gbps: float) -> Grade:
    if not gbps or gbps < least_gbps:
        return "short"
    return "good" if gbps >= max(least_gbps * _GOOD_OVER_MARK, (least_gbps + healthy_gbps) / 2) else "fair"


def healthy_level(values: Sequence[float], least_loss: float) -> Level | None:
    """The middle of the best cluster of values, which a median would miss when most flows are slow."""
    ranked = sorted(map(math.log, values))
    if not ranked:
        return None
    least_width = width = -math.log1p(-least_loss)
    middle, noise, start = ranked[int(len(ranked) * (1 - _HEALTHY_SHARE))], 0.0, None
    for _ in range(10):  # The cluster grows until it holds the noise, or meets the gap above the faults.
        before, start = start, bisect.bisect_left(ranked, middle - width)
        if start == before:
            break
        middle, noise = middle_and_spread(ranked[start:])
        width = max(least_width, min(_SIGMAS * noise, -math.log1p(-_MOST_LOSS)))
    return Level(math.exp(middle), noise)


def middle_and_spread(values: Sequence[float]) -> tuple[float, float]:
    """The median, and a standard deviation that outliers do not move."""
    middle = statistics.median(values)
    return middle, _MAD_TO_SIGMA * statistics.median([abs(value - middle) for value in values])


def _can_fill(survey: Survey) -> bool:
    entry, message_bytes = survey.entry, survey.capacities.message_bytes
    outstanding = entry.outstanding or OUTSTANDING_PER_QUEUE_PAIR * entry.queue_pairs
    return can_fill_a_link(message_bytes, outstanding)


def can_fill_a_link(message_bytes: float, outstanding: int) -> bool:
    return message_bytes >= _FILLING_MESSAGE_BYTES and message_bytes * outstanding >= _FILLING_WINDOW_BYTES
