import dataclasses

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.leader.deadlines import Deadlines
from _rdmalab.leader.team import STAGES
from _rdmalab.model.benchmark import Entry, Op
from _rdmalab.model.plan import Trial
from _rdmalab.model.topology import HostCable, LinkEnd, Topology
from _rdmalab.planning.collectives import leaves_for
from _rdmalab.planning.plan import make_plan
from support.fleets import roce_fleet


def planned(hosts, size_bytes, racks=None, **settings):
    fleet = roce_fleet(hosts)
    for name, rack in zip(hosts, racks or ""):
        fleet[name] = dataclasses.replace(fleet[name], rack=rack)
    entry = Entry("e", (Op("write", size_bytes, size_bytes),), "allreduce", **settings)
    return make_plan(Trial((entry,), tuple(hosts), "verbs"), fleet)[0]


def test_a_ring_enters_and_leaves_each_rack_once():
    plan = planned("abcdef", 1 << 20, racks="121212")
    assert [flow.from_.host + flow.to.host for flow in plan.flows] == ["ac", "ce", "eb", "bd", "df", "fa"]


def test_each_rails_ring_follows_its_own_leaves_and_racks_where_they_are_not_known():
    fleet, cables = roce_fleet("abcdef"), []
    for (name, host), rack, *leaves in zip(fleet.items(), "111122", "xyxyyx", "pqqp??"):
        ports = tuple(dataclasses.replace(host.ports[0], netdev=f"eth{rail}") for rail in range(2))
        fleet[name] = dataclasses.replace(host, rack=rack, ports=ports)
        cables += [
            HostCable(LinkEnd(name, leaf), host=name, netdev=port.netdev)
            for port, leaf in zip(ports, leaves)
            if leaf != "?"
        ]
    traffic, topology = (
        (Entry("e", (Op("write", 1 << 20, 1 << 20),), "allgather"),),
        Topology(host_cables=tuple(cables)),
    )
    trial = Trial(traffic, tuple(fleet), "verbs", leaves=leaves_for(traffic, fleet, topology))
    plan, assignments = make_plan(trial, fleet)
    for rail, order in enumerate(("acfbde", "adbcef")):
        hops = [flow.from_.host + flow.to.host for flow in plan.flows if flow.to.rail == rail]
        assert hops == [a + b for a, b in zip(order, order[1:] + order[0])]
        assert [assignments[host].jobs[rail].rank for host in order] == list(range(6))
    assert leaves_for([dataclasses.replace(traffic[0], pattern="pairs")], fleet, topology) == {}


@pytest.mark.parametrize(
    ("hosts", "size_bytes", "algorithm"),
    [("abc", 8, "ring"), ("abcde", 8, "bruck"), ("abcde", 65536, "ring")],
)
def test_small_blocks_take_the_fewest_rounds(hosts, size_bytes, algorithm):
    assert planned(hosts, size_bytes).traffic[0].algorithm == (algorithm,)


def test_a_message_that_no_device_carries_is_refused():
    with pytest.raises(RdmalabError, match="Use `ring`, or lower the size"):
        planned("abcdefgh", 512 << 20, algorithm=("bruck",))


def test_the_leader_allows_the_last_iteration_a_timeout_for_each_round():
    [traffic] = [stage for stage in STAGES if stage.phase == "traffic"]
    plan = planned("abcdefgh", 1 << 20, duration_s=1, warmup_s=0, op_timeout_s=10)
    assert traffic.limit_s(Deadlines.of(plan), 0) == 1 + (14 + 1) * 10
