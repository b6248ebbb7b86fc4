"""A flow's operations and bytes in each second. A night has 43,200 of them for each flow.

So a series is made of parts that need not be in memory, and cutting or joining series copies no seconds.
"""

from __future__ import annotations

import operator
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Callable, NamedTuple, overload

Second = tuple[int, int]  # Operations and bytes.
OPS, SIZES = 0, 1
_READ_AT_ONCE = 32


class SeriesPart(NamedTuple):
    read: Callable[[int], array[int]]  # Gives the whole of a column, `OPS` or `SIZES`.
    start: int
    stop: int


class Series(Sequence[Second]):
    """Reads as a tuple of (ops, bytes) pairs does."""

    __slots__ = ("_parts",)

    def __init__(self, ops: Iterable[int] = (), sizes: Iterable[int] = ()) -> None:
        both = _packed(ops), _packed(sizes)
        self._parts: tuple[SeriesPart, ...] = (SeriesPart(both.__getitem__, 0, len(both[OPS])),)

    @classmethod
    def of_parts(cls, parts: Iterable[SeriesPart]) -> Series:
        series = cls()
        series._parts = tuple(part for part in parts if part.stop > part.start) or series._parts
        return series

    @classmethod
    def idle(cls, length: int) -> Series:
        return cls.of_parts([SeriesPart(lambda _: array("Q", bytes(8 * length)), 0, length)])

    @property
    def ops(self) -> array[int]:
        return self.column(OPS)

    @property
    def sizes(self) -> array[int]:
        return self.column(SIZES)

    def column(self, which: int) -> array[int]:
        first, *later = (read(which)[start:stop] for read, start, stop in self._parts)
        for more in later:
            first += more
        return first

    def __len__(self) -> int:
        return sum(part.stop - part.start for part in self._parts)

    def __iter__(self) -> Iterator[Second]:
        return zip(self.ops, self.sizes)

    @overload
    def __getitem__(self, at: int) -> Second: ...

    @overload
    def __getitem__(self, at: slice) -> Series: ...

    def __getitem__(self, at: int | slice) -> Second | Series:
        if not isinstance(at, slice):
            return self.ops[at], self.sizes[at]
        begin, end, step = at.indices(len(self))
        assert step == 1
        parts = []
        for read, start, stop in self._parts:
            parts.append(SeriesPart(read, start + max(0, begin), min(stop, start + end)))
            begin, end = begin - (stop - start), end - (stop - start)
        return Series.of_parts(parts)

    def __add__(self, later: Sequence[Second]) -> Series:
        return Series.of_parts((*self._parts, *as_series(later)._parts))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[type[Series], tuple[array[int], array[int]]]:
        return Series, (self.ops, self.sizes)

    def __repr__(self) -> str:
        return f"Series({self.ops.tolist()}, {self.sizes.tolist()})"


def as_series(seconds: Sequence[Second]) -> Series:
    return seconds if isinstance(seconds, Series) else Series(column(seconds, OPS), column(seconds, SIZES))


def padded(seconds: Sequence[Second], length: int) -> Series:
    """With idle seconds at its end, up to that length."""
    return as_series(seconds) + Series.idle(max(0, length - len(seconds)))


def column(seconds: Sequence[Second], which: int) -> Sequence[int]:
    """The operations in each second, or the bytes in each."""
    return seconds.column(which) if isinstance(seconds, Series) else [second[which] for second in seconds]


def added(series: Sequence[Sequence[Second]], which: int) -> Sequence[int]:
    """The sum of one column of them all. Only a few are read at a time."""
    if len(series) == 1:
        return column(series[0], which)
    total: Sequence[int] = ()
    for first in range(0, len(series), _READ_AT_ONCE):
        some = (column(one, which) for one in series[first : first + _READ_AT_ONCE])
        total = list(map(sum, zip_longest(total, *some, fillvalue=0)))
    return total


def _packed(values: Iterable[int]) -> array[int]:
    return values if isinstance(values, array) else array("Q", values)
