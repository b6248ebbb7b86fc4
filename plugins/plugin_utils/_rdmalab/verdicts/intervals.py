"""Confidence intervals for a change between two small samples."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Sequence


def percent_change(old: Sequence[float], new: Sequence[float]) -> float:
    """Between geometric means, since noise in rates and times multiplies. All values are above zero."""
    return 100 * math.expm1(statistics.fmean(map(math.log, new)) - statistics.fmean(map(math.log, old)))


def change_interval(
    old: Sequence[float], new: Sequence[float], alpha: float, resolution: float = 0
) -> tuple[float, float] | None:
    """Student's interval for `percent_change`, which misses with chance `alpha`. None without any repeat.

    `resolution` is the least relative noise to assume, for values that were rounded into buckets.
    """
    freedom = len(old) + len(new) - 2
    if freedom < 1:
        return None
    logs = [[math.log(value) for value in sample] for sample in (old, new)]
    means = [statistics.fmean(sample) for sample in logs]
    squares = [sum((value - mean) ** 2 for value in sample) for sample, mean in zip(logs, means)]
    pooled = max(sum(squares) / freedom, resolution**2) * (1 / len(old) + 1 / len(new))
    # Pooling is exact for like against like, but too hopeful if the smaller sample is the noisier.
    separate = sum(square / (len(one) - 1) / len(one) for square, one in zip(squares, logs) if len(one) > 1)
    margin = student_t(alpha, freedom) * math.sqrt(max(pooled, separate))
    change = means[1] - means[0]
    # With one degree of freedom the margin can be beyond what a float holds; a million times is enough.
    return 100 * math.expm1(change - margin), 100 * math.expm1(min(change + margin, max(change, 14)))


@functools.cache
def student_t(alpha: float, freedom: int) -> float:
    """The t that is exceeded, in either direction, with chance `alpha`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        if _within(angle, freedom) < 1 - alpha:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(high)


def _within(angle: float, freedom: int) -> float:
    """The chance that |T| < sqrt(freedom) * tan(angle), a finite sum for whole degrees of freedom."""
    odd = freedom % 2
    total, term = 0.0, math.cos(angle) if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
