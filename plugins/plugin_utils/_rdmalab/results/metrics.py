"""The numbers of a set of flows: one flow, an endpoint's, a host's or a whole entry's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Callable, TypeVar

from ..model import histogram
from ..model.histogram import Histogram
from ..model.results import Latency, LatencyKind, Metrics
from .readings import FlowReading, add_errors
from .series import bytes_by_second, series_of, worst_second_gbps

K = TypeVar("K")
T = TypeVar("T")
_PERCENTS = (50, 90, 95, 99, 99.9, 99.99)


def grouped(readings: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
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
    readings: Sequence[FlowReading], latency: Histogram | None, *, detailed: bool
) -> dict[str, Any]:
    """The fields of Metrics, for flows of one entry that ran together. `latency` is their merged histogram."""
    fields: dict[str, Any] = {
        "errors": add_errors([one.errors for one in readings]),
        "untested_flows": sum(one.count is None and one.status != "passed" for one in readings),
        "link_gbps": _link_gbps(readings),
    }
    counts = [one.count for one in readings if one.count]
    if not counts:
        return fields
    first, sizes = readings[0], bytes_by_second(counts)
    amounts = [(count.ops, count.bytes, count.measured_s) for count in counts]
    post_latency = histogram.merge([one.post_latency for one in readings])
    fields.update(
        measured_s=max(count.measured_s for count in counts),
        ops=sum(ops for ops, _, _ in amounts),
        bytes=sum(size for _, size, _ in amounts),
        gbps=sum(size * 8 / time_s / 1e9 for _, size, time_s in amounts),
        ops_per_s=sum(ops / time_s for ops, _, time_s in amounts),
        latency_us=latency_of(latency, first.kind, keep=detailed),
        post_latency_us=latency_of(post_latency, post_kind(first), keep=detailed),
        cpu_limited=any(one.cpu_limited for one in readings),
        worst_second_gbps=worst_second_gbps(counts, sizes, counted=first.entry.count is not None),
        series=series_of(first, counts, sizes) if detailed else (),
    )
    if first.entry.rate is not None:
        fields.update(
            offered_gbps=_offered([one.flow.offered_gbps for one in readings if one.count]),
            offered_ops_per_s=_offered([one.flow.offered_ops_per_s for one in readings if one.count]),
        )
    # While traffic runs, or after it is cut short, what is in flight would look lost.
    sent = sum(count.sent for count in counts)
    if sent and not any(one.outcome.failure for one in readings):
        lost = sum(max(0, count.sent - count.arrived) for count in counts)
        fields.update(lost=lost, loss_percent=100 * lost / sent)
    return fields


def post_kind(reading: FlowReading) -> LatencyKind:
    return "half_round_trip" if reading.entry.traits.is_round_trip else "completion"


def _offered(shares: Sequence[float | None]) -> float | None:
    return None if None in shares else sum(filter(None, shares))


def _link_gbps(readings: Sequence[FlowReading]) -> float | None:
    """What the links could carry: those of the `from` ends together, or of the `to` ends if that is less."""
    known = [
        (one.flow, one.from_link_gbps, one.to_link_gbps)
        for one in readings
        if one.from_link_gbps and one.to_link_gbps
    ]
    if not known or len(known) < sum(one.count is not None for one in readings):
        return None
    return min(
        sum({flow.from_: near for flow, near, _ in known}.values()),
        sum({flow.to: far for flow, _, far in known}.values()),
    )
