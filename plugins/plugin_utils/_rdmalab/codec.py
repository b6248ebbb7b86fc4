"""Typed values to and from JSON, for the wire, the journal and results.json.

A field is stored under its name, less any trailing underscore: `from_` is stored as `from`. Stored keys are a
promise, so a field that is renamed keeps its key with `stored_as`.
"""

from __future__ import annotations

import dataclasses
import functools
import json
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
    return json.dumps(value, default=_members, separators=(",", ":"), allow_nan=False).encode()


def loads(kind: type[T], text: bytes | str) -> T:
    try:
        plain = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RdmalabError(f"not a valid {kind.__name__}: {error}") from None
    return from_plain(kind, plain)


def _members(value: Any) -> object:
    if not hasattr(value, "__dataclass_fields__") and isinstance(value, (Mapping, Sequence)):
        return dict(value) if isinstance(value, Mapping) else list(value)
    return {key: getattr(value, name) for name, key in stored_keys(type(value))}  # type: ignore[arg-type]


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
        parts = [_decoder(argument) for argument in arguments]
        return lambda plain: tuple(part(item) for part, item in zip(parts, _expect_items(plain, len(parts))))
    if origin in (tuple, list, Sequence):
        item, build = _decoder(arguments[0]), list if origin is list else tuple
        return lambda plain: build(map(item, _expect(plain, list)))
    if origin in (dict, Mapping):
        key, item = arguments[0], _decoder(arguments[1])
        return lambda plain: {key(name): item(value) for name, value in _expect(plain, dict).items()}
    if kind is float:
        return lambda plain: plain if isinstance(plain, (int, float)) else _refuse(plain, "a number")
    if kind in _SCALARS:
        return lambda plain: _expect(plain, kind)
    return lambda plain: plain


def _dataclass_decoder(kind: Any) -> _Decoder:
    hints = typing.get_type_hints(kind)
    fields = [(name, key, _decoder(hints[name])) for name, key in stored_keys(kind)]
    required = [
        names
        for names, field in zip(stored_keys(kind), dataclasses.fields(kind))
        if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
    ]

    def decode(plain: Any) -> Any:
        _expect(plain, dict)
        values = {}
        for name, key, field in fields:
            if key in plain:
                try:
                    values[name] = field(plain[key])
                except (TypeError, ValueError) as error:
                    raise ValueError(f"{key}: {error}") from None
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
