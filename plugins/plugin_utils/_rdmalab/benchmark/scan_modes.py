"""Settles `mode: auto`, so that journals and comparisons hold the mode that really ran."""

from __future__ import annotations

from dataclasses import replace

from ..model.benchmark import Benchmark, Entry, Experiment

_LONGEST_FULL_SCAN_S = 600
_LATENCY_S = 0.24  # Each step of a scan first times READs for about this long.


def with_scan_modes(benchmark: Benchmark, can_cover: bool) -> Benchmark:
    return replace(benchmark, experiments=tuple(_settled(one, can_cover) for one in benchmark.experiments))


def _settled(experiment: Experiment, can_cover: bool) -> Experiment:
    if not experiment.is_scan or experiment.traffic[0].mode != "auto":
        return experiment
    (entry,), placement = experiment.traffic, experiment.placement
    too_long = _full_scan_s(entry, placement.count or len(placement.hosts)) > _LONGEST_FULL_SCAN_S
    return replace(experiment, traffic=(replace(entry, mode="cover" if can_cover and too_long else "full"),))


def _full_scan_s(entry: Entry, hosts: int) -> float:
    step_s = _LATENCY_S + entry.delay_s + entry.warmup_s + (entry.duration_s or 0) + entry.cooldown_s
    return 2 * (hosts - 1 + hosts % 2) * step_s
