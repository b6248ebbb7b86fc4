"""A run against its baseline: each change with its interval, and a regression only beyond the noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any, Literal, Optional

from ..findings.limits import DoubtfulBaseline, NotCompared, Regression, WithinNoise
from ..model.faults import Fault, in_run
from ..model.results import Change, Comparison, EntryResult, ExperimentResult, Results
from ..results.metrics import grouped, metric_value
from .comparability import by_setting, differences, setting_key, unlike
from .intervals import change_interval, percent_change

# The chance that any interval of a comparison misses, either way. Half of it, at most, is a false regression.
ALPHA = 0.05
# What rounding into a histogram's buckets adds to a percentile, as a relative standard deviation.
_BUCKET_NOISE = 0.0025
# A result that is this many times worse is a regression even when the noise is unknown. Tail latency can vary
# as much by chance, so it is not here.
_GROSS_FACTORS = {
    "gbps": 2,
    "ops_per_s": 2,
    "found_gbps": 2,
    "found_ops_per_s": 2,
    "p50_us": 4,
    "completion_p50_us": 4,
}

_Key = tuple[str, str, Optional[str], Optional[int]]  # Entry, metric, host and rail.


@dataclass(frozen=True)
class _Samples:
    name: str
    point: dict[str, Any]
    key: _Key
    old: list[float]
    new: list[float]


def compare(baseline: Results, results: Results, tolerance: float) -> Comparison:
    earlier = by_setting(_outside_searches(baseline))
    samples, pairs, refused = _search_samples(baseline, results), [], []
    for setting, repeats in by_setting(_outside_searches(results)).items():
        reason = (
            unlike(earlier[setting][0], repeats[0])
            if setting in earlier
            else "the baseline has no such experiment"
        )
        if reason:
            refused.append(f"{setting}: {reason}")
            continue
        pairs.append((earlier[setting][0], repeats[0]))
        old, new = _values(earlier[setting]), _values(repeats)
        samples += [
            _Samples(repeats[0].name, repeats[0].point, key, old[key], new[key]) for key in new if key in old
        ]
    refused += _refused_searches(baseline, results)
    # Bonferroni's rule, in two families, so that 512 ports do not drown the few totals.
    families = [
        family
        for total in (True, False)
        if (family := [one for one in samples if (one.key[2] is None) == total])
    ]
    changes = [
        _change(one, ALPHA / len(families) / len(family), tolerance) for family in families for one in family
    ]
    return Comparison(
        baseline.run_dir,
        100 * tolerance,
        tuple(changes),
        differences(baseline, results, pairs),
        tuple(refused),
    )


def comparison_faults(comparison: Comparison, results: Results) -> Iterator[Fault]:
    settings = [setting_key(one.name, one.point) for one in results.experiments]
    regressions = (change for change in comparison.changes if change.verdict == "regression")
    for key, changes in grouped(
        regressions, lambda one: (setting_key(one.name, one.point), one.entry)
    ).items():
        place = in_run(key, tuple(dict.fromkeys(change.host for change in changes if change.host)))
        experiments = tuple(index for index, setting in enumerate(settings) if setting == key[0])
        yield Fault(place, "regressed", Regression(changes), experiments=experiments)
    if comparison.refused or not comparison.changes:
        yield Fault(in_run("baseline"), "unsettled", NotCompared(comparison.refused))
    worse = [
        one for one in comparison.changes if one.verdict == "unclear" and is_worse(one.metric, one.percent)
    ]
    if worse or any(change.low_percent is None for change in comparison.changes):
        yield Fault(
            in_run("repeats"), "unsettled", WithinNoise(comparison.tolerance_percent, worse), "warning"
        )


def baseline_faults(baseline: Results, results: Results, passed_over: str | None) -> Iterator[Fault]:
    """Why the baseline may not be the yardstick that the user had in mind."""
    doubts = (
        DoubtfulBaseline("passed_over", [passed_over] if passed_over else []),
        DoubtfulBaseline("did_not_pass", [] if baseline.status == "passed" else [baseline.status]),
        DoubtfulBaseline("other_hosts", sorted({*baseline.followers} ^ {*results.followers})),
    )
    return (Fault(in_run(one.doubt), "unsettled", one, "warning") for one in doubts if one.names)


def is_worse(metric: str, percent: float) -> bool:
    return percent > 0 if metric.endswith("_us") else percent < 0


def _outside_searches(results: Results) -> list[ExperimentResult]:
    """Two searches try different rates, so only what they found is compared."""
    tried = {step.experiment for search in results.searches for step in search.steps}
    return [one for index, one in enumerate(results.experiments) if index not in tried]


def _values(repeats: Sequence[ExperimentResult]) -> dict[_Key, list[float]]:
    values: dict[_Key, list[float]] = {}
    for entry in (entry for repeat in repeats for entry in repeat.traffic):
        for key, value in _entry_values(entry):
            if value:
                values.setdefault(key, []).append(value)
    return values


def _entry_values(entry: EntryResult) -> Iterator[tuple[_Key, float | None]]:
    rate = "gbps" if entry.gbps else "ops_per_s"
    if not (entry.untested_flows or entry.errors):
        for metric in (rate, "p50_us", "p99_us", "completion_p50_us"):
            yield (entry.name, metric, None, None), metric_value(entry, metric)
    # A total would hide one port that has slowed.
    for source in entry.endpoints if len(entry.endpoints) > 1 else ():
        if not (source.untested_flows or source.errors):
            yield (entry.name, rate, source.host, source.rail), metric_value(source, rate)


def _search_samples(baseline: Results, results: Results) -> list[_Samples]:
    samples: dict[str, _Samples] = {}
    for one in results.searches:
        if one.found and one.complete:
            key = (one.search.entry, f"found_{one.search.low.unit}", None, None)
            old = [
                earlier.found
                for earlier in baseline.searches
                if earlier.found
                and earlier.complete
                and (earlier.name, earlier.point, earlier.search) == (one.name, one.point, one.search)
                and not unlike(
                    baseline.experiments[earlier.steps[0].experiment],
                    results.experiments[one.steps[0].experiment],
                )
            ]
            if old:
                fresh = _Samples(one.name, one.point, key, old, [])
                samples.setdefault(setting_key(one.name, one.point), fresh).new.append(one.found)
    return list(samples.values())


def _refused_searches(baseline: Results, results: Results) -> list[str]:
    compared = {setting_key(one.name, one.point) for one in _search_samples(baseline, results)}
    settings = dict.fromkeys(setting_key(one.name, one.point) for one in results.searches)
    return [
        f"{one}: both runs must find a rate with the same search" for one in settings if one not in compared
    ]


def _is_gross(samples: _Samples) -> bool:
    """Whether every new value is far worse than every old one."""
    metric = samples.key[1]
    high, low = (samples.new, samples.old) if is_worse(metric, 1) else (samples.old, samples.new)
    return metric in _GROSS_FACTORS and min(high) >= _GROSS_FACTORS[metric] * max(low)


def _change(samples: _Samples, alpha: float, tolerance: float) -> Change:
    entry, metric, host, rail = samples.key
    percent = percent_change(samples.old, samples.new)
    interval = change_interval(
        samples.old, samples.new, alpha, _BUCKET_NOISE if metric.endswith("_us") else 0
    )
    verdict: Literal["regression", "improvement", "unchanged", "unclear"]
    if abs(percent) < 100 * tolerance or percent == 0:
        verdict = "unchanged"
    elif _is_gross(samples):
        verdict = "regression"
    elif interval is None or interval[0] <= 0 <= interval[1]:
        verdict = "unclear"
    else:
        verdict = "regression" if is_worse(metric, percent) else "improvement"
    low, high = interval or (None, None)
    old, new = (geometric_mean(values) for values in (samples.old, samples.new))
    return Change(
        samples.name, samples.point, entry, metric, host, rail, old, new, percent, low, high, verdict
    )
