"""The numbers of a set of flows: one flow, an endpoint's, a host's or a whole entry's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Callable, TypeVar

from ..model import histogram
from ..model.histogram import Histogram
from ..model.measurement import FlowCount
from ..model.results import Interval, Latency, LatencyKind, Metrics
from .merging import add_seconds
from .readings import FlowReading, add_errors
from .stalls import last_busy_second, whole_seconds

K = TypeVar("K")
_PERCENTS = (50, 90, 95, 99, 99.9, 99.99)


def grouped(readings: Iterable[FlowReading], key: Callable[[FlowReading], K]) -> dict[K, list[FlowReading]]:
    groups = defaultdict(list)
    for reading in readings:
        groups[key(reading)].append(reading)
    return groups


def latency_of(samples: Histogram | None, kind: LatencyKind, *, keep: bool = True) -> Latency | None:
    if samples is None:
        return None
    values_ns = (samples.min_ns, samples.mean_ns, *samples.percentiles_ns(_PERCENTS), samples.max_ns)
    least, mean, p50, p90, p95, p99, p99_9, p99_99, most = [value / 1000 for value in values_ns]
    return Latency(
        kind, samples.samples, least, mean, p50, p90, p95, p99, p99_9, p99_99, most, samples if keep else None
    )


def total_rate(by_rail: Iterable[tuple[int, float]], in_turns: bool) -> float:
    """Add rates. Flows that took turns on a rail, as in a scan, give that rail their mean."""
    if not in_turns:
        return sum(rate for _, rate in by_rail)
    turns = defaultdict(list)
    for rail, rate in by_rail:
        turns[rail].append(rate)
    return sum(sum(rates) / len(rates) for rates in turns.values())


def metric_value(metrics: Metrics, metric: str) -> float | None:
    """Look up a metric by the name that `expect` gives it."""
    if metric == "errors":
        return None if metrics.ops is None and not metrics.errors else sum(metrics.errors.values())
    holder: object = metrics
    if metric.endswith("_us"):
        whole = metric.startswith("completion_")
        holder = getattr(metrics, "completion_us" if whole else "latency_us", None)
        metric = metric.removeprefix("completion_").removesuffix("_us")
    value: float | None = getattr(holder, metric, None)
    return value


def summarise(
    readings: Sequence[FlowReading], latency: Histogram | None, *, in_turns: bool, detailed: bool
) -> dict[str, Any]:
    """The fields of Metrics, for flows of one entry. `latency` is their merged histogram."""
    measured = [(one, one.count) for one in readings if one.count]
    fields: dict[str, Any] = {
        "errors": add_errors([one.errors for one in readings]),
        "untested_flows": sum(one.count is None and one.status != "passed" for one in readings),
        "link_gbps": _link_gbps(readings, in_turns),
    }
    if not measured:
        return fields
    first = readings[0]
    counts = [count for _, count in measured]
    amounts = [(one.flow.from_.rail, count.ops, count.bytes, count.measured_s) for one, count in measured]
    post_latency = histogram.merge([one.post_latency for one in readings])
    fields.update(
        measured_s=max(count.measured_s for count in counts),
        ops=sum(amount[1] for amount in amounts),
        bytes=sum(amount[2] for amount in amounts),
        gbps=total_rate([(rail, size * 8 / time_s / 1e9) for rail, _, size, time_s in amounts], in_turns),
        ops_per_s=total_rate([(rail, ops / time_s) for rail, ops, _, time_s in amounts], in_turns),
        latency_us=latency_of(latency, first.kind, keep=detailed),
        post_latency_us=latency_of(post_latency, _post_kind(first), keep=detailed),
        cpu_limited=any(one.cpu_limited for one in readings),
        worst_second_gbps=_worst_second_gbps(measured, in_turns),
        series=series_of(first, counts) if detailed and not in_turns else (),
    )
    if first.entry.rate is not None:
        fields.update(
            offered_gbps=_offered([(one, one.flow.offered_gbps) for one, _ in measured], in_turns),
            offered_ops_per_s=_offered([(one, one.flow.offered_ops_per_s) for one, _ in measured], in_turns),
        )
    # While traffic runs, or after it is cut short, what is in flight would look lost.
    sent = sum(count.sent for count in counts)
    if sent and not any(one.outcome.failure for one in readings):
        lost = sum(max(0, count.sent - count.arrived) for count in counts)
        fields.update(lost=lost, loss_percent=100 * lost / sent)
    return fields


def series_of(first: FlowReading, counts: Sequence[FlowCount]) -> tuple[Interval, ...]:
    start_s = first.entry.delay_s + first.entry.warmup_s
    if first.entry.count is not None and first.entry.warmup_s:
        start_s = max(start_s, min(count.began_s for count in counts))  # The warm-up had to drain.
    measured_s = max(count.measured_s for count in counts)
    seconds = add_seconds(counts)
    series = []
    for index, (ops, size) in enumerate(seconds):
        length_s = min(1.0, measured_s - index)
        if length_s > 0:
            series.append(Interval(start_s + index, length_s, ops, size, size * 8 / length_s / 1e9))
    return tuple(series)


def _post_kind(reading: FlowReading) -> LatencyKind:
    return "half_round_trip" if reading.entry.traits.is_round_trip else "completion"


def _offered(shares: Sequence[tuple[FlowReading, float | None]], in_turns: bool) -> float | None:
    known = [(one.flow.from_.rail, share) for one, share in shares if share is not None]
    return total_rate(known, in_turns) if len(known) == len(shares) else None


def _worst_second_gbps(measured: Sequence[tuple[FlowReading, FlowCount]], in_turns: bool) -> float | None:
    counted = measured[0][0].entry.count is not None
    if not in_turns:
        return _least_gbps([count for _, count in measured], counted)
    least: dict[int, float] = {}
    for one, count in measured:
        gbps = _least_gbps([count], counted)
        if gbps is not None:
            least[one.flow.from_.rail] = min(gbps, least.get(one.flow.from_.rail, gbps))
    return sum(least.values()) if least else None


def _least_gbps(counts: Sequence[FlowCount], counted: bool) -> float | None:
    whole = whole_seconds(max(count.measured_s for count in counts))
    if counted:
        # A flow that has met its count is not slow, so look only at seconds in which all were at work.
        alive = [count for count in counts if not any(count.errors.values())]
        if alive:
            whole = min(whole, min((last_busy_second(count) for count in alive if count.ops), default=0))
    seconds = add_seconds(counts)[: max(0, whole)]
    return min(size for _, size in seconds) * 8 / 1e9 if seconds else None


def _link_gbps(readings: Sequence[FlowReading], in_turns: bool) -> float | None:
    """What the links could carry: those of the `from` ends together, or of the `to` ends if that is less."""
    known = [
        (one.flow, one.from_link_gbps, one.to_link_gbps)
        for one in readings
        if one.from_link_gbps and one.to_link_gbps
    ]
    if not known or len(known) < sum(one.count is not None for one in readings):
        return None
    if in_turns or len(known) == 1:
        return total_rate([(flow.from_.rail, min(near, far)) for flow, near, far in known], in_turns)
    return min(
        sum({flow.from_: near for flow, near, _ in known}.values()),
        sum({flow.to: far for flow, _, far in known}.values()),
    )
