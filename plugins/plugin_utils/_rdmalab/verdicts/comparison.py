"""A run against its baseline: each change with its interval, and a regression only beyond the noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any, Literal, Optional

from ..model.findings import MOST_EVIDENCE, Finding
from ..model.results import Change, Comparison, EntryResult, ExperimentResult, Results
from ..results.metrics import metric_value
from ..results.names import setting_name
from ..text import counted, listed, number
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


def comparison_findings(comparison: Comparison, results: Results) -> list[Finding]:
    findings = []
    regressions: dict[tuple[str, str], list[Change]] = {}
    for change in comparison.changes:
        if change.verdict == "regression":
            regressions.setdefault((setting_key(change.name, change.point), change.entry), []).append(change)
    for (setting, _), changes in regressions.items():
        places = [
            index
            for index, one in enumerate(results.experiments)
            if setting_key(one.name, one.point) == setting
        ]
        findings.append(
            Finding(
                "regression",
                "error",
                f"Regression{'' if places else f' in {setting}'}: {describe_change(changes[0])}.",
                hosts=tuple(dict.fromkeys(change.host for change in changes if change.host)),
                evidence=tuple(describe_change(change) for change in changes[1 : 1 + MOST_EVIDENCE]),
                experiment=places[0] if places else None,
                also_in=tuple(places[1:]),
            )
        )
    return findings + _doubts(comparison)


def baseline_warnings(baseline: Results, results: Results, passed_over: str | None) -> list[Finding]:
    """Why the baseline may not be the yardstick that the user had in mind."""
    messages = []
    if passed_over:
        messages.append(
            f"The latest run did not pass, so this run was compared with that run's own baseline. To accept "
            f"its numbers as the new normal, set rdmalab_baseline to {passed_over}."
        )
    if baseline.status != "passed":
        messages.append(
            f"The baseline did not pass (its status is {baseline.status}), so matching it proves little. "
            "Use `latest_passed` as the baseline."
        )
    if others := sorted({*baseline.followers} ^ {*results.followers}):
        messages.append(
            f"The baseline is of other hosts: only one of the two runs has {listed(others)}. A change may "
            "come from that."
        )
    return [Finding("comparison", "warning", message) for message in messages]


def describe_change(change: Change) -> str:
    return (
        f"{change_name(change)} went from {number(change.baseline)} to {number(change.value)}, "
        f"{change.percent:+.1f}% ({describe_interval(change)})"
    )


def change_name(change: Change) -> str:
    return f"{change.entry}.{change.metric}" + (
        f" of {change.host} rail {change.rail}" if change.host else ""
    )


def describe_interval(change: Change) -> str:
    if change.low_percent is None or change.high_percent is None:
        return "no repeats"
    return f"{change.low_percent:+.1f}% to " + (
        f"{change.high_percent:+.1f}%" if change.high_percent < 1000 else "any"
    )


def is_worse(metric: str, percent: float) -> bool:
    return percent > 0 if metric.endswith("_us") else percent < 0


def _doubts(comparison: Comparison) -> list[Finding]:
    findings = []
    if comparison.refused or not comparison.changes:
        reasons = comparison.refused or ("no experiment has numbers in both runs",)
        message = f"Not compared with the baseline: {listed(reasons, 2)}. Compare runs of one benchmark."
        evidence = reasons[1 : 1 + MOST_EVIDENCE] if len(reasons) > 2 else ()
        findings.append(Finding("comparison", "error", message, evidence=evidence, verdict="error"))
    worse = [
        one for one in comparison.changes if one.verdict == "unclear" and is_worse(one.metric, one.percent)
    ]
    if worse:
        message = (
            f"{counted(len(worse), 'metric')} got worse by more than {comparison.tolerance_percent:g}%, but "
            "that cannot be told from noise. Give both runs more `repeats`."
        )
        evidence = tuple(
            f"{setting_name(one.name, one.point)}: {describe_change(one)}" for one in worse[:MOST_EVIDENCE]
        )
        findings.append(Finding("comparison", "warning", message, evidence=evidence))
    elif any(change.low_percent is None for change in comparison.changes):
        message = (
            "Without `repeats` the noise is unknown, "
            "so only a gross change, such as half the rate, is a regression."
        )
        findings.append(Finding("comparison", "warning", message))
    return findings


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
