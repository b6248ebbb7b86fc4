"""What the engine is given: buffers from an allocator, and handles from a transport.

An address here is a plain number, and whoever made the value keeps what it points to alive. Work requests
name memory by its own address, on a GPU too, since a dma-buf is registered with that address as its iova.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Optional, Union

from ..model.assignment import Job
from ..model.benchmark import Entry
from ..model.gpu_vendors import Registration
from ..planning.layout import Layout


class Copies(NamedTuple):
    """The addresses of two C functions, for memory that the CPU must not touch. Each returns 0 if it worked."""

    copy_in: int  # (context, device_address, host_bytes, length)
    copy_out: int  # (context, host_bytes, device_address, length)


class DmaBuf(NamedTuple):
    descriptor: int
    offset: int  # Of the buffers' first byte.


@dataclass(frozen=True)
class Buffers:
    """One worker's memory, zeroed."""

    address: int
    size_bytes: int
    copies: Optional[Copies] = None  # None for host memory.
    dma_buf: Optional[DmaBuf] = None
    no_dma_buf: str = ""  # Why a GPU's driver gave none.


@dataclass(frozen=True, eq=False)
class Workspace:
    """A job with its memory. A transport makes the job's queue pairs from this."""

    job: Job
    entry: Entry
    layout: Layout
    buffers: Buffers

    @property
    def places(self) -> range:
        """One for each of the job's queue pairs, and a last one for its multicast group if it has one."""
        return range(len(self.job.queue_pairs) + (self.job.group is not None))

    def area_address(self, place: int) -> int:
        return self.buffers.address + self.layout.area_offset(place, len(self.job.queue_pairs))

    def window(self, place: int) -> int:
        return self.job.queue_pairs[place % len(self.job.queue_pairs)].window


@dataclass(frozen=True)
class VerbsHandle:
    """One queue pair."""

    qp: int  # struct ibv_qp *
    number: int
    local_keys: tuple[int, ...]  # One for each memory region.
    peer_number: int = 0
    peer_area: int = 0  # The address of the peer's area.
    remote_keys: tuple[int, ...] = ()  # Empty if this end may not access that area.
    ah: int = 0  # struct ibv_ah *, on UD.
    qkey: int = 0
    unresolved: bool = False  # It was left unconnected, because the peer's address did not resolve.


@dataclass(frozen=True)
class SocketHandle:
    descriptor: int


@dataclass(frozen=True)
class Handles:
    """One worker's connections."""

    queue_pairs: tuple[Union[VerbsHandle, SocketHandle], ...]  # One for each of Workspace.places.
    extended: frozenset[int] = (
        frozenset()
    )  # Each `qp` that is also a struct ibv_qp_ex, with the ibv_wr_* calls.
    cqs: tuple[int, ...] = ()  # struct ibv_cq *
    srq: int = 0  # struct ibv_srq *
    get_cq_event: int = 0  # This and the next are libibverbs' functions, when the entry waits for events.
    ack_cq_events: int = 0
    registration: Optional[Registration] = None  # How the card was given the buffers, if they are on a GPU.
    notes: tuple[
        str, ...
    ] = ()  # Why queue pairs were left unconnected, where `unresolved` does not say it all.
