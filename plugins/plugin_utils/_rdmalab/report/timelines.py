"""Each port's timeline, as the coordinates of a small drawing. The page needs no script to show it."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..findings.traffic import describe_outage
from ..model.outages import Outage, PortTimeline
from ..model.results import ExperimentResult, Results
from ..text import listed, number

# These keep the page to a few megabytes.
_MOST_PORTS = 1024
_MOST_OUTAGES = 200
_MOST_MARKS = 20_000
_WIDTH, _HEIGHT = 1000, 40
_MOST_TICKS = 5
_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)


@dataclass(frozen=True)
class TimelineRow:
    name: str
    blamed: bool
    outages: int
    rate_paths: tuple[str, str]  # Of the flows from the port, and to it.
    latency_path: str
    gaps: list[tuple[int, int]]  # The left edge and the width of each stretch of outage.
    marks: list[tuple[int, str]]
    worst_p99_us: str
    risen: str


@dataclass(frozen=True)
class Timelines:
    experiment: ExperimentResult
    length_s: float
    top_gbps: float
    top_us: float
    outages: list[tuple[str, str]]  # Each in words, with its ports.
    rows: list[TimelineRow]
    ticks: list[tuple[float, str]]  # Each with its place on the axis, as a percentage.


def port_timelines(results: Results) -> Iterator[Timelines]:
    """The experiments with the most outages come first, and in each the ports with the most trouble."""
    blamed = {port.end for one in results.findings if one.kind == "port" for port in one.ports}
    room = _MOST_PORTS
    for experiment in sorted(results.experiments, key=lambda one: -len(one.outages)):
        if room and (experiment.timelines or experiment.outages):
            timelines = _of_experiment(experiment, {(end.host, end.rail) for end in blamed}, room)
            room -= len(timelines.rows)
            yield timelines


def _of_experiment(experiment: ExperimentResult, blamed: set[tuple[str, int]], room: int) -> Timelines:
    by_port = defaultdict(list)
    for outage in experiment.outages:
        for port in outage.ports:
            by_port[port].append(outage)
    lines = sorted(
        experiment.timelines,
        key=lambda one: ((one.host, one.rail) not in blamed, -len(by_port[one.port]), not one.incidents),
    )[:room]
    ends_s = [end_s for one in lines for end_s in one.ends_s[-1:]]
    length_s = max([1, *ends_s, *(one.start_s + one.length_s for one in experiment.outages)])
    top_gbps = max((rate or 0 for one in lines for rate in (*one.from_gbps, *one.to_gbps)), default=0)
    top_us = max((value or 0 for one in lines for value in one.p99_us), default=0)
    most_marks = _MOST_MARKS // max(1, len(lines))
    rows = [
        TimelineRow(
            str(one.port),
            (one.host, one.rail) in blamed,
            len(by_port[one.port]),
            (_path(one, one.from_gbps, length_s, top_gbps), _path(one, one.to_gbps, length_s, top_gbps)),
            _path(one, one.p99_us, length_s, top_us),
            _gaps(by_port[one.port], length_s),
            [
                (_x(each.at_s, length_s), f"at {each.at_s:,.0f} s: {each.name} +{each.count:,}")
                for each in one.incidents[:most_marks]
            ],
            number(max(filter(None, one.p99_us), default=None)),
            _risen(one),
        )
        for one in lines
    ]
    outages = [
        (describe_outage(one), listed(sorted(one.ports))) for one in experiment.outages[:_MOST_OUTAGES]
    ]
    return Timelines(
        experiment, length_s, top_gbps, top_us, outages, rows, _ticks(experiment.started_at, length_s)
    )


def _ticks(started_at: float | None, length_s: float) -> list[tuple[float, str]]:
    """Round times of day in UTC, or of the seconds since the start if that is not known."""
    step_s = next((one for one in _STEPS_S if length_s / one <= _MOST_TICKS), _STEPS_S[-1])
    step_s *= math.ceil(length_s / step_s / _MOST_TICKS)
    origin = started_at or 0
    form = "%H:%M:%S" if step_s < 60 else "%H:%M" if length_s <= 86400 else "%b %d %H:%M"
    return [
        (
            round(100 * (at - origin) / length_s, 1),
            time.strftime(form, time.gmtime(at)) if origin else f"{at:,} s",
        )
        for at in range(math.ceil(origin / step_s) * step_s, math.floor(origin + length_s) + 1, step_s)
    ]


def _x(at_s: float, length_s: float) -> int:
    return round(_WIDTH * at_s / length_s)


def _path(line: PortTimeline, values: Sequence[float | None], length_s: float, top: float) -> str:
    """An SVG path with a step for each interval. It joins the steps of one height, and skips what is unknown."""
    steps: list[str] = []
    last_y = None
    for begin_s, end_s, value in zip((0, *line.ends_s), line.ends_s, values):
        y = None if value is None else _HEIGHT - 2 - round((_HEIGHT - 4) * value / (top or 1))
        if y is not None:
            if y == last_y:
                steps.pop()
            else:
                steps.append(f"M{_x(begin_s, length_s)} {y}" if last_y is None else f"V{y}")
            steps.append(f"H{_x(end_s, length_s)}")
        last_y = y
    return "".join(steps)


def _gaps(outages: Sequence[Outage], length_s: float) -> list[tuple[int, int]]:
    """Outages that touch in the drawing are joined, and the shortest is still wide enough to see."""
    spans: list[list[int]] = []
    for outage in outages:
        left = _x(outage.start_s, length_s)
        right = max(left + 3, _x(outage.start_s + outage.length_s, length_s))
        if spans and left <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], right)
        else:
            spans.append([left, right])
    return [(left, right - left) for left, right in spans]


def _risen(line: PortTimeline) -> str:
    totals: Counter[str] = Counter()
    for incident in line.incidents:
        totals[incident.name] += incident.count
    totals |= Counter({name: sum(rises) for name, rises in line.counters.items()})
    return ", ".join(f"{name} {count:,}" for name, count in sorted(totals.items()))
