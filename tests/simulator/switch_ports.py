"""What the ports of the switches count while a site carries traffic.

The rest of the simulator decides what each flow gets. This lays those bytes over the links as the switches would.

- Adaptive routing prefers short queues, so it moves traffic off a link only when that link is full. While queues
  are empty each arbiter has favourites, so links are less even at a light load than at a heavy one.
- Spraying deals packets out in turn, whatever the queues.
- A queue grows steeply as its link fills. A lossless link then holds back the links that feed it: InfiniBand by
  credits, which they count as waits, and Ethernet by pause frames. A long queue on Ethernet marks packets.
- A damaged packet is counted where it arrives. An Ethernet switch that cuts through passes it on to the next.
- Counters start from whatever earlier months left in them.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from _rdmalab.model.link_readings import EndReading, LinkReadings, Sweep
from _rdmalab.model.record import Outcome
from _rdmalab.model.topology import HostCable

from .site import Site

_TICKS_PER_S = 2.5e8
_PAUSES_PER_S = 2e4  # While a link is held back all the time.
_ACK_SHARE = 0.005
_NAMES = {
    True: ("PortXmitData", "PortRcvData", "PortXmitWait", "PortRcvErrors", "LinkDownedCounter"),
    False: ("HwIfOutOctets", "HwIfInOctets", "ecn_marked", "HwIfInDot3FrameErrors", "carrier_down_count"),
}


class SwitchPorts:
    """Switch links come first, as `site.switches` numbers them. Then each host port has a link up and one down."""

    def __init__(self, site: Site, sprays: bool) -> None:
        self.site, self.sprays = site, sprays
        self.random = np.random.default_rng([site.seed, 21])
        switches = site.switches
        self._first_host = len(switches.ends)
        # The switch and port that each link leaves by. None is a host.
        self._exits = list(switches.ends)
        for port, leaf in enumerate(switches.leaf.tolist()):
            self._exits += [None, (leaf, int(switches.leaf_port(port)))]
        self._tenants: list[tuple[int, int, float, np.ndarray | None]] = []
        self.tenant_cables: list[HostCable] = []
        self.speed = defaultdict(lambda: 1.0)  # The share of its rate that a link really has.
        self.damage = defaultdict(float)  # The share of its packets that it damages.

    def add_tenant(self, from_leaf: int, to_leaf: int, share: float, is_static: bool) -> np.ndarray:
        """Two hosts outside the run, one sending that share of a link's rate. Returns the links that it may take."""
        links = []
        for leaf in (from_leaf, to_leaf):
            port = 70 + len(self.tenant_cables)
            links.append(len(self._exits))
            self._exits += [None, (leaf, port)]
            end = self.site.switches.end(leaf, port)
            self.tenant_cables.append(HostCable(end, description=f"tenant{port} mlx5_0"))
        paths = self._paths(from_leaf, to_leaf)
        paths = paths[self.random.integers(len(paths), size=1)] if is_static else paths
        self._tenants.append((links[0], links[1] + 1, share, paths))
        return paths

    def readings(self, outcomes: Iterable[Outcome]) -> LinkReadings:
        count = len(self._exits)
        self._favour = self.random.normal(size=count)
        self._queue_factor = self.random.lognormal(0, 0.4, count)  # Buffers and cable lengths differ.
        steps = defaultdict(list)
        for outcome in outcomes:
            steps[outcome.started_at].append(outcome)
        rises = sum((self._step(step) for step in steps.values()), np.zeros((4, count)))
        earlier = self.random.uniform(0, 1, (4, count)) * np.array([[1e15], [1e9], [1e4], [0]])
        earlier[3] = self.random.integers(4, size=count) * (self.random.random(count) < 0.05)
        flaps = self.random.integers(3, size=count // 2).repeat(2)
        rises[3] = self.random.poisson(rises[3])
        return LinkReadings(
            before=Sweep(tuple(self._read(earlier, flaps, 1))),
            after=Sweep(tuple(self._read(earlier + rises, flaps, self.site.clock_s + 10))),
        )

    def _step(self, outcomes: list[Outcome]) -> np.ndarray:
        """Bytes, waits or marks, pauses, and damaged packets, for each link."""
        site, count = self.site, len(self._exits)
        link_bytes_per_s = max(site.design.gbps) * 1e9 / 8
        seconds, flows = 1e-9, []
        for outcome in outcomes:
            counts = {one.flow: one for measured in outcome.measurements.values() for one in measured.flows}
            entries = {entry.name: entry for entry in outcome.plan.traffic}
            for flow in (flow for flow in outcome.plan.flows if flow.id in counts):
                measured, entry = counts[flow.id], entries[flow.entry]
                length_s = entry.warmup_s + measured.measured_s + entry.cooldown_s
                seconds = max(seconds, length_s)
                ends = (site.ports_of[end.host][end.rail] for end in (flow.from_, flow.to))
                flows.append((*ends, (measured.gbps or 0) * 1e9 / 8 * length_s / site.design.payload_share))
        load, demands = np.zeros(count), defaultdict(float)
        for sender, receiver, size in flows:
            for a, b, share in ((sender, receiver, 1), (receiver, sender, _ACK_SHARE)):
                fill = share * size / seconds / link_bytes_per_s
                load[[self._first_host + 2 * a, self._first_host + 2 * b + 1]] += fill
                demands[int(site.switches.leaf[a]), int(site.switches.leaf[b])] += fill
        traffic = [(self._paths(*leaves), fill) for leaves, fill in demands.items() if leaves[0] != leaves[1]]
        for up, down, share, paths in self._tenants:
            load[[up, down]] += share
            traffic.append((paths, share))
        speed = np.array([self.speed[link] for link in range(count)])
        routed = self._route(traffic, speed)
        for paths, fills in routed:
            load += _loads(paths, fills, count)

        use = np.minimum(load / speed, 1)
        # The share of the time for which a port has packets and sends none.
        blocked = use * (1 - speed) + 0.02 * use**8 * self._queue_factor
        held, damaged = np.zeros(count), np.array([self.damage[link] for link in range(count)]) * load
        passed_on = np.zeros(count)
        for paths, fills in routed:
            for hop in range(paths.shape[1] - 1):
                here, onward = paths[:, hop], paths[:, hop + 1 :]
                np.add.at(held, here, fills * (blocked * use**8)[onward].max(axis=1))
                damage = damaged[here] / np.maximum(load[here], 1e-12)
                np.add.at(passed_on, onward.ravel(), np.repeat(fills * damage, onward.shape[1]))
        held = np.minimum(held / np.maximum(load, 1e-12), 1) * use
        packets = seconds * link_bytes_per_s / site.design.mtu
        if site.design.is_infiniband:
            queued = np.maximum(blocked, held) * seconds * _TICKS_PER_S
            return np.array([load * seconds * link_bytes_per_s, queued, 0 * held, damaged * packets])
        marks = 0.05 * (use**24 * self._queue_factor + held) * load * packets
        pauses = held * seconds * _PAUSES_PER_S
        return np.array([load * seconds * link_bytes_per_s, marks, pauses, (damaged + passed_on) * packets])

    def _route(self, traffic: list, speed: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each path's share of a link's rate."""

        def spread(weights):
            chances = (weights[paths].prod(axis=1) for paths, _ in traffic)
            return [(paths, fill * each / each.sum()) for (paths, fill), each in zip(traffic, chances)]

        def loads(routed):
            return sum((_loads(paths, fills, len(speed)) for paths, fills in routed), np.zeros(len(speed)))

        routed = spread(np.ones(len(speed)))
        if self.sprays:
            return routed
        weights = np.exp(self._favour * (0.005 + 0.05 * np.clip(1 - loads(routed), 0, 1)))
        for _ in range(6):
            routed = spread(weights)
            weights = weights / np.maximum(loads(routed) / speed, 1)
        return routed

    @functools.cache  # noqa: B019  It lives as long as one run.
    def _paths(self, start: int, goal: int) -> np.ndarray:
        """The links of every shortest way between two leaves."""
        ends, paths = self.site.switches.ends, [((), start)]
        leaving = defaultdict(list)
        for link, (switch, _) in enumerate(ends):
            leaving[switch].append(link)
        hops, reached = {goal: 0}, [goal]
        for switch in reached:
            for far in {ends[link ^ 1][0] for link in leaving[switch]} - hops.keys():
                hops[far] = hops[switch] + 1
                reached.append(far)
        for left in reversed(range(hops[start])):
            paths = [
                ((*path, link), ends[link ^ 1][0])
                for path, at in paths
                for link in leaving[at]
                if hops[ends[link ^ 1][0]] == left
            ]
        return np.array([path for path, _ in paths])

    def _read(self, totals: np.ndarray, flaps: np.ndarray, clock_s: float) -> Iterator[EndReading]:
        is_infiniband = self.site.design.is_infiniband
        size, queued, pauses, damaged = totals.astype(np.int64).tolist()
        unit = 4 if is_infiniband else 1
        for link, at in enumerate(self._exits):
            if at is not None:
                end = self.site.switches.end(*at)
                values = (
                    size[link] // unit,
                    size[link ^ 1] // unit,
                    queued[link],
                    damaged[link ^ 1],
                    int(flaps[link]),
                )
                counters = dict(zip(_NAMES[is_infiniband], values))
                counters |= {} if is_infiniband else {"HwIfInPfc3Pkt": pauses[link]}
                source = "ibqueryerrors" if is_infiniband else "kernel"
                yield EndReading(end.switch, end.port, source, counters=counters, clock_s=clock_s)


def _loads(paths: np.ndarray, fills: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(paths.ravel(), np.repeat(fills, paths.shape[1]), count)
