"""The results as CSV: a row for each traffic entry, each host or each flow. Unmeasured cells are empty."""

from __future__ import annotations

import csv
import functools
import io
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Callable

from ..model.results import ExperimentResult, HostResult, Latency, Metrics, Results
from .phrases import printable

_Rows = Callable[[ExperimentResult], Iterable[Sequence[object]]]

_CHUNK_CHARACTERS = 1 << 16
_LATENCY = ("kind", "samples", "min", "mean", "p50", "p90", "p95", "p99", "p99_9", "p99_99", "max")
_QUALITY = (
    "errors",
    "cpu_limited",
    "latency_kind",
    "latency_samples",
    *(f"{name}_us" for name in _LATENCY[2:]),
)
_RATES = (
    "measured_s", "ops", "bytes", "gbps", "ops_per_s", "worst_second_gbps", "link_gbps", "offered_gbps",
    "offered_ops_per_s", "loss_percent",
)  # fmt: skip
_PATTERN = ("fairness", "algorithm_gbps", "bus_gbps")
_HOST = ("status", "sent_gbps", "received_gbps", "ops_per_s")
_FLOW = ("from_", "to", "rail", "to_rail", "status", *_RATES)


def render_csv(results: Results) -> dict[str, Iterator[bytes]]:
    """Each file's content, by its name."""
    completion = ("completion_p50_us", "completion_p99_us")
    return {
        "traffic.csv": _sheet(results, ("entry", "status", *_RATES, *_PATTERN, *completion), _entry_rows),
        "hosts.csv": _sheet(results, ("host", *_HOST), _host_rows),
        "flows.csv": _sheet(results, ("entry", "from", *_FLOW[1:]), _flow_rows),
    }


def _sheet(results: Results, headings: Sequence[str], rows: _Rows) -> Iterator[bytes]:
    own = ("experiment", "repeat", "transport", "partial", *headings, *_QUALITY)
    swept = list(dict.fromkeys(key for experiment in results.experiments for key in experiment.point))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([own[0], *(f"point.{printable(key)}" for key in swept), *own[1:]])
    for one in results.experiments:
        point = [one.point.get(key) for key in swept]
        start = [_cell(value) for value in (one.name, *point, one.repeat, one.transport, one.partial)]
        for row in rows(one):
            writer.writerow([*start, *map(_cell, row)])
            if text.tell() > _CHUNK_CHARACTERS:
                yield text.getvalue().encode()
                text.seek(0)
                text.truncate()
    yield text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.9g}"
    if isinstance(value, bool):
        return "true" if value else "false"
    return value if value is None or isinstance(value, int) else _text(str(value))


@functools.lru_cache(maxsize=4096)
def _text(value: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _quality(part: Metrics | HostResult) -> Sequence[object]:
    errors = sum(part.errors.values()) if part.errors or part.ops_per_s is not None else None
    return (errors, part.cpu_limited, *_latency(part.latency_us, _LATENCY))


def _latency(latency: Latency | None, names: Sequence[str]) -> Sequence[object]:
    return [getattr(latency, name, None) for name in names]


def _entry_rows(experiment: ExperimentResult) -> Iterator[Sequence[object]]:
    values = attrgetter("name", "status", *_RATES, *_PATTERN)
    for entry in experiment.traffic:
        yield (*values(entry), *_latency(entry.completion_us, ("p50", "p99")), *_quality(entry))


def _host_rows(experiment: ExperimentResult) -> Iterator[Sequence[object]]:
    values = attrgetter("name", *_HOST)
    for host in experiment.hosts:
        yield (*values(host), *_quality(host))


def _flow_rows(experiment: ExperimentResult) -> Iterator[Sequence[object]]:
    values = attrgetter(*_FLOW)
    for entry in experiment.traffic:
        for flow in entry.flows:
            yield (entry.name, *values(flow), *_quality(flow))
