"""How long small READs take on an idle fabric."""

from __future__ import annotations

import functools
import math

from _rdmalab.model.histogram import Histogram, bucket_of
from _rdmalab.model.measurement import FlowCount, OpCount, QueuePairCount

from .flows import Batch
from .noise import noise_factors
from .site import Site
from .switches import NO_LINK

# Each multiple of the usual round trip, and the share of READs that take that long.
_TAIL = ((1.04, 0.3), (1.15, 0.08), (1.6, 0.015), (6, 0.001))


def count_latency(site: Site, batch: Batch) -> list[FlowCount]:
    links = site.switches.routes(*batch.packets(batch.poster, batch.peer))[:, batch.first]
    switches = 1 + (links != NO_LINK).sum(axis=0)
    switch_ns = 200 if site.design.is_infiniband else 600  # With the cable that leads to it.
    hosts_ns = 60_000 if site.design.soft else 1500 + 40_000 / site.gbps[batch.poster]
    extra_ns = site.extra_latency_ns[batch.poster] + site.extra_latency_ns[batch.peer]
    fibre_ns = 2 * 5 * site.fibre_m[links].sum(axis=0)
    usual_ns = (hosts_ns + 2 * switches * switch_ns + fibre_ns + extra_ns) / noise_factors(site, batch, 1)[
        :, 0
    ]
    counts = []
    for flow, entry, dead, round_trip_ns in zip(
        batch.flows, batch.entries, batch.dead.tolist(), usual_ns.round(-1).astype(int).tolist()
    ):
        shape = (flow.queue_pairs, entry.ops[0].max_bytes, entry.count, entry.duration_s)
        errors = {"retry_exceeded": flow.queue_pairs} if dead else {}
        measured = _measured(None if dead else round_trip_ns, *shape)
        counts.append(FlowCount(flow.id, *measured, errors, began_s=entry.delay_s + entry.warmup_s))
    return counts


@functools.lru_cache(maxsize=4096)
def _measured(usual_ns: int | None, queue_pairs: int, size: int, count: int | None, duration_s: float | None):
    """The length of the window, and its counts by operation, by queue pair and by second."""
    if usual_ns is None:
        failed = tuple(QueuePairCount(index, errors=1) for index in range(queue_pairs))
        return duration_s or 0, (OpCount(0),), failed, ((0, 0),) * math.ceil(duration_s or 0)
    mean_ns = usual_ns * (1 + sum((times - 1) * share for times, share in _TAIL))
    ops = max(1, int(min(count or math.inf, (duration_s or math.inf) * 1e9 / mean_ns)))
    tail = [(int(usual_ns * times), int(ops * share)) for times, share in _TAIL if int(ops * share)]
    samples = [(usual_ns, ops - sum(n for _, n in tail)), *tail]
    sum_ns = sum(value * n for value, n in samples)
    buckets, counts = zip(*((bucket_of(value), n) for value, n in samples))
    histogram = Histogram(buckets, counts, usual_ns, samples[-1][0], sum_ns)
    measured_s = sum_ns / 1e9 if ops == count else duration_s
    shares = [(ops + index) // queue_pairs for index in range(queue_pairs)]
    reached = [int(ops * min(1, second / measured_s)) for second in range(math.ceil(measured_s) + 1)]
    return (
        measured_s,
        (OpCount(0, ops, ops * size, histogram),),
        tuple(QueuePairCount(index, n, n * size) for index, n in enumerate(shares)),
        tuple((b - a, (b - a) * size) for a, b in zip(reached, reached[1:])),
    )
