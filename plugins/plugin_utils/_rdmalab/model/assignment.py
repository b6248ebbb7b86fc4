"""One follower's part in a trial."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional

from .benchmark import Entry, Memory, Transport
from .fleet import Gid
from .queue_pair_attributes import QueuePairEnd

Role = Literal["sender", "receiver", "pinger", "ponger", "sink", "source", "member"]


@dataclass(frozen=True)
class Route:
    """The way to one peer endpoint, from this end."""

    peer: str
    peer_rail: int
    mtu: int = 0
    gid: Optional[Gid] = None  # Its index may have moved since, so the follower finds it by its address.
    peer_gid: Optional[str] = None
    peer_lid: int = 0
    address: Optional[str] = None  # This and the next are IP addresses, for tcp and rdma_cm.
    peer_address: Optional[str] = None
    pkey_index: int = 0


@dataclass(frozen=True)
class QueuePair:
    """One end of a connection. On tcp it is a socket."""

    id: int  # The same at both ends.
    flow: int  # The flow that its counts and errors belong to.
    index: Optional[int]  # Within that flow. None if it carries no flow of its own.
    route: int  # Its place in Assignment.routes.
    dials: bool  # True at exactly one end. On tcp and rdma_cm, that end connects and the other listens.
    window: int = 0  # Most operations that this end has in flight.
    quota: int = 0  # Its share of the operations, when the entry has a `count`.
    flow_label: int = 0
    peer_rank: int = 0

    @property
    def end(self) -> QueuePairEnd:
        return QueuePairEnd(self.id, self.dials)

    @property
    def peer_end(self) -> QueuePairEnd:
        return QueuePairEnd(self.id, not self.dials)


@dataclass(frozen=True)
class Job:
    """One worker's share of one entry on one rail."""

    entry: int  # Its place in Assignment.traffic.
    role: Role
    rail: int
    queue_pairs: tuple[QueuePair, ...]
    threaded: bool = True  # False where the device does all the work, as for the target of a WRITE.
    cpu: Optional[int] = None
    window: int = 0
    count: int = 0
    ops_per_s: Optional[float] = None
    # Among the members of a collective, or the sinks of a burst.
    rank: int = 0
    members: int = 1
    sources: int = 0
    # A collective's root counts the iterations for all these flows. Each comes with its blocks in an iteration.
    credits: tuple[tuple[int, int], ...] = ()
    group: Optional[str] = None  # The IPv4 multicast group of a broadcast.
    packet_bytes: int = 0
    memory: Memory = "host"
    gpu: Optional[str] = None  # The PCI address of the GPU that holds its buffers.
    data_direct: bool = False  # As in GpuChoice.


@dataclass(frozen=True)
class Assignment:
    transport: Transport
    seed: int
    traffic: tuple[Entry, ...]
    jobs: tuple[Job, ...]
    routes: tuple[Route, ...]
    crowded: bool = False  # The workers must share CPUs, so they yield while they wait.
    rails: tuple[str, ...] = ()  # On verbs: the `name` of each port that the leader chose as a rail.
    trace: bool = False
    rejoins: bool = False  # Its jobs replace broken ones, in a trial that is already running.
