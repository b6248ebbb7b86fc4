"""A worker's buffers, and how they are laid out."""

from __future__ import annotations

import ctypes
import mmap
import os
from dataclasses import dataclass
from pathlib import Path

from ..benchmark.model import ATOMICS, Entry
from ..benchmark.units import format_size
from ..errors import RdmalabError
from ..planning.assignment import Job
from ..planning.ops import (
    SENDS,
    is_collective,
    is_lockstep,
    max_bytes,
    needs_receives,
    posted_ops,
    reads_back,
    window_limit,
)

_CACHE_LINE_BYTES = 64
_GRH_BYTES = 40  # What UD puts before each message.
_ROTATION_BYTES = 4096  # Small messages rotate through this much memory.
_MULTICAST_RECEIVES = 512
_HUGE_PAGE_BYTES = 2 << 20
_MAP_HUGE_2MB = 0x40000 | 21 << 26


@dataclass(frozen=True)
class Receives:
    count: int = 0
    size_bytes: int = 0
    stride: int = 0  # 0 where all land in one place.


@dataclass(frozen=True)
class Layout:
    """An area is an outgoing zone, an incoming zone, a word for atomics, and receive buffers.

    Both ends of a queue pair agree on it. Queue pairs share one area unless what they hold matters.
    """

    slots: int
    stride: int
    shared: bool
    srq: bool
    receives: Receives
    multicast_receives: Receives
    peer_may_write: bool
    peer_may_read: bool
    peer_may_add: bool
    device_writes: bool  # Whether anything at all lands here.

    @property
    def incoming_offset(self) -> int:
        return self.slots * self.stride

    @property
    def atomic_offset(self) -> int:
        return 2 * self.incoming_offset

    @property
    def receive_offset(self) -> int:
        separate = self.receives.stride or self.multicast_receives.stride
        return self.atomic_offset + _CACHE_LINE_BYTES if separate else self.incoming_offset

    @property
    def area_bytes(self) -> int:
        buffers = max(
            receives.count * receives.stride for receives in (self.receives, self.multicast_receives)
        )
        return self.atomic_offset + _CACHE_LINE_BYTES + buffers

    def area_offset(self, place: int, count: int) -> int:
        """The first queue pair's area comes last, since with an SRQ it alone has receive buffers."""
        spacing = self.atomic_offset + _CACHE_LINE_BYTES if self.srq else self.area_bytes
        return 0 if self.shared else (count - 1 - place) * spacing


def lay_out(entry: Entry, job: Job) -> Layout:
    ops = set(posted_ops(entry))
    header_bytes = _GRH_BYTES if entry.connection == "ud" else 0
    stride = _round_up(max(1, max_bytes(entry) + header_bytes), _CACHE_LINE_BYTES)
    receives = Receives()
    if needs_receives(entry) and job.role != "sender":
        size_bytes = max_bytes(entry) + header_bytes if ops.intersection(SENDS) else 0
        receives = Receives(entry.receives or 0, size_bytes, stride if entry.validate and size_bytes else 0)
    multicast = Receives()
    if job.group and job.rank:
        size_bytes = job.packet_bytes + _GRH_BYTES
        multicast = Receives(_MULTICAST_RECEIVES, size_bytes, _round_up(size_bytes, _CACHE_LINE_BYTES))

    atomics = bool(ops.intersection(ATOMICS))
    fetches = "read" in ops or reads_back(entry)
    written = job.role not in ("sender", "source") and bool(ops & {"write", "write_imm"})
    written = written and not (entry.pattern == "broadcast" and job.rank == 0)
    distinct = entry.validate or atomics or entry.pattern in ("pingpong", "alltoall")
    return Layout(
        slots=_slots(entry, stride),
        stride=stride,
        shared=entry.pattern == "broadcast" or not distinct,
        srq=entry.srq,
        receives=receives,
        multicast_receives=multicast,
        peer_may_write=written,
        peer_may_read=job.role == "receiver" and fetches,
        peer_may_add=job.role == "receiver" and atomics,
        device_writes=written or receives.size_bytes > 0 or atomics or (job.role != "receiver" and fetches),
    )


def _slots(entry: Entry, stride: int) -> int:
    """A power of two. To be validated, each operation in flight needs a slot of its own."""
    if is_collective(entry):
        return 2 if entry.validate else 1
    if entry.validate:
        in_flight = entry.burst.ops if entry.burst else 1 if is_lockstep(entry) else window_limit(entry)
        return 1 << (in_flight - 1).bit_length()
    return 1 << max(0, (_ROTATION_BYTES // stride).bit_length() - 1)


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


class Pages:
    """Zeroed memory that takes no room until it is touched."""

    def __init__(self, size_bytes: int, flags: int = 0) -> None:
        self._map = mmap.mmap(-1, max(1, size_bytes), mmap.MAP_PRIVATE | flags)
        self.size_bytes = size_bytes
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))

    def close(self) -> None:
        self._map.close()


def allocate_buffers(size_bytes: int, huge_pages: bool, near_cpus: tuple[int, ...]) -> Pages:
    """Touched here, since pyverbs holds the GIL while it registers memory, and from the device's NUMA node."""
    needed = f"{format_size(_round_up(size_bytes, 1 << 20))} of buffers"
    if not huge_pages and size_bytes > _available_bytes():
        raise RdmalabError(
            f"{needed} do not fit in the free memory. Lower the size, outstanding or queue_pairs."
        )
    try:
        pages = (
            Pages(_round_up(size_bytes, _HUGE_PAGE_BYTES), _MAP_HUGE_2MB) if huge_pages else Pages(size_bytes)
        )
    except OSError as error:
        fix = "Reserve 2MiB pages with `sysctl vm.nr_hugepages`." if huge_pages else "Lower the size."
        kind = " in huge pages" if huge_pages else ""
        raise RdmalabError(f"cannot map {needed}{kind}: {error.strerror}. {fix}") from None
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed.intersection(near_cpus) or allowed)
    try:
        ctypes.memset(pages.address, 0, pages.size_bytes)
    finally:
        os.sched_setaffinity(0, allowed)
    return pages


def _available_bytes() -> float:
    for line in Path("/proc/meminfo").read_text().splitlines():
        if line.startswith("MemAvailable:"):
            return int(line.split()[1]) << 10
    return float("inf")
