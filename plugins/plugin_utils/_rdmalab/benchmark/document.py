"""YAML, JSON or a mapping, as a tree that remembers where each value was written.

Scalars stay text until their key says how to read them. So YAML 1.1 never gets to turn the host `no`
into false, `010` into 8, or `1:30` into 90.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Union

import yaml

from ..errors import RdmalabError
from .problems import Problems

MAX_NESTING = 20
MAX_VALUES = 500_000

_NULLS = ("~", "null", "Null", "NULL")
_ESCAPED_PAIR = re.compile(r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_QUOTE_PATTERNS = "put quotes round a host pattern that has [ ] in it or starts with *, ! or &"


@dataclass(frozen=True)
class Node:
    value: Union[str, list[Node], dict[str, Node], None]  # None is an explicit null: as if left out.
    place: str

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise RdmalabError(f"expected a single value, found {self._shape()}")
        if not self.value.strip():
            raise RdmalabError("has no value: give it one, or remove it")
        return self.value.strip()

    def mapping(self) -> dict[str, Node]:
        if not isinstance(self.value, dict):
            raise RdmalabError(f"expected `key: value` pairs, found {self._shape()}")
        return self.value

    def items(self) -> list[Node]:
        """Return a list's items. Anything else is short for a list of one."""
        if self.value in ([], ""):
            raise RdmalabError("is empty: give it a value, or remove it")
        return self.value if isinstance(self.value, list) else [self]

    def get(self, key: str) -> Node | None:
        child = self.value.get(key) if isinstance(self.value, dict) else None
        return None if child is None or child.value is None else child

    def __str__(self) -> str:
        if isinstance(self.value, list):
            return "[" + ", ".join(map(str, self.value)) + "]"
        if isinstance(self.value, dict):
            return "{" + ", ".join(f"{key}: {child}" for key, child in self.value.items()) + "}"
        return "null" if self.value is None else self.value

    def _shape(self) -> str:
        if not self.value and not isinstance(self.value, (list, dict)):
            return "nothing"
        return {list: "a list", dict: "a mapping"}.get(type(self.value), repr(str(self)[:60]))


def from_plain(plain: object, origin: str, path: str = "", depth: int = 0) -> Node:
    """Wrap values that something else has parsed, such as an Ansible variable."""
    place = _place(origin, path)
    if depth > MAX_NESTING:
        raise RdmalabError(f"{place}: nested more than {MAX_NESTING} deep")
    if isinstance(plain, Mapping):
        children = {str(k): from_plain(v, origin, _child(path, str(k)), depth + 1) for k, v in plain.items()}
        return Node(children, place)
    if isinstance(plain, (list, tuple)):
        return Node([from_plain(v, origin, f"{path}[{i}]", depth + 1) for i, v in enumerate(plain)], place)
    if isinstance(plain, bool):
        return Node(str(plain).lower(), place)
    return Node(None if plain is None else str(plain), place)


def from_yaml(text: str, origin: str, problems: Problems, *, numbered: bool = True) -> Node:
    """Parse YAML or JSON. A duplicate key is noted in `problems`; broken syntax raises RdmalabError."""
    if text.lstrip().startswith("{"):
        # JSON may be indented with tabs and may escape a character in two halves. YAML may do neither.
        text = _ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text.replace("\t", " "))
    try:
        return _Composer(yaml.parse(text, Loader=_LOADER), origin, numbered, problems).document()
    except yaml.MarkedYAMLError as error:
        raise RdmalabError(_describe_syntax(error, text, origin)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise RdmalabError(f"{origin}: not YAML or JSON text: {str(error).splitlines()[0]}") from None


class _Composer:
    """Builds Nodes from the parser's events, which lets it refuse a huge document before building it."""

    def __init__(self, events: Iterator[Any], origin: str, numbered: bool, problems: Problems) -> None:
        self._events = events
        self._origin = origin
        self._numbered = numbered
        self._problems = problems
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # With its count of values, and its height.
        self._values = 0

    def document(self) -> Node:
        roots = [self._node(event, "", 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        roots = [root for root in roots if root.value not in ("", None)]
        if not roots:
            raise RdmalabError(f"{self._origin}: is empty: a benchmark needs `traffic`")
        if len(roots) > 1:
            raise RdmalabError(f"{roots[1].place}: a second YAML document: list both under `experiments`")
        return roots[0]

    def _node(self, event: Any, path: str, depth: int, key_event: Any = None) -> Node:
        place = self._place(key_event or event, path)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise RdmalabError(f"{place}: no anchor is named {event.anchor!r}: {_QUOTE_PATTERNS}")
            node, values, height = self._anchors[event.anchor]
            self._grow(values, depth + height, place)
            return node
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool|seq|map)", event.tag):
            raise RdmalabError(f"{place}: YAML reads {event.tag!r} as a tag: {_QUOTE_PATTERNS}")
        before = self._values
        self._grow(1, depth, place)
        node = Node(self._value(event, path, depth), place)
        if event.anchor:
            self._anchors[event.anchor] = (node, self._values - before, _height(node))
        return node

    def _value(self, event: Any, path: str, depth: int) -> str | list[Node] | dict[str, Node] | None:
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(path, depth)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._node(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(self._until_end())]
        return None if not event.style and event.value in _NULLS else str(event.value)

    def _mapping(self, path: str, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for event in self._until_end():
            if not isinstance(event, yaml.ScalarEvent):
                raise RdmalabError(
                    f"{self._place(event, path)}: a key must be a plain word, and a benchmark file is not a "
                    "template: pass variables through rdmalab_set"
                )
            key = event.value.strip()
            child = self._node(next(self._events), _child(path, key), depth + 1, event)
            if key in own:
                first = own[key].place.rpartition(": ")[0]
                self._problems.error(child.place, f"duplicate key, first given at {first}: keep one of them")
            own.setdefault(key, child)
        merged: dict[str, Node] = {}
        if "<<" in own:
            bases = own.pop("<<")
            with self._problems.at(bases.place):
                for base in reversed(bases.items()):
                    merged.update(base.mapping())
        return {**merged, **own}

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _grow(self, values: int, depth: int, place: str) -> None:
        self._values += values
        if depth > MAX_NESTING:
            raise RdmalabError(f"{place}: nested more than {MAX_NESTING} deep")
        if self._values > MAX_VALUES:
            raise RdmalabError(f"{place}: more than {MAX_VALUES:,} values, counting what aliases repeat")

    def _place(self, event: Any, path: str) -> str:
        line = f":{event.start_mark.line + 1}" if self._numbered else ""
        return _place(self._origin + line, path)


def _height(node: Node) -> int:
    if isinstance(node.value, (list, dict)):
        children = node.value.values() if isinstance(node.value, dict) else node.value
        return 1 + max(map(_height, children), default=0)
    return 0


def _place(origin: str, path: str) -> str:
    return f"{origin}: {path}" if path else origin


def _child(path: str, key: str) -> str:
    return f"{path}.{key[:80]}" if path else key[:80]


def _describe_syntax(error: yaml.MarkedYAMLError, text: str, origin: str) -> str:
    lines = text.splitlines() or [""]
    mark = error.problem_mark or error.context_mark
    number = min(mark.line if mark else 0, len(lines) - 1)
    line = lines[number]
    if "\t" in line:
        fix = "indent with spaces, not tabs"
    elif line.lstrip().startswith("```"):
        fix = "remove the Markdown fence"
    elif re.search(r"^\s*(//|/\*)", "\n".join(lines[: number + 1]), re.MULTILINE):
        fix = "start a comment with #, not with a slash"
    elif re.search(r"\w\[|[:,-] +[*!&]", line):
        fix = _QUOTE_PATTERNS
    else:
        fix = "check the indentation, brackets and quotes here and on the line above"
    return f"{origin}:{number + 1}: not valid YAML ({error.problem}) in {line.strip()[:60]!r}: {fix}"
