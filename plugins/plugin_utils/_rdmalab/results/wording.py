"""How findings and reports spell numbers, lists and the names of things."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..benchmark.units import format_size
from .model import ExperimentResult, FlowResult


def number(value: float | None) -> str:
    """About four significant digits, and never an exponent."""
    if value is None:
        return "-"
    size = abs(value)
    if size >= 1000 or size == 0:
        return f"{value:,.0f}"
    if size < 0.001:
        return f"{value:.9f}".rstrip("0").rstrip(".") if size < 0.00001 else f"{value:.6f}"
    return f"{value:.{1 if size >= 100 else 2 if size >= 1 else 3 if size >= 0.1 else 4}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 4) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"


def value_name(key: str, value: object) -> str:
    """A swept key's value."""
    return format_size(value) if key.endswith("size") and isinstance(value, int) else str(value)


def point_name(point: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value_name(key, value)}" for key, value in point.items())


def setting_name(name: str, point: Mapping[str, Any]) -> str:
    """Names all the repeats of one sweep point."""
    return f"{name} [{point_name(point)}]" if point else name


def experiment_name(experiment: ExperimentResult) -> str:
    name = setting_name(experiment.name, experiment.point)
    return f"{name} repeat {experiment.repeat}" if experiment.repeat else name


def flow_name(flow: FlowResult) -> str:
    if flow.rail == flow.to_rail:
        return f"{flow.from_} -> {flow.to} rail {flow.rail}"
    return f"{flow.from_} rail {flow.rail} -> {flow.to} rail {flow.to_rail}"
