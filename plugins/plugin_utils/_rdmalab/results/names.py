"""How findings and reports name experiments, sweep points and flows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..benchmark.units import format_size
from ..model.results import ExperimentResult, FlowResult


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
