"""The discover playbook on the lab's routed fabric, with real lldpd, and a follower's traces through it."""

import json
import shlex

import pytest
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Endpoint, Host, Port
from support.findings import topology_findings
from support.playbooks import ROOT, User

from lab.cables import CABLES, UPLINKS
from lab.topology import FABRIC_HOSTS, HOSTS

FLEET = {
    name: Host(name, ports=tuple(Port(port.device, netdev=port.link) for port in HOSTS[name].ports))
    for name in FABRIC_HOSTS
}
TRACE = """
import json, sys
from _rdmalab.follower.trace import trace_routes
from _rdmalab.model.assignment import Assignment, Job, QueuePair, Route
from _rdmalab.model.benchmark import Entry
from _rdmalab.model.fleet import Gid
netdev, near, far = sys.argv[1:]
route = Route("peer", 0, gid=Gid(1, "::ffff:" + near, "roce_v2", netdev), peer_gid="::ffff:" + far)
job = Job(0, "sender", 0, tuple(QueuePair(n, 0, n, 0, True, flow_label=n + 1) for n in range(32)))
traces = trace_routes(Assignment("verbs", 1, (Entry("traced", ()),), (job,), (route,)))
print(json.dumps([trace.hops for trace in traces]))
"""


@pytest.fixture(scope="module")
def discovered(lab, tmp_path_factory, clone, cache):
    """Discovered while one uplink was pulled."""
    user = User(tmp_path_factory.mktemp("discover"), clone, cache)
    inventory, folder = (
        lab.write_inventory(user.folder / "inventory.yml", FABRIC_HOSTS),
        user.folder / "topology",
    )
    try:
        with lab.fault("leaf2:spine3", pulled=True):
            play = user.play("playbooks/discover.yml", "-i", inventory, rdmalab_topology=str(folder)).passes()
    finally:
        user.clean_up()
    play.says("The topology has 7 switches, 11 cables between them").says("ethtool failed")
    return Fabric(read_topology(folder), FLEET)


def test_every_cable_is_found_and_the_pulled_one_is_named(discovered):
    found = {(str(cable.a), str(cable.b)) for cable in discovered.topology.switch_cables}
    found |= {
        (f"{cable.host} port {cable.netdev}", str(cable.switch_end))
        for cable in discovered.host_cables.values()
    }
    assert found == {
        tuple(f"{end.owner} port {end.link}" for end in cable.ends)
        for cable in CABLES.values()
        if cable.is_routed and cable.name != "leaf2:spine3"
    }
    assert {discovered.gbps(link) for link in discovered.links} == {None}
    [finding] = topology_findings(discovered)
    assert (finding.kind, finding.severity) == ("link", "error")
    assert finding.message.startswith(
        "leaf2 has no working cable to spine3, while leaf1 and leaf3 each have 1."
    )


def test_traces_name_known_cables_and_give_no_name_to_the_others(lab, discovered):
    near, far = HOSTS["gpu1"].ports[1], HOSTS["gpu4"].ports[0]
    lab.run("gpu1", "mkdir -p /tmp/traced")
    lab.copy_in("gpu1", ROOT / "plugins/plugin_utils/_rdmalab", "/tmp/traced/_rdmalab")
    command = shlex.join(["python3", "-c", TRACE, near.link, near.address, far.address])
    before = lab.hw_counters("gpu4")
    traces = json.loads(lab.run("gpu1", f"cd /tmp/traced && {command}").stdout)
    assert lab.hw_counters("gpu4") == before

    spines = {cable.upper.address: spine for (leaf, spine), cable in UPLINKS.items() if leaf == "leaf1"}
    routes = [discovered.traced_route(Endpoint("gpu1", 1), Endpoint("gpu4", 0), hops) for hops in traces]
    assert {(spines[hops[1]], route and route[0].to.switch) for hops, route in zip(traces, routes)} == {
        ("spine1", "spine1"),
        ("spine2", "spine2"),
        ("spine3", None),  # That cable came back after discovery.
        ("spine4", "spine4"),
    }
