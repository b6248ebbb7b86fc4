"""Reads a protocol message as the dataclass that has the same fields. `asdict` gives the way back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from google.protobuf.message import Message

from .. import codec

T = TypeVar("T")


def from_message(kind: type[T], message: Message) -> T:
    return codec.from_plain(kind, _plain(message))


def _plain(value: Any) -> Any:
    if isinstance(value, Message):
        return {
            field.name: _plain(getattr(value, field.name))
            if not field.has_presence or value.HasField(field.name)
            else None
            for field in value.DESCRIPTOR.fields
        }
    if isinstance(value, Mapping):
        return dict(sorted(value.items()))
    return list(map(_plain, value)) if isinstance(value, Sequence) and not isinstance(value, str) else value
