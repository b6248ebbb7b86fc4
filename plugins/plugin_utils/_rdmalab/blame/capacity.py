"""What each port, and each thing that ports share, should be able to carry.

Capacities are those of the design, and not of the present state. A link that trained at half its rate keeps its
full capacity here, so that the traffic falls short and the link is blamed.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..model.benchmark import Entry
from ..model.fleet import Endpoint, Host, PcieLink, Port
from ..model.ops import mean_bytes
from ..planning.gpus import GpuPath, gpu_path
from ..planning.reach import UnreachableError
from .ceiling import payload_ceiling_gbps
from .crossings import Crossing, CrossingKind

# PCIe carries 80 to 90% of its raw rate as payload. Expecting the low end accuses no healthy host.
_PCIE_PAYLOAD_SHARE = 0.8
# A port should do as well as the best quarter of the ports on its kind of board.
_LIKE_SHARE = 0.25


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
        self._by_board: dict[object, list[Port]] = defaultdict(list)
        for port in filter(None, self.ports.values()):
            self._by_board[port.board, port.link_layer, port.bonded].append(port)
        self._like = {board: _best_of_like(ports) for board, ports in self._by_board.items()}
        self.has_rates = bool(self.ports) and all(port and port.link_gbps for port in self.ports.values())
        self._chains: dict[tuple[Endpoint, bool], tuple[Crossing, ...]] = {}
        shared = [
            place for host in present for sends in (True, False) for place in self._add_host(host, sends)
        ]
        self.turns = self._take_turns(shared)

    def chain(self, end: Endpoint, sends: bool) -> tuple[Crossing, ...]:
        """The resources that a flow crosses at one end. The port comes first."""
        return self._chains[end, sends]

    def alone_gbps(self, end: Endpoint, sends: bool = True) -> float:
        return min(place.capacity_gbps for place in self._chains[end, sends])

    def gpu_path(self, end: Endpoint, sends: bool) -> GpuPath | None:
        """None where the payload is in host memory, or where the port has no GPU and so is not tested."""
        memory = self._entry.memories[sends == self.pulls]
        try:
            return gpu_path(self._fleet[end.host], end.rail, self._entry, memory)
        except UnreachableError:
            return None

    def intended_link_gbps(self, port: Port) -> float | None:
        return port.link_gbps and max(port.link_gbps, self._like[port.board, port.link_layer, port.bonded][0])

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
            self.payload_gbps(port, self.intended_link_gbps(port)),
        )
        yield "cable", port.cable or own, cable_gbps
        card = port.pci_address.rpartition(".")[0] if port.pci_address else port.device
        if port.pcie:
            like_gbps = self._like[port.board, port.link_layer, port.bonded][1]
            yield "PCIe link", port.pcie.device or card, max(_pcie_gbps(port.pcie), like_gbps)
        else:
            yield "PCIe link", card, math.inf
        # A GPU's traffic turns round at the switch that it shares with the card, and never reaches the CPU.
        path = self.gpu_path(end, sends)
        for link in port.pcie_upstream:
            if path is None or link in path.port_links:
                yield "PCIe bridge", str(link.device), _pcie_gbps(link)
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


def _best_of_like(ports: Sequence[Port]) -> tuple[float, float]:
    """The link rate and the PCIe capacity that the best of these have. Ports of an unknown board have no like."""
    if ports[0].board is None:
        return 0, 0
    place = math.ceil(len(ports) * _LIKE_SHARE) - 1
    links = sorted((port.link_gbps or 0 for port in ports), reverse=True)
    slots = sorted((_pcie_gbps(port.pcie) if port.pcie else 0 for port in ports), reverse=True)
    return links[place], slots[place]


def _pcie_gbps(link: PcieLink) -> float:
    """The payload of a link that has trained as high as both of its ends allow."""
    gt_per_s = min(link.max_gt_per_s, link.slot_gt_per_s or math.inf)
    lanes = min(link.max_width, link.slot_width or link.max_width)
    line_coding = 8 / 10 if gt_per_s < 8 else 128 / 130
    return gt_per_s * lanes * line_coding * _PCIE_PAYLOAD_SHARE
