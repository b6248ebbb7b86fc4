"""What a simulated site is built from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

# What each packet adds to its payload.
_INFINIBAND_BYTES = 4 + 8 + 12 + 4 + 2  # Delimiters, LRH, BTH, ICRC and VCRC.
_ROCE_BYTES = 20 + 18 + 20 + 8 + 12 + 4  # Preamble and gap, Ethernet, IPv4, UDP, BTH and ICRC.


@dataclass(frozen=True)
class Noise:
    core: float = 0.01  # The spread of a flow's rate from one trial to the next.
    flow_dips_per_s: float = 0.003
    host_dips_per_s: float = 0.001  # These slow every flow of a host in the same second.


QUIET = Noise(0, 0, 0)
CROWDED = Noise(0.22, 0.02, 0.01)


@dataclass(frozen=True)
class Design:
    hosts: int = 8
    rails: int = 2
    gbps: tuple[int, ...] = (400,)  # Each is 100, 200 or 400. Several make a fleet of mixed boards.
    mixed_by: Literal["host", "rail"] = "host"
    # What rails 0 and 1 have in common, and so do 2 and 3: a dual-port card, a PCIe bridge, or one cable.
    sharing: Literal["nothing", "card", "bridge", "cable"] = "nothing"
    bond_members: int = 1  # They divide the port's rate between them.
    gpus: bool = False  # Each port has a GPU beside it, below its bridge if it has one.
    soft: bool = False  # Soft-RoCE, with every host on the same two CPUs.

    tiers: Literal[1, 2, 3] = 1
    layout: Literal["rail_optimised", "top_of_rack"] = "rail_optimised"
    leaf_cables: int = 16  # From each leaf to hosts.
    oversubscription: int = 1  # At the leaves.
    uplink_factor: int = (
        1  # Switch links are this many times as fast as the hosts' ports, and fewer by as much.
    )
    # `hashed` and `sprayed` are RoCE, and the others InfiniBand. Adaptive routing sends each packet by the emptiest
    # link of a bundle. Spraying deals packets out in turn, so that the slowest link sets the pace for all.
    routing: Literal["hashed", "static", "adaptive", "sprayed"] = "hashed"
    misleading_traces: bool = False  # Switches hash a trace's probes differently from the traffic.

    racks: bool = False  # Whether the product is told each host's rack.
    topology: bool = False  # Whether the product is given the topology.
    noise: Noise = Noise()

    def __post_init__(self) -> None:
        if self.bond_members > 1 and (self.is_infiniband or self.sharing == "cable"):
            raise ValueError("a bond needs Ethernet and cables of its own")
        if self.tiers > 1 and self.layout == "top_of_rack" and self.leaf_cables < self.cables_per_host:
            raise ValueError("a top-of-rack leaf needs room for all the cables of a host")

    @property
    def is_infiniband(self) -> bool:
        return self.routing in ("static", "adaptive")

    @property
    def spreads_packets(self) -> bool:
        return self.routing in ("adaptive", "sprayed")

    @property
    def cables_per_host(self) -> int:
        return self.cable_of(self.rails - 1) + 1

    def cable_of(self, rail: int) -> int:
        return rail // 2 if self.sharing == "cable" else rail

    @property
    def mtu(self) -> int:
        return 1024 if self.soft else 4096

    @property
    def payload_share(self) -> float:
        """How much of a link's rate is left for payload, in full packets."""
        return self.mtu / (self.mtu + (_INFINIBAND_BYTES if self.is_infiniband else _ROCE_BYTES))
