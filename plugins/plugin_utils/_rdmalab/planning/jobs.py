"""From an entry's flows to queue pairs, and to the workers that drive them."""

from __future__ import annotations

import dataclasses
import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..errors import RdmalabError
from ..model.assignment import Job, QueuePair, Role, Route
from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from ..model.ops import is_pulled, needs_receives, window_limit
from ..model.plan import Flow, Path
from .collectives import blocks_between
from .reach import Reach

Jobs = Iterator[tuple[str, Job]]
MOST_RECONNECTING_FLOWS = 32


class QueuePairWiring:
    """Numbers a trial's queue pairs, and collects each host's routes."""

    def __init__(self) -> None:
        self.routes: dict[str, dict[Route, int]] = defaultdict(dict)
        self._ids = itertools.count()

    def connect(
        self,
        reach: Reach,
        a: Endpoint,
        b: Endpoint,
        path: Path | None,
        flow: Flow,
        indexes: Sequence[int | None],
    ) -> list[tuple[QueuePair, QueuePair]]:
        """Both ends of one queue pair for each index."""
        near, far = (
            self.routes[end.host].setdefault(route, len(self.routes[end.host]))
            for end, route in zip((a, b), reach.routes(a, b, path))
        )
        pairs = []
        for index in indexes:
            label = flow.flow_labels[index or 0] if flow.flow_labels else 0
            number = next(self._ids)
            ends = ((near, True), (far, False))
            first, second = (QueuePair(number, flow.id, index, *end, flow_label=label) for end in ends)
            pairs.append((first, second))
        return pairs

    def connect_flow(self, reach: Reach, flow: Flow) -> list[tuple[QueuePair, QueuePair]]:
        """The ends at `from` and at `to`."""
        return self.connect(reach, flow.from_, flow.to, flow.path, flow, range(flow.queue_pairs))


def plan_jobs(
    number: int, entry: Entry, flows: Sequence[Flow], reach: Reach, wiring: QueuePairWiring, seed: int
) -> Jobs:
    """Each host's jobs for a resolved entry."""
    if not entry.traits.is_collective and entry.burst is None:
        yield from _stream_jobs(number, entry, flows, reach, wiring)
        return
    for rail in sorted({flow.to.rail for flow in flows}):
        on_rail = [flow for flow in flows if flow.to.rail == rail]
        if entry.burst is None:
            yield from _collective_jobs(number, entry, on_rail, reach, wiring, seed)
        else:
            yield from _burst_jobs(number, entry, on_rail, reach, wiring)


def _share(total: int, parts: int, part: int) -> int:
    return total // parts + (part < total % parts)


def _stream_jobs(
    number: int, entry: Entry, flows: Sequence[Flow], reach: Reach, wiring: QueuePairWiring
) -> Jobs:
    pingpong, limit = entry.traits.is_round_trip, window_limit(entry)
    totals: Counter[Endpoint] = Counter()
    for flow in flows:
        totals[flow.from_] += flow.queue_pairs
    placed: Counter[Endpoint] = Counter()
    active: dict[Endpoint, list[tuple[QueuePair, int, float]]] = defaultdict(list)
    passive: dict[Endpoint, list[QueuePair]] = defaultdict(list)
    for flow in flows:
        total = totals[flow.from_]
        for ends in wiring.connect_flow(reach, flow):
            posting, answering = reversed(ends) if flow.pulled else ends
            share = min(_share(entry.outstanding or total, total, placed[flow.from_]), limit)
            # Where there are more queue pairs than operations in flight, they take turns.
            window = limit if pingpong or entry.traits.picks_at_random else max(share, 1)
            quota = _share(entry.count or 0, total, placed[flow.from_])
            placed[flow.from_] += 1
            rate = (flow.offered_ops_per_s or 0) / flow.queue_pairs
            active[flow.poster].append(
                (dataclasses.replace(posting, window=window, quota=quota), share, rate)
            )
            target = flow.from_ if flow.pulled else flow.to
            passive[target].append(dataclasses.replace(answering, window=limit if pingpong else 0))

    roles: tuple[Role, Role] = ("pinger", "ponger") if pingpong else ("sender", "receiver")
    for end, items in active.items():
        for places in _threads(entry, entry.threads, end, [item[0] for item in items]):
            queue_pairs, shares, rates = zip(*(items[place] for place in places))
            count = sum(queue_pair.quota for queue_pair in queue_pairs)
            job = Job(number, roles[0], end.rail, queue_pairs, window=max(1, sum(shares)), count=count)
            yield end.host, dataclasses.replace(job, ops_per_s=sum(rates) or None)
    threaded = pingpong or not reach.verbs or needs_receives(entry)
    threads = entry.threads if threaded else 1
    for end, answerers in passive.items():
        for places in _threads(entry, threads, end, answerers):
            yield end.host, Job(number, roles[1], end.rail, tuple(answerers[at] for at in places), threaded)


def _threads(
    entry: Entry, threads: int, end: Endpoint, queue_pairs: Sequence[QueuePair]
) -> list[Sequence[int]]:
    """Each worker's places in `queue_pairs`. A flow that reconnects has its own, so that it holds up no other."""
    if entry.on_error != "reconnect":
        return [range(first, len(queue_pairs), threads) for first in range(min(threads, len(queue_pairs)))]
    by_flow = defaultdict(list)
    for place, queue_pair in enumerate(queue_pairs):
        by_flow[queue_pair.flow].append(place)
    if len(by_flow) > MOST_RECONNECTING_FLOWS:
        raise RdmalabError(
            f"on_error: reconnect gives each flow a worker of its own, and allows {MOST_RECONNECTING_FLOWS} flows to "
            f"or from a port. Traffic entry '{entry.name}' has {len(by_flow)} at {end}. Use fewer hosts, or "
            "pattern: ring."
        )
    return list(by_flow.values())


def _burst_jobs(
    number: int, entry: Entry, flows: Sequence[Flow], reach: Reach, wiring: QueuePairWiring
) -> Jobs:
    sinks: dict[Endpoint, list[QueuePair]] = defaultdict(list)
    sources: dict[Endpoint, list[QueuePair]] = defaultdict(list)
    first_flows: dict[Endpoint, Flow] = {}
    for flow in flows:
        first_flows.setdefault(flow.to, flow)
        for at_source, at_sink in wiring.connect_flow(reach, flow):
            sources[flow.from_].append(at_source)
            sinks[flow.to].append(at_sink)
    ring = list(sinks)
    # The token's way: each sink's queue pair to the next one, and that one's end of it.
    tokens = [
        wiring.connect(reach, sink, after, reach.path(sink, after), first_flows[sink], [None])[0]
        for sink, after in zip(ring, ring[1:] + ring[:1])
        if len(ring) > 1
    ]
    for rank, sink in enumerate(ring):
        ends = _opened(entry, sinks[sink] + ([tokens[rank][0], tokens[rank - 1][1]] if tokens else []))
        job = Job(number, "sink", sink.rail, ends, count=entry.count or 0, rank=rank, members=len(ring))
        yield sink.host, dataclasses.replace(job, sources=len(sinks[sink]) // entry.queue_pairs)
    for source, answerers in sources.items():
        role: Role = "receiver" if is_pulled(entry) else "source"
        threaded = role == "source" or not reach.verbs
        yield source.host, Job(number, role, source.rail, _opened(entry, answerers), threaded)


def _collective_jobs(
    number: int, entry: Entry, flows: Sequence[Flow], reach: Reach, wiring: QueuePairWiring, seed: int
) -> Jobs:
    members = list(dict.fromkeys([*(flow.from_ for flow in flows), *(flow.to for flow in flows)]))
    ranks = {member: rank for rank, member in enumerate(members)}
    between = {(ranks[flow.from_], ranks[flow.to]): flow for flow in flows}
    arriving = {to: flow for (_, to), flow in between.items()}
    blocks = blocks_between(entry, len(members))
    # Besides the hops, every member tells the root when it is done.
    edges = {(min(hop), max(hop)) for hop in blocks} | {(0, rank) for rank in range(1, len(members))}
    ends: list[list[QueuePair]] = [[] for _ in members]
    for low, high in sorted(edges):
        a, b = members[low], members[high]
        # What goes wrong on an edge that is no flow belongs to the member with the higher rank.
        flow = between.get((low, high)) or between.get((high, low)) or arriving[high]
        [(at_a, at_b)] = wiring.connect(reach, a, b, reach.path(a, b), flow, [None])
        ends[low].append(dataclasses.replace(at_a, peer_rank=high))
        ends[high].append(dataclasses.replace(at_b, peer_rank=low))
    shared = Job(number, "member", members[0].rail, (), count=entry.count or 0, members=len(members))
    if entry.algorithm == ("multicast",):
        octets = random.Random(f"{seed} {entry.name} {members}").choices(range(1, 255), k=2)
        mtu = min(flow.path.mtu for flow in flows if flow.path is not None)
        shared = dataclasses.replace(shared, group="239.193.{}.{}".format(*octets), packet_bytes=mtu)
    for rank, member in enumerate(members):
        # A broadcast's flows are deliveries of one block, whichever way it came.
        credits = () if rank else tuple((flow.id, blocks.get(hop, 1)) for hop, flow in between.items())
        queue_pairs = _opened(entry, ends[rank])
        yield member.host, dataclasses.replace(shared, queue_pairs=queue_pairs, rank=rank, credits=credits)


def _opened(entry: Entry, queue_pairs: Sequence[QueuePair]) -> tuple[QueuePair, ...]:
    return tuple(dataclasses.replace(queue_pair, window=window_limit(entry)) for queue_pair in queue_pairs)
