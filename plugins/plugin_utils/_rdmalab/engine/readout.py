"""Turning a worker's counters into measurements."""

from __future__ import annotations

import ctypes
import dataclasses
import errno
import math
import os
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..model.assignment import Route
from ..model.histogram import Histogram, bucket_of
from ..model.measurement import (
    ErrorClass,
    ErrorEvent,
    FlowCount,
    HopCount,
    OpCount,
    QueuePairCount,
    WorkerCount,
)
from ..planning.schedules import hops_of
from . import binding
from .binding import ERROR_CLASSES
from .statuses import status_name
from .worker import Worker

# A thread that spent less of its time than this waiting for completions was the bottleneck itself.
_IDLE_FRACTION = 0.02
_EXPLANATIONS: dict[ErrorClass, str] = {
    "retry_exceeded": "retries exceeded: the path lost too much, or the peer has died",
    "rnr": "the peer had no receive posted, and the RNR retries ran out: raise receives or rnr_retries",
    "remote_access": "the peer refused a request as invalid, or as not permitted",
    "timeout": "an operation outlasted op_timeout: the path is broken or very slow, or the peer has stalled",
    "connection": "the connection broke",
    "corrupt_data": "a payload did not hold the bytes that were sent",
    "other": "the device refused or failed a request",
}
_NO_PATH = "the first message got no answer, so there is no path: check the GID, VLAN, route and MTU"
UNRESOLVED = "the peer's address did not resolve, so there is no path: check the cable, VLAN and route"


def seconds_since(worker: Worker, first: int, most: int) -> dict[int, tuple[array[int], array[int]]]:
    """Each flow's operations and bytes in up to `most` seconds from `first`. The earlier ones are forgotten.

    It gives only seconds that will not change again. Once the worker is joined, the last may be a part of one.
    A collective's root gives one block of each iteration, under the first flow that it credits.
    """
    table, job = worker.structures.seconds, worker.job
    whole = worker.status.whole_seconds
    table.forget(min(first, whole))
    if not _times(worker):
        return {}
    columns = table.read(first, min(first + most, _final_seconds(worker) if worker.joined else whole))
    if not job.credits:
        return dict(zip(worker.structures.flows, columns))
    return {job.credits[0][0]: columns[0]}


def flow_counts(worker: Worker, with_seconds: bool = True) -> list[FlowCount]:
    """`with_seconds` must be off once seconds_since has been called."""
    measured_s = _measured_s(worker)
    series = _seconds(worker, _final_seconds(worker) if with_seconds else 0)
    by_flow = defaultdict(list)
    for place, shared in enumerate(worker.structures.queue_pairs):
        planned = worker.job.queue_pairs[place] if place < len(worker.job.queue_pairs) else None
        by_flow[shared.flow].append((planned.index if planned else None, shared))
    lossy = not worker.entry.connection_traits.reliable and worker.job.role in ("sender", "receiver")
    counts = []
    for place, flow in enumerate(worker.structures.flows):
        queue_pairs = by_flow[place]
        errors = map(sum, zip(*(shared.errors for _, shared in queue_pairs)))
        counts.append(
            FlowCount(
                flow,
                measured_s,
                by_op=_op_counts(worker, place),
                queue_pairs=tuple(
                    QueuePairCount(index, shared.ops, shared.bytes, sum(shared.errors))
                    for index, shared in queue_pairs
                    if index is not None and (_counts(worker) or any(shared.errors))
                ),
                seconds=series[place],
                began_s=worker.status.began_ns / 1e9 if worker.leads else 0,
                errors={name: count for name, count in zip(ERROR_CLASSES, errors) if count},
                sent=sum(shared.sent for _, shared in queue_pairs) if lossy else 0,
                arrived=sum(shared.arrived for _, shared in queue_pairs) if lossy else 0,
            )
        )
    return _for_credited_flows(worker, counts)


def worker_count(worker: Worker) -> WorkerCount:
    status, job = worker.status, worker.job
    # With a `count`, a receiver's window opens at the first arrival, so it can look busy when it is not.
    streams = job.role == "sender" or (job.role == "receiver" and worker.entry.count is None)
    return WorkerCount(
        worker.entry.name,
        job.rail,
        sends=job.role in ("sender", "pinger", "source", "member"),
        cpu=worker.cpu,
        cpu_limited=streams and status.idle_ns < _IDLE_FRACTION * status.measured_ns,
        unsent_ops=status.unsent_ops,
        completion=_histogram(binding.RawHistogram.from_address(worker.structures.completion.address)),
        retransmitted=status.retransmitted,
        hops=_hop_counts(worker) if job.role == "member" else (),
    )


def _hop_counts(worker: Worker) -> tuple[HopCount, ...]:
    entry, job = worker.entry, worker.job
    places = {queue_pair.peer_rank: place for place, queue_pair in enumerate(job.queue_pairs)}
    counts = []
    for hop in hops_of(entry.pattern, entry.algorithm[0], job.rank, job.members):
        peer, raw = (
            worker.structures.peers[places[hop.peer]],
            worker.structures.queue_pairs[places[hop.peer]].hop,
        )
        message_bytes = entry.ops[0].max_bytes * hop.blocks // hop.messages
        times = (raw.messages, raw.sum_ns, raw.min_ns, raw.max_ns)
        counts.append(HopCount(peer, message_bytes, hop.messages, hop.sharing, *times))
    return tuple(counts)


def error_events(worker: Worker, routes: Sequence[Route]) -> list[ErrorEvent]:
    events = []
    for event in worker.status.events[: worker.status.event_count]:
        # The multicast queue pair comes last, and belongs to no one peer.
        planned = worker.job.queue_pairs[min(event.queue_pair, len(worker.job.queue_pairs) - 1)]
        error, route = ERROR_CLASSES[event.error], routes[planned.route]
        message = (
            f"'{worker.entry.name}' on rail {worker.job.rail}, with {route.peer} rail {route.peer_rail}: "
            f"{_cause(worker, event, route)}"
        )
        events.append(ErrorEvent(planned.flow, error, event.at_ns / 1e9, message))
    return events


def flow_errors(worker: Worker) -> Counter[tuple[int, str]]:
    """Its errors so far, by flow and class."""
    errors: Counter[tuple[int, str]] = Counter()
    for shared in worker.structures.queue_pairs if worker.status.event_count else ():
        flow = worker.structures.flows[shared.flow]
        errors.update({(flow, name): count for name, count in zip(ERROR_CLASSES, shared.errors) if count})
    return errors


def failed_queue_pairs(worker: Worker) -> list[int]:
    """The places of those that a fault has ended. Corrupt data ends none."""
    corrupt = ERROR_CLASSES.index("corrupt_data")
    queue_pairs = worker.structures.queue_pairs
    return [place for place, shared in enumerate(queue_pairs) if sum(shared.errors) > shared.errors[corrupt]]


def fault_cause(worker: Worker, routes: Sequence[Route]) -> str:
    """What first ended a queue pair, in a worker that has one flow."""
    for event in worker.status.events[: worker.status.event_count]:
        if ERROR_CLASSES[event.error] != "corrupt_data":
            return _cause(worker, event, routes[worker.job.queue_pairs[0].route])
    return _EXPLANATIONS["connection"]  # Corrupt data has used up the room for events.


def _cause(worker: Worker, event: binding.RawEvent, route: Route) -> str:
    error = ERROR_CLASSES[event.error]
    cause = _EXPLANATIONS[error]
    if event.copy_error:
        cause = f"the GPU's driver failed to copy a payload for `validate` (its error {event.copy_error})"
    elif worker.structures.queue_pairs[event.queue_pair].unresolved:
        cause = UNRESOLVED
    elif error == "retry_exceeded" and not event.had_worked:
        cause = _NO_PATH
    return cause + _codes(event, tcp=not route.mtu)


def _codes(event: binding.RawEvent, tcp: bool) -> str:
    if event.status and not tcp:
        return f" ({status_name(event.status)}, vendor error {event.vendor_error:#x})"
    return f" ({os.strerror(event.vendor_error)})" if event.vendor_error in errno.errorcode else ""


def _counts(worker: Worker) -> bool:
    """Whether this end is the one that counts its flows' operations."""
    role, lossy = worker.job.role, not worker.entry.connection_traits.reliable
    return role in ("pinger", "sink", "receiver" if lossy else "sender") or bool(worker.job.credits)


def _times(worker: Worker) -> bool:
    # On UC and UD the receiver counts the operations, but only the sender knows when a `count` began.
    return _counts(worker) or (worker.job.role == "sender" and worker.entry.count is not None)


def _measured_s(worker: Worker) -> float:
    return float(worker.status.measured_ns / 1e9) if _times(worker) else 0


def _final_seconds(worker: Worker) -> int:
    """How many seconds the worker's window touched."""
    measured_s = _measured_s(worker)
    span: int = worker.status.whole_seconds + 1 if worker.entry.count is not None else math.ceil(measured_s)
    return min(span, worker.structures.seconds.rows - 1) if measured_s else 0


def _for_credited_flows(worker: Worker, counts: list[FlowCount]) -> list[FlowCount]:
    """A collective's root counts iterations once, and each one delivered its blocks on every flow."""
    if not worker.job.credits:
        return counts
    errors = {count.flow: count.errors for count in counts}
    scaled = {
        blocks: _with_blocks(counts[0], blocks) for blocks in {blocks for _, blocks in worker.job.credits}
    }
    return [
        dataclasses.replace(scaled[blocks], flow=flow, errors=errors.get(flow, {}))
        for flow, blocks in worker.job.credits
    ]


def _with_blocks(count: FlowCount, blocks: int) -> FlowCount:
    return dataclasses.replace(
        count,
        by_op=tuple(dataclasses.replace(op, bytes=op.bytes * blocks) for op in count.by_op),
        seconds=tuple((ops, size_bytes * blocks) for ops, size_bytes in count.seconds),
    )


def _seconds(worker: Worker, count: int) -> list[tuple[tuple[int, int], ...]]:
    return [tuple(zip(*column)) for column in worker.structures.seconds.read(0, count)]


def _op_counts(worker: Worker, flow_place: int) -> tuple[OpCount, ...]:
    op_count = len(worker.entry.ops)
    address = worker.structures.cells.address + flow_place * op_count * ctypes.sizeof(binding.Cell)
    counts = (
        OpCount(op, cell.ops, cell.bytes, _histogram(cell.latency), _histogram(cell.post_latency))
        for op, cell in enumerate((binding.Cell * op_count).from_address(address))
    )
    return tuple(count for count in counts if count.ops or count.latency)


def _histogram(raw: binding.RawHistogram) -> Histogram | None:
    if not raw.inverse_min_ns:
        return None
    min_ns = raw.inverse_min_ns ^ (2**64 - 1)
    first = bucket_of(min_ns)
    used = [item for item in enumerate(raw.buckets[first : bucket_of(raw.max_ns) + 1], first) if item[1]]
    if not used:  # A running worker is recording its first latency.
        return None
    buckets, counts = zip(*used)
    return Histogram(buckets, counts, min_ns, raw.max_ns, raw.sum_ns)
