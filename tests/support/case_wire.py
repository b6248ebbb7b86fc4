"""The wire of a case. It answers the followers' assignments with fair shares, and knows nothing of blame."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from _rdmalab.model.benchmark import Entry
from _rdmalab.model.histogram import Histogram, bucket_of
from _rdmalab.model.measurement import ErrorEvent, FlowCount, Measurement, OpCount, QueuePairCount
from _rdmalab.model.plan import Flow
from support.case_hosts import CasePort
from support.fake_host import ACTIVE

NOISE = 0.002
ROUND_TRIP_S = 3e-6
_USUAL_PAYLOAD_SHARE = 0.975  # Of the link, for a port with no `gbps`.
_BANDWIDTH_BYTES = 1024  # Smaller messages do not make a bandwidth trial.


@dataclass(eq=False)
class Stream:
    """One flow on the wire."""

    flow: Flow
    entry: Entry
    source: CasePort  # This and the next are those of the payload.
    sink: CasePort
    reaches: bool
    limit_gbps: float = math.inf  # What its window or its rate allows.
    gbps: float = 0
    resources: dict = field(default_factory=dict)  # Their capacities.

    @property
    def size_bytes(self):
        return _mean_bytes(self.entry)

    @property
    def is_bandwidth(self):
        return self.reaches and self.size_bytes >= _BANDWIDTH_BYTES

    @property
    def span_s(self):
        entry = self.entry
        return entry.delay_s, entry.delay_s + entry.warmup_s + (entry.duration_s or 1) + entry.cooldown_s


class Wire:
    def __init__(self, ports, gpus, pairs):
        """`ports` and `gpus` have each host's. `pairs` has the rates of pairs such as `n1-n2`."""
        self._ports, self._gpus = ports, gpus
        self._pairs = {frozenset(names.split("-")): float(gbps) for names, gbps in pairs.items()}
        self._random = random.Random(0)

    def streams(self, plan, assignments, hosts):
        """`hosts` are as the followers see them, with the rails from their assignments."""
        entries = {entry.name: entry for entry in plan.traffic}
        flows = [flow for flow in plan.flows if not flow.untested]
        routes = {
            (host, job.rail, end.flow, end.dials): assignment.routes[end.route]
            for host, assignment in assignments.items()
            for job in assignment.jobs
            for end in job.queue_pairs
        }
        peers = Counter((flow.entry, flow.from_) for flow in flows)
        for flow in flows:
            entry, ends = entries[flow.entry], (flow.from_, flow.to)
            seen = [hosts[end.host].ports[end.rail] for end in ends]
            ports = [self._ports[end.host][port.device, port.number] for end, port in zip(ends, seen)]
            # A collective's flows need not each have a queue pair.
            ways = [
                routes.get((end.host, end.rail, flow.id, dials)) for end, dials in zip(ends, (True, False))
            ]
            reaches = _reaches(*ports, *ways)
            gpus = [flow.from_gpu, flow.to_gpu]
            if entry.ops[0].op == "read" and not flow.pulled:
                ports.reverse()
                gpus.reverse()
            resources = {**self._resources(*ports), **self._gpu_resources(ports, gpus)}
            window = (entry.outstanding or math.inf) / peers[flow.entry, flow.from_]
            limit_gbps = min(
                window * _mean_bytes(entry) * 8 / ROUND_TRIP_S / 1e9, flow.offered_gbps or math.inf
            )
            yield Stream(flow, entry, *ports, reaches, limit_gbps, resources=resources)

    def share(self, streams):
        """Give each stream its mean rate, by sharing afresh whenever one starts or ends."""
        live = [stream for stream in streams if stream.reaches]
        times = sorted({round(time, 6) for stream in live for time in stream.span_s})
        for start, end in zip(times, times[1:]):
            running = [stream for stream in live if stream.span_s[0] < (start + end) / 2 < stream.span_s[1]]
            for stream, gbps in fair_shares(running).items():
                stream.gbps += gbps * (end - start) / (stream.span_s[1] - stream.span_s[0])

    def measure(self, host, streams):
        own = [stream for stream in streams if stream.flow.poster.host == host]
        events = [
            ErrorEvent(stream.flow.id, "retry_exceeded", 0.5, "IBV_WC_RETRY_EXC_ERR (12)")
            for stream in own
            if not stream.reaches
        ]
        return Measurement(tuple(map(self._count, own)), events=tuple(events[:8]), start_late_s=0)

    def _resources(self, source, sink):
        def payload_gbps(keys):
            link_gbps = float(
                keys.get("netdev_gbps", float(keys.get("link", 400)) * len(keys.get("members", ".")))
            )
            return float(keys.get("gbps", _USUAL_PAYLOAD_SHARE * link_gbps))

        resources = {
            (source, "send"): float(source.keys.get("gbps_sending", payload_gbps(source.keys))),
            (sink, "receive"): payload_gbps(sink.keys),
        }
        for port, direction in ((source, "send"), (sink, "receive")):
            if "bottleneck" in port.keys:
                name, gbps = port.keys["bottleneck"]
                resources[port.host.name, name, direction] = float(gbps)
        pair_gbps = self._pairs.get(frozenset((source.host.name, sink.host.name)))
        return resources if pair_gbps is None else {**resources, (source, sink): pair_gbps}

    def _gpu_resources(self, ports, choices):
        """A GPU's own limit holds unless its memory was registered through a function on its switch."""
        resources = {}
        for port, choice, direction in zip(ports, choices, ("send", "receive")):
            if choice and not (choice.data_direct and port.keys.get("data_direct") == choice.pci_address):
                gbps = self._gpus[port.host.name][choice.pci_address].get("gbps", math.inf)
                resources[port.host.name, choice.pci_address, direction] = float(gbps)
        return {resource: gbps for resource, gbps in resources.items() if gbps < math.inf}

    def _count(self, stream):
        flow, entry = stream.flow, stream.entry
        if not (stream.reaches and stream.gbps):
            failed = tuple(QueuePairCount(index, errors=1) for index in range(flow.queue_pairs))
            return FlowCount(flow.id, queue_pairs=failed, errors={"retry_exceeded": flow.queue_pairs})
        size_bytes = round(stream.size_bytes)
        ops_per_s = stream.gbps * 1e9 / 8 / max(1, size_bytes) * self._random.gauss(1, NOISE)
        measured_s = min(entry.duration_s or math.inf, (entry.count or math.inf) / ops_per_s)
        ends = [round(ops_per_s * min(second, measured_s)) for second in range(math.ceil(measured_s) + 1)]
        ops, parts = ends[-1], flow.queue_pairs
        shares = [ops // parts + (index < ops % parts) for index in range(parts)]
        # Queueing behind the rest of the window adds to the round trip.
        queued = 1 if entry.rate or math.isinf(stream.limit_gbps) else stream.limit_gbps / stream.gbps
        ns = round(ROUND_TRIP_S * 1e9 * queued * self._random.gauss(1, NOISE))
        latency = Histogram((bucket_of(ns),), (ops,), ns, ns, ops * ns) if ops else None
        datagrams = 0 if entry.connection == "rc" else ops
        return FlowCount(
            flow.id,
            measured_s,
            (OpCount(0, ops, ops * size_bytes, latency),),
            tuple(QueuePairCount(index, share, share * size_bytes) for index, share in enumerate(shares)),
            tuple((end - start, (end - start) * size_bytes) for start, end in zip(ends, ends[1:])),
            sent=datagrams,
            arrived=datagrams,
            began_s=entry.delay_s + entry.warmup_s,
        )


def fair_shares(streams):
    """Max-min fairness: the resource that offers its users least settles their rates, and so on."""
    users, room = defaultdict(set), {}
    for stream in streams:
        for resource, gbps in {**stream.resources, stream: stream.limit_gbps}.items():
            users[resource].add(stream)
            room[resource] = min(gbps, room.get(resource, gbps))
    rates = {}
    while len(rates) < len(streams):
        gbps = min(room[resource] / len(waiting) for resource, waiting in users.items() if waiting)
        full = [
            waiting
            for resource, waiting in users.items()
            if waiting and room[resource] / len(waiting) <= gbps
        ]
        for stream in set().union(*full):
            rates[stream] = gbps
            for resource in (*stream.resources, stream):
                users[resource].discard(stream)
                room[resource] -= gbps
    return rates


def _mean_bytes(entry):
    return sum((op.min_bytes + op.max_bytes) / 2 * op.weight for op in entry.ops) / sum(
        op.weight for op in entry.ops
    )


def _reaches(a, b, there, back):
    if any(port.card.state != ACTIVE for port in (a, b)) or a.card.ethernet != b.card.ethernet:
        return False
    if a is not b and str(a.keys.get("fabric")) != str(b.keys.get("fabric")):
        return False
    if not (there and back):
        return True
    if any(
        route.gid and route.gid.index in port.card.foreign_gids for port, route in ((a, there), (b, back))
    ):
        return False
    ours, theirs = a.card.pkeys[there.pkey_index], b.card.pkeys[back.pkey_index]
    return ours & 0x7FFF == theirs & 0x7FFF and bool((ours | theirs) & 0x8000)
