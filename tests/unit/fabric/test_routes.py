import itertools
from dataclasses import replace

import pytest
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Endpoint, Host, Port
from _rdmalab.model.topology import LinkEnd, Topology, Transceiver
from support.topologies import guid, leaf_and_spine, routed, with_port

N1, N2, N5 = (Endpoint(name, 0) for name in ("n1", "n2", "n5"))


def said(route):
    return None if route is None else [f"{link.from_} > {link.to}" for link in route]


def with_switches(topology, **changes):
    return replace(topology, switches=tuple(replace(switch, **changes) for switch in topology.switches))


def test_a_route_follows_the_tables():
    fabric = Fabric(*leaf_and_spine())
    assert (fabric.has_tables, fabric.is_routed, fabric.caveats, len(fabric.links)) == (True, False, (), 16)
    assert fabric.route(N1, N2) == ()
    assert said(fabric.route(N1, N5)) == ["leaf0 port 102 > spine1 port 1", "spine1 port 3 > leaf2 port 102"]
    assert said([fabric.host_link(N2)]) == ["n2 port mlx5_0:1 > leaf0 port 2"]
    link = fabric.host_link(N2)
    assert [fabric.gbps(each) for each in (link, link.reverse, *fabric.links[:2])] == [400] * 4


@pytest.mark.parametrize("shape", [{}, {"spines": 3, "parallel": 2, "rails": 1, "groups": 3}])
def test_the_pairs_over_a_link_are_those_whose_route_crosses_it(shape):
    fabric = Fabric(*leaf_and_spine(**shape))
    pairs = list(itertools.permutations(fabric.host_cables, 2))
    for link in fabric.links:
        found = [(a, b) for sources, b in fabric.pairs_over(link) for a in sources]
        assert sorted(found) == sorted(pair for pair in pairs if link in fabric.route(*pair))


def test_subnets_that_reuse_lids_have_no_route_between_them():
    topology, fleet = leaf_and_spine(rails=1)

    def far(end):
        return replace(end, switch=f"b-{end.switch}")

    both = Topology(
        topology.switches + tuple(replace(each, name=f"b-{each.name}") for each in topology.switches),
        topology.switch_cables + tuple(replace(c, a=far(c.a), b=far(c.b)) for c in topology.switch_cables),
        topology.host_cables
        + tuple(
            replace(c, switch_end=far(c.switch_end), port_guid=guid(c.lid + 99)) for c in topology.host_cables
        ),
    )
    for name, host in fleet.items():
        [port] = host.ports
        fleet[name] = replace(host, ports=(port, replace(port, guid=guid(port.lid + 99))))
    fabric = Fabric(both, fleet)
    assert fabric.route(N1, Endpoint("n5", 1)) is None
    assert len(fabric.route(Endpoint("n1", 1), Endpoint("n5", 1))) == 2
    assert {end.rail for sources, b in fabric.pairs_over(fabric.links[0]) for end in (*sources, b)} == {0}


def test_tables_that_loop_give_no_route():
    topology, fleet = leaf_and_spine()
    switches = [replace(s, forwarding="01" * 20) if "spine" in s.name else s for s in topology.switches]
    fabric = Fabric(replace(topology, switches=tuple(switches)), fleet)
    assert fabric.route(N1, N5) is None
    assert N5 not in [b for link in fabric.links for _, b in fabric.pairs_over(link)]


@pytest.mark.parametrize(
    ("spoil", "caveat"),
    [
        (lambda topology, fleet: (replace(topology, adaptive_routing=True), fleet), "adaptive routing"),
        (lambda topology, fleet: (with_switches(topology, forwarding=""), fleet), "no forwarding tables"),
        (lambda topology, fleet: (topology, with_port(fleet, "n3", 1, lid=77)), "another LID for n3 rail 1"),
    ],
)
def test_tables_that_cannot_be_trusted_are_not_used(spoil, caveat):
    fabric = Fabric(*spoil(*leaf_and_spine()))
    assert not fabric.has_tables
    assert (fabric.route(N1, N5), fabric.route(N1, N2)) == (None, ())
    assert not list(fabric.pairs_over(fabric.links[0]))
    [only] = fabric.caveats
    assert caveat in only


def test_a_contacted_host_is_joined_by_guid_and_never_by_name():
    topology, fleet = leaf_and_spine()
    fleet = with_port(with_port(fleet, "n1", 0, guid=guid(999)), "n2", 0, guid=guid(998), port_guid=guid(1))
    fabric = Fabric(topology, fleet)
    assert (fabric.switch_port(N1), fabric.switch_port(N2)) == (None, LinkEnd("1", "leaf0"))
    assert "where 1 port is plugged in: n1 rail 0 (mlx5_0)" in fabric.caveats[0]


def test_a_second_port_is_not_taken_for_the_first():
    topology, fleet = leaf_and_spine()
    assert Fabric(topology, with_port(fleet, "n1", 0, number=2)).switch_port(N1) is None


@pytest.mark.parametrize("make", [leaf_and_spine, routed])
def test_a_stand_in_is_joined_by_name(make):
    name = "N5.example.org"
    fabric = Fabric(make()[0], {name: Host(name, ports=(Port("any", link_layer="infiniband", lid=1),) * 2)})
    assert [str(fabric.switch_port(Endpoint(name, rail))) for rail in (0, 1)] == [
        "leaf2 port 1",
        "leaf3 port 1",
    ]
    assert not fabric.caveats


def test_a_bond_has_no_one_cable():
    topology, fleet = routed()
    assert Fabric(topology, with_port(fleet, "n1", 0, bonded=True)).switch_port(N1) is None


VIA_SPINE1 = ["leaf0 port 102 > spine1 port 1", "spine1 port 3 > leaf2 port 102"]


@pytest.mark.parametrize(
    ("hops", "route"),
    [
        (("192.0.2.1", "10.0.1.1", "10.0.5.0"), VIA_SPINE1),
        ((None, None, "10.0.5.0", None), VIA_SPINE1),
        (("192.0.2.1", "10.0.1.1", "10.0.4.0"), None),  # In by spine1, and out by spine0.
        (("192.0.2.1", "10.0.1.1", "10.0.3.0"), None),  # To another leaf.
        (("10.0.3.0", "10.0.1.1", "10.0.5.0"), None),  # From another leaf.
        (("192.0.2.1", "198.51.100.1", "10.0.5.0"), None),
        (("192.0.2.1", "10.0.1.1"), None),
        ((), None),
    ],
)
def test_a_trace_names_cables_only_if_one_chain_fits(hops, route):
    fabric = Fabric(*routed())
    assert fabric.is_routed
    assert said(fabric.traced_route(N1, N5, hops)) == route
    assert fabric.traced_route(N1, N2, ("192.0.2.1",)) == ()


def test_parallel_cables_need_switches_that_answer_from_the_port_of_entry():
    topology, fleet = routed(spines=1, parallel=2)
    hops = (None, "10.0.1.1", "10.0.4.0")
    route = ["leaf0 port 102 > spine0 port 2", "spine0 port 5 > leaf2 port 101"]
    assert said(Fabric(topology, fleet).traced_route(N1, N5, hops)) == route
    assert Fabric(topology, fleet).traced_route(N1, N5, (None, None, "10.0.4.0")) is None
    vague = with_switches(topology, answers_from_entry_port=False)
    assert Fabric(vague, fleet).traced_route(N1, N5, hops) is None


def test_an_answer_from_another_port_still_names_its_switch():
    topology, fleet = routed()
    fabric = Fabric(with_switches(topology, answers_from_entry_port=False), fleet)
    assert said(fabric.traced_route(N1, N5, (None, "10.0.1.1", "10.0.4.0"))) == VIA_SPINE1


def test_a_cable_is_described_by_its_transceiver():
    topology, fleet = routed()
    module = Transceiver("Acme", "SR4", "A123", (-1.5, -12.25), -10)
    cables = (replace(topology.host_cables[0], transceiver=module), *topology.host_cables[1:])
    fabric = Fabric(replace(topology, host_cables=cables), fleet)
    assert fabric.describe_cable(fabric.host_link(N1).reverse) == (
        "Acme SR4, serial A123, receives -12.25 dBm (below its limit of -10 dBm) on its weakest lane "
        "at n1 port mlx5_0:1"
    )
    assert fabric.describe_cable(fabric.host_link(N2)) is None
