"""Puts a scan's real mode in the place of `auto`, so that results and comparisons hold the mode that ran."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from ..model.benchmark import Benchmark

ScanMode = Literal["quick", "full", "cover", "auto"]


def unsettled_scans(benchmark: Benchmark) -> list[int]:
    return [
        index
        for index, one in enumerate(benchmark.experiments)
        if one.is_scan and one.traffic[0].mode == "auto"
    ]


def with_scan_modes(benchmark: Benchmark, modes: Mapping[int, ScanMode]) -> Benchmark:
    """`modes` is by the experiment's index."""
    experiments = (
        replace(one, traffic=(replace(one.traffic[0], mode=modes[index]),)) if index in modes else one
        for index, one in enumerate(benchmark.experiments)
    )
    return replace(benchmark, experiments=tuple(experiments))
