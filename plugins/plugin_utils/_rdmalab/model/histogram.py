"""Log-linear latency histograms, which merge exactly. The engine fills the same buckets."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, compress

# 128 buckets for each doubling, so a bucket's middle is within 0.4% of all that it holds.
SUB_BUCKET_BITS = 7
MAX_BITS = 42  # 73 minutes.
BUCKETS = (MAX_BITS - SUB_BUCKET_BITS + 1) << SUB_BUCKET_BITS


@dataclass(frozen=True)
class Histogram:
    """At least one sample. Where there are none, there is no histogram."""

    buckets: tuple[int, ...]  # Those in use, in rising order.
    counts: tuple[int, ...]
    min_ns: int
    max_ns: int
    sum_ns: int

    @property
    def samples(self) -> int:
        return sum(self.counts)

    @property
    def mean_ns(self) -> float:
        return self.sum_ns / self.samples

    def percentile_ns(self, percent: float) -> float:
        """The nearest-rank percentile."""
        return self.percentiles_ns((percent,))[0]

    def percentiles_ns(self, percents: Iterable[float]) -> list[float]:
        reached = list(accumulate(self.counts))
        values = []
        for percent in percents:
            # In whole millionths, since 99.9 / 100 * 1000 comes to more than 999 in floating point.
            rank = -(-round(percent * 10**6) * reached[-1] // 10**8)
            middle = middle_ns(self.buckets[bisect_left(reached, rank or 1)])
            values.append(self.min_ns if middle < self.min_ns else min(middle, self.max_ns))
        return values


def bucket_of(value_ns: int) -> int:
    shift = max(0, value_ns.bit_length() - SUB_BUCKET_BITS - 1)
    return min((shift << SUB_BUCKET_BITS) + (value_ns >> shift), BUCKETS - 1)


def middle_ns(bucket: int) -> float:
    shift = max(0, (bucket >> SUB_BUCKET_BITS) - 1)
    return ((bucket - (shift << SUB_BUCKET_BITS)) << shift) + ((1 << shift) - 1) / 2


def merge(histograms: Iterable[Histogram | None]) -> Histogram | None:
    present = [histogram for histogram in histograms if histogram is not None]
    if len(present) < 2:
        return present[0] if present else None
    counts = [0] * (max(histogram.buckets[-1] for histogram in present) + 1)
    for histogram in present:
        for bucket, count in zip(histogram.buckets, histogram.counts):
            counts[bucket] += count
    buckets = tuple(compress(range(len(counts)), counts))
    return Histogram(
        buckets,
        tuple(counts[bucket] for bucket in buckets),
        min_ns=min(histogram.min_ns for histogram in present),
        max_ns=max(histogram.max_ns for histogram in present),
        sum_ns=sum(histogram.sum_ns for histogram in present),
    )
