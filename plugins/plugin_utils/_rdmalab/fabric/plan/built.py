"""The fabric as it was built, as pairs of named ends. A host has its inventory name where a run knows that."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from ...model.fleet import Endpoint, Host, device_port_name
from ...model.topology import HostCable, Topology
from ..attachment import attach, is_stand_in
from ..names import short_name
from .devices import chassis_of

NamedPort = tuple[str, str]  # A device, and one of its ports.

# What an adapter calls itself until rdma-ndd gives it its host's name.
_DEFAULT_DESCRIPTION = re.compile(
    r"|(?:MT[0-9]+|ConnectX\S*|Mellanox|NVIDIA|localhost\S*)(?: .*)?", re.IGNORECASE
)


class Built:
    def __init__(self, topology: Topology, fleet: Mapping[str, Host]) -> None:
        self.switches = {switch.name: switch for switch in topology.switches}
        self.peers: dict[NamedPort, NamedPort] = {}  # Each cable, from both its ends.
        self.gbps: dict[NamedPort, float] = {}
        self.ports: dict[str, list[str]] = defaultdict(list)  # Those of each device that have a cable.
        self.host_names: dict[str, set[str]] = defaultdict(set)  # Every name of each host.
        self.port_names: dict[str, dict[str, str]] = defaultdict(
            dict
        )  # By host: from any name to the port's own.
        self.by_guid: dict[str, NamedPort] = {}  # Adapters' ports.
        self.rails: dict[NamedPort, Endpoint] = {}  # Those of the hosts that the run has contacted.
        self.down: set[NamedPort] = set()  # Those of `rails` that cannot be used.
        self.unnamed_ports: set[NamedPort] = set()  # Nothing says which port of its device this is.
        self.unnamed_hosts: set[str] = set()  # Nothing says whose port it is, either.
        self.overheard: set[NamedPort] = set()  # Ends on machines that only a switch's LLDP tells of.
        self.contested = {
            (switch.name, port) for switch in topology.switches for port in switch.contested_ports
        }
        self.surveyed_hosts = set(topology.surveyed_hosts)  # For LLDP.

        for cable in topology.switch_cables:
            a, b = (str(cable.a.switch), cable.a.port), (str(cable.b.switch), cable.b.port)
            if chassis_of(a[0]) is None or chassis_of(a[0]) != chassis_of(
                b[0]
            ):  # A director's own links are none.
                self._join(a, b, cable.gbps)
        for name in (*fleet, *topology.surveyed_hosts):
            self.host_names[name].add(name)
        self._add_hosts(topology, {name: host for name, host in fleet.items() if not is_stand_in(host)})
        for switch in topology.switches:
            for port, neighbour in switch.other_neighbours:
                if (switch.name, port) not in self.peers:
                    self._add_overheard((switch.name, port), neighbour)

    def is_infiniband(self, switch: str) -> bool:
        return self.switches[switch].guid is not None

    def _join(self, a: NamedPort, b: NamedPort, gbps: float | None) -> None:
        for near, far in ((a, b), (b, a)):
            self.peers[near] = far
            self.ports[near[0]].append(near[1])
            if gbps:
                self.gbps[near] = gbps

    def _add_hosts(self, topology: Topology, fleet: Mapping[str, Host]) -> None:
        rail_of = {cable.switch_end: rail for rail, cable in attach(topology.host_cables, fleet).items()}
        for name, host in fleet.items():
            for number, port in enumerate(host.ports):
                own = port.netdev if port.link_layer == "ethernet" and port.netdev else port.name
                self.rails[name, own] = Endpoint(name, number)
                self._name_port((name, own), port.name, port.netdev, port.pci_address)
                if port.problem:
                    self.down.add((name, own))
        ends = {rail: end for end, rail in self.rails.items()}
        described = {cable.switch_end: _described(cable) for cable in topology.host_cables}
        # A description may be stale, as on hosts that were cloned from one image.
        owners = defaultdict(set)
        for switch_end, rail in rail_of.items():
            owners[described[switch_end][0]].add(rail.host)
        sharing = Counter(described.values())
        short = Counter(map(short_name, self.host_names))
        inventory = {short_name(name): name for name in self.host_names if short[short_name(name)] == 1}

        for cable in topology.host_cables:
            said = host_said, port_said = described[cable.switch_end]
            is_clear = bool(host_said) and len(owners[host_said]) <= 1
            if cable.switch_end in rail_of:
                end = ends[rail_of[cable.switch_end]]
            elif is_clear:
                owner = next(iter(owners[host_said]), None) or (
                    host_said
                    if host_said in self.host_names
                    else inventory.get(short_name(host_said), host_said)
                )
                end = owner, port_said
                if not port_said or sharing[said] > 1 or end in self.peers:
                    self.unnamed_ports.add(end := (owner, str(cable.port_guid)))
            else:
                end = str(cable.port_guid), str(cable.port_number)
                self.unnamed_ports.add(end)
                self.unnamed_hosts.add(end[0])
            # A host says what its port has trained at now, and LLDP does not say at all.
            its = rail_of.get(cable.switch_end)
            gbps = (its and fleet[its.host].ports[its.rail].link_gbps) or cable.gbps
            self._join((str(cable.switch_end.switch), cable.switch_end.port), end, gbps)
            if end[0] not in self.unnamed_hosts:
                self.host_names[end[0]].update((end[0], host_said) if is_clear else (end[0],))
            if end not in self.unnamed_ports:
                self._name_port(end, port_said if sharing[said] == 1 else None)
            if cable.port_guid:
                self.by_guid[cable.port_guid] = end

    def _name_port(self, end: NamedPort, *others: str | None) -> None:
        for name in filter(None, (end[1], *others)):
            self.port_names[end[0]].setdefault(name.lower(), end[1])

    def _add_overheard(self, near: NamedPort, neighbour: str) -> None:
        host = next(
            (name for name in (neighbour, short_name(neighbour)) if name in self.host_names), neighbour
        )
        far = host or f"the neighbour of {near[0]}", f"to {near[0]} {near[1]}"
        if host:
            self.host_names[host].add(host)
        else:
            self.unnamed_hosts.add(far[0])
        self.unnamed_ports.add(far)
        self.overheard.add(far)
        self._join(near, far, None)


def _described(cable: HostCable) -> NamedPort:
    """The host and the port that LLDP gives, or an adapter's description such as `gpu1 mlx5_0`. Either may be empty."""
    if cable.host:
        return cable.host, cable.netdev or ""
    if _DEFAULT_DESCRIPTION.fullmatch(cable.description):
        return "", ""
    host, _, device = cable.description.partition(" ")
    return host, device and device_port_name(device, cable.port_number)
