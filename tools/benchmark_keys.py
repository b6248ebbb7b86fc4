"""Regenerate docs/benchmark-keys.md from the schema: `python -m tools.benchmark_keys`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from plugins.plugin_utils._rdmalab.benchmark import (
    document,
    entry_keys,
    experiment_keys,
    kinds,
    sweeps,
    units,
)
from plugins.plugin_utils._rdmalab.forecast.preview import MAX_BUFFER_BYTES
from plugins.plugin_utils._rdmalab.model import benchmark as model
from plugins.plugin_utils._rdmalab.planning.flows import MAX_QUEUE_PAIRS
from plugins.plugin_utils._rdmalab.text_files import MAX_FILE_BYTES

PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmark-keys.md"

_INTRODUCTION = """\
# Keys of a benchmark file

<!-- Made by `python -m tools.benchmark_keys` from benchmark/entry_keys.py and experiment_keys.py. -->

[The benchmark file](benchmark-file.md) explains how these fit together, and how to write sizes, durations,
rates and hosts. A key that an entry's pattern does not take is an error.
"""
_SECTIONS: tuple[tuple[str, Mapping[str, kinds.Key], tuple[type, ...]], ...] = (
    ("## An experiment", experiment_keys.EXPERIMENT_KEYS, (model.Entry, model.Experiment)),
    ("### `hosts` as a mapping", experiment_keys.PLACEMENT_KEYS, (model.Placement,)),
    ("### `search`", experiment_keys.SEARCH_KEYS, (model.Search,)),
    ("### An item of `expect`", experiment_keys.EXPECTATION_KEYS, (model.Expectation,)),
    ("## A traffic entry\n\n### Who talks", entry_keys.WHO, (model.Entry,)),
    ("### What is sent", entry_keys.WHAT, (model.Entry,)),
    ("### When, and how fast", {**entry_keys.INHERITED, **entry_keys.LOAD}, (model.Entry,)),
    ("### How the engine runs", entry_keys.ENGINE, (model.Entry,)),
    ("### Verbs settings\n\nA `tcp` run lists those that it ignored.", entry_keys.VERBS, (model.Entry,)),
    ("### An item of `ops`", entry_keys.OP_KEYS, (model.Op,)),
    ("### An item of a weighted `size`", entry_keys.SIZE_KEYS, ()),
    ("### An item of `flows`", entry_keys.FLOW_KEYS, (model.ExplicitFlow,)),
    ("### `burst`", entry_keys.BURST_KEYS, (model.Burst,)),
)


def render() -> str:
    tables = [f"{heading}\n\n{_table(keys, models)}" for heading, keys, models in _SECTIONS]
    return "\n".join([_INTRODUCTION, *tables, _metrics(), _limits()])


def _table(keys: Mapping[str, kinds.Key], models: tuple[type, ...]) -> str:
    rows = [
        f"| `{key.name}` | {key.kind.describe} | {_default(key, models)} | {key.meaning}{_patterns(key)} |\n"
        for key in keys.values()
    ]
    return "| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n" + "".join(rows)


def _default(key: kinds.Key, models: tuple[type, ...]) -> str:
    if key.required or key.default:
        return key.default or "required"
    defaults = {field.name: field.default for kind in models for field in dataclasses.fields(kind)}
    value = defaults.get(key.field or key.name)
    if isinstance(value, (bool, str)):
        return f"`{str(value).lower()}`"
    if isinstance(value, (int, float)):
        return units.format_duration(value) if key.field.endswith("_s") else str(value)
    return ""


def _patterns(key: kinds.Key) -> str:
    others = [pattern for pattern in get_args(model.Pattern) if pattern not in key.patterns]
    if not key.patterns:
        return ""
    return (
        f" Not for {_code(others)}."
        if len(others) < len(key.patterns)
        else f" Only for {_code(key.patterns)}."
    )


def _metrics() -> str:
    return (
        "## Metrics for `expect`\n\n"
        f"Of a flow, an endpoint, a host or the total: {_code(model.FLOW_METRICS)}.\n\n"
        f"Of the entry as a whole: {_code(model.ENTRY_METRICS)}.\n\n"
        "Of a port, a host or the total: `counters.NAME`, such as `counters.link_downed`.\n\n"
        "[Reading results](results.md) defines them.\n"
    )


def _limits() -> str:
    limits = {
        "Size of a file": units.format_size(MAX_FILE_BYTES),
        "Nesting": f"{document.MAX_NESTING} levels",
        "Values, counting what YAML aliases repeat": f"{document.MAX_VALUES:,}",
        "Points of one sweep": f"{sweeps.MAX_POINTS:,}",
        "Experiments, counting points, repeats and racks": f"{experiment_keys.MAX_EXPERIMENTS:,}",
        "Queue pairs in an experiment, over all its flows": f"{MAX_QUEUE_PAIRS:,}, and what each device allows",
        "Buffers on a host": f"Its free memory, which `--check` takes to be {MAX_BUFFER_BYTES >> 30:,} GiB",
        "Any duration": f"{kinds.MAX_DURATION_S // 86400} days",
    }
    rows = "".join(f"| {name} | {limit} |\n" for name, limit in limits.items())
    return f"## Limits\n\n| What | At most |\n| --- | --- |\n{rows}"


def _code(names: tuple[str, ...] | list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
