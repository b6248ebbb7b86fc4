"""The switches and cables of a fabric, as discovery found them. A run's journal keeps them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

from .cabling_plan import CablingPlan


@dataclass(frozen=True)
class LinkEnd:
    """A port of a switch or of a host. Exactly one of `switch` and `host` is set."""

    port: str  # Such as `40` or `swp40` on a switch, and `mlx5_0:1` on a host.
    switch: Optional[str] = None
    host: Optional[str] = None

    def __str__(self) -> str:
        return f"{self.switch or self.host} port {self.port}"


@dataclass(frozen=True)
class Link:
    """One direction of a cable."""

    from_: LinkEnd
    to: LinkEnd

    def __hash__(self) -> int:
        # A scan hashes millions of links, and the generated method would also call that of each end.
        return hash((self.from_.switch or self.from_.host, self.from_.port))

    @property
    def reverse(self) -> Link:
        return Link(self.to, self.from_)


@dataclass(frozen=True)
class Transceiver:
    """What the module at one end of a cable says about itself."""

    vendor: Optional[str] = None
    part: Optional[str] = None
    serial: Optional[str] = None
    receive_dbm: tuple[float, ...] = ()  # Optical power, for each lane in use. Copper has none.
    least_receive_dbm: Optional[float] = None  # The module's own warning threshold.
    low_alarm_dbm: Optional[float] = None  # And its alarm threshold, which is lower.


@dataclass(frozen=True)
class SwitchCable:
    """A cable between two switches. It is listed once."""

    a: LinkEnd
    b: LinkEnd
    gbps: Optional[float] = None  # The rate that it trained at.
    lanes: Optional[int] = None
    # On a routed fabric, each end's IP address. A trace shows the address of each port that it enters by.
    a_address: Optional[str] = None
    b_address: Optional[str] = None
    a_transceiver: Optional[Transceiver] = None
    b_transceiver: Optional[Transceiver] = None


@dataclass(frozen=True)
class HostCable:
    """A cable between a switch and an adapter's port."""

    switch_end: LinkEnd
    gbps: Optional[float] = None
    lanes: Optional[int] = None
    # InfiniBand names the adapter's port by its GUID, written as in Port.guid.
    port_guid: Optional[str] = None
    lid: int = 0
    description: str = ""
    # LLDP names it by its host and its network interface.
    host: Optional[str] = None
    netdev: Optional[str] = None
    # InfiniBand: the adapter's own GUID, and which of its ports this is.
    node_guid: Optional[str] = None
    port_number: int = 1
    transceiver: Optional[Transceiver] = None  # At the host's end.


@dataclass(frozen=True)
class Switch:
    name: str  # Unique in its topology.
    # InfiniBand: two hexadecimal digits for each LID from 0, which give the port towards it. `ff` is no route.
    forwarding: str = ""
    guid: Optional[str] = None
    addresses: tuple[str, ...] = ()  # Every IP address that it may answer a trace from.
    # False if it may answer an IPv4 trace from another port than the one that the packet came in by.
    answers_from_entry_port: bool = True
    fully_known: bool = True  # False if it may have cables that discovery could not see.
    plane_guids: tuple[str, ...] = ()  # With a chip for each plane, those of the chips after the first.
    port_aliases: tuple[tuple[str, str], ...] = ()  # Another name that it announces, and the port's own.
    neighbours: tuple[
        tuple[str, str], ...
    ] = ()  # A port, and what LLDP heard on it. A run looks for changes.
    # Each other port on which LLDP hears a machine, with its name. That is empty if it is not clear.
    other_neighbours: tuple[tuple[str, str], ...] = ()
    contested_ports: tuple[str, ...] = ()  # LLDP puts several of the fabric's cables in each of these.


@dataclass(frozen=True)
class Topology:
    switches: tuple[Switch, ...] = ()
    switch_cables: tuple[SwitchCable, ...] = ()
    host_cables: tuple[HostCable, ...] = ()
    adaptive_routing: bool = False
    caveats: tuple[str, ...] = ()  # What discovery could not learn, and what that costs.
    adaptive_assumed: bool = False  # The switches can route adaptively, and nobody said whether they do.
    surveyed_hosts: tuple[str, ...] = ()  # Those that were asked for their LLDP neighbours, and answered.
    plan: Optional[CablingPlan] = None  # What it should be.
