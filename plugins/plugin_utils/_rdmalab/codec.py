"""Typed values to and from JSON, for the wire, the journal and results.json.

A field is stored under its name, less any trailing underscore: `from_` is stored as `from`. Stored keys are a
promise, so a field that is renamed keeps its key with `stored_as`.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import operator
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Callable, Literal, TypeVar, Union

from .errors import RdmalabError

T = TypeVar("T")
_Decoder = Callable[[Any], Any]
_SCALARS = (str, int, float, bool, type(None))


def stored_as(key: str) -> dict[str, str]:
    """The `metadata` of a field whose stored key is not its name."""
    return {"stored_as": key}


@functools.cache
def stored_keys(kind: Any) -> tuple[tuple[str, str], ...]:
    """Each field's name, and the key that it is stored under."""
    return tuple(
        (field.name, field.metadata.get("stored_as", field.name.rstrip("_")))
        for field in dataclasses.fields(kind)
    )


def to_plain(value: object) -> Any:
    """Return `value` as nested dicts, lists and scalars."""
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, (tuple, list, Sequence)):
        return [to_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    return {key: to_plain(getattr(value, name)) for name, key in stored_keys(type(value))}  # type: ignore[arg-type]


def from_plain(kind: type[T], plain: object) -> T:
    """Build a `kind` from `to_plain`'s output. Unknown keys are ignored, and missing ones take defaults."""
    try:
        return typing.cast(T, _decoder(kind)(plain))  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise RdmalabError(f"not a valid {kind.__name__}: {error}") from None


def dumps(value: object) -> bytes:
    # json walks the containers itself, several times faster than to_plain.
    return _ENCODER.encode(value).encode()


def loads(kind: type[T], text: bytes | str) -> T:
    try:
        plain = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RdmalabError(f"not a valid {kind.__name__}: {error}") from None
    return from_plain(kind, plain)


def _members(value: Any) -> object:
    return _member_reader(type(value))(value)  # type: ignore[arg-type]


_ENCODER = json.JSONEncoder(default=_members, separators=(",", ":"), allow_nan=False, check_circular=False)


@functools.cache
def _member_reader(kind: Any) -> Callable[[Any], object]:
    if not dataclasses.is_dataclass(kind) and issubclass(kind, (Mapping, Sequence)):
        return dict if issubclass(kind, Mapping) else list
    names, keys = [name for name, _ in stored_keys(kind)], [key for _, key in stored_keys(kind)]
    if len(names) < 2:  # attrgetter would give no tuple.
        return lambda value: {key: getattr(value, name) for name, key in zip(names, keys)}
    members = operator.attrgetter(*names)
    return lambda value: dict(zip(keys, members(value)))


def _taken_as_is(kind: Any) -> frozenset[type]:
    """The types of plain value that are a `kind` already. Most values are, and cost no call of a decoder."""
    if typing.get_origin(kind) is Union:
        return frozenset().union(*map(_taken_as_is, typing.get_args(kind)))
    return frozenset((int, float) if kind is float else (kind,) if kind in _SCALARS else ())


@functools.cache
def _decoder(kind: Any) -> _Decoder:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        return _dataclass_decoder(kind)
    if origin is Union:
        return _union_decoder(arguments)
    if origin is Literal:
        return lambda plain: plain if plain in arguments else _refuse(plain, " or ".join(map(str, arguments)))
    if origin is tuple and arguments[-1] is not Ellipsis:
        return _fixed_tuple_decoder(arguments)
    if origin in (tuple, list, Sequence):
        return _sequence_decoder(arguments[0], list if origin is list else tuple)
    if origin in (dict, Mapping):
        return _mapping_decoder(*arguments)
    if kind is float:
        return lambda plain: plain if isinstance(plain, (int, float)) else _refuse(plain, "a number")
    if kind in _SCALARS:
        return lambda plain: _expect(plain, kind)
    return lambda plain: plain


def _fixed_tuple_decoder(kinds: tuple[Any, ...]) -> _Decoder:
    parts = [(_taken_as_is(kind), _decoder(kind)) for kind in kinds]

    def decode(plain: Any) -> Any:
        items = zip(_expect_items(plain, len(parts)), parts)
        return tuple([item if type(item) in as_is else part(item) for item, (as_is, part) in items])

    return decode


def _sequence_decoder(kind: Any, build: type) -> _Decoder:
    as_is, item = _taken_as_is(kind), _decoder(kind)

    def decode(plain: Any) -> Any:
        items = plain if type(plain) is list else _expect(plain, list)
        return build(items if as_is.issuperset(map(type, items)) else map(item, items))

    return decode


def _mapping_decoder(key: type, kind: Any) -> _Decoder:
    as_is, item = _taken_as_is(kind), _decoder(kind)

    def decode(plain: Any) -> Any:
        values = _expect(plain, dict).values()
        return dict(
            zip(map(key, plain), values if as_is.issuperset(map(type, values)) else map(item, values))
        )

    return decode


def _dataclass_decoder(kind: Any) -> _Decoder:
    hints = typing.get_type_hints(kind)
    fields = [
        (name, key, _taken_as_is(hints[name]), _decoder(hints[name])) for name, key in stored_keys(kind)
    ]
    required = [
        names
        for names, field in zip(stored_keys(kind), dataclasses.fields(kind))
        if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
    ]
    needs_init = hasattr(kind, "__post_init__")

    def decode(plain: Any) -> Any:
        if type(plain) is not dict:
            _expect(plain, dict)
        # A frozen dataclass's __init__ costs more than all the rest, so it runs only if it has work to do.
        value = object.__new__(kind)
        values = value.__dict__
        for name, key, as_is, field in fields:
            if key in plain:
                item = plain[key]
                try:
                    values[name] = item if type(item) in as_is else field(item)
                except (TypeError, ValueError) as error:
                    raise ValueError(f"{key}: {error}") from None
        if len(values) == len(fields) and not needs_init:
            return value
        for name, key in required:
            if name not in values:
                raise ValueError(f"the key {key!r} is missing")
        return kind(**values)

    return decode


def _union_decoder(kinds: tuple[Any, ...]) -> _Decoder:
    optional = type(None) in kinds
    *others, last = (_decoder(kind) for kind in kinds if kind is not type(None))

    def decode(plain: Any) -> Any:
        if plain is None and optional:
            return None
        for other in others:
            try:
                return other(plain)
            except (TypeError, ValueError):
                continue
        return last(plain)

    return decode


def _expect(plain: Any, kind: type) -> Any:
    return plain if isinstance(plain, kind) else _refuse(plain, kind.__name__)


def _expect_items(plain: Any, length: int) -> Any:
    return plain if len(_expect(plain, list)) == length else _refuse(plain, f"{length} items")


def _refuse(plain: object, wanted: str) -> typing.NoReturn:
    raise ValueError(f"expected {wanted}, found {plain!r:.60}")
