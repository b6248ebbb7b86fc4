"""What one follower measured in one trial.

Each operation is counted at one end only: where it was posted for RC and tcp, where it arrived for UC and
UD, and at the sink or root for bursts and collectives. So the ends of a flow merge by adding.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Optional

from .gpu_vendors import Registration
from .histogram import Histogram
from .sightings import Sightings

ErrorClass = Literal[
    "retry_exceeded", "rnr", "remote_access", "timeout", "connection", "corrupt_data", "other"
]


@dataclass(frozen=True)
class OpCount:
    """One flow's operations of one kind, in the measured window."""

    op: int  # Its place in Entry.ops.
    ops: int = 0
    bytes: int = 0
    latency: Optional[Histogram] = None
    post_latency: Optional[Histogram] = None  # Open loop: from the actual post, not from when it was due.


@dataclass(frozen=True)
class QueuePairCount:
    index: int  # Within its flow.
    ops: int = 0
    bytes: int = 0
    errors: int = 0


@dataclass(frozen=True)
class FlowCount:
    flow: int
    measured_s: float = 0
    by_op: tuple[OpCount, ...] = ()
    queue_pairs: tuple[QueuePairCount, ...] = ()
    # (ops, bytes) in each second of its entry's measured window. The last second may be a part of one.
    seconds: Sequence[tuple[int, int]] = ()
    errors: dict[str, int] = field(default_factory=dict)  # By ErrorClass, warm-up included.
    # UC and UD only, warm-up included. The difference was lost.
    sent: int = 0
    arrived: int = 0
    began_s: float = 0  # When its window began, from the agreed start.

    @property
    def ops(self) -> int:
        return sum(count.ops for count in self.by_op)

    @property
    def bytes(self) -> int:
        return sum(count.bytes for count in self.by_op)

    @property
    def gbps(self) -> float | None:
        return self.bytes * 8 / self.measured_s / 1e9 if self.measured_s else None


@dataclass(frozen=True)
class ErrorEvent:
    flow: Optional[int]
    error: ErrorClass
    at_s: float  # Since the trial's start.
    message: str


@dataclass(frozen=True)
class HopCount:
    """A collective's messages to one peer on the same rail, each timed until it was acknowledged."""

    peer: str
    message_bytes: int  # Their mean size.
    per_iteration: int
    sharing: int  # How many peers the member sends to at once, this one included.
    messages: int
    sum_ns: int
    min_ns: int
    max_ns: int


@dataclass(frozen=True)
class WorkerCount:
    """One engine thread."""

    entry: str
    rail: int
    sends: bool
    cpu: Optional[int] = None  # Where it was pinned.
    cpu_limited: bool = False  # It hardly ever had to wait for the device, so the CPU set the pace.
    unsent_ops: int = 0  # Open loop: due within the window, but never posted.
    completion: Optional[Histogram] = None  # Whole bursts, or a collective's iterations (at its root).
    retransmitted: int = 0  # Multicast packets sent again.
    hops: tuple[HopCount, ...] = ()


@dataclass(frozen=True)
class PortCounters:
    """The counters of one rail that moved during the trial, or that are stuck at their maximum."""

    rail: int
    before: dict[str, int]
    after: dict[str, int]


@dataclass(frozen=True)
class PortEvent:
    """An asynchronous event of a rail's device, since the follower last reported."""

    rail: int
    name: str  # As verbs names it, such as IBV_EVENT_PORT_ERR.
    count: int = 1


@dataclass(frozen=True)
class Trace:
    """The way that one queue pair's packets were found to take."""

    flow: int
    index: int  # The queue pair's, within its flow.
    hops: tuple[Optional[str], ...]  # The address that each router answered from. None: it was silent.


@dataclass(frozen=True, order=True)
class GpuRegistration:
    """How one rail's card was given a GPU's memory."""

    rail: int
    gpu: str  # Its PCI address.
    method: Registration


@dataclass(frozen=True)
class Measurement:
    flows: tuple[FlowCount, ...] = ()
    workers: tuple[WorkerCount, ...] = ()
    events: tuple[ErrorEvent, ...] = ()  # The first few errors.
    counters: tuple[PortCounters, ...] = ()
    notes: tuple[str, ...] = ()
    start_late_s: Optional[float] = None  # How long after the agreed time its last thread started.
    # False for a heartbeat's: whole seconds so far, with `by_op` to match, and no latencies.
    complete: bool = True
    port_events: tuple[PortEvent, ...] = ()
    traces: tuple[Trace, ...] = ()
    registrations: tuple[GpuRegistration, ...] = ()
    sightings: Optional[Sightings] = (
        None  # They are sent as they happen, and the journal's reader adds them here.
    )
