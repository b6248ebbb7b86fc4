"""Made-up cablings, as lists of (device, port, device, port): their plans, and the topologies that they make."""

from _rdmalab.fabric.plan.joining import with_plan
from _rdmalab.model.topology import HostCable, LinkEnd, Switch, SwitchCable, Topology

from .topologies import guid

HEADER = "a_device,a_port,b_device,b_port"


def fat_tree(leaves=2, hosts=4, spines=2, rails=1, parallel=1):
    """Each rail of each group of hosts has a leaf, whose uplinks begin at port 33."""
    cables = []
    for leaf in range(leaves):
        group, rail = divmod(leaf, rails)
        for host in range(hosts):
            cables.append(
                (f"leaf{leaf + 1}", str(host + 1), f"gpu{group * hosts + host + 1}", f"mlx5_{rail}")
            )
        for uplink in range(spines * parallel):
            far = f"spine{uplink // parallel + 1}", str(leaf * parallel + uplink % parallel + 1)
            cables.append((f"leaf{leaf + 1}", str(33 + uplink), *far))
    return cables


def plan_text(cables, header=HEADER, delimiter=","):
    return "\n".join([header, *(delimiter.join(map(str, cable)) for cable in cables)]) + "\n"


def is_host(device):
    return device.startswith("gpu")


def infiniband(cables, name=str, describe="{} {}".format, gbps=lambda cable: 400):
    """`name` gives a switch's own description of itself, and `describe` an adapter's."""
    switch_cables, host_cables, switches = [], [], {}
    for cable in cables:
        (a, a_port), (b, b_port) = sorted((cable[:2], cable[2:]), key=lambda end: is_host(end[0]))
        switches.update(dict.fromkeys([a] if is_host(b) else [a, b]))
        near = LinkEnd(a_port, name(a))
        if is_host(b):
            number = 256 * int(b[3:]) + int(b_port[5:])
            host_cables.append(HostCable(near, gbps(cable), 4, guid(number), number, describe(b, b_port)))
        else:
            switch_cables.append(SwitchCable(near, LinkEnd(b_port, name(b)), gbps(cable), 4))
    named = (Switch(name(each), guid=guid(2**31 + number)) for number, each in enumerate(switches))
    return Topology(tuple(named), tuple(switch_cables), tuple(host_cables))


def moved(cables, *pairs):
    """With the cable end in the first port of each pair put into the second, all at once."""
    to = dict(pairs)
    return [(*to.get(cable[:2], cable[:2]), *to.get(cable[2:], cable[2:])) for cable in cables]


def swapped(cables, a, b):
    return moved(cables, (a, b), (b, a))


def compare(folder, plan, topology, name="plan.csv"):
    """The Cabling, for a plan that is a list of cables, a text or bytes."""
    text = plan_text(plan) if isinstance(plan, list) else plan
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return with_plan(topology, folder / name)[1]


def faults(cabling):
    return [*cabling.repairs, *cabling.missing, *cabling.extra, *cabling.absent, *cabling.wrong_rates]
