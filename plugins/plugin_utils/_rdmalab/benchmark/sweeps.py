"""The axes of a sweep, and the values along them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import RdmalabError
from ..model.benchmark import Rate
from .document import Node
from .entry_keys import Size
from .kinds import Context, ValueKind, split_commas
from .settings import Target, flatten, resolve
from .units import format_rate

MAX_POINTS = 10_000

_RANGE = re.compile(r"(.+?)\.\.(.+?)(?:\s+step\s+(.+))?", re.IGNORECASE)


@dataclass(frozen=True)
class Axis:
    path: str
    target: Target
    values: tuple[tuple[Node, Any], ...]  # Each as written, and as `point` shows it.


def read_axes(experiment: Node, context: Context) -> list[Axis]:
    sweep = experiment.get("sweep")
    if sweep is None:
        return []
    axes: list[Axis] = []
    with context.problems.all_or_nothing(), context.problems.at(sweep.place):
        for path, node in flatten(sweep.mapping()).items():
            with context.problems.at(node.place):
                if node.value is not None:
                    axes.append(_read_axis(path, node, resolve(path, experiment, context), axes, context))
        points = math.prod(len(axis.values) for axis in axes)
        if points > MAX_POINTS:
            raise RdmalabError(f"has {points:,} points, and the limit is {MAX_POINTS:,}: sweep fewer values")
    return axes


def covers(targets: Sequence[Target], swept: Target) -> bool:
    """Whether setting `targets` leaves nothing for a sweep of `swept` to change."""
    slots = {slot for target in targets for slot in target.slots()}
    return all(any(slot[:end] in slots for end in range(2, len(slot) + 1)) for slot in swept.slots())


def point_value(node: Node, kind: ValueKind, context: Context) -> Any:
    """Return a number where the value is one (bytes, seconds, Gb/s or ops/s), else its text."""
    if node.value is None:
        return None
    value = _simplest(kind.read(node, context))
    if isinstance(value, Rate):
        return value.value
    return value if isinstance(value, (int, float, str)) else str(node)


def expand_values(node: Node, kind: ValueKind, context: Context) -> list[Node]:
    if kind.plural:
        return node.items()
    if isinstance(node.value, str) and re.search(r"[0-9],[0-9]{3}(?![0-9])", node.value):
        raise RdmalabError(f"{node.value!r} could be one number or several: write a list, as in [64, 128]")
    spans = context.each(split_commas(node), lambda item, _: _expand_range(item, kind, context))
    return [value for span in spans for value in span]


def _read_axis(path: str, node: Node, target: Target, earlier: Sequence[Axis], context: Context) -> Axis:
    if target.keys[0] in ("sweep", "name"):
        raise RdmalabError("cannot be swept: list the variants under `experiments`")
    for axis in earlier:
        if axis.target.slots() & target.slots():
            raise RdmalabError(f"sets the same thing as `{axis.path}`: keep one")
    nodes = expand_values(node, target.kind, context)
    points = context.each(nodes, lambda value, _: point_value(value, target.kind, context))
    read = [target.kind.read(value, context) for value in nodes if value.value is not None]
    if len({rate.unit for rate in read if isinstance(rate, Rate)}) > 1:
        raise RdmalabError("mixes Gb/s with operations a second: use one unit in a sweep")
    values = {point: (value, point) for value, point in zip(nodes, points)}
    if len(values) < len(nodes):
        context.problems.warn(
            node.place, "lists a value twice, and runs it once: for more runs, use `repeats`"
        )
    return Axis(path, target, tuple(values.values()))


def _simplest(value: Any) -> Any:
    if isinstance(value, tuple) and len(value) == 1:
        value = value[0]
    return value.min_bytes if isinstance(value, Size) and value.min_bytes == value.max_bytes else value


def _expand_range(node: Node, kind: ValueKind, context: Context) -> list[Node]:
    """A range doubles, or rises by its step. Both of its ends are run."""
    match = _RANGE.fullmatch(node.value.strip()) if isinstance(node.value, str) else None
    if not match:
        return [node]
    parts = [_simplest(kind.read(Node(part, node.place), context)) for part in match.groups() if part]
    units = {part.unit if isinstance(part, Rate) else type(part) for part in parts}
    if len(units) > 1 or not units <= {int, float, "gbps", "ops_per_s"}:
        raise RdmalabError(f"{match[0]!r} is not a range of numbers in one unit: list the values")
    numbers = _numbers(*(part.value if isinstance(part, Rate) else part for part in parts))
    if isinstance(parts[0], Rate):
        return [Node(format_rate(Rate(number, parts[0].unit)), node.place) for number in numbers]
    # Durations are the only other values that are not whole numbers.
    return [Node(f"{n:.12g}s" if isinstance(n, float) else str(n), node.place) for n in numbers]


def _numbers(first: float, last: float, step: float | None = None) -> list[float]:
    if last < first:
        raise RdmalabError("the range runs backwards: put the lower end first")
    if step == 0 or (step is None and first == 0):
        raise RdmalabError(
            "the range never rises: start above zero to double, or give a step, as in 0..7 step 1"
        )
    if step and (last - first) / step >= MAX_POINTS:
        raise RdmalabError(f"has more than {MAX_POINTS:,} points: take larger steps")
    numbers = [first]
    while numbers[-1] < last and not math.isclose(numbers[-1], last, rel_tol=1e-12):
        numbers.append(first + step * len(numbers) if step else numbers[-1] * 2)
    return [*numbers[:-1], last]
