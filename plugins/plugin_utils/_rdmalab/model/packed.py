"""A sequence for more values than fit in memory as objects, such as the flows of a full scan."""

from __future__ import annotations

import itertools
import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar, overload

T = TypeVar("T")
_BLOCK = 256


class Packed(Sequence[T]):
    """Holds its values in compressed blocks, in about a twentieth of the room.

    A pass over it makes the values again, so they are equal to those that were added, but not the same objects.
    Iterate where you can, since each index unpacks a whole block.
    """

    def __init__(self, values: Iterable[T] = (), most_loose: int = 0) -> None:
        """Up to `most_loose` values are not packed at all, which is quicker."""
        self._blocks: list[bytes] = []
        self._rest: list[T] = []
        self._most_loose = most_loose
        self.extend(values)

    def extend(self, values: Iterable[T]) -> None:
        for value in values:
            self._rest.append(value)
            while len(self._rest) >= _BLOCK and len(self) > self._most_loose:
                block = pickle.dumps(self._rest[:_BLOCK], pickle.HIGHEST_PROTOCOL)
                self._blocks.append(zlib.compress(block, 1))
                del self._rest[:_BLOCK]

    def __len__(self) -> int:
        return len(self._blocks) * _BLOCK + len(self._rest)

    def __iter__(self) -> Iterator[T]:
        return itertools.chain.from_iterable(map(self._block, range(len(self._blocks) + 1)))

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...

    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        if isinstance(index, slice):
            return tuple(itertools.islice(self, *index.indices(len(self))))
        place = range(len(self))[index]
        number = min(place // _BLOCK, len(self._blocks))
        return self._block(number)[place - number * _BLOCK]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (Packed, tuple)):
            return NotImplemented
        return len(self) == len(other) and all(ours == theirs for ours, theirs in zip(self, other))

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"Packed({list(self)})"

    def _block(self, number: int) -> list[T]:
        if number == len(self._blocks):
            return self._rest
        values: list[T] = pickle.loads(zlib.decompress(self._blocks[number]))
        return values
