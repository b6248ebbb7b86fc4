"""An Ethernet topology, from what each host and each Linux switch says about its LLDP neighbours.

A neighbour counts as a switch only if it was surveyed as one, or if a host's RDMA port is cabled to it. Other
servers run lldpd too, and one with containers calls itself a bridge and a router.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..model.topology import HostCable, LinkEnd, Switch, SwitchCable, Topology, Transceiver
from ..text import listed, natural_order
from .linux_tools import Interface, Neighbour
from .names import short_name, unique_names


@dataclass(frozen=True)
class MachineFacts:
    """What one host or switch said. The mappings are by interface."""

    neighbours: Sequence[Neighbour] = ()
    interfaces: Mapping[str, Interface] = field(default_factory=dict)
    speeds: Mapping[str, tuple[float | None, int | None]] = field(default_factory=dict)
    transceivers: Mapping[str, Transceiver | None] = field(default_factory=dict)
    answers_from_entry_port: bool = False


def ethernet_topology(hosts: Mapping[str, MachineFacts], switches: Mapping[str, MachineFacts]) -> Topology:
    """Both are by inventory name."""
    directory = _Directory(hosts, switches)
    plugged = {
        (host, neighbour.interface, end)
        for host, survey in hosts.items()
        for neighbour in survey.neighbours
        if (end := directory.far_end(neighbour))
    }
    uplinks = {
        frozenset((near, far))
        for switch, survey in switches.items()
        for neighbour in survey.neighbours
        if (far := directory.far_end(neighbour))
        and far != (near := LinkEnd(neighbour.interface, switch))
        and not (directory.is_management(near) or directory.is_management(far))
    }
    # A port with two neighbours has something between them that passes LLDP on, so its cable is not known.
    claims: Counter[object] = Counter(end for ends in uplinks for end in ends)
    claims.update(claim for host, netdev, end in plugged for claim in (end, LinkEnd(netdev, host=host)))
    shared = sorted(str(end) for end, count in claims.items() if count > 1)

    host_cables = [
        HostCable(
            end,
            *directory.speed(end),
            host=host,
            netdev=netdev,
            transceiver=hosts[host].transceivers.get(netdev),
        )
        for host, netdev, end in plugged
        if claims[end] == claims[LinkEnd(netdev, host=host)] == 1
    ]
    switch_cables = [
        directory.cable(*sorted(ends, key=_order))
        for ends in uplinks
        if all(claims[end] == 1 for end in ends)
    ]
    caveat = f"LLDP shows several neighbours on {listed(shared)}, so their cables are not known."
    return Topology(
        tuple(directory.switches()),
        tuple(sorted(switch_cables, key=lambda cable: _order(cable.a))),
        tuple(sorted(host_cables, key=lambda cable: _order(cable.switch_end))),
        caveats=(caveat,) if shared else (),
    )


class _Directory:
    """Tells which switch and which port an LLDP neighbour is."""

    def __init__(self, hosts: Mapping[str, MachineFacts], switches: Mapping[str, MachineFacts]) -> None:
        self._surveys = switches
        self._by_mac = _sole_owners(
            (interface.mac, name)
            for name, survey in switches.items()
            for interface in survey.interfaces.values()
        )
        self._by_name = _sole_owners((short_name(name), name) for name in switches)
        heard = [each for survey in (*hosts.values(), *switches.values()) for each in survey.neighbours]
        # Switches that nobody has named all have their vendor's default name.
        self._sole_chassis = _sole_owners((short_name(each.name), each.chassis_id) for each in heard)
        host_names = set(map(short_name, hosts))
        others = {
            neighbour.chassis_id: neighbour.name
            for survey in hosts.values()
            for neighbour in survey.neighbours
            if neighbour.chassis_id
            and not self._surveyed(neighbour)
            and short_name(neighbour.name) not in host_names
        }
        names = unique_names({**{name: name for name in switches}, **others})
        self._others = {chassis_id: names[chassis_id] for chassis_id in others}

    def switches(self) -> Iterator[Switch]:
        for name in sorted([*self._surveys, *self._others.values()], key=natural_order):
            survey = self._survey(name)
            addresses = (
                address for interface in survey.interfaces.values() for address in interface.addresses
            )
            yield Switch(
                name,
                addresses=tuple(dict.fromkeys(addresses)),
                answers_from_entry_port=survey.answers_from_entry_port,
                fully_known=bool(survey.neighbours),
            )

    def far_end(self, neighbour: Neighbour) -> LinkEnd | None:
        switch = self._surveyed(neighbour) or self._others.get(neighbour.chassis_id)
        if switch is None:
            return None
        interfaces = self._survey(switch).interfaces
        owners = _sole_owners((interface.mac, interface.name) for interface in interfaces.values())
        names = [neighbour.port_id, owners.get(neighbour.port_id.lower()), neighbour.port_description]
        usual = (neighbour.port_id_is_mac and neighbour.port_description) or neighbour.port_id
        port = next((name for name in names if name in interfaces), usual)
        return LinkEnd(port, switch) if port else None

    def is_management(self, end: LinkEnd) -> bool:
        interfaces = self._survey(end.switch).interfaces
        if end.port in interfaces and interfaces[end.port].master == "mgmt":
            return True
        return end.port == "eth0" and any(name.startswith(("swp", "Ethernet")) for name in interfaces)

    def speed(self, end: LinkEnd) -> tuple[float | None, int | None]:
        survey = self._survey(end.switch)
        is_veth = end.port in survey.interfaces and survey.interfaces[end.port].is_veth
        return (None, None) if is_veth else survey.speeds.get(end.port, (None, None))

    def cable(self, a: LinkEnd, b: LinkEnd) -> SwitchCable:
        gbps, lanes = self.speed(a) if self.speed(a)[0] else self.speed(b)
        modules = [self._survey(end.switch).transceivers.get(end.port) for end in (a, b)]
        return SwitchCable(a, b, gbps, lanes, self._address(a), self._address(b), modules[0], modules[1])

    def _address(self, end: LinkEnd) -> str | None:
        interface = self._survey(end.switch).interfaces.get(end.port)
        return interface.addresses[0] if interface and interface.addresses else None

    def _survey(self, switch: str | None) -> MachineFacts:
        return self._surveys.get(switch or "", MachineFacts())

    def _surveyed(self, neighbour: Neighbour) -> str | None:
        name = short_name(neighbour.name)
        by_name = self._by_name.get(name) if name in self._sole_chassis else None
        return self._by_mac.get(neighbour.chassis_id) or by_name


def _sole_owners(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The owner of each key that has only one."""
    owners = defaultdict(set)
    for key, owner in pairs:
        owners[key].add(owner)
    return {key: found.pop() for key, found in owners.items() if key and len(found) == 1}


def _order(end: LinkEnd) -> list[tuple[str, int]]:
    return natural_order(str(end))
