"""What the page's charts show. The script only draws it."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..model.results import DETAILED_FLOWS, EntryResult, ExperimentResult, HostInterval, Interval, Latency
from ..results.metrics import metric_value
from ..results.names import flow_name, point_name, value_name
from .phrases import op_name

MOST_LINES = 10  # One for each colour.
_NINES = ("0", "90", "99", "99.9", "99.99", "99.999", "99.9999")
_Points = dict[str, dict[float, list[float]]]  # By line and then by x: the value of each repeat.


@dataclass(frozen=True)
class Curve:
    name: str
    x: Sequence[float]
    y: Sequence[float]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Curve]
    ticks: Sequence[str] = ()  # Names for x = 0, 1, 2 and so on.
    nines: bool = False  # x = 2 stands for the 99th percentile.

    @property
    def is_worth_drawing(self) -> bool:
        """Not if each of its lines is one dot, as for a window of one second."""
        return any(len(line.x) > 1 for line in self.lines)


def rounded(value: float) -> float:
    return float(f"{value:.5g}")


def experiment_charts(experiment: ExperimentResult) -> list[Chart]:
    curves = [line for entry in experiment.traffic for line in percentile_lines(entry)]
    charts = [
        percentile_chart("Latency percentiles", curves),
        *(time_chart(title, lines) for title, lines in _over_time(experiment)),
    ]
    return [chart for chart in charts if chart.is_worth_drawing]


def percentile_chart(title: str, curves: Sequence[Curve]) -> Chart:
    reached = max((int(line.x[-1] + 0.99) for line in curves), default=0)
    return _chart(title, "percentile", "µs", curves, ticks=_NINES[: reached + 1], nines=True)


def time_chart(title: str, curves: Sequence[Curve]) -> Chart:
    return _chart(title, "seconds since the start", "Gb/s", curves)


def sweep_charts(experiments: Sequence[ExperimentResult]) -> list[Chart]:
    """Curves over each swept key, for experiments of one name. Repeats are averaged."""
    whole = [one for one in experiments if one.measured_s and not one.partial]
    keys = [
        key
        for key in dict.fromkeys(key for one in whole for key in one.point)
        if len({str(one.point.get(key)) for one in whole}) > 1
    ]
    charts = []
    for key in keys:
        having = [one for one in whole if key in one.point]
        others = [other for other in keys if other != key]
        loads = [_offered(one, key) for one in having]
        if all(loads):
            charts += _load_charts(having, [load or 0 for load in loads], key, others)
        else:
            charts += _key_charts(having, key, others)
    return [chart for chart in charts if chart.is_worth_drawing]


def _chart(title: str, x_label: str, y_label: str, lines: Sequence[Curve], **options: Any) -> Chart:
    drawn = [line for line in lines if line.x]
    if len(drawn) > MOST_LINES:
        title += f" ({MOST_LINES} of {len(drawn)} lines)"
    return Chart(title, x_label, y_label, drawn[:MOST_LINES], **options)


def _line(name: str, points: Iterable[tuple[float, float]]) -> Curve:
    ordered = sorted(points)
    return Curve(name, [round(x, 9) for x, _ in ordered], [rounded(y) for _, y in ordered])


def _over_time(experiment: ExperimentResult) -> Iterator[tuple[str, list[Curve]]]:
    totals = [time_line(entry.name, entry.series) for entry in experiment.traffic]
    dips = [_worst_seconds(f"{entry.name}, worst second", entry.series) for entry in experiment.traffic]
    yield "Throughput over time", [*totals, *dips]
    senders = sorted((one for one in experiment.hosts if one.sent_gbps), key=lambda one: one.sent_gbps or 0)
    dips = [line for one in senders if (line := _worst_seconds(one.name, one.series)).y]
    if len(dips) > 1:
        yield (
            "Sent in each interval's worst second, deepest dip first",
            sorted(dips, key=lambda one: min(one.y)),
        )
    elif len(senders) > 1:
        yield "Sent over time, slowest host first", [time_line(one.name, one.series) for one in senders]
    for entry in experiment.traffic:
        if entry.traits.is_scan and len(entry.flows) <= DETAILED_FLOWS:
            flows = sorted(entry.flows, key=lambda flow: flow.worst_second_gbps or flow.gbps or 0)
            lines = [time_line(flow_name(flow), flow.series) for flow in flows if flow.series]
            yield "Throughput over each flow's turn, slowest first", lines


def time_line(name: str, series: Sequence[Interval | HostInterval]) -> Curve:
    # The rate of a sliver of a second is mostly noise.
    shown = [one for one in series if one.length_s >= 0.1] or series
    rates = [one.gbps if isinstance(one, Interval) else one.sent_gbps for one in shown]
    return _line(name, zip((one.at_s + one.length_s for one in shown), rates))


def _worst_seconds(name: str, series: Sequence[Interval | HostInterval]) -> Curve:
    """Empty unless the series was thinned."""
    rates = (
        one.worst_second_gbps if isinstance(one, Interval) else one.worst_second_sent_gbps for one in series
    )
    return _line(
        name, ((one.at_s + one.length_s, gbps) for one, gbps in zip(series, rates) if gbps is not None)
    )


def percentile_lines(entry: EntryResult) -> Iterator[Curve]:
    latencies: dict[str, Latency | None] = {
        f"{entry.name} ({entry.latency_us.kind})" if entry.latency_us else entry.name: entry.latency_us,
        f"{entry.name} (from the post)": entry.post_latency_us,
        f"{entry.name} (completion time)": entry.completion_us,
        **{
            f"{entry.name}: {op_name(op.op, op.min_bytes, op.max_bytes)}": op.latency_us for op in entry.by_op
        },
    }
    for name, latency in latencies.items():
        if latency and latency.histogram:
            # No further into the tail than there are samples for.
            nines = [
                step / 10 for step in range(10 * len(_NINES) - 9) if 10 ** (step / 10) <= latency.samples
            ]
            values_ns = latency.histogram.percentiles_ns([100 - 100 * 10**-x for x in nines])
            yield _line(name, zip(nines, (value / 1000 for value in values_ns)))


def _offered(experiment: ExperimentResult, key: str) -> float | None:
    """The load that a swept rate stands for, in Gb/s."""
    entry, _, setting = key.rpartition(".")
    if setting != "rate":
        return None
    return sum(one.offered_gbps or 0 for one in experiment.traffic if entry in ("", one.name))


def _load_charts(
    experiments: Sequence[ExperimentResult], loads: Sequence[float], key: str, others: Sequence[str]
) -> list[Chart]:
    xs, x_label = [rounded(load) for load in loads], f"offered Gb/s ({key})"
    return [
        _chart(
            "Latency against load", x_label, "µs", _curves(experiments, xs, others, _latencies(experiments))
        ),
        _chart("Achieved against offered load", x_label, "Gb/s", _curves(experiments, xs, others, ("gbps",))),
    ]


def _key_charts(experiments: Sequence[ExperimentResult], key: str, others: Sequence[str]) -> list[Chart]:
    labels = [value_name(key, one.point[key]) for one in experiments]
    ticks = list(dict.fromkeys(labels))
    xs = [float(ticks.index(label)) for label in labels]
    return [
        _chart(f"{title} by {key}", key, unit, _curves(experiments, xs, others, metrics), ticks=ticks)
        for title, unit, metrics in (
            ("Throughput", "Gb/s", ("gbps",)),
            ("Message rate", "ops/s", ("ops_per_s",)),
            ("Latency", "µs", _latencies(experiments)),
            ("Bus bandwidth", "Gb/s", ("bus_gbps",)),
        )
    ]


def _latencies(experiments: Sequence[ExperimentResult]) -> Sequence[str]:
    whole = any(entry.completion_us for one in experiments for entry in one.traffic)
    return ("p50_us", "p99_us", *(("completion_p50_us", "completion_p99_us") if whole else ()))


def _curves(
    experiments: Sequence[ExperimentResult],
    xs: Sequence[float],
    others: Sequence[str],
    metrics: Sequence[str],
) -> list[Curve]:
    points: _Points = defaultdict(lambda: defaultdict(list))
    for experiment, x in zip(experiments, xs):
        for entry in (entry for entry in experiment.traffic if not entry.untested_flows):
            for metric in metrics:
                value = metric_value(entry, metric)
                if value is not None:
                    points[_line_name(entry, metric, experiment.point, others)][x].append(value)
    return [
        _line(name, [(x, statistics.fmean(ys)) for x, ys in line.items()]) for name, line in points.items()
    ]


def _line_name(entry: EntryResult, metric: str, point: Mapping[str, Any], others: Sequence[str]) -> str:
    which = metric.removesuffix("_us").replace("_", " ") if metric.endswith("_us") else ""
    rest = point_name({key: point[key] for key in others if key in point})
    return " ".join(part for part in (entry.name, which, rest) if part)
