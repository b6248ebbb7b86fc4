"""Buffers in host memory."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from pathlib import Path

from ..benchmark.units import format_size
from ..engine.handles import Buffers
from ..engine.pages import Pages
from ..errors import RdmalabError
from ..planning.layout import round_up

_HUGE_PAGE_BYTES = 2 << 20
_MAP_HUGE_2MB = 0x40000 | 21 << 26


@contextlib.contextmanager
def host_buffers(size_bytes: int, huge_pages: bool) -> Iterator[Buffers]:
    """Map the buffers and touch every page, which puts them on the calling thread's NUMA node.

    Left to registration, the touching would happen while pyverbs holds the GIL, and would stall heartbeats.
    """
    needed = f"{format_size(round_up(size_bytes, 1 << 20))} of buffers"
    if not huge_pages and size_bytes > _available_bytes():
        raise RdmalabError(
            f"{needed} do not fit in the free memory. Lower the size, outstanding or queue_pairs."
        )
    try:
        pages = (
            Pages(round_up(size_bytes, _HUGE_PAGE_BYTES), _MAP_HUGE_2MB) if huge_pages else Pages(size_bytes)
        )
    except OSError as error:
        fix = "Reserve 2MiB pages with `sysctl vm.nr_hugepages`." if huge_pages else "Lower the size."
        kind = " in huge pages" if huge_pages else ""
        raise RdmalabError(f"cannot map {needed}{kind}: {error.strerror}. {fix}") from None
    with contextlib.closing(pages):
        ctypes.memset(pages.address, 0, pages.size_bytes)
        yield Buffers(pages.address, pages.size_bytes)


def _available_bytes() -> float:
    for line in Path("/proc/meminfo").read_text().splitlines():
        if line.startswith("MemAvailable:"):
            return int(line.split()[1]) << 10
    return float("inf")
