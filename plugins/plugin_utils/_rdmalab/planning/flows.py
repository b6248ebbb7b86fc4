"""An entry's flows, each with its path, or with the reason why it cannot be tested."""

from __future__ import annotations

import dataclasses
import random
from collections import Counter
from collections.abc import Sequence

from ..benchmark.flow_ends import flow_ends, involved_hosts
from ..errors import RdmalabError
from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from ..model.ops import is_pulled, max_bytes, mean_bytes
from ..model.plan import Flow
from .collectives import hop_ends
from .gpus import EntryGpus
from .reach import Reach, UnreachableError

MAX_QUEUE_PAIRS = 500_000
_FLOW_LABELS = 1 << 20


def plan_flows(
    entry: Entry, hosts: Sequence[str], reach: Reach, gpus: EntryGpus, earlier: Sequence[Flow], seed: int
) -> list[Flow]:
    """`earlier` has the flows of the trial's other entries."""
    rail_count = max(reach.rail_count(host) for host in involved_hosts([entry], hosts))
    labels = random.Random(f"{seed} {entry.name}")
    flows = []
    room = MAX_QUEUE_PAIRS - sum(flow.queue_pairs for flow in earlier)
    ends = (
        hop_ends(entry, hosts, reach, rail_count)
        if entry.traits.relays
        else flow_ends(entry, hosts, rail_count)
    )
    for number, (from_, to, queue_pairs, chosen) in enumerate(ends, len(earlier)):
        flow = Flow(
            number, entry.name, from_, to, 1 if entry.traits.is_collective else queue_pairs, is_pulled(entry)
        )
        room -= flow.queue_pairs
        if room < 0:
            raise RdmalabError(
                f"with traffic entry '{entry.name}', the flows have over {MAX_QUEUE_PAIRS:,} queue pairs, "
                "which is the limit. Lower queue_pairs, or use fewer hosts or rails."
            )
        try:
            path = reach.path(from_, to)
            flow = gpus.for_flow(flow)
        except UnreachableError as error:
            flows.append(dataclasses.replace(flow, untested=str(error)))
            continue
        if path is not None and entry.connection_traits.addressed and max_bytes(entry) > path.mtu:
            raise RdmalabError(
                f"traffic entry '{entry.name}' sends {max_bytes(entry)} bytes on UD, but the MTU from {from_} "
                f"to {to} is {path.mtu}. Lower the size."
            )
        labelled = path is not None and path.from_gid is not None
        flow_labels = _labels(chosen or entry.flow_labels, flow.queue_pairs, labels) if labelled else ()
        flows.append(dataclasses.replace(flow, path=path, flow_labels=flow_labels))
    return _whole_rails(flows) if entry.traits.is_collective else _with_offered_load(entry, flows)


def _labels(chosen: Sequence[int] | None, count: int, source: random.Random) -> tuple[int, ...]:
    if chosen:
        return tuple(chosen[index % len(chosen)] for index in range(count))
    return tuple(source.randrange(1, _FLOW_LABELS) for _ in range(count))


def _whole_rails(flows: Sequence[Flow]) -> list[Flow]:
    """A collective with fewer members would be another measurement, so one gap stops its whole rail."""
    gaps = {flow.from_.rail: flow.untested for flow in reversed(flows) if flow.untested}
    return [dataclasses.replace(flow, untested=flow.untested or gaps.get(flow.from_.rail)) for flow in flows]


def _with_offered_load(entry: Entry, flows: list[Flow]) -> list[Flow]:
    if entry.rate is None:
        return flows
    totals: Counter[Endpoint] = Counter()
    for flow in flows:
        totals[flow.from_] += 0 if flow.untested else flow.queue_pairs
    offered = []
    for flow in flows:
        if flow.untested:
            offered.append(flow)
            continue
        bits = 8 * mean_bytes(entry, flow.poster.host)
        rate = entry.rate.value * 1e9 / bits if entry.rate.unit == "gbps" else entry.rate.value
        share = rate * flow.queue_pairs / totals[flow.from_]
        offered.append(dataclasses.replace(flow, offered_ops_per_s=share, offered_gbps=share * bits / 1e9))
    return offered
