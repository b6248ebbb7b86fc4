"""Keys that are set from outside their place in the file: by rdmalab_set, rdmalab_defaults or a sweep."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import RdmalabError
from ..text import listed
from .document import Node, from_plain, from_yaml
from .entries import applies, entry_names, pattern_of
from .entry_keys import ENTRY_KEYS, INHERITED, RIVALS
from .experiment_keys import EXPECTATION_KEYS, EXPERIMENT_KEYS
from .kinds import Context, Key, ValueKind, suggest_key, unread
from .problems import Problems, suggest

_ALL_KEYS = {**EXPERIMENT_KEYS, **ENTRY_KEYS}
# A comma or space ends a value only before another `key=`, so `rails=0,1,size=8` has two settings.
_NEXT_SETTING = re.compile(r"[,;\s]+(?=[^\s,;=\[\]{}]+\s*=)")


class UnknownEntryError(RdmalabError):
    """The path starts with an entry that this experiment lacks, though another may have it."""


@dataclass(frozen=True)
class Target:
    """What a path such as `load.burst.degree` refers to."""

    entries: tuple[int, ...] | None  # None: the experiment itself.
    keys: tuple[str, ...]
    kind: ValueKind
    bare: bool = False  # No entry was named, so it is for every entry that can use it.

    def slots(self) -> set[tuple[object, ...]]:
        """Return paths that are equal, or one the start of the other, when two targets collide."""
        first = min(self.keys[0], RIVALS.get(self.keys[0], self.keys[0]))
        return {(entry, first, *self.keys[1:]) for entry in self.entries or (None,)}


def read_settings(given: object, origin: str, problems: Problems) -> dict[str, Node]:
    """Accept a mapping, its JSON or YAML text, `key=value,key=value`, or a list of those."""
    if isinstance(given, (list, tuple)):
        return {k: v for item in given for k, v in read_settings(item, origin, problems).items()}
    settings: dict[str, Node] = {}
    with problems.at(origin):
        if isinstance(given, Mapping):
            settings = from_plain(given, origin).mapping()
        elif str(given).lstrip().startswith("{"):
            settings = from_yaml(str(given), origin, problems, numbered=False).mapping()
        elif given is not None and str(given).strip():
            settings = _read_assignments(str(given).strip(" \t\r\n,;"), origin, problems)
    return settings


def _read_assignments(text: str, origin: str, problems: Problems) -> dict[str, Node]:
    settings: dict[str, Node] = {}
    for assignment in _NEXT_SETTING.split(text):
        path, equals, value = (part.strip() for part in assignment.partition("="))
        place = f"{origin}: {path}"
        if not equals:
            problems.error(origin, f"{assignment!r} is not key=value, as in size=4KiB,load.rate=10Gb/s")
        elif path in settings:
            problems.error(place, "is set twice: keep one")
        elif value[:1] in ("[", "{", "'", '"') or value == "null":
            parsed = from_yaml(f"[{value}]", place, problems, numbered=False).items()
            settings[path] = Node(parsed[0].value if len(parsed) == 1 else parsed, place)
        else:
            settings[path] = Node(value, place)
    return settings


def flatten(settings: Mapping[str, Node]) -> dict[str, Node]:
    """Turn `load: {rate: 1Gb/s}` into `load.rate: 1Gb/s`."""
    flat = {}
    for path, node in settings.items():
        if isinstance(node.value, dict) and node.value and "." not in path and path not in _ALL_KEYS:
            flat.update({f"{path}.{key}": child for key, child in node.value.items()})
        else:
            flat[path] = node
    return flat


def traffic_of(experiment: Node) -> list[Node]:
    traffic = experiment.get("traffic")
    return list(traffic.items()) if traffic and traffic.value else []


def resolve(path: str, experiment: Node, context: Context) -> Target:
    names = entry_names(traffic_of(experiment), context)
    for index, name in sorted(enumerate(names), key=lambda item: -len(item[1])):
        words = path.removeprefix(f"{name}.").split(".")
        if path.startswith(f"{name}.") and (words[0] in ENTRY_KEYS or name not in _ALL_KEYS):
            return Target((index,), *_descend(words, ENTRY_KEYS))
    words = path.split(".")
    if words[0] in EXPERIMENT_KEYS and words[0] not in INHERITED:
        return Target(None, *_descend(words, EXPERIMENT_KEYS))
    if words[0] not in ENTRY_KEYS and words[-1] in ENTRY_KEYS:
        raise UnknownEntryError(f"no entry is named {words[0]!r}: {suggest(words[0], names, 'entries')}")
    return Target(tuple(range(len(names))), *_descend(words, _ALL_KEYS), bare=True)


def _descend(words: Sequence[str], keys: Mapping[str, Key]) -> tuple[tuple[str, ...], ValueKind]:
    name, rest = words[0], list(words[1:])
    if name not in keys:
        raise RdmalabError(f"unknown key {name!r}: {suggest_key(name, keys)}")
    kind = keys[name].kind
    if not rest:
        return (name,), kind
    if name in ("sweep", "expect", "cpus"):  # Their own keys have dots in them.
        last = [rest.pop()] if name == "expect" and rest[-1] in EXPECTATION_KEYS else []
        return (name, ".".join(rest), *last), unread("")
    index = [rest.pop(0)] if name in ("ops", "flows") and re.fullmatch("[0-9]{1,9}", rest[0]) else []
    if name in ("ops", "flows") and not (index and rest):
        raise RdmalabError(
            f"`{name}` is a list: name an item from 0 and its key, as in {name}.0.{next(iter(kind.keys))}"
        )
    if not kind.keys or name == "size":
        raise RdmalabError(f"`{name}` has no keys inside it: set it as a whole")
    inner, kind = _descend(rest, kind.keys)
    return (name, *index, *inner), kind


def assign(experiment: Node, target: Target, value: Node, context: Context) -> Node | None:
    """Return the experiment with the value set, or None if it is bare and no entry's pattern takes it."""
    if target.entries is None:
        return _put(experiment, target.keys, value)
    traffic, key = traffic_of(experiment), target.keys[0]
    chosen = [i for i in target.entries if not target.bare or applies(key, pattern_of(traffic[i], context))]
    if not chosen:
        return None
    if len(chosen) < len(target.entries):
        skipped = [name for i, name in enumerate(entry_names(traffic, context)) if i not in chosen]
        context.problems.warn(value.place, f"does not apply to the pattern of {listed(skipped)}")
    for index in chosen:
        traffic[index] = _put(_make_way(traffic[index], target.keys), target.keys, value)
    if target.bare and key in INHERITED:
        experiment = _without(experiment, key)
    return _with_traffic(experiment, traffic)


def assign_default(experiment: Node, target: Target, value: Node, context: Context) -> Node:
    """Set the value wherever the benchmark says nothing about it, and it can have an effect."""
    if target.entries is None:
        return _put(experiment, target.keys, value) if _lacks(experiment, target.keys) else experiment
    traffic, key = traffic_of(experiment), target.keys[0]
    if key in INHERITED and experiment.get(key):
        return experiment
    for index in target.entries:
        if _lacks(traffic[index], target.keys) and _takes_default(traffic[index], key, context):
            traffic[index] = _put(traffic[index], target.keys, value)
    return _with_traffic(experiment, traffic) if traffic else experiment


def _lacks(node: Node, keys: Sequence[str]) -> bool:
    child = node.get(keys[0])
    if len(keys) == 1:
        return child is None
    # A default for `burst.rest` must not turn a steady incast into bursts.
    return keys[0] in ("sweep", "expect") if child is None else _lacks(child, keys[1:])


def _takes_default(entry: Node, key: str, context: Context) -> bool:
    if not applies(key, pattern_of(entry, context)) or entry.get(RIVALS.get(key, "")):
        return False
    if key in ("duration", "warmup"):
        return not entry.get("count")
    if key == "size":
        ops = entry.get("ops") or entry.get("op")
        return not ops or not ops.value or any(_takes_size(op) for op in ops.items())
    return key != "rate" or not entry.get("burst")


def _takes_size(op: Node) -> bool:
    return not op.get("size") and not str(op.get("op") or op).lower().startswith(("fetch", "compare"))


def _make_way(entry: Node, keys: tuple[str, ...]) -> Node:
    """Remove whatever would contradict or hide the key that is about to be set."""
    entry = _without(entry, RIVALS.get(keys[0], ""))
    if keys == ("pinning",):
        return _without(entry, "cpus")
    holder = {"size": "ops", "queue_pairs": "flows"}.get(keys[0], "")
    items = entry.get(holder)
    if items and items.value:
        return _put(entry, (holder,), Node([_without(item, keys[0]) for item in items.items()], items.place))
    return entry


def _without(node: Node, key: str) -> Node:
    if not isinstance(node.value, dict):
        return node
    return Node({name: child for name, child in node.value.items() if name != key}, node.place)


def _with_traffic(experiment: Node, traffic: list[Node]) -> Node:
    return _put(experiment, ("traffic",), Node(traffic, experiment.mapping()["traffic"].place))


def _put(node: Node, keys: Sequence[str], value: Node) -> Node:
    if not keys:
        return value
    key, rest = keys[0], keys[1:]
    if key.isdigit() and rest:
        items = list(node.items()) if node.value else []
        if int(key) >= len(items):
            raise RdmalabError(f"there is no item {key}: the list has {len(items)}, numbered from 0")
        item = items[int(key)]
        items[int(key)] = _put(_spelt_out(item, "op"), rest, value)
        return Node(items, node.place)
    child = node.get(key) or Node({}, value.place)
    if key == "hosts":
        child = _spelt_out(child, "among")
    elif key == "burst" and isinstance(child.value, str):
        child = Node({}, child.place)
    return Node({**node.mapping(), key: _put(child, rest, value)}, node.place)


def _spelt_out(node: Node, key: str) -> Node:
    """Return the mapping that a short form stands for."""
    return node if isinstance(node.value, dict) else Node({key: node}, node.place)
