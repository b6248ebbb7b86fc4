"""The numbers of flows that took turns, as in a scan, added up one flow at a time.

Such flows do not add: a rail's rate is the mean of its turns, and a total is the sum over the rails.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from ..model.histogram import Histogram
from .metrics import latency_of, post_kind
from .readings import FlowReading, add_errors
from .series import worst_second_gbps


class TurnRate:
    def __init__(self) -> None:
        self.turns = 0
        self._sums: dict[int, float] = defaultdict(float)
        self._counts: dict[int, int] = defaultdict(int)

    def add(self, rail: int, rate: float, turns: int = 1) -> None:
        self.turns += turns
        self._sums[rail] += rate
        self._counts[rail] += turns

    @property
    def total(self) -> float:
        return sum(rate / self._counts[rail] for rail, rate in self._sums.items())

    @classmethod
    def of(cls, parts: Iterable[TurnRate]) -> TurnRate:
        whole = cls()
        for part in parts:
            for rail, rate in part._sums.items():
                whole.add(rail, rate, part._counts[rail])
        return whole


class HistogramSum:
    """Takes histograms one by one, in the room of a single one."""

    def __init__(self) -> None:
        self._first = 0  # The bucket of `_counts[0]`.
        self._counts = array("Q")
        self._extremes_ns: tuple[int, ...] = ()
        self._sum_ns = 0

    def add(self, part: Histogram | None) -> None:
        if part is None:
            return
        first = min(self._first, part.buckets[0]) if self._counts else part.buckets[0]
        if self._counts and first < self._first:
            self._counts = array("Q", [0]) * (self._first - first) + self._counts
        self._first, counts = first, self._counts
        counts.extend([0] * (part.buckets[-1] - first + 1 - len(counts)))
        for bucket, count in zip(part.buckets, part.counts):
            counts[bucket - first] += count
        extremes_ns = (*self._extremes_ns, part.min_ns, part.max_ns)
        self._extremes_ns = min(extremes_ns), max(extremes_ns)
        self._sum_ns += part.sum_ns

    def total(self) -> Histogram | None:
        if not self._counts:
            return None
        buckets = compress(range(self._first, self._first + len(self._counts)), self._counts)
        least_ns, most_ns = self._extremes_ns
        return Histogram(tuple(buckets), tuple(filter(None, self._counts)), least_ns, most_ns, self._sum_ns)


class SourceTurns:
    """The flows that have one endpoint as their `from`."""

    def __init__(self, first: FlowReading) -> None:
        self.rail = first.flow.from_.rail
        self.kind, self.post_kind = first.kind, post_kind(first)
        self.errors: dict[str, int] = {}
        self.untested = self.ops = self.bytes = self.sent = self.lost = 0
        self.measured_s = 0.0
        self.cpu_limited = self.cut_short = False
        self.worst_second_gbps: float | None = None
        self.rates: dict[str, TurnRate] = defaultdict(TurnRate)  # By the field of Metrics.
        self.latency, self.post_latency = HistogramSum(), HistogramSum()

    def add(self, reading: FlowReading) -> None:
        flow, count = reading.flow, reading.count
        if reading.errors:
            self.errors = add_errors((self.errors, reading.errors))
        self.untested += count is None and reading.status != "passed"
        self.cpu_limited |= reading.cpu_limited
        self.cut_short |= reading.outcome.failure is not None
        self.latency.add(reading.latency)
        self.post_latency.add(reading.post_latency)
        if reading.from_link_gbps and reading.to_link_gbps:
            self.rates["link_gbps"].add(self.rail, min(reading.from_link_gbps, reading.to_link_gbps))
        if count is None:
            return
        ops, size = count.ops, count.bytes
        self.ops += ops
        self.bytes += size
        self.sent += count.sent
        self.lost += max(0, count.sent - count.arrived)
        self.measured_s = max(self.measured_s, count.measured_s)
        for name, rate in (
            ("gbps", size * 8 / count.measured_s / 1e9),
            ("ops_per_s", ops / count.measured_s),
            ("offered_gbps", flow.offered_gbps),
            ("offered_ops_per_s", flow.offered_ops_per_s),
        ):
            if rate is not None:
                self.rates[name].add(self.rail, rate)
        least = worst_second_gbps([count], counted=reading.entry.count is not None)
        if least is not None and (self.worst_second_gbps is None or least < self.worst_second_gbps):
            self.worst_second_gbps = least


def summarise_turns(sources: Sequence[SourceTurns], *, detailed: bool) -> dict[str, Any]:
    """The fields of Metrics, as `metrics.summarise` gives them for flows that ran together."""
    names = dict.fromkeys(name for one in sources for name in one.rates)
    rates = {name: TurnRate.of(one.rates[name] for one in sources if name in one.rates) for name in names}
    measured = rates["gbps"].turns if "gbps" in rates else 0
    fields: dict[str, Any] = {
        "errors": add_errors(one.errors for one in sources),
        "untested_flows": sum(one.untested for one in sources),
        # A rate that some of the measured flows lack is not known.
        **{name: rate.total for name, rate in rates.items() if rate.turns >= measured},
    }
    if not measured:
        return fields
    least: dict[int, list[float]] = defaultdict(list)
    for one in sources:
        if one.worst_second_gbps is not None:
            least[one.rail].append(one.worst_second_gbps)
    fields.update(
        measured_s=max(one.measured_s for one in sources),
        ops=sum(one.ops for one in sources),
        bytes=sum(one.bytes for one in sources),
        latency_us=latency_of(_merged(one.latency for one in sources), sources[0].kind, keep=detailed),
        post_latency_us=latency_of(
            _merged(one.post_latency for one in sources), sources[0].post_kind, keep=detailed
        ),
        cpu_limited=any(one.cpu_limited for one in sources),
        worst_second_gbps=sum(map(min, least.values())) if least else None,
    )
    # After traffic is cut short, what was in flight would look lost.
    if (sent := sum(one.sent for one in sources)) and not any(one.cut_short for one in sources):
        lost = sum(one.lost for one in sources)
        fields.update(lost=lost, loss_percent=100 * lost / sent)
    return fields


def _merged(parts: Iterable[HistogramSum]) -> Histogram | None:
    whole = HistogramSum()
    for part in parts:
        whole.add(part.total())
    return whole.total()
