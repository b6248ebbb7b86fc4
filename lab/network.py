"""The commands that make the guest's network: the bridges at boot, and the routed fabric on demand.

An rxe device inside a network namespace carries no traffic on this kernel, so all the hosts' ports share
one. Each has a routing table that is asked before the table of local addresses. Each switch of the fabric
is a namespace that forwards.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from .cables import CABLES, UPLINKS, LabCable, LabCableEnd
from .topology import (
    BRIDGES,
    FABRIC_HOSTS,
    FABRIC_PREFIX,
    GUEST_ADDRESS,
    HOSTS,
    LEAVES,
    MTU_BYTES,
    SPINES,
    SWITCHES,
    LabPort,
)

# This file exists in the guest once the fabric works.
FABRIC_READY = "/run/fabric.ready"
_FABRIC_CABLES = [cable for cable in CABLES.values() if cable.is_routed]


def boot_commands() -> Iterator[str]:
    """Input for `ip -batch`."""
    yield "link set lo up"
    yield f"address add {GUEST_ADDRESS}/24 dev eth0"
    yield "link set eth0 up"
    yield "rule add pref 1000 lookup local"
    yield "rule del pref 0"
    for bridge in BRIDGES:
        # Without snooping, a bridge floods multicast to every port.
        yield f"link add {bridge} up type bridge mcast_snooping 0"
    for port in (port for host in HOSTS.values() for port in host.ports if port.switch in BRIDGES):
        yield f"link add {port.switch_port} mtu {MTU_BYTES} type veth peer name {port.link} mtu {MTU_BYTES}"
        yield f"link set {port.switch_port} master {port.switch} up"
        yield from _port_commands(port)


def fabric_script() -> Iterator[str]:
    """A shell script that starts the switches, their cables and LLDP, unless that has been done."""
    yield "set -e"
    yield "exec 9>/run/fabric.lock; flock 9"
    yield f"if [ -e {FABRIC_READY} ]; then exit; fi"
    yield from _at_once(
        f"start-switch {name} {address} {seed}" for seed, (name, address) in enumerate(SWITCHES.items(), 1)
    )
    yield _batch("ip", map(_veth_command, _FABRIC_CABLES))
    ports = [port for name in FABRIC_HOSTS for port in HOSTS[name].ports]
    yield _batch("ip", (command for port in ports for command in _port_commands(port)))
    for switch in SWITCHES:
        yield _batch(f"ip -n {switch}", _switch_commands(switch))
    yield from leaf_routes(pulled=())
    ends = _ends_by_owner(_FABRIC_CABLES)
    yield from _at_once(
        f"start-lldpd {owner} {SWITCHES.get(owner, own[0].address)} {','.join(end.link for end in own)}"
        for owner, own in ends.items()
    )
    yield meet_neighbours(_FABRIC_CABLES)
    yield f"touch {FABRIC_READY}"


def snmp_script() -> Iterator[str]:
    """A shell script that starts an SNMP agent on each switch of the running fabric."""
    yield "set -e"
    ends = _ends_by_owner(_FABRIC_CABLES)
    yield from _at_once(
        f"start-snmpd {name} {address} {','.join(end.link for end in ends[name])}"
        for name, address in SWITCHES.items()
    )
    yield meet_neighbours(_FABRIC_CABLES)


def leaf_routes(pulled: Collection[str]) -> Iterator[str]:
    """Shell commands that do the work of a routing protocol, given the names of the pulled cables.

    A leaf reaches another through each spine that still has its cables to both.
    """
    for leaf, other in ((leaf, other) for leaf in LEAVES for other in LEAVES if leaf != other):
        hops = " ".join(
            f"nexthop via {UPLINKS[leaf, spine].upper.address}"
            for spine in SPINES
            if UPLINKS[leaf, spine].name not in pulled and UPLINKS[other, spine].name not in pulled
        )
        network = f"{LEAVES[other]}.0/24"
        yield f"ip -n {leaf} route replace " + (f"{network} {hops}" if hops else f"unreachable {network}")


def meet_neighbours(cables: Iterable[LabCable]) -> str:
    """A shell command that returns when LLDP at each end of the cables knows the other end."""
    wanted = (f"{owner}:{','.join(end.link for end in own)}" for owner, own in _ends_by_owner(cables).items())
    return f"sh /etc/lab/meet-neighbours {' '.join(wanted)}"


def _port_commands(port: LabPort) -> Iterator[str]:
    table = port.routing_table
    prefix_length, via = (31, f"via {port.gateway} ") if port.gateway else (24, "")
    yield f"address add {port.address}/{prefix_length} dev {port.link}"
    yield f"link set {port.link} up"
    yield f"route add local {port.address} dev {port.link} table {table}"
    # The networks that it is not cabled to as well: they must be out of reach, not reached over lo.
    for network in [*(f"{prefix}.0/24" for prefix in BRIDGES.values()), f"{FABRIC_PREFIX}.0.0/16"]:
        yield f"route add {network} {via}dev {port.link} table {table}"
    yield f"route add 224.0.0.0/4 dev {port.link} table {table}"
    yield f"rule add pref {table} iif lo from {port.address} lookup {table}"


def _veth_command(cable: LabCable) -> str:
    lower, upper = (
        f"name {end.link} mtu {MTU_BYTES}" + (f" netns {end.owner}" if end.owner in SWITCHES else "")
        for end in cable.ends
    )
    return f"link add {lower} type veth peer {upper}"


def _switch_commands(switch: str) -> Iterator[str]:
    for end in _ends_by_owner(_FABRIC_CABLES)[switch]:
        yield f"address add {end.address}/31 dev {end.link}"
        yield f"link set {end.link} up"
    if switch in SPINES:
        for leaf, network in LEAVES.items():
            yield f"route add {network}.0/24 via {UPLINKS[leaf, switch].lower.address}"


def _ends_by_owner(cables: Iterable[LabCable]) -> dict[str, list[LabCableEnd]]:
    ends: dict[str, list[LabCableEnd]] = {}
    for cable in cables:
        for end in cable.ends:
            ends.setdefault(end.owner, []).append(end)
    return ends


def _batch(ip: str, commands: Iterable[str]) -> str:
    return "\n".join([f"{ip} -batch - <<END", *commands, "END"])


def _at_once(scripts: Iterable[str]) -> Iterator[str]:
    """Run scripts of lab/guest side by side. The daemons that they leave must not hold the lock."""
    yield "started="
    for script in scripts:
        yield f'sh /etc/lab/{script} 9>&- & started="$started $!"'
    yield 'for each in $started; do wait "$each"; done'
