"""What a healthy flow gets in this fleet, and how far from that is more than noise.

Scores are logarithms, higher for better, so a difference is a ratio and faults along a path add up.
"""

from __future__ import annotations

import bisect
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_SIGMAS = 3
_MAD_TO_SIGMA = 1.4826
_HEALTHY_SHARE = 0.2  # At least this much of a fleet is taken to be healthy.
_WIDEST = math.log(3)  # A third of the usual is suspect, however noisy the rest.


@dataclass(frozen=True)
class Level:
    score: float
    noise: float  # The standard deviation of healthy scores.
    threshold: float  # A shortfall beyond this is suspect.


def healthy_level(scores: Sequence[float], least_threshold: float, at_least: float = -math.inf) -> Level:
    """The middle of the best cluster of scores, which a median would miss when most flows are slow.

    `at_least` is a score that healthy flows are known to reach.
    """
    ranked = sorted(scores)
    if not ranked:
        return Level(0, 0, least_threshold)
    level = Level(max(at_least, ranked[int(len(ranked) * (1 - _HEALTHY_SHARE))]), 0, least_threshold)
    start = None
    for _ in range(10):  # The cluster grows until it holds the noise, or meets the gap above the faults.
        before, start = start, bisect.bisect_left(ranked, level.score - level.threshold)
        if start == before:
            break
        middle, noise = middle_and_spread(ranked[start:])
        level = Level(middle, noise, max(least_threshold, min(_SIGMAS * noise, _WIDEST)))
    return level


def middle_and_spread(values: Sequence[float]) -> tuple[float, float]:
    """The median, and a standard deviation that outliers do not move."""
    middle = statistics.median(values)
    if math.isinf(middle):
        return middle, 0
    return middle, _MAD_TO_SIGMA * statistics.median([abs(value - middle) for value in values])
