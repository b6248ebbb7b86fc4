"""The table in which the engine counts each flow's operations and bytes, second by second."""

from __future__ import annotations

import contextlib
import mmap
from array import array

from .pages import Pages

_AMOUNT_BYTES = 16  # struct rl_amount
_MAP_NORESERVE = 0x4000  # Python has a name for it only from 3.13.


class SecondsTable(Pages):
    """It has a row for every second of the run, so a reader that comes late loses nothing.

    A row takes memory only from when the engine counts in it until `forget`, so the memory does not grow with time.
    """

    def __init__(self, columns: int, rows: int) -> None:
        self.rows = rows
        self._columns = columns
        self._row_bytes = columns * _AMOUNT_BYTES
        self._forgotten_bytes = 0
        super().__init__(rows * self._row_bytes, _MAP_NORESERVE)
        # The kernel would otherwise fill forgotten rows in again, to make a huge page. It may have none.
        with contextlib.suppress(OSError):
            self._map.madvise(mmap.MADV_NOHUGEPAGE)

    def read(self, first: int, end: int) -> list[tuple[array[int], array[int]]]:
        """Each column's operations and bytes, in the seconds from `first` up to `end`."""
        words, step = (
            array("Q", self._map[first * self._row_bytes : end * self._row_bytes]),
            2 * self._columns,
        )
        return [(words[at::step], words[at + 1 :: step]) for at in range(0, step, 2)]

    def forget(self, end: int) -> None:
        """Give back the memory of the seconds before `end`, as far as they fill whole pages."""
        end_bytes = min(end, self.rows) * self._row_bytes // mmap.PAGESIZE * mmap.PAGESIZE
        if end_bytes > self._forgotten_bytes:
            self._map.madvise(mmap.MADV_DONTNEED, self._forgotten_bytes, end_bytes - self._forgotten_bytes)
            self._forgotten_bytes = end_bytes
