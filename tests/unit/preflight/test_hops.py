from collections import Counter
from dataclasses import replace

import pytest
from _rdmalab.benchmark.flow_ends import flow_ends
from _rdmalab.model.benchmark import Entry, Op, Placement
from _rdmalab.preflight.hops import ports_and_hops
from support.fleets import roce_host

HOSTS = tuple(f"h{number}" for number in range(23))
FLEET = {
    name: replace(host := roce_host(name, number), rack=f"r{number // 9}", ports=host.ports * 2)
    for number, name in enumerate(HOSTS)
}


def entry(pattern, op="write", **keys):
    return Entry("load", (Op(op, 64, 64),), pattern, **keys)


@pytest.mark.parametrize("rails", [{}, {"rails": (0,), "to_rails": (1,)}], ids=["along", "across"])
@pytest.mark.parametrize(
    "pattern", ["pairs", "ring", "incast", "outcast", "uniform_random", "alltoall", "scan"]
)
def test_every_port_is_probed_a_few_times_and_only_on_paths_in_use(pattern, rails):
    used = {ends[:2] for ends in flow_ends(entry(pattern, **rails), HOSTS, 2)}
    ports, hops = ports_and_hops(entry(pattern, **rails), Placement(HOSTS), FLEET)
    assert set(hops) <= used
    assert set(ports) == {end for hop in hops for end in hop} == {end for hop in used for end in hop}
    assert len(hops) <= 4 * len(ports)


def test_a_scan_across_racks_is_probed_only_across_racks():
    _, hops = ports_and_hops(entry("scan", scope="across_racks"), Placement(HOSTS), FLEET)
    assert all(FLEET[a.host].rack != FLEET[b.host].rack for a, b in hops)
    assert len(Counter(a for a, _ in hops)) == len(Counter(b for _, b in hops)) == 2 * len(HOSTS)


def test_the_way_back_is_probed_where_it_carries_payload():
    _, hops = ports_and_hops(entry("pairs", "read", rails=(0,)), Placement(HOSTS[:2]), FLEET)
    assert [(a.host, b.host) for a, b in hops] == [("h0", "h1"), ("h1", "h0")]
