"""The routes that traffic takes are those that the topology and the traces describe."""

from collections import Counter

import numpy as np
import pytest
from _rdmalab.model.topology import LinkEnd
from simulator.design import QUIET, Design
from simulator.faults import bad_link
from simulator.site import Site
from simulator.step import run_step
from simulator.switches import NO_LINK
from simulator.trials import counts_of, pair_trial

SHAPES = [
    {"tiers": tiers, "layout": layout, "oversubscription": ratio}
    for tiers in (2, 3)
    for layout in ("rail_optimised", "top_of_rack")
    for ratio in (1, 2)
]


def fabric(hosts=16, **fields):
    return Site(Design(hosts, rails=2, leaf_cables=4, topology=True, noise=QUIET, **fields), seed=3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("hosts", [13, 16])
def test_static_routes_follow_the_forwarding_tables(shape, hosts):
    site = fabric(hosts, routing="static", **shape)
    topology = site.topology()
    tables = {switch.name: bytes.fromhex(switch.forwarding) for switch in topology.switches}
    far = {a: b for cable in topology.switch_cables for a, b in ((cable.a, cable.b), (cable.b, cable.a))}
    plugged = {cable.port_guid: cable.switch_end for cable in topology.host_cables}
    assert len({*far, *plugged.values()}) == 2 * len(topology.switch_cables) + len(site.ports)
    from_, to = np.divmod(np.arange(len(site.ports) ** 2), len(site.ports))
    for a, b, route in zip(from_, to, site.switches.routes(from_, to, None).T):
        at, lid = plugged[site.ports[a].port_guid].switch, site.ports[b].lid
        for link in (site.switches.link(number) for number in route if number != NO_LINK):
            assert link.from_ == LinkEnd(str(tables[at][lid]), at)
            at = far[link.from_].switch
        assert LinkEnd(str(tables[at][lid]), at) == plugged[site.ports[b].port_guid]


@pytest.mark.parametrize("shape", SHAPES)
def test_static_routes_use_every_link(shape):
    site = fabric(routing="static", **shape)
    routes = site.switches.routes(*np.divmod(np.arange(32 * 32), 32), None)
    assert set(routes.ravel()) - {NO_LINK} == set(range(len(site.switches.ends)))


def traced(site):
    """The rate of each of 64 queue pairs, and the switch ports that its trace says it entered by."""
    (outcome,), _ = run_step(site, [pair_trial(site, 0, 15, trace=True, rails=(0,), queue_pairs=64)])
    ((flow, count),) = counts_of(outcome)
    cables = site.topology().switch_cables
    ends = {cable.a_address: cable.a for cable in cables} | {cable.b_address: cable.b for cable in cables}
    traces = [trace for trace in outcome.measurements["node0000"].traces if trace.flow == flow.id]
    assert all(trace.hops[0] not in ends for trace in traces)
    return [(count.queue_pairs[t.index].ops, [ends[hop] for hop in t.hops[1:]]) for t in traces]


@pytest.mark.parametrize("tiers", [2, 3])
@pytest.mark.parametrize("misleading", [False, True])
def test_traces_show_which_queue_pairs_cross_a_slow_link_unless_they_mislead(tiers, misleading):
    site = fabric(tiers=tiers, misleading_traces=misleading)
    (link,) = bad_link(site, 0, 0.99).links
    seen = traced(site)
    assert {len(hops) for _, hops in seen} == {2 * tiers - 2}
    assert {hops[-1].switch for _, hops in seen} == {"leaf6"}
    assert len(Counter(hops[0] for _, hops in seen)) == 4
    slow = [ops < max(ops for ops, _ in seen) / 5 for ops, _ in seen]
    assert any(slow)
    assert (slow == [link.to in hops for _, hops in seen]) != misleading


def leaf_to_leaf_gbps(site):
    outcomes, _ = run_step(site, [pair_trial(site, n, n + 4, rails=(0,), queue_pairs=1) for n in range(4)])
    return [count.gbps for outcome in outcomes for _, count in counts_of(outcome)]


@pytest.mark.parametrize("routing", ["static", "adaptive"])
def test_oversubscription_halves_the_rate_between_leaves(routing):
    assert min(leaf_to_leaf_gbps(fabric(tiers=2, routing=routing))) > (375 if routing == "adaptive" else 390)
    site = fabric(tiers=2, routing=routing, oversubscription=2)
    assert leaf_to_leaf_gbps(site) == pytest.approx([198.5 * site.spread_share] * 4, abs=0.1)


@pytest.mark.parametrize(
    ("routing", "expected"),
    [("static", [198.5, 394, 394, 394]), ("adaptive", [347] * 4), ("sprayed", [196] * 4)],
)
def test_a_half_rate_link_slows_one_static_route_or_all_adaptive_ones_a_little(routing, expected):
    site = fabric(tiers=2, routing=routing)
    bad_link(site, 0, 0.5)
    assert leaf_to_leaf_gbps(site) == pytest.approx([one * site.spread_share for one in expected], rel=0.01)
