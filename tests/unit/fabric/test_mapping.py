"""Switches in tiers, for the report's drawing."""

import dataclasses
from collections import Counter

import pytest
from _rdmalab.fabric.mapping import map_switches
from _rdmalab.model.topology import HostCable, LinkEnd, Switch
from support.fabric_runs import built


def kinds_by_tier(switches):
    return {(switch.name[:4], switch.tier) for switch in switches}


@pytest.mark.parametrize("routing", ["hashed", "static"])
def test_three_tiers_keep_every_cable_once(routing):
    topology, fleet = built(hosts=32, tiers=3, routing=routing)
    switches = map_switches(topology, fleet)
    assert kinds_by_tier(switches) == {("leaf", 1), ("spin", 2), ("core", 3)}
    assert Counter((one.name, *cable) for one in switches for cable in one.switch_cables) == Counter(
        (cable.a.switch, cable.a.port, cable.b.switch, cable.b.port) for cable in topology.switch_cables
    )
    plugged = sorted((host, rail) for one in switches for _, host, rail in one.host_cables)
    assert plugged == [(host, rail) for host in fleet for rail in (0, 1)]


def test_a_management_host_on_a_spine_and_a_leaf_without_hosts_keep_their_tiers():
    topology, fleet = built()
    leaf, spine = topology.switch_cables[0].a.switch, topology.switch_cables[0].b.switch
    cables = [cable for cable in topology.host_cables if cable.switch_end.switch != leaf]
    changed = dataclasses.replace(topology, host_cables=(*cables, HostCable(LinkEnd("99", spine))))
    assert kinds_by_tier(map_switches(changed, fleet)) == {("leaf", 1), ("spin", 2)}


def test_a_missing_cable_and_a_switch_with_no_cables_are_kept():
    topology, fleet = built()
    gone, *rest = topology.switch_cables
    changed = dataclasses.replace(
        topology, switch_cables=tuple(rest), switches=(*topology.switches, Switch("spare"))
    )
    switches = map_switches(changed, fleet)
    assert [(one.name, far) for one in switches for far in one.missing_cables] == [
        (gone.a.switch, gone.b.switch)
    ]
    assert "spare" in [one.name for one in switches]
