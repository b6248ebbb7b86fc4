"""What each port, and each thing that ports share, should be able to carry.

A port's link counts at the rate that it trained at, and a PCIe link at the most that both of its ends support.
Whether those are as high as they should be needs no traffic, and is judged in preflight/ceilings.py.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..model.benchmark import Entry
from ..model.fleet import Endpoint, Host, PcieLink, Port
from ..model.ops import mean_bytes
from ..planning.gpus import GpuPath, gpu_path
from ..planning.link_standards import pcie_payload_gbps
from ..planning.reach import UnreachableError
from .ceiling import payload_ceiling_gbps
from .crossings import Crossing, CrossingKind


class Capacities:
    """The resources of the hosts in one scan."""

    def __init__(self, entry: Entry, hosts: Sequence[str], fleet: Mapping[str, Host], verbs: bool) -> None:
        self._entry, self._fleet = entry, fleet
        self.pulls = all(op.op == "read" for op in entry.ops)  # Then the payload goes to the end that posts.
        self.message_bytes = mean_bytes(entry, hosts[0]) if hosts else 0
        present = [fleet[host] for host in hosts if host in fleet]
        most = max((len(host.ports if verbs else host.addresses) for host in present), default=0)
        self.rails = entry.rails or tuple(range(max(1, most)))
        # The ports that can carry traffic. On tcp nothing is known about them.
        self.ports: dict[Endpoint, Port | None] = {
            Endpoint(host.name, rail): host.ports[rail] if verbs else None
            for host in present
            for rail in self.rails
            if _works(host, rail, verbs)
        }
        self.has_rates = bool(self.ports) and all(port and port.link_gbps for port in self.ports.values())
        self._chains: dict[tuple[Endpoint, bool], tuple[Crossing, ...]] = {}
        shared = [
            place for host in present for sends in (True, False) for place in self._add_host(host, sends)
        ]
        self._alone_gbps = {
            way: min(place.capacity_gbps for place in chain) for way, chain in self._chains.items()
        }
        self.turns = self._take_turns(shared)

    def chain(self, end: Endpoint, sends: bool) -> tuple[Crossing, ...]:
        """The resources that a flow crosses at one end. The port comes first."""
        return self._chains[end, sends]

    def alone_gbps(self, end: Endpoint, sends: bool = True) -> float:
        return self._alone_gbps[end, sends]

    def gpu_path(self, end: Endpoint, sends: bool) -> GpuPath | None:
        """None where the payload is in host memory, or where the port has no GPU and so is not tested."""
        memory = self._entry.memories[sends == self.pulls]
        try:
            return gpu_path(self._fleet[end.host], end.rail, self._entry, memory)
        except UnreachableError:
            return None

    def payload_gbps(self, port: Port, link_gbps: float | None) -> float:
        """What a link of that rate carries of this scan's messages, as this port sends them."""
        ceiling_gbps = payload_ceiling_gbps(port, self._entry.mtu, self.message_bytes)
        return (
            ceiling_gbps * link_gbps / port.link_gbps
            if ceiling_gbps and link_gbps and port.link_gbps
            else math.inf
        )

    def _add_host(self, host: Host, sends: bool) -> Iterator[Crossing]:
        """Give each of its ports a chain in one direction, and yield the resources that ports share."""
        ends = [end for rail in self.rails if (end := Endpoint(host.name, rail)) in self.ports]
        users: dict[tuple[str, str], dict[Endpoint, float]] = defaultdict(dict)
        for end in ends:
            for part, name, capacity_gbps in self._parts(end, sends):
                users[part, name][end] = capacity_gbps
        # Traffic cannot tell apart the parts that the same ports use, so the tightest stands for them all.
        tightest: dict[tuple[Endpoint, ...], tuple[float, str]] = {(end,): (math.inf, "") for end in ends}
        for (part, _), capacities in users.items():
            behind, candidate = tuple(capacities), (max(capacities.values()), part)
            tightest[behind] = min(tightest.get(behind, candidate), candidate)
        for behind, (capacity_gbps, part) in tightest.items():
            kind: CrossingKind = "port" if len(behind) == 1 else "shared"
            place = Crossing(kind, sends, behind, part=part, capacity_gbps=capacity_gbps)
            for end in behind:
                self._chains[end, sends] = (*self._chains.get((end, sends), ()), place)
            if len(behind) > 1:
                yield place

    def _parts(self, end: Endpoint, sends: bool) -> Iterator[tuple[str, str, float]]:
        """What a port's traffic crosses on its host: each part's kind, its name there, and its capacity."""
        port = self.ports[end]
        if port is None or not self.has_rates:
            return
        own, cable_gbps = (
            f"{port.device}:{port.number}",
            self.payload_gbps(port, port.link_gbps),
        )
        yield "cable", port.cable or own, cable_gbps
        # A GPU's traffic turns round at the switch that it shares with the card, and never reaches the CPU.
        path = self.gpu_path(end, sends)
        if not port.pcie:
            yield (
                "PCIe link",
                port.pci_address.rpartition(".")[0] if port.pci_address else port.device,
                math.inf,
            )
        own_link = port.data_direct.pcie if path and path.data_direct and port.data_direct else port.pcie
        for link in path.port_links if path else filter(None, (port.pcie, *port.pcie_upstream)):
            yield (
                "PCIe link" if link == own_link else "PCIe bridge",
                link.device or port.device,
                _pcie_gbps(link),
            )
        for link in path.gpu_links if path else ():
            yield "PCIe link to a GPU", str(link.device), _pcie_gbps(link)

    def _take_turns(self, shared: Sequence[Crossing]) -> list[tuple[int, ...]]:
        """Groups of rails that can run together. A full shared resource would hide a slow port behind it."""

        def overfills(place: Crossing, rails: Sequence[int]) -> bool:
            running = [end for end in place.ports if end.rail in rails]
            wanted_gbps = sum(self.alone_gbps(end, place.sends) for end in running)
            unknown = place.capacity_gbps == math.inf
            return len(running) > 1 and (unknown or wanted_gbps > place.capacity_gbps)

        turns: list[list[int]] = []
        for rail in self.rails:
            fitting = (turn for turn in turns if not any(overfills(one, [*turn, rail]) for one in shared))
            turn = next(fitting, None)
            if turn is None:
                turns.append([rail])
            else:
                turn.append(rail)
        return [tuple(turn) for turn in turns]


def _works(host: Host, rail: int, verbs: bool) -> bool:
    if verbs:
        return rail < len(host.ports) and not host.ports[rail].problem
    return rail < max(1, len(host.addresses))


def _pcie_gbps(link: PcieLink) -> float:
    """The payload of a link that has trained as high as both of its ends allow."""
    return pcie_payload_gbps(*link.best)
