"""The limits under `expect`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import RdmalabError
from ..model.benchmark import COUNTERS, ENTRY_METRICS, METRICS, Entry, Expectation, Limit
from ..model.counter_names import counter_kind
from ..text import listed
from . import units
from .document import Node
from .experiment_keys import EXPECTATION_KEYS
from .kinds import Context, choice, section
from .problems import suggest
from .sweeps import Axis, expand_values, point_value

_RELATIVE = re.compile(r"(?:(.+?%)\s*(?:of\s+)?(?:the\s+)?)?([a-z]+)", re.IGNORECASE)
_REFERENCE = choice("link", "median", "baseline", "idle")


@dataclass(frozen=True)
class Rule:
    """An item of `expect`, before it is matched to sweep points."""

    place: str
    entry: str | None  # None: every entry that has the metric.
    metric: str
    limits: dict[str, Any]  # Fields of Expectation.
    where: dict[str, list[Any]]

    def expectations(self, traffic: Sequence[Entry], point: Mapping[str, Any]) -> list[Expectation]:
        if any(point.get(path) not in values for path, values in self.where.items()):
            return []
        if self.metric.startswith(COUNTERS):
            return [Expectation(traffic[0].name, self.metric, **self.limits)]
        names = [e.name for e in traffic if self.entry in (None, e.name) and _has_metric(e, self.metric)]
        if not names:
            raise RdmalabError(
                f"this traffic has no `{self.metric}`: collectives have `algorithm_gbps` and `bus_gbps`, and "
                "they and bursts have completion times"
            )
        return [Expectation(name, self.metric, **self.limits) for name in names]


def read_rules(expect: Node, names: Sequence[str], axes: Sequence[Axis], context: Context) -> list[Rule]:
    rules = []
    for path, node in expect.mapping().items():
        with context.problems.at(node.place):
            entry, metric = _split_path(path, names)
            for item in node.items() if node.value is not None else ():
                with context.problems.at(item.place):
                    rules.append(_read_rule(item, entry, metric, axes, context))
    return rules


def _has_metric(entry: Entry, metric: str) -> bool:
    if metric in ("algorithm_gbps", "bus_gbps"):
        return entry.traits.is_collective
    return not metric.startswith("completion_") or entry.traits.is_collective or entry.burst is not None


def _split_path(path: str, names: Sequence[str]) -> tuple[str | None, str]:
    entry = max((name for name in names if path.startswith(f"{name}.")), key=len, default=None)
    written = path.removeprefix(f"{entry}.")
    # results.json spells p99_9_us as latency_us.p99_9, and people write p99.9_us.
    metric = re.sub(r"(?<=[0-9])\.(?=[0-9])", "_", re.sub(r"^latency_us\.(.+)", r"\1_us", written))
    if metric in METRICS:
        return entry, metric
    if path.startswith(COUNTERS):
        if counter_kind(path.removeprefix(COUNTERS)) is None:
            raise RdmalabError(
                f"{path.removeprefix(COUNTERS)!r} is not a counter that is read. Name one as its driver does, "
                "such as counters.link_downed, counters.symbol_error or counters.out_of_sequence"
            )
        return None, path
    if written.startswith(COUNTERS):
        raise RdmalabError(f"a port's counters belong to no one entry: write {written}")
    if entry is None and "." in metric:
        name = path.split(".", maxsplit=1)[0]
        raise RdmalabError(f"no entry is named {name!r}: {suggest(name, names, 'entries')}")
    if written in names:
        raise RdmalabError(f"name a metric too, as in {written}.gbps")
    raise RdmalabError(f"unknown metric {written!r}: {suggest(metric, METRICS, 'metrics')}")


def _read_rule(node: Node, entry: str | None, metric: str, axes: Sequence[Axis], context: Context) -> Rule:
    if isinstance(node.value, str):
        raise RdmalabError(f"say which way the limit goes: {{min: {node.text()}}} or {{max: {node.text()}}}")
    values = section("", EXPECTATION_KEYS).read(node, context)
    where = _read_where(values.pop("where"), axes, context) if "where" in values else {}
    bounds = [key for key in ("min", "max") if key in values]
    if not bounds:
        raise RdmalabError("sets no limit: add `min` or `max`")
    limits = context.each(
        [values[key] for key in bounds], lambda bound, _: _read_limit(bound, metric, context)
    )
    if limits[0].percent_of == limits[-1].percent_of and limits[0].value > limits[-1].value:
        raise RdmalabError("`min` is above `max`, so nothing can pass")
    if metric in ENTRY_METRICS and values.setdefault("per", "total") != "total":
        raise RdmalabError(f"`{metric}` belongs to the entry as a whole: remove `per`")
    return Rule(node.place, entry, metric, {**values, **dict(zip(bounds, limits))}, where)


def _read_limit(node: Node, metric: str, context: Context) -> Limit:
    match = _RELATIVE.fullmatch(node.text())
    if not match:
        return Limit(_read_amount(node.text(), metric))
    if metric.startswith(COUNTERS):
        raise RdmalabError("the limit of a counter is a number, as in {max: 0}")
    reference = _REFERENCE.read(Node(match[2], node.place), context)
    if reference == "link" and not metric.endswith("gbps"):
        raise RdmalabError(
            f"a link has no `{metric}`: give a number, or a percentage of median, baseline or idle"
        )
    return Limit(units.parse_percentage(match[1] or 100), reference)


def _read_amount(text: str, metric: str) -> float:
    if metric == "loss_percent":
        return units.parse_number(text.removesuffix("%"))
    if text.endswith("%") and not metric.startswith(COUNTERS):
        raise RdmalabError(f"{text} of what? Write `{text} of link`, `of median`, `of baseline` or `of idle`")
    if metric.endswith("_us"):
        return round(units.parse_duration(text, bare_unit="us") * 1e6, 6)
    if metric == "bytes":
        return units.parse_size(text)
    if metric.endswith(("gbps", "ops_per_s")) and not text[-1].isdigit():
        rate = units.parse_rate(text)
        if not metric.endswith(rate.unit):
            raise RdmalabError(f"{text} is not in the unit of `{metric}`")
        return rate.value
    return units.parse_number(text)


def _read_where(node: Node, axes: Sequence[Axis], context: Context) -> dict[str, list[Any]]:
    where = {}
    with context.problems.all_or_nothing(), context.problems.at(node.place):
        for path, child in node.mapping().items():
            with context.problems.at(child.place):
                where[path] = _read_condition(path, child, axes, context)
    return where


def _read_condition(path: str, node: Node, axes: Sequence[Axis], context: Context) -> list[Any]:
    """A condition that no point meets is refused: the limit would pass without being checked."""
    axis = next((axis for axis in axes if axis.path == path), None)
    if axis is None:
        raise RdmalabError(f"is not swept: {suggest(path, [axis.path for axis in axes], 'swept keys')}")
    kind = axis.target.kind
    values = [point_value(value, kind, context) for value in expand_values(node, kind, context)]
    if not any(point in values for _, point in axis.values):
        swept = listed([str(value) for value, _ in axis.values], most=12)
        raise RdmalabError(f"no sweep point has {node}: the values are {swept}")
    return values
