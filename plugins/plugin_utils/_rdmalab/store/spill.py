"""Keeps the seconds of long trials in a temporary file, since a large fleet's night does not fit in memory."""

from __future__ import annotations

import functools
import os
import tempfile
import weakref
from array import array
from pathlib import Path
from typing import IO

from ..errors import RdmalabError
from ..model.series import Series, SeriesPart

_CHUNK_S = 512
_COLUMN_BYTES = 8 * _CHUNK_S


class Spill:
    """The file has no name, and is gone when the last series that uses it is."""

    def __init__(self, run_dir: Path) -> None:
        # The system's own temporary folder may be small, or in memory.
        self._folder = str(run_dir) if os.access(run_dir, os.W_OK) else tempfile.gettempdir()

    @functools.cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def write(self, chunk: bytes) -> int:
        """Return its offset."""
        try:
            self._file.write(chunk)
            self._file.flush()
        except OSError as error:
            raise NoRoomError(
                f"cannot write a temporary file in {self._folder}: {error.strerror}. Make room there, and then "
                "make the results with the report playbook."
            ) from None
        return self._file.tell() - len(chunk)

    def read(self, offsets: array[int], column: int) -> array[int]:
        number, skipped = self._file.fileno(), column * _COLUMN_BYTES
        return array("Q", b"".join(os.pread(number, _COLUMN_BYTES, offset + skipped) for offset in offsets))


class NoRoomError(RdmalabError):
    """The journal is whole, and can be read once there is room."""


class GrowingSeries:
    """Only its last few minutes are in memory. With no `spill`, all of it is."""

    def __init__(self, spill: Spill | None) -> None:
        self._spill = spill
        self._offsets, self._ops, self._sizes = array("Q"), array("Q"), array("Q")

    def __len__(self) -> int:
        return len(self._offsets) * _CHUNK_S + len(self._ops)

    def extend(self, ops: array[int], sizes: array[int]) -> None:
        self._ops += ops
        self._sizes += sizes
        while self._spill and len(self._ops) >= _CHUNK_S:
            self._offsets.append(self._spill.write((self._ops[:_CHUNK_S] + self._sizes[:_CHUNK_S]).tobytes()))
            del self._ops[:_CHUNK_S], self._sizes[:_CHUNK_S]

    def series(self) -> Series:
        last = Series(self._ops, self._sizes)
        if not (self._spill and self._offsets):
            return last
        read = functools.partial(self._spill.read, self._offsets)
        return Series.of_parts([SeriesPart(read, 0, len(self._offsets) * _CHUNK_S)]) + last
