"""A folded Clos network of one to three tiers, and the routes through it.

Host ports are numbered `host * rails + rail`. Switch cable n is link 2n upwards and link 2n + 1 downwards.
"""

from __future__ import annotations

import numpy as np
from _rdmalab.model.topology import Link, LinkEnd

from .design import Design

NO_LINK = -1
NO_ROUTE = 0xFF
_RADIX = 64


class Switches:
    def __init__(self, design: Design, random: np.random.Generator) -> None:
        self._design = design
        self.leaf, self.slot = _places(design)
        self._leaves = int(self.leaf.max()) + 1
        self.names = [f"leaf{number}" for number in range(self._leaves)]
        self._slots = int(self.slot.max()) + 1 if design.tiers == 1 else design.leaf_cables
        self._free_port = [self._slots * design.bond_members + 1] * self._leaves
        self.ends: list[tuple[int, int]] = []  # The switch and port that each link leaves by.
        self.bundles: list[tuple] = []  # For each link. Adaptive routing spreads packets over a bundle.
        self._downwards: list[tuple[int, slice, int, int]] = []  # Switch, leaves, first port, port count.
        self._upwards: dict[int, list[int]] = {}
        self._uplinks = max(1, design.leaf_cables // design.oversubscription // design.uplink_factor)
        self._parallel = 1
        if design.tiers > 1:
            self._wire()
        self._tabulate()
        self._salts = random.integers(1 << 63, size=(2, len(self.names)), dtype=np.uint64)

    def link(self, number: int) -> Link:
        ends = (self.ends[number], self.ends[number ^ 1])
        return Link(*(self.end(switch, port) for switch, port in ends))

    def end(self, switch: int, port: int) -> LinkEnd:
        return LinkEnd(str(port) if self._design.is_infiniband else f"swp{port}", switch=self.names[switch])

    def leaf_port(self, host_port, member: int = 0):
        return self.slot[host_port] * self._design.bond_members + member + 1

    def routes(self, from_, to, headers, probes: bool = False) -> np.ndarray:
        """Column n has the links from host port `from_[n]` to `to[n]`, in order, and then NO_LINK."""
        salts = self._salts[
            int(probes and (self._design.misleading_traces or self._design.routing == "sprayed"))
        ]
        at, goal = self.leaf[from_], self.leaf[to]
        links = np.full((2 * self._design.tiers - 2, len(at)), NO_LINK)
        for hop in links:
            choice = self._spread(at, to) if self._design.is_infiniband else scramble(headers ^ salts[at])
            port = self._first[at, goal] + choice % self._count[at, goal]
            hop[:] = np.where(at == goal, NO_LINK, self._link_at[at, port])
            at = np.where(at == goal, at, self._far_switch[hop])
        return links

    def forwarding(self, switch: int, lids: np.ndarray) -> str:
        """The table of an InfiniBand switch. One with more ports than a table can name has none."""
        if self._free_port[switch] > NO_ROUTE:
            return ""
        to = np.arange(len(lids))
        onward = self._first[switch, self.leaf] + self._spread(switch, to) % self._count[switch, self.leaf]
        table = np.full(lids.max() + 1, NO_ROUTE, dtype=np.uint8)
        table[lids] = np.where(self.leaf == switch, self.leaf_port(to), onward)
        return table.tobytes().hex()

    def _spread(self, at, to) -> np.ndarray:
        """As in fat-tree routing, neighbouring destinations get different ways down from the top."""
        place = self.leaf[to] * self._slots + self.slot[to]
        above = place // self._uplinks * self._parallel + place % self._parallel
        return np.where(at < self._leaves, place, above)

    def _wire(self) -> None:
        leaves = self._leaves
        pod_size = leaves if self._design.tiers == 2 else min(_RADIX // 2, -(-leaves // 2))
        spine_room = _RADIX if self._design.tiers == 2 else _RADIX // 2
        self._parallel = _parallel_cables(self._uplinks, pod_size, spine_room)
        pods = [slice(first, min(first + pod_size, leaves)) for first in range(0, leaves, pod_size)]
        spines = [self._add("spine", self._uplinks // self._parallel) for _ in pods]
        for pod, own in zip(pods, spines):
            for leaf in range(pod.start, pod.stop):
                for spine in own:
                    self._connect(leaf, spine, self._parallel, slice(leaf, leaf + 1), ("leaf", leaf))
        if self._design.tiers == 3:
            uplinks = pod_size * self._parallel
            parallel = _parallel_cables(uplinks, len(pods), _RADIX)
            for plane in zip(*spines):
                for core in self._add("core", uplinks // parallel):
                    for pod, spine in zip(pods, plane):
                        self._connect(spine, core, parallel, pod, ("pod", pod.start))

    def _add(self, tier: str, count: int) -> range:
        earlier = sum(name.startswith(tier) for name in self.names)
        self.names += [f"{tier}{earlier + number}" for number in range(count)]
        self._free_port += [1] * count
        return range(len(self.names) - count, len(self.names))

    def _connect(self, lower: int, upper: int, cables: int, below: slice, bundle: tuple) -> None:
        self._downwards.append((upper, below, self._free_port[upper], cables))
        for _ in range(cables):
            self._upwards.setdefault(lower, []).append(self._free_port[lower])
            for switch, direction in ((lower, "up"), (upper, "down")):
                self.ends.append((switch, self._free_port[switch]))
                self.bundles.append((*bundle, direction))
                self._free_port[switch] += 1

    def _tabulate(self) -> None:
        """For each switch and each leaf, the run of ports that lead there by a shortest way."""
        self._first = np.zeros((len(self.names), self._leaves), dtype=int)
        self._count = np.ones_like(self._first)
        for switch, ports in self._upwards.items():
            self._first[switch], self._count[switch] = ports[0], len(ports)
        for switch, below, first, count in self._downwards:
            self._first[switch, below], self._count[switch, below] = first, count
        self._link_at = np.full((len(self.names), max(self._free_port)), NO_LINK)
        for number, end in enumerate(self.ends):
            self._link_at[end] = number
        self._far_switch = np.array([self.ends[number ^ 1][0] for number in range(len(self.ends))], dtype=int)


def headers_of(from_: np.ndarray, to: np.ndarray, flow_labels: np.ndarray) -> np.ndarray:
    """What a switch hashes: both addresses, and the UDP source port that Linux makes of the flow label."""
    source_port = (flow_labels & 0x3FFF) ^ (flow_labels >> 14) | 0xC000
    return (from_ << 40 | to << 16 | source_port).astype(np.uint64)


def scramble(values: np.ndarray) -> np.ndarray:
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        values = (values ^ values >> np.uint64(30)) * np.uint64(factor)
    return (values >> np.uint64(33)).astype(int)


def _places(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Each host port's leaf, and its place among that leaf's host cables."""
    host, rail = np.divmod(np.arange(design.hosts * design.rails), design.rails)
    cable, cables = design.cable_of(rail), design.cables_per_host
    if design.tiers > 1 and design.layout == "rail_optimised":
        return host // design.leaf_cables * cables + cable, host % design.leaf_cables
    leaf, place = np.divmod(host, design.hosts if design.tiers == 1 else design.leaf_cables // cables)
    return leaf, place * cables + cable


def _parallel_cables(uplinks: int, lower_switches: int, room: int) -> int:
    """Builders fill the upper switches by running several cables to each, but keep at least two of them."""
    fitting = (n for n in range(1, uplinks // 2 + 1) if uplinks % n == 0 and n * lower_switches <= room)
    return max(fitting, default=1)
