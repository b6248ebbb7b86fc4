import pytest
from _rdmalab.benchmark.flow_ends import flow_ends
from _rdmalab.fabric.bundles import bundles_above
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Host
from _rdmalab.model.plan import Trial
from _rdmalab.planning.burn_in_ring import over_the_fabric
from hypothesis import given
from hypothesis import strategies as st
from simulator.design import Design
from simulator.site import Site
from support.benchmarks import load

DESIGNS = [
    {"hosts": 32, "rails": 1, "tiers": 2},
    {"hosts": 30, "rails": 2, "tiers": 3, "layout": "top_of_rack"},
    {"hosts": 32, "rails": 2, "tiers": 3},
    {"hosts": 8, "rails": 4, "tiers": 2},  # Each rail has one leaf, so a ring on a rail never leaves it.
]


def laid_out(fleet, topology=None):
    names = tuple(fleet)
    (experiment,) = load("burn_in", hosts=names, groups={"all": names}, racks={}).experiments
    (entry,) = over_the_fabric(Trial(experiment.traffic, names, "verbs"), fleet, topology).traffic
    rails = max(1, *(len(host.ports) for host in fleet.values()))
    return entry, [(one.from_, one.to) for one in flow_ends(entry, names, rails)]


def site_of(design, routing):
    site = Site(Design(**design, leaf_cables=8, routing=routing, topology=True))
    return site, Fabric(site.topology(), site.fleet())


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_every_link_that_a_route_takes_is_loaded(design):
    site, fabric = site_of(design, "static")
    _, flows = laid_out(site.fleet(), site.topology())
    pairs = ((a, b) for a in site.endpoints for b in site.endpoints if a.host != b.host)
    assert {link for flow in flows for link in fabric.route(*flow)} == {
        link for pair in pairs for link in fabric.route(*pair)
    }


@pytest.mark.parametrize("routing", ["adaptive", "hashed"])
@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_the_uplinks_of_every_leaf_and_pod_are_crossed(design, routing):
    site, fabric = site_of(design, routing)
    entry, flows = laid_out(site.fleet(), site.topology())
    above = bundles_above(fabric, site.endpoints)
    crossed = {bundle for a, b in flows for bundle in {*above[a]} - {*above[b]}}
    assert crossed == {bundle for own in above.values() for bundle in own}
    assert entry.queue_pairs == (8 if routing == "hashed" else 2)


@given(st.integers(2, 6), st.integers(1, 6))
def test_neighbours_are_in_different_racks_and_every_host_has_two(racks, size):
    fleet = {f"n{n}": Host(f"n{n}", rack=f"r{n // size}") for n in range(racks * size)}
    _, flows = laid_out(fleet)
    assert all(fleet[a.host].rack != fleet[b.host].rack for a, b in flows)
    assert sorted(a.host for a, _ in flows) == sorted([*fleet] * min(2, len(fleet) - 1))


def test_with_nothing_known_a_large_inventory_is_folded_and_a_small_one_keeps_its_order():
    assert laid_out({f"n{n}": Host(f"n{n}") for n in range(8)})[0].from_ is None
    assert laid_out({f"n{n}": Host(f"n{n}") for n in range(40)})[0].from_[:4] == ("n0", "n20", "n1", "n21")
