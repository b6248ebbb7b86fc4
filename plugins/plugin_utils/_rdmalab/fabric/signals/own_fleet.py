"""The hosts of a topology as its folder describes them, for judging it when no host is asked."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...model.fleet import Host, Port
from ...model.link_readings import EndReading, Sweep
from ...model.topology import HostCable, Topology
from ...text import natural_order
from ..names import short_name

# With fewer hosts than this, nothing says which ports a host should have.
_FEWEST_HOSTS = 3


def fleet_of(topology: Topology, saved: Sweep) -> dict[str, Host]:
    """A port that most hosts have, and that has no cable on this one, holds its rail and is `missing`."""
    readings: dict[str, list[EndReading]] = defaultdict(list)
    for reading in saved.ends:
        if reading.on_host:
            readings[reading.machine].append(reading)
    cables = _cables_by_host(topology.host_cables, readings)
    ports = {name: _ports(cables.get(name, []), readings.get(name, [])) for name in {*cables, *readings}}
    having = Counter(port.name for own in ports.values() for port in own)
    usual = {port.name: port for own in ports.values() for port in own if 2 * having[port.name] > len(ports)}
    fleet = {}
    for name in sorted(ports, key=natural_order):
        own = ports[name]
        lacks = usual.keys() - {port.name for port in own}
        if len(ports) >= _FEWEST_HOSTS and 2 * len(lacks) <= len(usual) and len(own) < len(usual):
            own += (Port(usual[it].device, usual[it].number, "it has no cable", missing=True) for it in lacks)
        by_address = all(port.pci_address for port in own)
        own.sort(key=lambda port: (port.pci_address if by_address else "", natural_order(port.name)))
        if own:
            fleet[name] = Host(name, ports=tuple(own))
    return fleet


def _cables_by_host(
    cables: Sequence[HostCable], readings: dict[str, list[EndReading]]
) -> dict[str, list[HostCable]]:
    """An InfiniBand adapter describes itself as `HOST DEVICE`. One that was never named has its maker's text."""
    owners = {one.port_guid: name for name, own in readings.items() for one in own if one.port_guid}
    names = {short_name(name): name for name in readings}
    sharing = Counter((cable.description, cable.port_number) for cable in cables)
    found = defaultdict(list)
    for cable in cables:
        words = cable.description.split()
        is_named = len(words) in (1, 2) and sharing[cable.description, cable.port_number] == 1
        described = names.get(short_name(words[0]), words[0]) if is_named else None
        if host := cable.host or owners.get(cable.port_guid or "") or described:
            found[host].append(cable)
    return found


def _ports(cables: Sequence[HostCable], readings: Sequence[EndReading]) -> list[Port]:
    devices = [one for one in readings if ":" in one.port and one.is_up is not False]
    is_only_one = len(cables) == len({one.port for one in devices}) == 1
    ports: dict[str, Port] = {}
    for cable in cables:
        serial = cable.transceiver and cable.transceiver.serial
        same = (
            one
            for one in devices
            if is_only_one
            or (one.port_guid and one.port_guid == cable.port_guid)
            or (one.netdev and one.netdev == cable.netdev)
            or (serial and one.serial == serial and not one.netdev)
        )
        said = cable.netdev or "".join(cable.description.split()[1:2]) or "port"
        name = next((one.port for one in same), f"{said}:{cable.port_number}")
        # The members of a bond are cables of one device, and each is judged under its own name.
        name = f"{said}:1" if name in ports else name
        port = _port(name, readings)
        ports[name] = replace(
            port,
            link_layer="infiniband" if cable.port_guid else "ethernet",
            link_gbps=cable.gbps or port.link_gbps,
            port_guid=cable.port_guid,
            netdev=cable.netdev,
        )
    for reading in devices:
        ports.setdefault(reading.port, _port(reading.port, readings))
    return list(ports.values())


def _port(name: str, readings: Iterable[EndReading]) -> Port:
    device, _, number = name.rpartition(":")
    own = [one for one in readings if one.port == name]
    return Port(
        device,
        int(number) if number.isdecimal() else 1,
        link_gbps=next((one.gbps for one in own if one.gbps), None),
        pci_address=next((one.pci_address for one in own if one.pci_address), None),
    )
