"""The result of one traffic entry: its total, and each host, endpoint, flow and kind of operation."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..codec import to_plain
from ..model import histogram
from ..model.benchmark import Entry
from ..model.findings import Status
from ..model.histogram import Histogram
from ..model.measurement import WorkerCount
from ..model.results import DETAILED_FLOWS, EntryResult, FlowResult, OpResult, SlowHop, SourceResult
from .metrics import grouped, latency_of, summarise
from .readings import FlowReading, worst
from .slow_hops import slow_hops


def unmeasured_entry(entry: Entry, seed: int, status: Status) -> EntryResult:
    return EntryResult(entry.name, status, {**to_plain(entry), "seed": seed})


def entry_result(asked: Entry, seed: int, readings: Sequence[FlowReading]) -> EntryResult:
    """`readings` holds at least one flow. All are of this entry, and ran together."""
    detailed = len(readings) <= DETAILED_FLOWS
    hosts, endpoints, latency = _sources(readings, detailed)
    used = next((one for one in readings if one.count), readings[0]).entry
    return EntryResult(
        asked.name,
        worst(one.status for one in readings),
        {**to_plain(used), "seed": seed},
        asked={"outstanding": asked.outstanding},
        by_op=_by_op(readings, keep=len(asked.ops) > 1),
        hosts=hosts,
        endpoints=endpoints,
        flows=tuple(flow_result(one, detailed) for one in readings),
        **summarise(readings, latency, detailed=True),
        **_pattern_fields(readings),
    )


def fell_short(entry: EntryResult) -> bool:
    """Whether an open loop missed the rate that it was given, by more than chance explains."""
    if not (entry.offered_ops_per_s and entry.measured_s) or entry.ops_per_s is None:
        return False
    due = entry.offered_ops_per_s * entry.measured_s
    # Each flow may have one operation on the far side of the window's edge.
    edge = len(entry.flows)
    chance = 0 if entry.parameters["arrivals"] == "fixed" else 4 * math.sqrt(due)
    missing = due - entry.ops_per_s * entry.measured_s
    return (entry.unsent_ops or 0) > 0.01 * due + edge or missing > 0.02 * due + edge + chance


def jain_index(shares: Sequence[float]) -> float | None:
    squares = sum(share * share for share in shares)
    return sum(shares) ** 2 / (len(shares) * squares) if squares else None


def _sources(
    readings: Sequence[FlowReading], detailed: bool
) -> tuple[tuple[SourceResult, ...], tuple[SourceResult, ...], Histogram | None]:
    """Results by host and by endpoint, and the histogram of all. Each level merges the one below it."""
    hosts, endpoints, by_host = [], [], []
    for host, of_host in grouped(readings, lambda one: one.flow.from_.host).items():
        by_rail = []
        for rail, of_rail in grouped(of_host, lambda one: one.flow.from_.rail).items():
            by_rail.append(histogram.merge([one.latency for one in of_rail]))
            fields = summarise(of_rail, by_rail[-1], detailed=detailed)
            endpoints.append(SourceResult(host, rail, **fields))
        by_host.append(histogram.merge(by_rail))
        hosts.append(SourceResult(host, None, **summarise(of_host, by_host[-1], detailed=True)))
    return tuple(hosts), tuple(endpoints), histogram.merge(by_host)


def flow_result(reading: FlowReading, detailed: bool) -> FlowResult:
    flow = reading.flow
    return FlowResult(
        flow.from_.host,
        flow.to.host,
        flow.from_.rail,
        flow.to.rail,
        reading.status,
        problem=reading.problem,
        path=flow.path,
        flow_labels=flow.flow_labels,
        from_gpu=flow.from_gpu,
        to_gpu=flow.to_gpu,
        by_op=_by_op([reading], keep=detailed) if len(reading.entry.ops) > 1 else (),
        queue_pairs=reading.count.queue_pairs if reading.count else (),
        **summarise([reading], reading.latency, detailed=detailed),
    )


def _by_op(readings: Sequence[FlowReading], keep: bool) -> tuple[OpResult, ...]:
    parts = defaultdict(list)
    for one in readings:
        if one.count:
            for part in one.count.by_op:
                parts[part.op].append((one.count.measured_s, part))
    results = []
    for index, same in sorted(parts.items()):
        op = readings[0].entry.ops[index]
        # A scan's latency is that of its READs, and not of these operations.
        in_scan = readings[0].outcome.trial.purpose in ("scan", "recheck")
        latency = None if in_scan else histogram.merge([part.latency for _, part in same])
        results.append(
            OpResult(
                op.op,
                op.min_bytes,
                op.max_bytes,
                ops=sum(part.ops for _, part in same),
                bytes=sum(part.bytes for _, part in same),
                gbps=sum(part.bytes * 8 / time_s / 1e9 for time_s, part in same),
                ops_per_s=sum(part.ops / time_s for time_s, part in same),
                latency_us=latency_of(latency, readings[0].kind, keep=keep),
            )
        )
    return tuple(results)


def _pattern_fields(readings: Sequence[FlowReading]) -> dict[str, Any]:
    entry, outcome = readings[0].entry, readings[0].outcome
    workers = [
        worker
        for measured in outcome.measurements.values()
        for worker in measured.workers
        if worker.entry == entry.name
    ]
    fields: dict[str, Any] = {
        "completion_us": latency_of(histogram.merge([worker.completion for worker in workers]), "completion")
    }
    if entry.rate is not None and workers:
        fields["unsent_ops"] = sum(worker.unsent_ops for worker in workers)
    if entry.traits.converges:
        fields["fairness"] = _fairness(entry, readings)
    if entry.traits.is_collective:
        fields.update(_collective_fields(entry, readings, workers))
    return fields


def _fairness(entry: Entry, readings: Sequence[FlowReading]) -> float | None:
    if entry.burst or entry.count is not None:
        # All sources deliver the same bytes, so what differs is how long each one waits.
        return jain_index([1 / one.latency.mean_ns for one in readings if one.latency and one.latency.sum_ns])
    return jain_index([one.count.gbps or 0 for one in readings if one.count])


def _collective_fields(
    entry: Entry, readings: Sequence[FlowReading], workers: Sequence[WorkerCount]
) -> dict[str, Any]:
    """Bandwidth for one member, as in nccl-tests. Each rail runs a collective of its own: take their mean."""
    block_bits = entry.ops[0].max_bytes * 8
    algorithm, bus = [], []
    held: list[SlowHop] = []
    for rail, flows in grouped(readings, lambda one: one.flow.from_.rail).items():
        times = histogram.merge([worker.completion for worker in workers if worker.rail == rail])
        if times is None or not times.sum_ns:
            continue
        members = len(
            {end for one in flows if not one.flow.untested for end in (one.flow.from_, one.flow.to)}
        )
        held += slow_hops(flows[0].outcome, entry.name, rail, times.mean_ns)
        block_gbps = block_bits / times.mean_ns
        algorithm.append(block_gbps * entry.traits.algorithm_blocks(members))
        bus.append(block_gbps * entry.traits.bus_blocks(members))
    if not bus:
        return {}
    return {
        "algorithm_gbps": sum(algorithm) / len(algorithm),
        "bus_gbps": sum(bus) / len(bus),
        "retransmitted": sum(worker.retransmitted for worker in workers),
        "slow_hops": tuple(sorted(held, key=lambda hop: hop.typical_us - hop.time_us)),
    }
