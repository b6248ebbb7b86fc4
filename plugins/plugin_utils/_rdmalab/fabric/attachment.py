"""Which cable of a topology each rail of a fleet is plugged into."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..model.fleet import Endpoint, Host, Port
from ..model.topology import HostCable
from ..text import natural_order
from .names import short_name


def attach(cables: Sequence[HostCable], fleet: Mapping[str, Host]) -> dict[Endpoint, HostCable]:
    """The cable of each rail that the topology identifies beyond doubt, in the fleet's order."""
    by_identity: dict[object, list[HostCable]] = defaultdict(list)
    for cable in cables:
        for identity in _cable_identities(cable):
            by_identity[identity].append(cable)
    by_name = cables_by_name(cables, [name for name, host in fleet.items() if is_stand_in(host)])

    attached = {}
    for name, host in fleet.items():
        for rail, port in enumerate(host.ports):
            if name in by_name:
                found = _named(by_name[name], rail, port)
            else:
                found = next(
                    (by_identity[key] for key in _port_identities(name, port) if key in by_identity), []
                )
            if len(found) == 1:
                attached[Endpoint(name, rail)] = found[0]
    return attached


def is_stand_in(host: Host) -> bool:
    """Whether nobody has contacted it. A real device always has a GUID."""
    return not any(port.guid or port.port_guid or port.netdev for port in host.ports)


def cables_by_name(cables: Iterable[HostCable], hosts: Sequence[str]) -> dict[str, list[HostCable]]:
    """A guess at each host's cables in rail order. Adapters' descriptions are often missing or out of date."""
    sharing = Counter(map(short_name, hosts))
    names = {short_name(host): host for host in hosts if sharing[short_name(host)] == 1}
    names.update((host.lower(), host) for host in hosts)
    found: dict[str, list[HostCable]] = {host: [] for host in hosts}
    for cable in cables:
        said = cable.host or next(iter(cable.description.split()), "")
        host = names.get(said.lower()) or names.get(short_name(said))
        if host is not None:
            found[host].append(cable)
    for own in found.values():
        own.sort(key=lambda cable: (natural_order(cable.netdev or cable.description), cable.port_number))
    return found


def _named(cables: Sequence[HostCable], rail: int, port: Port) -> list[HostCable]:
    same_device = [
        cable
        for cable in cables
        if port.device in cable.description.split()[1:] and port.number == cable.port_number
    ]
    return same_device or list(cables[rail : rail + 1])


def _cable_identities(cable: HostCable) -> Iterable[object]:
    if cable.port_guid:
        yield cable.port_guid
    if cable.node_guid or cable.port_guid:
        # Most adapters give their first port the device's own GUID.
        yield cable.node_guid or cable.port_guid, cable.port_number
    if cable.host and cable.netdev:
        yield cable.host, cable.netdev


def _port_identities(host: str, port: Port) -> Iterable[object]:
    if port.link_layer == "infiniband":
        yield port.port_guid or (port.guid, port.number)
    elif not port.bonded:  # A bond has several cables, and nothing says which one a queue pair uses.
        yield host, port.netdev
