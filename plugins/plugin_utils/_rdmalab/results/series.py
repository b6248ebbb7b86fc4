"""Traffic over time. A long window is thinned to longer intervals, each of which keeps its worst second."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat, zip_longest
from typing import NamedTuple

from ..model.measurement import FlowCount
from ..model.results import LONGEST_BY_THE_SECOND_S, THINNED_INTERVALS, HostInterval, Interval
from ..model.series import OPS, SIZES, added, column
from .readings import FlowReading
from .stalls import last_busy_second, whole_seconds


class Share(NamedTuple):
    """How much of a flow's bytes or operations is one host's."""

    reading: FlowReading
    counted: FlowCount
    amount: int


def series_of(first: FlowReading, counts: Sequence[FlowCount], sizes: Sequence[int]) -> tuple[Interval, ...]:
    """`sizes` is `bytes_by_second(counts)`."""
    start_s, measured_s = _start_s(first, counts), max(count.measured_s for count in counts)
    operations = added([count.seconds for count in counts], OPS)
    series = []
    for begin, end, length_s in _intervals(min(measured_s, len(sizes))):
        ops, size = sum(operations[begin:end]), sum(sizes[begin:end])
        series.append(
            Interval(
                start_s + begin,
                length_s,
                ops,
                size,
                size * 8 / length_s / 1e9,
                _dip_gbps(sizes, begin, length_s),
            )
        )
    return tuple(series)


def bytes_by_second(counts: Sequence[FlowCount]) -> Sequence[int]:
    return added([count.seconds for count in counts], SIZES)


def worst_second_gbps(
    counts: Sequence[FlowCount], sizes: Sequence[int] | None = None, *, counted: bool
) -> float | None:
    whole = whole_seconds(max(count.measured_s for count in counts))
    if counted:
        # A flow that has met its count is not slow, so look only at seconds in which all were at work.
        alive = [count for count in counts if not any(count.errors.values())]
        if alive:
            whole = min(whole, min((last_busy_second(count) for count in alive if count.ops), default=0))
    seconds = (bytes_by_second(counts) if sizes is None else sizes)[: max(0, whole)]
    return min(seconds) * 8 / 1e9 if seconds else None


def host_series(
    sent: Iterable[Share], received: Iterable[Share], start_s: float, end_s: float
) -> tuple[HostInterval, ...]:
    seconds = max(1, math.ceil(end_s - start_s - 1e-6))
    ways = [_spread(shares, start_s, seconds) for shares in (sent, received)]
    series = []
    for begin, end, length_s in _intervals(min(end_s - start_s, seconds)):
        out, back = (sum(sizes[begin:end]) * 8 / length_s / 1e9 for sizes in ways)
        dips = (_dip_gbps(sizes, begin, length_s) for sizes in ways)
        series.append(HostInterval(start_s + begin, length_s, out, back, *dips))
    return tuple(series)


def _intervals(window_s: float) -> Iterator[tuple[int, int, float]]:
    """Each one's first second, the second after its last, and its length."""
    step = (
        1 if whole_seconds(window_s) <= LONGEST_BY_THE_SECOND_S else math.ceil(window_s / THINNED_INTERVALS)
    )
    for begin in range(0, math.ceil(window_s), step):
        yield begin, begin + step, float(min(step, window_s - begin))


def _dip_gbps(sizes: Sequence[float], begin: int, length_s: float) -> float | None:
    whole = whole_seconds(length_s)
    return min(sizes[begin : begin + whole]) * 8 / 1e9 if length_s > 1 else None


def _start_s(reading: FlowReading, counts: Sequence[FlowCount]) -> float:
    start_s = reading.entry.delay_s + reading.entry.warmup_s
    if reading.entry.count is not None and reading.entry.warmup_s:
        return max(start_s, min(count.began_s for count in counts))  # The warm-up had to drain.
    return start_s


def _spread(shares: Iterable[Share], start_s: float, seconds: int) -> list[float]:
    """Bytes in each of the experiment's seconds. An entry's own may straddle two of them."""
    parts: list[Iterable[float]] = [repeat(0, seconds)]
    for reading, count, amount in shares:
        if not amount:
            continue
        sizes: Sequence[float] = column(count.seconds, SIZES)[: math.ceil(count.measured_s)]
        if (fraction := amount / count.bytes) != 1:
            sizes = [size * fraction for size in sizes]
        offset_s = _start_s(reading, [count]) - start_s
        skipped = math.floor(offset_s + 1e-9)
        if offset_s - skipped > 1e-9:
            room_s = skipped + 1 - offset_s
            early = [
                size * min(1, room_s / min(1, count.measured_s - second)) for second, size in enumerate(sizes)
            ]
            parts.append(chain(repeat(0, skipped + 1), (size - part for size, part in zip(sizes, early))))
            sizes = early
        parts.append(chain(repeat(0, skipped), sizes))
    total: list[float] = list(map(sum, zip_longest(*parts, fillvalue=0)))
    total[seconds - 1 :] = [sum(total[seconds - 1 :])]
    return total
