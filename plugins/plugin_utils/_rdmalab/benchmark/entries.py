"""From one item of `traffic` to an Entry."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, cast

from ..errors import RdmalabError
from ..model.benchmark import ATOMICS, Entry, Op
from ..model.patterns import TRAITS, Pattern, Traits
from ..text import listed
from .document import Node
from .entry_keys import ENTRY_KEYS, RIVALS, Size
from .experiment_keys import EXPERIMENT_KEYS
from .kinds import Context, by_field, read_keys

_ATOMIC_SIZE = (Size(8, 8),)
_MISPLACED = dict.fromkeys(EXPERIMENT_KEYS, "belongs to the experiment: move it out, beside `traffic`")
_MISPLACED["hosts"] += ", or use `from` and `to`"


def pattern_of(node: Node, context: Context) -> Pattern | None:
    """Return the pattern of an entry that has not been read yet, or None if it is misspelt."""
    pattern = node.get("pattern")
    if pattern is None:
        return "explicit" if node.get("flows") else "pairs"
    with contextlib.suppress(RdmalabError):
        return cast(Pattern, ENTRY_KEYS["pattern"].kind.read(pattern, context))
    return None


def applies(key: str, pattern: str | None) -> bool:
    patterns = ENTRY_KEYS[key].patterns
    return not patterns or pattern is None or pattern in patterns


def entry_names(nodes: Sequence[Node], context: Context) -> list[str]:
    """An entry with no name takes its pattern's: `pairs`, then `pairs-2`."""
    given = [str(node.get("name") or "").strip() for node in nodes]
    names: list[str] = []
    taken = Counter(given)
    for node, name in zip(nodes, given):
        base = pattern_of(node, context) or "traffic"
        unique = name or base
        while not name and taken[unique]:
            taken[base] += 1
            unique = f"{base}-{taken[base]}"
        taken[unique] += 1
        names.append(unique)
    return names


def read_entry(node: Node, name: str, inherited: Mapping[str, Any], context: Context) -> Entry:
    """`inherited` holds the experiment's values for the keys that an entry may leave to it."""
    pattern = pattern_of(node, context)
    with context.problems.all_or_nothing():
        values = {**inherited, **read_keys(node, ENTRY_KEYS, context, _MISPLACED)}
        for key, child in node.mapping().items():
            if key in values and child.value is not None:
                with context.problems.at(child.place):
                    _check_key(key, values, pattern)
    assert pattern is not None  # A misspelt one has just been reported.
    traits = TRAITS[pattern]
    if traits.pairing == "listed" and "flows" not in values:
        raise RdmalabError("the pattern `explicit` needs `flows`, such as [{from: node01, to: node02}]")
    if "count" not in values:
        values.setdefault("duration", traits.default_duration_s)
        values.setdefault("warmup", traits.default_warmup_s)
    if "dscp" in values:
        values["traffic_class"] = values.pop("dscp") * 4
    values.update(name=name, pattern=pattern, ops=_ops(values, traits))
    for key in ("op", "size"):
        values.pop(key, None)
    insists = values.get("setup") == "rdma_cm" and values.get("traffic_class") == 0
    return Entry(**by_field(values, ENTRY_KEYS), insists_on_class_0=insists)


def _check_key(key: str, values: Mapping[str, Any], pattern: Pattern | None) -> None:
    if not applies(key, pattern):
        patterns = listed(ENTRY_KEYS[key].patterns, most=10)
        raise RdmalabError(f"does not apply to the pattern `{pattern}`, only to {patterns}: remove it")
    if RIVALS.get(key, "") in values and key < RIVALS[key]:
        raise RdmalabError(f"`{key}` and `{RIVALS[key]}` set the same thing: keep one")
    if key == "algorithm" and pattern is not None:
        for algorithm in values[key]:
            if algorithm not in TRAITS[pattern].algorithms:
                raise RdmalabError(
                    f"`{pattern}` has no `{algorithm}`: use {' or '.join(TRAITS[pattern].algorithms)}"
                )
    if key == "rails" and len(set(values[key])) < len(values[key]):
        raise RdmalabError("lists a rail twice: for more traffic on a rail, raise `queue_pairs`")
    if key == "to_rails" and len(values[key]) != len(values.get("rails", ())):
        raise RdmalabError(
            "needs `rails` too, with as many items: the n-th of `rails` sends to the n-th of these"
        )
    if key == "size" and not _uses_entry_size(values):
        raise RdmalabError(
            "would have no effect, since every op has its own size or is an 8-byte atomic: remove it"
        )


def _op_items(values: Mapping[str, Any], default_op: str = "write") -> Sequence[Mapping[str, Any]]:
    return values.get("ops") or [{"op": values.get("op", default_op)}]


def _uses_entry_size(values: Mapping[str, Any]) -> bool:
    return any(
        "size" not in item and (item["op"] not in ATOMICS or values["size"] == _ATOMIC_SIZE)
        for item in _op_items(values)
    )


def _ops(values: Mapping[str, Any], traits: Traits) -> tuple[Op, ...]:
    entry_sizes = values.get("size", (Size(traits.default_size_bytes, traits.default_size_bytes),))
    ops = []
    for item in _op_items(values, traits.default_op):
        sizes = item.get("size", _ATOMIC_SIZE if item["op"] in ATOMICS else entry_sizes)
        if item["op"] in ATOMICS and sizes != _ATOMIC_SIZE:
            raise RdmalabError(f"`{item['op']}` is always 8 bytes: remove its `size`")
        # An op's sizes divide its weight between them, so they do not change its share of the mix.
        weight = item.get("weight", 1) / sum(size.weight for size in sizes)
        ops += [Op(item["op"], s.min_bytes, s.max_bytes, weight * s.weight, item.get("hosts")) for s in sizes]
    return tuple(ops)
