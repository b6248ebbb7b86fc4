"""Memory that the engine reads and writes by its address."""

from __future__ import annotations

import ctypes
import mmap


class Pages:
    """Zeroed memory that takes no room until it is touched."""

    def __init__(self, size_bytes: int, flags: int = 0) -> None:
        self._map = mmap.mmap(-1, max(1, size_bytes), mmap.MAP_PRIVATE | flags)
        self.size_bytes = size_bytes
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))

    def close(self) -> None:
        self._map.close()
