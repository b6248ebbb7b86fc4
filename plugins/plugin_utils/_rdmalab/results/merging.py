"""Adding up the counts of a flow's threads and of its two ends."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ..model import histogram
from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from ..model.measurement import FlowCount, OpCount, QueuePairCount
from ..model.plan import Flow
from ..model.record import Outcome
from ..model.series import OPS, SIZES, Series, added, padded


def flow_counts(outcome: Outcome) -> dict[int, FlowCount]:
    """What each flow of a trial did, by its id. A flow that nobody reported on is left out."""
    counts = merge_flows(count for measured in outcome.measurements.values() for count in measured.flows)
    if outcome.plan is None:
        return counts
    for entry in outcome.plan.traffic:
        flows = [flow for flow in outcome.plan.flows if flow.entry == entry.name and flow.id in counts]
        if entry.count is not None:
            _share_windows(flows, counts)
        _extend_dead_flows(entry, flows, counts, outcome)
    return counts


def merge_flows(counts: Iterable[FlowCount]) -> dict[int, FlowCount]:
    parts = defaultdict(list)
    for count in counts:
        parts[count.flow].append(count)
    return {flow: same[0] if len(same) == 1 else _add_flows(same) for flow, same in parts.items()}


def without_faults(count: FlowCount) -> FlowCount:
    """Without the errors of a broken connection. Corrupt data always counts."""
    corrupt = count.errors.get("corrupt_data", 0)
    return dataclasses.replace(
        count,
        errors={"corrupt_data": corrupt} if corrupt else {},
        queue_pairs=tuple(
            dataclasses.replace(one, errors=min(one.errors, corrupt)) for one in count.queue_pairs
        ),
    )


def _add_seconds(counts: Sequence[FlowCount]) -> Sequence[tuple[int, int]]:
    timed = [count.seconds for count in counts if count.seconds]
    if len(timed) < 2:
        return timed[0] if timed else ()
    return Series(added(timed, OPS), added(timed, SIZES))


def _add_flows(parts: Sequence[FlowCount]) -> FlowCount:
    ops, queue_pairs = defaultdict(list), defaultdict(list)
    errors: Counter[str] = Counter()
    for part in parts:
        errors.update(part.errors)
        for op in part.by_op:
            ops[op.op].append(op)
        for queue_pair in part.queue_pairs:
            queue_pairs[queue_pair.index].append(queue_pair)
    return FlowCount(
        flow=parts[0].flow,
        measured_s=max(part.measured_s for part in parts),
        by_op=tuple(_add_ops(ops[op]) for op in sorted(ops)),
        queue_pairs=tuple(_add_queue_pairs(queue_pairs[index]) for index in sorted(queue_pairs)),
        seconds=_add_seconds(parts),
        errors=dict(errors),
        began_s=max(part.began_s for part in parts),
        sent=sum(part.sent for part in parts),
        arrived=sum(part.arrived for part in parts),
    )


def _add_ops(parts: Sequence[OpCount]) -> OpCount:
    return OpCount(
        op=parts[0].op,
        ops=sum(part.ops for part in parts),
        bytes=sum(part.bytes for part in parts),
        latency=histogram.merge(part.latency for part in parts),
        post_latency=histogram.merge(part.post_latency for part in parts),
    )


def _add_queue_pairs(parts: Sequence[QueuePairCount]) -> QueuePairCount:
    return QueuePairCount(
        index=parts[0].index,
        ops=sum(part.ops for part in parts),
        bytes=sum(part.bytes for part in parts),
        errors=sum(part.errors for part in parts),
    )


def _extend_dead_flows(
    entry: Entry, flows: Sequence[Flow], counts: dict[int, FlowCount], outcome: Outcome
) -> None:
    """Give a flow that died its entry's window, with empty seconds from its death on.

    Its thread ends with it. Over that short life, its rate would be as high as a healthy flow's.
    """
    lost = outcome.failure.host if outcome.failure else None
    dead = [
        counts[flow.id]
        for flow in flows
        if any(counts[flow.id].errors.values()) or (lost and lost in (flow.from_.host, flow.to.host))
    ]
    if not dead:
        return
    window_s = max(counts[flow.id].measured_s for flow in flows)
    if entry.count is None and not outcome.failure:
        window_s = max(window_s, entry.duration_s or 0)
    for count in (count for count in dead if count.measured_s):
        seconds = padded(count.seconds, math.ceil(window_s))
        counts[count.flow] = dataclasses.replace(count, measured_s=window_s, seconds=seconds)


def _share_windows(flows: Sequence[Flow], counts: dict[int, FlowCount]) -> None:
    """Give counted flows that share a port one window, from the first one's start to the last one's end.

    Rates over their own windows could add up to more than the port carries.
    """
    measured = [flow for flow in flows if counts[flow.id].measured_s]
    sharing: dict[tuple[str, Endpoint], list[FlowCount]] = defaultdict(list)
    for flow in measured:
        sharing["from", flow.from_].append(counts[flow.id])
        sharing["to", flow.to].append(counts[flow.id])
    spans_s = {port: _span_s(same) for port, same in sharing.items()}
    for flow in measured:
        shared_s = max(spans_s["from", flow.from_], spans_s["to", flow.to])
        counts[flow.id] = dataclasses.replace(counts[flow.id], measured_s=shared_s)


def _span_s(counts: Sequence[FlowCount]) -> float:
    first_s = min(count.began_s for count in counts)
    return max(count.began_s - first_s + count.measured_s for count in counts)
