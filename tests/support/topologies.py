"""Made-up leaf and spine topologies, with the fleets that are plugged into them."""

import dataclasses

from _rdmalab.model.fleet import Host, Port
from _rdmalab.model.topology import HostCable, LinkEnd, Switch, SwitchCable, Topology

FIRST_UPLINK = 101


def guid(number):
    return f"0002:c903:{number >> 16:04x}:{number & 0xFFFF:04x}"


def leaf_and_spine(groups=2, hosts=4, rails=2, spines=2, parallel=1):
    """InfiniBand, with a leaf for each rail of each group of hosts. A LID's remainder chooses its spine."""
    leaves, uplinks = groups * rails, spines * parallel
    fleet, host_cables = {}, []
    for number in range(groups * hosts):
        name, ports = f"n{number + 1}", []
        for rail in range(rails):
            lid, end = (
                len(host_cables) + 1,
                LinkEnd(str(number % hosts + 1), f"leaf{number // hosts * rails + rail}"),
            )
            ports.append(
                Port(f"mlx5_{rail}", link_layer="infiniband", link_gbps=400, lid=lid, guid=guid(lid))
            )
            host_cables.append(HostCable(end, 400, 4, guid(lid), lid, f"{name} mlx5_{rail}"))
        fleet[name] = Host(name, ports=tuple(ports))

    def table(port_towards):
        return "ff" + "".join(f"{port_towards(cable):02x}" for cable in host_cables)

    def from_leaf(name):
        return lambda to: (
            int(to.switch_end.port) if to.switch_end.switch == name else FIRST_UPLINK + to.lid % uplinks
        )

    def from_spine(to):
        return int(to.switch_end.switch[4:]) * parallel + to.lid % parallel + 1

    switches = [Switch(f"leaf{leaf}", table(from_leaf(f"leaf{leaf}"))) for leaf in range(leaves)]
    switches += [Switch(f"spine{spine}", table(from_spine)) for spine in range(spines)]
    cables = [
        SwitchCable(
            LinkEnd(str(FIRST_UPLINK + uplink), f"leaf{leaf}"),
            LinkEnd(str(leaf * parallel + uplink % parallel + 1), f"spine{uplink // parallel}"),
            400,
            4,
        )
        for leaf in range(leaves)
        for uplink in range(uplinks)
    ]
    return Topology(tuple(switches), tuple(cables), tuple(host_cables)), fleet


def routed(**shape):
    """The same on Ethernet. The ends of cable N are 10.0.N.0 and 10.0.N.1."""
    topology, fleet = leaf_and_spine(**shape)
    host_cables = []
    for cable in topology.host_cables:
        host, device = cable.description.split()
        host_cables.append(HostCable(cable.switch_end, host=host, netdev=f"eth{device[5:]}"))
    for name, host in fleet.items():
        ports = (
            Port(port.device, guid=port.guid, netdev=f"eth{rail}") for rail, port in enumerate(host.ports)
        )
        fleet[name] = dataclasses.replace(host, ports=tuple(ports))
    cables = (
        dataclasses.replace(cable, a_address=f"10.0.{number}.0", b_address=f"10.0.{number}.1")
        for number, cable in enumerate(topology.switch_cables)
    )
    switches = (Switch(switch.name) for switch in topology.switches)
    return Topology(tuple(switches), tuple(cables), tuple(host_cables)), fleet


def with_port(fleet, host, rail, **changes):
    ports = list(fleet[host].ports)
    ports[rail] = dataclasses.replace(ports[rail], **changes)
    return {**fleet, host: dataclasses.replace(fleet[host], ports=tuple(ports))}
