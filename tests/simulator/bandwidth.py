"""What each flow of a bandwidth entry moves, second by second."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from _rdmalab.model.measurement import FlowCount, OpCount, QueuePairCount

from .fairness import UNLIMITED, fair_rates, loads
from .flows import Batch
from .noise import collapsed_share, noise_factors, tenant_factors, waste_now
from .site import RECEIVE, SEND, Site
from .switches import scramble


@dataclass(frozen=True)
class Shares:
    gbps: np.ndarray  # For each queue pair, before noise. The rest are for each flow.
    wasted_gbps: np.ndarray
    congested: np.ndarray  # It crosses a switch link that is full.
    cpu_limited: np.ndarray


def share_out(site: Site, batch: Batch) -> Shares:
    sender, receiver, headers = batch.packets(batch.sender, batch.receiver)
    links = site.links[site.switches.routes(sender, receiver, headers)]
    poster = site.poster[batch.poster]
    pairs = zip(batch.sender.tolist(), batch.receiver.tolist())
    paths = np.array([site.slow_paths.get(pair, UNLIMITED) for pair in pairs])
    # A card deals its queue pairs out to a bond's members in turn. The switch picks a member by hash.
    members = site.design.bond_members
    # A GPU's traffic stays below the bridge.
    memory = site.gpu if batch.entries[0].uses_gpu else site.bridge
    crossed = np.vstack(
        [
            *(part[SEND, sender] for part in (memory, site.pcie, site.card)),
            site.wire[SEND, sender, np.arange(len(sender)) % members],
            *links,
            site.wire[RECEIVE, receiver, scramble(headers) % members],
            *(part[RECEIVE, receiver] for part in (site.card, site.pcie, memory)),
            np.where(np.isin(sender, receiver), site.duplex[SEND, sender], UNLIMITED),
            np.where(np.isin(receiver, sender), site.duplex[RECEIVE, receiver], UNLIMITED),
            poster[batch.flow_of],
            paths[batch.flow_of],
            np.full(len(sender), site.machine),
        ]
    )
    crossed = crossed[crossed.any(axis=1)]
    capacity, live = site.resources.gbps, ~batch.dead[batch.flow_of]
    rates = np.zeros(len(sender))
    rates[live] = fair_rates(crossed[:, live], capacity)
    full = loads(crossed, rates, len(capacity)) >= capacity * (1 - 1e-6)
    useful = rates * (1 - waste_now(site, batch))[crossed].prod(axis=0)
    return Shares(useful, batch.total(rates - useful), batch.total(full[links].sum(axis=0)) > 0, full[poster])


def count_bandwidth(site: Site, batch: Batch, shares: Shares) -> list[FlowCount]:
    sizes = np.array([(entry.ops[0].min_bytes + entry.ops[0].max_bytes) // 2 for entry in batch.entries])
    began_s = np.array([entry.delay_s + entry.warmup_s for entry in batch.entries], dtype=float)
    gbps = batch.total(shares.gbps)
    ops_per_s = gbps * 1e9 / 8 / sizes
    window_s, counted = _windows(batch, ops_per_s)
    # A flow with a count takes longer when it is slowed, so it gets seconds to spare.
    slots = np.arange(math.ceil(np.where(np.isfinite(counted), 3 * window_s + 3, window_s).max()))
    limit_s = np.array([entry.duration_s or math.inf for entry in batch.entries])
    limit_s = np.where(batch.dead, window_s, np.minimum(limit_s, len(slots)))
    widths_s = np.clip(limit_s[:, None] - slots, 0, 1)
    speeds = (
        ops_per_s[:, None] * noise_factors(site, batch, len(slots)) * tenant_factors(site, batch, len(slots))
    )
    speeds *= 1 - collapsed_share(site, batch, site.clock_s + began_s[:, None] + slots, widths_s)

    reached = np.minimum(np.cumsum(speeds * widths_s, axis=1), counted[:, None])
    before = np.pad(reached[:, :-1], ((0, 0), (1, 0)))
    needed_s = (reached - before) / np.maximum(speeds, 1e-9)
    measured_s = np.where(reached >= counted[:, None], needed_s, widths_s).sum(axis=1)
    ops = reached.astype(int) - before.astype(int)
    totals = ops.sum(axis=1)
    parts = (shares.gbps * (totals / np.maximum(gbps, 1e-12))[batch.flow_of]).astype(int)
    parts[batch.first] += totals - batch.total(parts)

    by_queue_pair, counts = parts.tolist(), []
    columns = (sizes, batch.first, batch.dead, totals, ops, measured_s, began_s)
    for flow, size, first, dead, total, seconds, length_s, at_s in zip(
        batch.flows, *(column.tolist() for column in columns)
    ):
        own = by_queue_pair[first : first + flow.queue_pairs]
        counts.append(
            FlowCount(
                flow.id,
                length_s,
                (OpCount(0, total, total * size),),
                tuple([QueuePairCount(index, n, n * size, int(dead)) for index, n in enumerate(own)]),
                tuple([(n, n * size) for n in seconds[: math.ceil(length_s)]]),
                {"retry_exceeded": flow.queue_pairs} if dead else {},
                began_s=at_s,
            )
        )
    return counts


def _windows(batch: Batch, ops_per_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How long each flow would run without noise, and its part of its port's count."""
    counted = np.array([entry.count or math.inf for entry in batch.entries])
    counted = np.ceil(counted / np.bincount(batch.poster)[batch.poster])
    limit_s = np.array([entry.duration_s or math.inf for entry in batch.entries])
    window_s = np.minimum(limit_s, counted / np.where(batch.dead, 1, ops_per_s))
    return np.where(batch.dead & np.isinf(limit_s), 1, window_s), counted
