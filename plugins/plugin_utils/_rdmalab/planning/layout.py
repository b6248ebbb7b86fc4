"""How a worker's buffers are laid out."""

from __future__ import annotations

from dataclasses import dataclass

from ..model.assignment import Job
from ..model.benchmark import ATOMICS, Entry
from ..model.connections import CONNECTION_TRAITS
from ..model.ops import (
    SENDS,
    is_lockstep,
    max_bytes,
    needs_receives,
    posted_ops,
    reads_back,
    window_limit,
)
from .schedules import slots_used

_CACHE_LINE_BYTES = 64
_ROTATION_BYTES = 4096  # Small messages rotate through this much memory.
_MULTICAST_RECEIVES = 512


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

    def receives_at(self, place: int, count: int) -> Receives:
        """The place after the last of `count` queue pairs is the multicast group's."""
        if self.srq and place:
            return Receives()
        return self.multicast_receives if place == count else self.receives

    def total_bytes(self, queue_pairs: int) -> int:
        return self.area_offset(0, queue_pairs) + self.area_bytes


def lay_out(entry: Entry, job: Job) -> Layout:
    ops = set(posted_ops(entry))
    header_bytes = entry.connection_traits.header_bytes
    stride = round_up(max(1, max_bytes(entry) + header_bytes), _CACHE_LINE_BYTES)
    receives = Receives()
    if needs_receives(entry) and job.role != "sender":
        size_bytes = max_bytes(entry) + header_bytes if ops.intersection(SENDS) else 0
        receives = Receives(entry.receives or 0, size_bytes, stride if entry.validate and size_bytes else 0)
    multicast = Receives()
    if job.group and job.rank:
        size_bytes = job.packet_bytes + CONNECTION_TRAITS["ud"].header_bytes
        multicast = Receives(_MULTICAST_RECEIVES, size_bytes, round_up(size_bytes, _CACHE_LINE_BYTES))

    atomics = bool(ops.intersection(ATOMICS))
    fetches = "read" in ops or reads_back(entry)
    written = job.role not in ("sender", "source") and bool(ops & {"write", "write_imm"})
    written = written and not (entry.traits.has_root and job.rank == 0)
    distinct = entry.validate or atomics or entry.traits.is_round_trip
    return Layout(
        slots=_slots(entry, job, stride),
        stride=stride,
        shared=entry.traits.is_collective or not distinct,
        srq=entry.srq,
        receives=receives,
        multicast_receives=multicast,
        peer_may_write=written,
        peer_may_read=job.role == "receiver" and fetches,
        peer_may_add=job.role == "receiver" and atomics,
        device_writes=written or receives.size_bytes > 0 or atomics or (job.role != "receiver" and fetches),
    )


def _slots(entry: Entry, job: Job, stride: int) -> int:
    """A power of two, except in a collective. To be validated, each operation in flight needs its own."""
    if entry.traits.is_collective:
        # Its schedule uses the outgoing and the incoming zone as one row.
        return (slots_used(entry.pattern, entry.algorithm[0], job.members) + 1) // 2
    if entry.validate:
        in_flight = entry.burst.ops if entry.burst else 1 if is_lockstep(entry) else window_limit(entry)
        return 1 << (in_flight - 1).bit_length()
    return 1 << max(0, (_ROTATION_BYTES // stride).bit_length() - 1)


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
