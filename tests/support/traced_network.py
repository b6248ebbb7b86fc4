"""Run in new user, mount and network namespaces: trace through a small routed fabric, and print what happened.

This namespace is the sending host. It is cabled to `leaf1`, which reaches `leaf2` through any of four spines.
"""

import json
import socket
import subprocess
import sys

from _rdmalab.follower.trace import trace_routes
from _rdmalab.model.assignment import Assignment, Job, QueuePair, Route
from _rdmalab.model.benchmark import Entry
from _rdmalab.model.fleet import Gid

SPINES = [f"spine{number}" for number in range(4)]
LABELS = [0x11111 * number + 7 for number in range(15)]
SETTINGS = """ipv4.ip_forward=1 ipv6.conf.all.forwarding=1 ipv4.icmp_errors_use_inbound_ifaddr=1
    ipv4.icmp_ratemask=0 ipv6.icmp.ratemask=0 ipv6.conf.default.accept_dad=0
    ipv4.fib_multipath_hash_policy=3 ipv4.fib_multipath_hash_fields=0x37
    ipv6.fib_multipath_hash_policy=3 ipv6.fib_multipath_hash_fields=0x3f"""


def address(version, cable, end):
    return f"10.9.{cable}.{end}" if version == 4 else f"fd00:9:{cable}::{end}"


def build(version, silent):
    def ip(owner):
        return f"ip -{version}" + (f" -n {owner}" if owner else "")

    script = ["mount -t tmpfs none /run", "sysctl -q net.ipv6.conf.default.accept_dad=0", "ip link set lo up"]
    for owner in ("leaf1", "leaf2", "peer", *SPINES):
        settings = " ".join(f"net.{each}" for each in SETTINGS.split())
        script += [f"ip netns add {owner}", f"ip netns exec {owner} sysctl -q {settings}"]
    cables = {1: (None, "leaf1"), 2: ("peer", "leaf2")}
    for number, spine in enumerate(SPINES):
        cables.update({10 + number: ("leaf1", spine), 20 + number: ("leaf2", spine)})
    for cable, owners in cables.items():
        ends = [f"name c{cable}" + (f" netns {owner}" if owner else "") for owner in owners]
        script.append("ip link add {} type veth peer {}".format(*ends))
        for end, owner in enumerate(owners, 1):
            prefix = f"{address(version, cable, end)}/{24 if version == 4 else 64}"
            script += [f"{ip(owner)} address add {prefix} dev c{cable}", f"{ip(owner)} link set c{cable} up"]
    script += [f"{ip(cables[c][0])} route add default via {address(version, c, 2)}" for c in (1, 2)]
    for side in (1, 2):
        hops = " ".join(f"nexthop via {address(version, 10 * side + number, 2)}" for number in range(4))
        script.append(f"{ip(f'leaf{side}')} route add default {hops}")
        for number, spine in enumerate(SPINES):
            via = address(version, 10 * side + number, 1)
            script.append(f"{ip(spine)} route add {address(version, side, 1)} via {via}")
    script += [
        f"{ip(owner)} rule add iif lo ipproto {1 if version == 4 else 58} blackhole" for owner in silent
    ]
    subprocess.run(["sh", "-ec", "\n".join(script)], check=True)


def forwarded(version):
    """How many packets each spine has forwarded."""
    script = "".join(
        f"ip netns exec {spine} cat /proc/net/snmp{'' if version == 4 else 6};" for spine in SPINES
    )
    lines = subprocess.run(script, shell=True, check=True, capture_output=True, text=True).stdout.splitlines()
    if version == 4:
        return [int(line.split()[6]) for line in lines if line.startswith("Ip: 1")]
    return [int(line.split()[1]) for line in lines if line.startswith("Ip6OutForwDatagrams")]


def spine_taken(version, label):
    """Send packets with the headers that a device would give this flow label, and see which spine counts them."""
    before = forwarded(version)
    with socket.socket(socket.AF_INET if version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as udp:
        udp.bind((address(version, 1, 1), 0xC000 + (label % 0x4000 ^ label // 0x4000)))
        if version == 6:
            udp.setsockopt(socket.IPPROTO_IPV6, 33, 1)  # IPV6_FLOWINFO_SEND
        for _ in range(20):
            udp.sendto(b"payload", (address(version, 2, 1), 4791, *((label, 0) if version == 6 else ())))
    rises = [after - earlier for earlier, after in zip(before, forwarded(version))]
    # Until the neighbours know each other, packets wait, and then arrive together.
    return rises.index(20) if sorted(rises) == [0, 0, 0, 20] else spine_taken(version, label)


def main(version, *silent):
    version = int(version)
    build(version, silent)
    near, far = (("::ffff:" if version == 4 else "") + address(version, cable, 1) for cable in (1, 2))
    routes = (Route("peer", 0, gid=Gid(1, near, "roce_v2", "c1"), peer_gid=far),)
    pairs = tuple(QueuePair(index, 3, index, 0, True, flow_label=label) for index, label in enumerate(LABELS))
    entry = Entry("traced", ())
    assignment = Assignment("verbs", 1, (entry,), (Job(0, "sender", 0, pairs),), routes)
    # The peer swallows RoCE packets, as a device does.
    listen = (
        "import socket; s = socket.socket(socket.AF_INET6, 2); s.bind(('', 4791)); print(flush=True); input()"
    )
    command = ["ip", "netns", "exec", "peer", sys.executable, "-c", listen]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
        peer.stdout.readline()
        spines = [spine_taken(version, label) for label in LABELS]
        trace_routes(assignment)  # The answers need neighbours too.
        traces = trace_routes(assignment)
        peer.communicate(b"\n")
    print(json.dumps({"traces": [[t.flow, t.index, t.hops] for t in traces], "spines": spines}))


if __name__ == "__main__":
    main(*sys.argv[1:])
