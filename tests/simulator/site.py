"""A cluster: what its parts can really carry, and what its hosts and switches say about themselves."""

from __future__ import annotations

import dataclasses
from ipaddress import IPv4Address

import numpy as np
from _rdmalab.model.fleet import Capabilities, Endpoint, Gid, Gpu, Host, PcieLink, Port
from _rdmalab.model.topology import HostCable, Switch, SwitchCable, Topology

from .design import Design
from .fairness import UNLIMITED, Resources
from .switches import Switches

SEND, RECEIVE = 0, 1
SOFT_GBPS = 1.2  # One flow alone. Both CPUs together move half as much again.

_GT_PER_S = {100: 8.0, 200: 16.0, 400: 32.0}  # The PCIe generation of each kind of board.
_CAPABILITIES = Capabilities(
    ("rc", "uc", "ud"), True, True, True, 512, 16, 32768, 32767, 1 << 22, 1 << 30, *[1 << 17] * 4
)


def raw_gbps(link: PcieLink) -> float:
    return link.gt_per_s * link.width * 128 / 130


class Site:
    """Host ports are numbered `host * rails + rail`.

    `card`, `pcie`, `bridge`, `gpu` and `wire` give a resource for each direction and port, and `wire` for each
    member of a bond as well. Ports that share a part have the same resource.
    """

    def __init__(self, design: Design, seed: int = 0) -> None:
        self.design, self.seed = design, seed
        self.random = np.random.default_rng(seed)
        self.clock_s = 0.0
        self.resources = Resources()
        self.switches = Switches(design, self.random)
        self.names = tuple(f"node{number:04}" for number in range(design.hosts))
        self.endpoints = [Endpoint(name, rail) for name in self.names for rail in range(design.rails)]
        self.ports_of = {
            name: range(n * design.rails, (n + 1) * design.rails) for n, name in enumerate(self.names)
        }
        count = len(self.endpoints)
        self.lids = self.random.permutation(count) + 1 + len(self.switches.names)
        self._host, self._rail = np.divmod(np.arange(count), design.rails)
        self.gbps = self._board_rates()
        self.ports = [self._describe(number) for number in range(count)]
        self.gateways = [_dotted(self._network(number) + 1) for number in range(count)]
        # Of the switch port that each link arrives at.
        self.entry_addresses = [_dotted(0xC6120000 + link) for link in range(len(self.switches.ends))]
        self._add_host_resources()
        self._add_link_resources()
        # While a port sends and receives at once, each direction also carries the other's acknowledgements, and
        # PCIe carries the requests for what is read.
        gbps = self.resources.gbps
        duplex_gbps = np.minimum(0.98 * gbps[self.card], 0.92 * gbps[self.pcie])
        self.duplex = self.resources.add(duplex_gbps)

        # Faults that are more than a lower capacity.
        self.dead = np.zeros(count, dtype=bool)
        self.extra_latency_ns = np.zeros(count)
        self.collapses: dict[int, tuple[float, bool]] = {}  # By port: when, and whether the link goes down.
        self.slow_paths: dict[tuple[int, int], int] = {}  # The resource that only this pair crosses.
        self.bursts: dict[int, tuple[float, float, float]] = {}  # By resource: period, phase and waste.
        self.tenant_leaves: list[int] = []  # Others' flows move about on the uplinks of these.
        self.counters: dict[int, dict[str, int]] = {}

    def fleet(self) -> dict[str, Host]:
        design, fleet = self.design, {}
        for number, name in enumerate(self.names):
            first = number * design.rails
            by_leaf = design.tiers > 1 and design.layout == "top_of_rack"
            fleet[name] = Host(
                name,
                rack=f"rack{self.switches.leaf[first] if by_leaf else number // 4}" if design.racks else None,
                machine="guest" if design.soft else name,
                network=name,
                cpus=tuple(range(2 if design.soft else 64)),
                ports=tuple(self.ports[first : first + design.rails]),
                gpus=tuple(map(self._gpu, range(first, first + design.rails))) if design.gpus else (),
            )
        return fleet

    def topology(self) -> Topology | None:
        design, switches = self.design, self.switches
        if not design.topology:
            return None
        gbps, lanes = (None, None) if design.soft else (float(max(design.gbps) * design.uplink_factor), 4)
        cables = []
        for up in range(0, len(switches.ends), 2):
            link = switches.link(up)
            addresses = () if design.is_infiniband else (self.entry_addresses[n] for n in (up + 1, up))
            cables.append(SwitchCable(link.from_, link.to, gbps, lanes, *addresses))
        return Topology(
            tuple(
                Switch(name, switches.forwarding(number, self.lids) if design.is_infiniband else "")
                for number, name in enumerate(switches.names)
            ),
            tuple(cables),
            tuple(
                self._host_cable(number, member)
                for number in range(len(self.ports))
                for member in range(design.bond_members)
            ),
            adaptive_routing=design.routing == "adaptive",
        )

    def alone_gbps(self, direction: int) -> np.ndarray:
        """The most that each port can move while nothing else runs."""
        gbps = self.resources.gbps
        parts = [gbps[part[direction]] for part in (self.card, self.pcie, self.bridge)]
        return np.min([*parts, gbps[self.wire[direction]].sum(axis=1)], axis=0)

    def carried_gbps(self, port: int, direction: int) -> float:
        """What a port moves with the best partner on its rail."""
        partners = (self._rail == self._rail[port]) & (self._host != self._host[port])
        return float(min(self.alone_gbps(direction)[port], self.alone_gbps(1 - direction)[partners].max()))

    def redescribe(self, port: int, **changes) -> None:
        self.ports[port] = dataclasses.replace(self.ports[port], **changes)

    def _board_rates(self) -> np.ndarray:
        design = self.design
        if design.mixed_by == "rail":
            kinds = self._rail // (1 if design.sharing == "nothing" else 2)
        else:
            kinds = self.random.permutation(design.hosts)[self._host]
        return np.array(design.gbps)[kinds % len(design.gbps)]

    def _network(self, port: int) -> int:
        return 10 << 24 | port % self.design.rails << 20 | int(self.switches.leaf[port]) << 8

    def _describe(self, number: int) -> Port:
        design = self.design
        host, rail = divmod(number, design.rails)
        guid = f"a088:c203:{host:04x}:{rail:04x}"
        if design.is_infiniband:
            gid = Gid(0, f"fe80::{guid}", "ib")
            fields = {"link_layer": "infiniband", "lid": int(self.lids[number]), "port_guid": guid}
        else:
            netdev = f"bond{rail}" if design.bond_members > 1 else f"eth{rail}"
            network = self._network(number)
            place = host if design.tiers == 1 else int(self.switches.slot[number])
            gid = Gid(3, f"::ffff:{_dotted(network + place + 2)}", "roce_v2", netdev)
            fields = {"netdev": netdev, "subnet": f"{_dotted(network)}/{20 if design.tiers == 1 else 24}"}
        fields |= {"device": f"rxe{rail}", "driver": "rxe"} if design.soft else self._describe_card(number)
        return Port(
            mtu=design.mtu, gids=(gid,), pkeys=(0xFFFF,), capabilities=_CAPABILITIES, guid=guid, **fields
        )

    def _describe_card(self, number: int) -> dict:
        design, rail, gbps = self.design, number % self.design.rails, int(self.gbps[number])
        card, function = divmod(rail, 2) if design.sharing == "card" else (rail, 0)
        speed, width = _GT_PER_S[gbps], 8 if design.sharing == "cable" else 16
        device = f"0000:{0x18 + 0x10 * card:02x}:00"
        bridge = PcieLink(speed, 16, speed, 16, f"0000:{0x11 + 0x20 * (rail // 2):02x}:00", speed, 16)
        return {
            "device": f"mlx5_{rail}",
            "driver": "mlx5_core",
            "firmware": "28.39.1002",
            "board": f"MT_0000000{gbps}",
            "link_gbps": float(gbps),
            "pci_address": f"{device}.{function}",
            "pcie": PcieLink(speed, width, speed, width, device, speed, 16),
            "pcie_upstream": (bridge,) if design.sharing == "bridge" else (),
            "cable": f"p{design.cable_of(rail)}" if design.sharing == "cable" else None,
            "bonded": design.bond_members > 1,
            "bond_members": design.bond_members,
        }

    def _gpu(self, number: int) -> Gpu:
        port, rail = self.ports[number], number % self.design.rails
        address = f"0000:{0x19 + 0x10 * rail:02x}:00"
        link = dataclasses.replace(port.pcie, device=address)
        return Gpu("nvidia", rail, f"{address}.0", link, port.pcie_upstream)

    def _host_cable(self, number: int, member: int) -> HostCable:
        port, switches = self.ports[number], self.switches
        end = switches.end(switches.leaf[number], switches.leaf_port(number, member))
        gbps = port.link_gbps and port.link_gbps / port.bond_members
        host = self.endpoints[number].host
        if self.design.is_infiniband:
            return HostCable(end, gbps, 4, port.port_guid, port.lid, f"{host} {port.device}")
        return HostCable(end, gbps, host=host, netdev=port.netdev)

    def _add_host_resources(self) -> None:
        design, count = self.design, len(self.ports)
        self.poster = self.resources.add(np.full(count, np.inf))  # The thread that posts a port's work.
        self.machine = int(self.resources.add(1.5 * SOFT_GBPS)) if design.soft else UNLIMITED
        self.pcie = self.bridge = self.gpu = np.full((2, count), UNLIMITED)
        wire_gbps = np.full(count, np.inf) if design.soft else self.gbps * design.payload_share
        members = [self._shared(wire_gbps / design.bond_members, "cable") for _ in range(design.bond_members)]
        self.wire = np.stack(members, axis=-1)
        if design.soft:
            self.card = self._shared(np.full(count, SOFT_GBPS))
            return
        self.card = self._shared(wire_gbps * self.random.uniform(0.985, 1, count))
        # The platform's payload size sets most of PCIe's efficiency, so like hosts are alike.
        efficiency = self.random.uniform(0.805, 0.895) + self.random.uniform(-0.005, 0.005, count)
        self.pcie = self._shared(efficiency * [raw_gbps(port.pcie) for port in self.ports], "card")
        if design.gpus:
            self.gpu = self._shared(efficiency * [raw_gbps(port.pcie) for port in self.ports])
        if design.sharing == "bridge":
            raw = [raw_gbps(port.pcie_upstream[0]) for port in self.ports]
            self.bridge = self._shared(efficiency * raw, "bridge")

    def _shared(self, gbps: np.ndarray, part: str | None = None) -> np.ndarray:
        """Resources for both directions of a part. If it is the shared one, odd rails use their neighbour's."""
        owner = np.arange(len(gbps)) - (self._rail % 2 if part == self.design.sharing else 0)
        return self.resources.add([gbps, gbps])[:, owner]

    def _add_link_resources(self) -> None:
        design, bundles = self.design, self.switches.bundles
        self.link_gbps = 2 * SOFT_GBPS if design.soft else max(design.gbps) * design.payload_share
        self.link_gbps *= design.uplink_factor
        pool = np.arange(len(bundles))
        # Spreading is never perfect, so a full bundle carries a little less than its links could.
        self.spread_share = self.random.uniform(0.95, 0.99) if design.spreads_packets else 1
        if design.spreads_packets:
            numbers: dict[tuple, int] = {}
            pool = np.array([numbers.setdefault(bundle, len(numbers)) for bundle in bundles], dtype=int)
        # The resource of each link. The last is what NO_LINK finds.
        sizes = np.bincount(pool)
        self.links = np.append(
            self.resources.add(sizes * self.link_gbps * self.spread_share)[pool], UNLIMITED
        )
        self.bundle_sizes = sizes[pool]
        self.fibre_m = np.zeros(len(self.links))  # Beyond the few metres of a rack.


def _dotted(address: int) -> str:
    return str(IPv4Address(address))
