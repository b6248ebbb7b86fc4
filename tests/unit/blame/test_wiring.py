from dataclasses import replace

import pytest
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.topology import LinkEnd, SwitchCable
from hypothesis import given
from hypothesis import strategies as st
from support.findings import topology_findings
from support.topologies import leaf_and_spine, with_port

SHAPE = {"groups": 3, "hosts": 8, "rails": 2, "spines": 8}


def findings(topology, fleet):
    return [(each.severity, each.message) for each in topology_findings(Fabric(topology, fleet))]


def recabled(topology, change):
    """`change` gives each cable's new form, or None to remove it."""
    return replace(topology, switch_cables=tuple(filter(None, map(change, topology.switch_cables))))


def without(topology, *pairs):
    return recabled(topology, lambda cable: None if (cable.a.switch, cable.b.switch) in pairs else cable)


shapes = st.fixed_dictionaries(
    {
        "groups": st.integers(2, 4),
        "rails": st.integers(1, 3),
        "spines": st.integers(2, 5),
        "parallel": st.integers(1, 3),
    }
)


@given(shapes, st.data())
def test_any_one_slow_or_missing_cable_is_named_and_nothing_else(shape, data):
    topology, fleet = leaf_and_spine(**shape)
    assert findings(topology, fleet) == []
    bad = data.draw(st.sampled_from(topology.switch_cables))

    slow = recabled(topology, lambda cable: replace(cable, gbps=200, lanes=2) if cable == bad else cable)
    [finding] = topology_findings(Fabric(slow, fleet))
    assert (finding.severity, [link.from_ for link in finding.links]) == ("error", [bad.a, bad.b])
    assert (
        f"from {bad.a} to {bad.b} trained at 200 Gb/s on 2 lanes, and the cables beside it at 400"
        in finding.message
    )

    [(severity, message)] = findings(recabled(topology, lambda cable: None if cable == bad else cable), fleet)
    assert severity == "error"
    assert message.startswith(f"{bad.a.switch} has ") and f" to {bad.b.switch}, while " in message


def test_several_missing_cables_are_each_named():
    topology, fleet = leaf_and_spine(**SHAPE)
    pulled = [("leaf0", "spine1"), ("leaf0", "spine2"), ("leaf3", "spine1"), ("leaf4", "spine7")]
    said = [message.partition(",")[0] for _, message in findings(without(topology, *pulled), fleet)]
    assert sorted(said) == [f"{leaf} has no working cable to {spine}" for leaf, spine in pulled]


def test_a_narrow_cable_is_seen_where_the_tools_do_not_know_the_speed():
    topology, fleet = leaf_and_spine()
    first = topology.switch_cables[0]
    narrow = recabled(topology, lambda cable: replace(cable, gbps=None, lanes=2 if cable == first else 4))
    [(_, message)] = findings(narrow, fleet)
    assert "trained at 2 lanes, and the cables beside it at 4 lanes" in message


def peer_links(topology):
    def end(leaf, port):
        return LinkEnd(str(200 + port), f"leaf{leaf}")

    peers = (SwitchCable(end(leaf, port), end(leaf + 1, port), 800) for leaf in (0, 2, 4) for port in (0, 1))
    return replace(topology, switch_cables=(*topology.switch_cables, *peers))


UNEVEN = {
    "an older leaf": lambda t: recabled(t, lambda c: replace(c, gbps=100) if c.a.switch == "leaf1" else c),
    "an older spine": lambda t: recabled(t, lambda c: replace(c, gbps=100) if c.b.switch == "spine1" else c),
    "half the uplinks": lambda t: without(t, *(("leaf1", f"spine{n}") for n in range(4))),
    "one slow uplink and no other": lambda t: recabled(
        without(t, *(("leaf1", f"spine{n}") for n in range(7))),
        lambda c: replace(c, gbps=100) if c.a.switch == "leaf1" else c,
    ),
    "each leaf skips another spine": lambda t: without(t, *((f"leaf{n}", f"spine{n}") for n in range(6))),
    "faster links between pairs of leaves": peer_links,
}


@pytest.mark.parametrize("design", UNEVEN)
def test_uneven_designs_are_not_accused(design):
    topology, fleet = leaf_and_spine(**SHAPE)
    assert findings(UNEVEN[design](topology), fleet) == []


def test_doubt_makes_a_warning():
    topology, fleet = leaf_and_spine(**SHAPE)
    pulled = without(topology, ("leaf4", "spine0"))
    silent = replace(pulled, switches=tuple(replace(each, fully_known=False) for each in pulled.switches))
    emptier = replace(pulled, host_cables=pulled.host_cables[:-2])
    first_hosts = {name: fleet[name] for name in list(fleet)[:16]}
    for case, doubt in [
        ((pulled, first_hosts), "does not need that cable"),
        ((pulled, with_port(fleet, "n1", 0, lid=999)), "out of date"),
        ((without(pulled, ("leaf4", "spine1"), ("leaf4", "spine2")), fleet), "more than a quarter"),
        ((silent, fleet), "could not see every cable"),
        ((emptier, {name: fleet[name] for name in list(fleet)[:-1]}), "has fewer hosts as well"),
    ]:
        severity, message = findings(*case)[0]
        assert severity == "warning" and message.startswith("leaf4 has no working") and doubt in message


def swapped(fleet, *hosts):
    for host in hosts:
        first, second = fleet[host].ports
        fleet = with_port(fleet, host, 0, guid=second.guid, lid=second.lid)
        fleet = with_port(fleet, host, 1, guid=first.guid, lid=first.lid)
    return fleet


def test_swapped_rails_are_named():
    topology, fleet = leaf_and_spine()
    [finding] = topology_findings(Fabric(topology, swapped(fleet, "n6")))
    assert (finding.kind, finding.severity, finding.hosts, len(finding.links)) == (
        "cabling",
        "error",
        ("n6",),
        4,
    )
    assert finding.message.startswith(
        "The cables of n6 are swapped: n6 rail 0 (mlx5_0) goes to leaf3 port 2 and n6 rail 1 (mlx5_1) goes to "
        "leaf2 port 2. On 3 other hosts, the order is rail 0 on leaf2 and rail 1 on leaf3."
    )


def test_rails_in_no_usual_order_accuse_nobody():
    topology, fleet = leaf_and_spine()
    assert findings(topology, swapped(fleet, "n1", "n2")) == []


def test_the_caveats_are_one_warning():
    topology, fleet = leaf_and_spine()
    [finding] = topology_findings(
        Fabric(replace(topology, adaptive_routing=True, caveats=("It is old.",)), fleet)
    )
    assert (finding.kind, finding.severity) == ("topology", "warning")
    assert finding.message.startswith("It is old. The switches use adaptive routing.")
