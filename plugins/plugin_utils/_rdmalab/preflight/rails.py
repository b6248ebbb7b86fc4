"""Which ports are each host's rails, and in what order. One host alone cannot tell, so the whole fleet is used."""

from __future__ import annotations

import dataclasses
import ipaddress
import re
from collections.abc import Mapping, Sequence

from ..model.fleet import FoundPort, Host, HostDescription, LeftOutPort, Port
from ..text import listed
from .fabric_slots import Exclusion, fabric_slots
from .slots import Slot, is_configured, server_models, slot_order

_LEAST_SHARED_ADDRESSES = 8  # A smaller subnet is a routed link of its own, and says nothing about rails.
_SHARED_CARD = Exclusion(
    "is a virtual function that is idle, or whose card is tested through its physical one"
)
_NEVER_RAILS = {
    "representor": "is a representor of a virtual function",
    "nvswitch_bridge": "only manages its own host's NVSwitch",
    "unlisted": "is in sysfs, but libibverbs does not list it, as when a container lacks its file in /dev/infiniband",
}


def choose_rails(descriptions: Sequence[HostDescription]) -> list[Host]:
    """The same hosts, each with its `ports` and `left_out`."""
    hosts = {each.name: each for each in descriptions}
    reasons = {name: _excluded_by_role(host.found) for name, host in hosts.items()}
    candidates = {
        name: [each for each in host.found if each.port.name not in reasons[name]]
        for name, host in hosts.items()
        if not host.devices
    }
    rails: dict[str, Sequence[Port]] = {}
    for model in server_models({name: found for name, found in candidates.items() if found}):
        fabric, excluded = fabric_slots(model)
        for slot, exclusion in excluded.items():
            for name, each in slot.ports.items():
                reasons[name][each.port.name] = exclusion
        rails.update(_in_rail_order({name: _ports_in(fabric, hosts[name]) for name in model.hosts}))
    for name, host in hosts.items():
        if host.devices and host.found:
            rails[name] = _named_rails(host.found, host.devices)
    return [_host(host, rails.get(name, host.ports), reasons[name]) for name, host in hosts.items()]


def _host(description: HostDescription, rails: Sequence[Port], reasons: Mapping[str, Exclusion]) -> Host:
    chosen = {port.name for port in rails}
    left_out = tuple(
        _left_out(each, reasons.get(each.port.name, Exclusion("is not in rdmalab_devices")), rails)
        for each in sorted(description.found, key=lambda each: slot_order(each.port))
        if each.port.name not in chosen
    )
    host = Host(**{field.name: getattr(description, field.name) for field in dataclasses.fields(Host)})
    if left_out and not rails:
        no_verbs = f"none of its RDMA ports leads to other hosts: {left_out[0].device} {left_out[0].reason}."
        host = dataclasses.replace(host, no_verbs=no_verbs)
    return dataclasses.replace(
        host, ports=tuple(rails), left_out=left_out, rails_named=bool(description.devices)
    )


def _left_out(found: FoundPort, exclusion: Exclusion, rails: Sequence[Port]) -> LeftOutPort:
    port = found.port
    cabled = found.cabled and found.role not in _NEVER_RAILS and exclusion is not _SHARED_CARD
    link_gbps = port.link_gbps and port.link_gbps / port.bond_members
    # A pod that was given virtual functions sees all of its machine's cards, and is not meant to test them.
    withheld = found.role == "unlisted" and found.cabled and not port.virtual
    like_rails = exclusion.like_rails or (
        withheld and any(rail.board == port.board and not rail.virtual for rail in rails)
    )
    return LeftOutPort(
        port.device, port.number, exclusion.reason, link_gbps, cabled, like_rails, exclusion.dark_everywhere
    )


def _excluded_by_role(found: Sequence[FoundPort]) -> dict[str, Exclusion]:
    """In a cloud or a pod the physical function is out of sight, and the virtual ones are the rails."""
    excluded = {
        each.port.name: Exclusion(_NEVER_RAILS[each.role]) for each in found if each.role in _NEVER_RAILS
    }
    physical = [each for each in found if each.role == "physical"]
    for each in found:
        if each.role == "virtual_function":
            owners = [other for other in physical if _may_be_one_card(other.port, each.port)]
            if owners and (each.port.problem or not is_configured(each) or any(map(is_configured, owners))):
                excluded[each.port.name] = _SHARED_CARD
    return excluded


def _may_be_one_card(a: Port, b: Port) -> bool:
    buses = {(port.pci_address or port.device).rpartition(":")[0] or port.device for port in (a, b)}
    return len(buses) == 1 or (a.board is not None and a.board == b.board)


def _named_rails(found: Sequence[FoundPort], names: Sequence[str]) -> list[Port]:
    """One that is not there keeps its place, with a problem."""
    ports = {(each.port.device, each.port.number): each.port for each in found}
    have = listed((f"{port.device}:{port.number}" for port in sorted(ports.values(), key=slot_order)), 32)
    rails = []
    for name in names:
        match = re.fullmatch(r"(.+):(\d{1,3})", name, re.ASCII)
        device, number = (match[1], int(match[2])) if match else (name, 1)
        problem = (
            f"{name} is missing: the host has {have}. Check the card and its driver, or rdmalab_devices."
        )
        rails.append(ports.get((device, number)) or Port(device, number, problem))
    return rails


def _ports_in(slots: Sequence[Slot], host: HostDescription) -> list[Port]:
    return [slot.ports[host.name].port if host.name in slot.ports else _absent(slot, host) for slot in slots]


def _absent(slot: Slot, host: HostDescription) -> Port:
    """What holds the rail of a host that has no candidate in `slot`, so that its other rails still line up."""
    usual = slot.first.port
    for each in host.found:
        # Virtual machines may each have other PCI addresses.
        if each.role == "unlisted" and each.port.name == usual.name and each.port.board == usual.board:
            return each.port
        if usual.pci_address and each.port.pci_address == usual.pci_address:
            if not each.opens:
                return dataclasses.replace(each.port, number=usual.number)
            if each.port.number == usual.number:
                return each.port
    place = f"PCI {usual.pci_address}" if usual.pci_address else usual.device
    problem = (
        f"its card is missing. Other hosts have {usual.name} at {place}. Look for it with `lspci` and "
        "`ibv_devices`. If this host is meant to have fewer cards, list the rails in rdmalab_devices."
    )
    name_is_taken = any(each.port.device == usual.device for each in host.found)
    device = place if name_is_taken else usual.device
    return Port(device, usual.number, problem, usual.link_layer, pci_address=usual.pci_address, missing=True)


def _in_rail_order(hosts: Mapping[str, Sequence[Port]]) -> dict[str, Sequence[Port]]:
    """By subnet where each rail has its own, and otherwise by slot, which is the order of `hosts`' ports."""
    orders = {name: _subnet_order(ports) for name, ports in hosts.items()}
    whole = {name: order for name, order in orders.items() if len(order) == len(hosts[name])}
    lined_up: dict[str, Sequence[Port]] = {}
    for name, ports in hosts.items():
        order = whole.get(name) or _order_with_gaps(ports, orders[name], whole, hosts)
        lined_up[name] = [ports[place] for place in order]
    return lined_up


def _subnet_order(ports: Sequence[Port]) -> list[int]:
    """The places of the ports that have an address."""
    subnets = {place: ipaddress.ip_network(port.subnet) for place, port in enumerate(ports) if port.subnet}
    shared = all(subnet.num_addresses >= _LEAST_SHARED_ADDRESSES for subnet in subnets.values())
    if not shared or len(set(subnets.values())) < len(subnets):
        return list(subnets)
    return sorted(subnets, key=lambda place: (subnets[place].version, int(subnets[place].network_address)))


def _order_with_gaps(
    ports: Sequence[Port],
    addressed: Sequence[int],
    whole: Mapping[str, Sequence[int]],
    hosts: Mapping[str, Sequence[Port]],
) -> list[int]:
    """A port with no address takes the rail that a whole host shows it to have, or else its slot's."""
    gaps = [place for place, port in enumerate(ports) if not port.subnet]
    own = {ports[place].subnet for place in addressed}
    gap_rails = gaps
    if whole:
        guide = max(whole, key=lambda name: sum(port.subnet in own for port in hosts[name]))
        gap_rails = [rail for rail, place in enumerate(whole[guide]) if hosts[guide][place].subnet not in own]
        if len(gap_rails) != len(gaps):  # It is on other subnets, as in another rack of a routed fabric.
            gap_rails = [rail for rail, place in enumerate(whole[guide]) if place in gaps]
        gaps.sort(key=whole[guide].index)
    fillers, others = iter(gaps), iter(addressed)
    return [next(fillers if rail in gap_rails else others) for rail in range(len(ports))]
