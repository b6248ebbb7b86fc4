"""An Ethernet topology, from what each host and each Linux switch says about its LLDP neighbours.

A neighbour counts as a switch only if it was surveyed as one, or if a host's RDMA port is cabled to it. Other
servers run lldpd too, and one with containers calls itself a bridge and a router.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..model.topology import HostCable, LinkEnd, Switch, SwitchCable, Topology, Transceiver
from ..text import listed, natural_order
from .linux_tools import Interface, Neighbour, peers_of
from .names import short_name, unique_names

# Such as `et-0/0/1:2`, `Ethernet 1/3` or `swp7`. Any other description is something that a person typed.
_PORT_NAME = re.compile(
    r"[a-z-]+ ?[0-9]+(?:/[0-9]+)+(?:[:.][0-9]+)*|(?:swp|ethernet)[0-9]+(?:s[0-9]+)?", re.IGNORECASE
)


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
    uplinks = _believed(
        {
            (near, far)
            for switch, survey in switches.items()
            for neighbour in survey.neighbours
            if (far := directory.far_end(neighbour))
            and far != (near := LinkEnd(neighbour.interface, switch))
            and not (directory.is_management(near) or directory.is_management(far))
        }
    )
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
    known = {cable.switch_end for cable in host_cables} | {end for c in switch_cables for end in (c.a, c.b)}
    claimed = {end for end in claims if isinstance(end, LinkEnd)}
    others = _other_neighbours(directory, switches, claimed)
    contested = defaultdict(list)
    for end in sorted(claimed - known, key=_order):
        contested[end.switch].append(end.port)
    caveat = f"LLDP shows several neighbours on {listed(shared)}, so their cables are not known."
    return Topology(
        tuple(
            replace(
                each,
                other_neighbours=tuple(sorted(others[each.name].items())),
                contested_ports=tuple(contested[each.name]),
            )
            for each in directory.switches()
        ),
        tuple(sorted(switch_cables, key=lambda cable: _order(cable.a))),
        tuple(sorted(host_cables, key=lambda cable: _order(cable.switch_end))),
        caveats=(caveat,) if shared else (),
    )


def _believed(heard: set[tuple[LinkEnd, LinkEnd]]) -> set[frozenset[LinkEnd]]:
    """The cables, from the far end that each port hears.

    LLDP remembers a port's old neighbour for minutes. So a cable that both its ends report overrules what only one
    end says of either port.
    """
    confirmed = {near for near, far in heard if (far, near) in heard}
    return {
        frozenset((near, far))
        for near, far in heard
        if (far, near) in heard or confirmed.isdisjoint((near, far))
    }


def _other_neighbours(
    directory: _Directory, switches: Mapping[str, MachineFacts], claimed: set[LinkEnd]
) -> dict[str | None, dict[str, str]]:
    """By switch and port: the name of each machine that is heard where no cable is known."""
    others: dict[str | None, dict[str, str]] = defaultdict(dict)
    for switch, survey in switches.items():
        ports = Counter(each.interface for each in survey.neighbours)
        for each in survey.neighbours:
            if (near := LinkEnd(each.interface, switch)) not in claimed and not directory.is_management(near):
                others[switch][near.port] = each.name if ports[near.port] == 1 else ""
    return others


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
        self._macs = {
            name: _sole_owners((interface.mac, interface.name) for interface in survey.interfaces.values())
            for name, survey in switches.items()
        }
        self._aliases = self._learn_aliases(hosts)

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
                neighbours=tuple(peers_of(survey.neighbours).items()),
                port_aliases=tuple(self._aliases.get(name, {}).items()),
            )

    def far_end(self, neighbour: Neighbour) -> LinkEnd | None:
        switch = self._surveyed(neighbour) or self._others.get(neighbour.chassis_id)
        if switch is None:
            return None
        port = (
            self._own_name(switch, neighbour)
            or self._aliases.get(switch, {}).get(neighbour.port_id)
            or _announced_name(neighbour)
        )
        return LinkEnd(port, switch) if port else None

    def _own_name(self, switch: str, neighbour: Neighbour) -> str | None:
        """The interface of a surveyed switch that its announcement names."""
        by_mac = self._macs.get(switch, {}).get(neighbour.port_id.lower())
        names = (neighbour.port_id, by_mac, neighbour.port_description)
        return next((name for name in names if name in self._survey(switch).interfaces), None)

    def _learn_aliases(self, hosts: Mapping[str, MachineFacts]) -> dict[str, dict[str, str]]:
        """For each switch, the interface behind each other name that it announces, as SONiC's `etp3` is `Ethernet16`.

        A machine hears the alias on the same cable on which the switch hears that machine. Where several cables
        join the two, aliases and interfaces are in the same order, which is that of the front panel.
        """
        by_short_name = _sole_owners((short_name(host), host) for host in hosts)
        heard: dict[tuple[str, str | None], list[Neighbour]] = defaultdict(list)  # By who heard, and whom.
        for machine, survey in (*hosts.items(), *self._surveys.items()):
            for each in survey.neighbours:
                heard[machine, self._surveyed(each) or by_short_name.get(short_name(each.name))].append(each)
        aliases: dict[str, dict[str, str]] = defaultdict(dict)
        for (machine, switch), announcements in heard.items():
            if switch is None or switch not in self._surveys:
                continue
            named = {self._own_name(switch, each) or _announced_name(each) for each in announcements}
            answers = {each.interface: each for each in heard.get((switch, machine), ())}
            free = {port: each for port, each in answers.items() if port not in named}
            left = []
            for each in announcements:
                if self._own_name(switch, each) or _announced_name(each) in answers or each.port_id_is_mac:
                    continue
                ports = [
                    port for port, it in free.items() if each.interface in (it.port_id, it.port_description)
                ]
                if len(ports) == 1:
                    aliases[switch][each.port_id] = free.pop(ports[0]).interface
                else:
                    left.append(each.port_id)
            if len(left) == len(free):
                aliases[switch].update(zip(sorted(left, key=natural_order), sorted(free, key=natural_order)))
        return dict(aliases)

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


def _announced_name(neighbour: Neighbour) -> str:
    """Nobody can find a port by its MAC address or by its SNMP index, which is what Juniper announces."""
    is_index = neighbour.port_id.isdecimal() and _PORT_NAME.fullmatch(neighbour.port_description)
    return ((neighbour.port_id_is_mac or is_index) and neighbour.port_description) or neighbour.port_id


def _sole_owners(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The owner of each key that has only one."""
    owners = defaultdict(set)
    for key, owner in pairs:
        owners[key].add(owner)
    return {key: found.pop() for key, found in owners.items() if key and len(found) == 1}


def _order(end: LinkEnd) -> list[tuple[str, int]]:
    return natural_order(str(end))
