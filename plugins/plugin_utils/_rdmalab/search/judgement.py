"""Whether a rate that a search tried passed, and what the search found."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ..benchmark.units import format_rate
from ..model.benchmark import Experiment, Rate, Search
from ..model.record import ExperimentRecord, Outcome
from ..model.results import ExperimentResult, SearchResult, SearchStep
from ..results.entries import fell_short
from ..results.experiments import measure
from ..results.metrics import metric_value
from ..text import number


def rate_tried(search: Search, outcome: Outcome) -> float:
    return next(
        entry.rate.value for entry in outcome.trial.traffic if entry.name == search.entry and entry.rate
    )


def as_experiment(
    experiment: Experiment, search: Search, record: ExperimentRecord, outcome: Outcome
) -> tuple[Experiment, ExperimentRecord]:
    """One rate of a search, as if it were a point of a sweep."""
    point = {**experiment.point, f"{search.entry}.rate": rate_tried(search, outcome)}
    return (
        dataclasses.replace(experiment, traffic=outcome.trial.traffic, point=point),
        ExperimentRecord(record.index, (outcome,), record.decisions, ended=True),
    )


def judge_trial(
    experiment: Experiment, search: Search, outcome: Outcome
) -> tuple[ExperimentResult, str | None]:
    """The numbers of one rate, and why it did not pass."""
    result, _ = measure(*as_experiment(experiment, search, ExperimentRecord(0), outcome), fleet={})
    return result, _judge(search, result)[1]


def search_step(search: Search, index: int, outcome: Outcome, result: ExperimentResult) -> SearchStep:
    return SearchStep(index, rate_tried(search, outcome), *_judge(search, result))


def search_result(
    experiment: Experiment, search: Search, steps: Sequence[SearchStep], complete: bool
) -> SearchResult:
    found = max((step.rate for step in steps if step.rejected is None), default=None)
    return SearchResult(
        experiment.name, experiment.point, experiment.repeat, search, found, complete, tuple(steps)
    )


def describe_search(result: SearchResult) -> str:
    search = result.search
    goal = f"{search.watch}.{search.metric} at or under {search.max_us:g}"
    if result.found is None:
        reason = "".join(f", {step.rejected}" for step in result.steps[:1])
        return f"no rate of {search.entry} kept {goal}: at {format_rate(search.low)}{reason}"
    found = format_rate(Rate(result.found, search.low.unit))
    text = f"the highest rate of {search.entry} that kept {goal} is {found}"
    if not result.complete:
        return f"{text} so far, but the search was cut short"
    return f"{text}, the top of the range" if result.found >= search.high.value else text


def _judge(search: Search, result: ExperimentResult) -> tuple[float | None, str | None]:
    entries = {entry.name: entry for entry in result.traffic}
    value_us = metric_value(entries[search.watch], search.metric)
    if result.status != "passed":
        return value_us, "the trial did not end well"
    if fell_short(entries[search.entry]):
        return value_us, "the rate was not achieved"
    if value_us is None:
        return None, f"{search.metric} was not measured"
    return value_us, f"{search.metric} was {number(value_us)}" if value_us > search.max_us else None
