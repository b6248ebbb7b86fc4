"""Finds the highest rate that keeps a latency under a limit, by bisection."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

from ..model.benchmark import Experiment, Rate, Search, Transport
from ..model.plan import Leaves, Trial
from ..model.steps import Steps
from .judgement import judge_trial


def search_steps(
    experiment: Experiment, hosts: Sequence[str], transport: Transport, leaves: Leaves | None = None
) -> Steps:
    """Try the lowest rate, then the highest, then between the best pass and the lowest miss."""
    search = experiment.search
    assert search is not None
    passed: float | None = None
    missed: float | None = None
    rate = search.low.value
    for _ in range(search.steps):
        trial = _trial(experiment, search, rate, hosts, transport)
        (outcome,) = yield [dataclasses.replace(trial, leaves=leaves or {})]
        result, rejected = judge_trial(experiment, search, outcome)
        if rejected is None:
            passed = rate
        else:
            missed = rate
        # A broken trial says nothing about its rate, so there is nothing to steer by.
        if passed is None or result.status != "passed":
            return
        rate = search.high.value if missed is None else _between(passed, missed)
        if rate <= passed or (missed is not None and rate >= missed):
            return


def _between(low: float, high: float) -> float:
    # A range of several decades is halved in ratio, or the steps would all be spent on its top decade.
    middle = math.sqrt(low * high) if high > 4 * low > 0 else (low + high) / 2
    return float(f"{middle:.4g}")


def _trial(
    experiment: Experiment, search: Search, rate: float, hosts: Sequence[str], transport: Transport
) -> Trial:
    traffic = tuple(
        dataclasses.replace(entry, rate=Rate(rate, search.low.unit)) if entry.name == search.entry else entry
        for entry in experiment.traffic
    )
    return Trial(traffic, tuple(hosts), transport, experiment.seed, "search", alone=not experiment.overlap)
