"""The impact of load, in the words and the charts that the table and the page share."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..model.impact import Factor, Impact
from ..model.results import EntryResult, ExperimentResult, Results
from ..results.names import experiment_name
from ..text import listed, number
from .charts import Chart, Curve, percentile_chart, percentile_lines, time_chart, time_line

_MOST_CHARTS = 20


class ImpactText(NamedTuple):
    heading: str  # The experiment, and the traffic classes in it.
    answer: str
    details: list[str]  # The other factors, and then the counters.


def impact_texts(results: Results) -> list[ImpactText]:
    return [_text(impact, results.experiments[impact.experiment]) for impact in results.impacts]


def impact_charts(results: Results) -> list[Chart]:
    """One chart for each probe of each experiment, with the idle and the loaded curves of all its sweep points."""
    curves: dict[tuple[str, str, bool], dict[int, Curve]] = defaultdict(dict)
    for impact in results.impacts:
        if not impact.factors or results.experiments[impact.experiment].repeat:
            continue
        loaded, by_time = results.experiments[impact.experiment], impact.factors[0].metric == "gbps"
        for place, state in ((impact.idle_experiment, "idle"), (impact.experiment, "loaded")):
            experiment = results.experiments[place]
            entry = next(one for one in experiment.traffic if one.name == impact.entry)
            if curve := _curve(entry, by_time):
                point = experiment_name(experiment).removeprefix(experiment.name)
                curves[loaded.name, impact.entry, by_time][place] = dataclasses.replace(
                    curve, name=state + point
                )
    return [
        (time_chart if by_time else percentile_chart)(
            f"{name}: {entry}, idle and loaded", list(lines.values())
        )
        for (name, entry, by_time), lines in list(curves.items())[:_MOST_CHARTS]
    ]


def _curve(entry: EntryResult, by_time: bool) -> Curve | None:
    if by_time:
        return time_line(entry.name, entry.series)
    timed = dataclasses.replace(entry, latency_us=entry.completion_us or entry.latency_us)
    return next(percentile_lines(timed), None)


def _text(impact: Impact, experiment: ExperimentResult) -> ImpactText:
    loads = [
        f"{one.entry} ({_class_name(one.traffic_class, one.service_level)}, {number(one.gbps)} Gb/s)"
        for one in impact.loads
    ]
    heading = (
        f"{experiment_name(experiment)}: {impact.entry} ({_class_name(impact.traffic_class, impact.service_level)}) "
        f"beside {listed(loads) or 'the experiments that overlap with it'}"
    )
    if not impact.factors:
        return ImpactText(
            heading, f"The impact is not known, because {impact.problem}.", list(_counters(impact))
        )
    first, *rest = impact.factors
    unit = "Gb/s" if first.metric == "gbps" else "us"
    answer = f"{impact.entry} {_statement(first)}: {number(first.loaded)} {unit} against {number(first.idle)} {unit}."
    others = [f"Its {', and its '.join(map(_statement, rest))}."] if rest and first.metric != "gbps" else []
    return ImpactText(heading, answer, [*others, *_counters(impact)])


def _class_name(traffic_class: int, service_level: int) -> str:
    return f"DSCP {traffic_class >> 2}" + (f", service level {service_level}" if service_level else "")


def _statement(factor: Factor) -> str:
    metric = "bandwidth" if factor.metric == "gbps" else factor.metric.removesuffix("_us").replace("_", " ")
    size = factor.factor
    times = (
        f"{size:,.0f}"
        if size >= 99.95
        else f"{size:.1f}"
        if size >= 1
        else f"{size:.2f}"
        if size >= 0.1
        else number(size)
    )
    return f"{metric} is {times} times idle"


def _counters(impact: Impact) -> Iterator[str]:
    if not impact.counters:
        yield "These ports have no pause or ECN counters."
        return
    unknown = [one.counter for one in impact.counters if one.loaded is None]
    risen = [one for one in impact.counters if one.idle or one.loaded or one.on_load_ports]
    for one in risen:
        elsewhere = "" if one.on_load_ports is None else f", and by {one.on_load_ports:,} on the load's"
        yield (
            f"{one.counter} rose by {_count(one.loaded)} on the ports of {impact.entry} "
            f"({_count(one.idle)} when idle){elsewhere}."
        )
    if not risen and len(unknown) < len(impact.counters):
        yield (
            "No pause or ECN counter rose."
            if not unknown
            else "No pause or ECN counter that could be read rose."
        )
    if unknown:
        yield f"The rise of {listed(unknown)} on the ports of {impact.entry} is not known."


def _count(rise: int | None) -> str:
    return "an unknown number" if rise is None else f"{rise:,}"
