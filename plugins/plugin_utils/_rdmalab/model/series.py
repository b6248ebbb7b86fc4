"""A flow's operations and bytes in each second, packed, since a night has 43,200 of them for each flow."""

from __future__ import annotations

import operator
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import overload

Second = tuple[int, int]  # Operations and bytes.


class Series(Sequence[Second]):
    """Reads as a tuple of (ops, bytes) pairs does, and takes 16 bytes for each."""

    __slots__ = ("ops", "sizes")

    def __init__(self, ops: Iterable[int] = (), sizes: Iterable[int] = ()) -> None:
        self.ops = _packed(ops)
        self.sizes = _packed(sizes)

    def __len__(self) -> int:
        return len(self.ops)

    def __iter__(self) -> Iterator[Second]:
        return zip(self.ops, self.sizes)

    @overload
    def __getitem__(self, at: int) -> Second: ...

    @overload
    def __getitem__(self, at: slice) -> Series: ...

    def __getitem__(self, at: int | slice) -> Second | Series:
        if isinstance(at, slice):
            return Series(self.ops[at], self.sizes[at])
        return self.ops[at], self.sizes[at]

    def __add__(self, later: Sequence[Second]) -> Series:
        ops, sizes = columns(later)
        return Series(self.ops + _packed(ops), self.sizes + _packed(sizes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"Series({self.ops.tolist()}, {self.sizes.tolist()})"


def columns(seconds: Sequence[Second]) -> tuple[Sequence[int], Sequence[int]]:
    """The operations in each second, and the bytes in each. A Series gives its own, so do not change them."""
    if isinstance(seconds, Series):
        return seconds.ops, seconds.sizes
    return [ops for ops, _ in seconds], [size for _, size in seconds]


def _packed(values: Iterable[int]) -> array[int]:
    return values if isinstance(values, array) else array("Q", values)
