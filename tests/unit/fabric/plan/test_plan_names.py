"""Names match as people write them, a swap shows through every spelling, and what is not ours accuses nobody."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.plan.as_built import as_built
from _rdmalab.fabric.plan.comparison import Cabling
from _rdmalab.fabric.plan.ports import ethernet_ports, infiniband_ports
from _rdmalab.model.fleet import Endpoint, Host, Port
from _rdmalab.model.topology import LinkEnd
from support.cabling import HEADER, compare, fat_tree, faults, infiniband, is_host, plan_text, swapped
from support.topologies import guid

CASES = Path(__file__).parents[3] / "cases" / "fabric"
PLAN = fat_tree(leaves=4, rails=2)
CROSSED = swapped(PLAN, ("gpu3", "mlx5_0"), ("gpu3", "mlx5_1"))
UNNAMED = "MT4129 ConnectX7 Mellanox Technologies".format


def written(switch=str, port=str, host=str, card=lambda host, rail: f"mlx5_{rail}"):
    def end(device, its):
        return (
            (host(device), card(device, int(its[5:])))
            if is_host(device)
            else (switch(device), port(int(its)))
        )

    return [(*end(*cable[:2]), *end(*cable[2:])) for cable in PLAN]


@pytest.mark.parametrize(
    ("plan", "fabric"),
    [
        (PLAN, {"name": "MF0;{}:MQM9700/U1".format}),
        (written(switch="MF0;{}:MQM9700/U1".format), {}),
        (
            written(str.upper, "Port {}".format, str.upper, lambda host, rail: f"{host.upper()} mlx5_{rail}"),
            {},
        ),
        (written(switch=lambda name: f"{name[:-1].title()}-0{name[-1]}", host="{}.example.org".format), {}),
        (PLAN, {"describe": "{}.example.org {}".format}),
        (written(port=lambda port: f"{(port + 1) // 2}/{2 - port % 2}"), {}),
        (written(port=lambda port: f"IB1/{(port + 1) // 2}/{2 - port % 2}"), {}),
        (written(port=lambda port: f"sw{(port + 1) // 2}p{2 - port % 2}"), {}),
        (written(port="1/{}".format), {}),
        (written(card=lambda _, rail: rail + 1), {}),
        (written(card=lambda _, rail: f"rail{rail}"), {}),
        (written(card=lambda _, rail: f"mlx5_{rail} P1"), {}),
        (written(card=lambda _, rail: f"ibp{11 + 10 * rail}s0"), {}),
        (PLAN, {"describe": lambda host, card: f"{host} HCA-{int(card[5:]) + 1}"}),
        (PLAN + [(*cable[2:], *cable[:2]) for cable in PLAN], {}),
        ([*PLAN, ("leaf1", "eth0", "oob1", "swp1"), ("gpu1", "eno1", "oob1", "swp2")], {}),
    ],
    ids=range(16),
)
def test_each_spelling_matches_and_still_shows_a_swap(tmp_path, plan, fabric):
    cabling = compare(tmp_path, plan, infiniband(PLAN, **fabric))
    assert (faults(cabling), cabling.matched) == ([], len(PLAN))
    [repair] = faults(compare(tmp_path, plan, infiniband(CROSSED, **fabric)))
    assert (repair.shape, [move.to[0][:4] for move in repair.moves]) == ("swap", ["gpu3"] * 2)


def test_numbered_cards_that_are_crossed_on_every_host_are_not_explained_away(tmp_path):
    cabling = compare(tmp_path, written(card=lambda _, rail: 2 - rail), infiniband(PLAN))
    assert cabling.repairs and cabling.matched == len(PLAN) - 16


def test_ports_by_rule():
    assert infiniband_ports(["17/1", "32/2", "1/2", "5/3", "abra"]) == {
        "17/1": "33",
        "32/2": "64",
        "1/2": "2",
    }
    cumulus = {"swp1s0": "swp1s0", "swp9": "swp9"}
    assert ethernet_ports(["17/1", "Port 21", "SWP3s1", "eth0"], cumulus) == {
        "17/1": "swp17s0",
        "Port 21": "swp21",
        "SWP3s1": "swp3s1",
    }
    assert ethernet_ports(["Et2/1", "3/1"], {"ethernet1/1": "Ethernet1/1"}) == {
        "Et2/1": "Ethernet2/1",
        "3/1": "Ethernet3/1",
    }
    sonic = {"ethernet16": "Ethernet16", "etp3": "Ethernet16"}
    assert ethernet_ports(["Port 3", "etp3", "Ethernet8", "eth0"], sonic) == {
        "Port 3": "Ethernet16",
        "etp3": "Ethernet16",
        "Ethernet8": "Ethernet8",
    }


def test_a_directors_blades_are_found_and_its_own_links_are_no_cables(tmp_path):
    built = [
        ("leaf1", "1", "gpu1", "mlx5_0"),
        ("leaf1", "21", "L06/U2", "20"),
        ("L06/U2", "21", "S01/U1", "3"),
    ]
    topology = infiniband(built, lambda name: f"MF0;core:MCS8500/{name}" if "/" in name else name)
    cabling = compare(tmp_path, [built[0], ("leaf1", "Port 21", "CORE", "Blade 6_Port 2/20")], topology)
    assert (faults(cabling), cabling.limits(), cabling.matched) == ([], [], 2)


def test_switches_without_names_are_found_by_their_cables(tmp_path):
    def default(name):
        return f"Quantum Mellanox Technologies ({guid(sum(name.encode()))})"

    cabling = compare(tmp_path, PLAN, infiniband(swapped(PLAN, ("leaf1", "1"), ("leaf1", "2")), default))
    assert [repair.shape for repair in faults(cabling)] == ["swap"]
    assert cabling.limits()[0].startswith(
        "By where they are plugged in, the plan is taken to write leaf1 for Quantum"
    )


def test_adapters_without_names_are_only_counted_until_a_run_knows_their_guids(tmp_path):
    topology = infiniband(CROSSED[1:], describe=UNNAMED)
    cabling = compare(tmp_path, PLAN, topology)
    assert faults(cabling) == cabling.missing and len(cabling.missing) == 1
    assert "15 cables do not name their hosts" in cabling.limits()[0]

    def host(number):
        cards = [
            Port(f"mlx5_{rail}", link_layer="infiniband", port_guid=guid(256 * number + rail))
            for rail in (0, 1)
        ]
        return Host(f"gpu{number}", ports=tuple(cards))

    known = Cabling(cabling.plan, topology, {f"gpu{number}": host(number) for number in range(1, 9)})
    assert [repair.shape for repair in known.repairs] == ["swap"]


def test_a_plan_for_a_part_says_which_part_and_another_fabric_accuses_nobody(tmp_path):
    hosts_only = [cable for cable in PLAN if is_host(cable[2])]
    storage = [("store1", str(number), f"gpu{number}", "mlx5_7") for number in range(1, 9)]
    cabling = compare(tmp_path, hosts_only + storage, infiniband(PLAN))
    assert faults(cabling) == []
    assert cabling.limits() == [
        "The plan does not list 8 cables of the fabric's 24, on spine1 and spine2.",
        "Discovery could not see 8 cables of the plan, on store1. They may belong to another network.",
    ]


def test_rates_labels_and_places_come_from_the_plan(tmp_path):
    rows = [
        (*cable, "NDR", f"c{number}", "R1", 40, "R2", 9)
        for number, cable in enumerate(written(port="Port {}".format))
    ]
    text = plan_text(rows, f"{HEADER},speed,label,a_rack,a_unit,b_rack,b_unit")
    cabling = compare(tmp_path, text, infiniband(PLAN, gbps=lambda cable: 200 if cable == PLAN[4] else 400))
    [wrong] = faults(cabling)
    assert (wrong.cable, wrong.gbps, wrong.planned_gbps) == ((("leaf1", "33"), ("spine1", "1")), 200, 400)
    end = LinkEnd("33", "leaf1")
    assert (cabling.label(end), cabling.labelled_port(end), cabling.location("spine1")) == (
        "c4",
        "33",
        ("R2", "9"),
    )
    assert cabling.planned_gbps(LinkEnd("mlx5_0:1", host="gpu1")) == 400
    assert cabling.planned_gbps(Endpoint("gpu99", 0)) is None


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (
            [*PLAN, ("leaf1", "Port 1", "gpu9", "mlx5_0")],
            "row 26: leaf1 port 1 already has another cable, in row 2",
        ),
        ([*PLAN, ("leaf1", "abra", "gpu9", "mlx5_0")], "row 26: 'abra' is not a port of leaf1"),
        ([("sw1", "1", "node1", "1")], "none of its 1 cable joins two devices of the topology"),
    ],
)
def test_a_plan_that_cannot_be_compared_is_refused(tmp_path, plan, message):
    with pytest.raises(RdmalabError, match=re.escape(message)):
        compare(tmp_path, plan, infiniband(PLAN))


def test_a_name_that_fits_two_switches_is_refused(tmp_path):
    topology = infiniband(PLAN, lambda name: {"spine1": "top.east", "spine2": "top.west"}.get(name, name))
    with pytest.raises(RdmalabError, match=r"row 2: 'top' could be top\.east and top\.west"):
        compare(tmp_path, [("leaf1", "33", "top", "1")], topology)


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_the_fabric_as_built_is_its_own_plan(tmp_path, case):
    topology = read_topology(CASES / case)
    cabling = compare(tmp_path, as_built(topology), topology)
    assert (faults(cabling), cabling.limits()) == ([], [])
    assert cabling.matched == len(topology.host_cables) + len(topology.switch_cables)


@pytest.mark.parametrize("describe", ["{} {}".format, UNNAMED, "{}".format])
def test_the_fabric_as_built_shows_a_later_swap_and_holds_no_formula(tmp_path, describe):
    text = as_built(infiniband(PLAN, "={}".format, describe))
    assert not re.search(r"(?m)(^|,)=", text)
    [repair] = faults(compare(tmp_path, text, infiniband(CROSSED, "={}".format, describe)))
    assert repair.shape == "swap"


def test_on_ethernet_only_what_lldp_could_see_is_judged(tmp_path):
    whole = read_topology(CASES / "sonic-port-aliases")
    plan = as_built(whole) + "leaf1,Ethernet40,n9,eth0\nn1,eno1,oob,swp1\nleaf1,eth0,oob,swp2\n"
    assert faults(compare(tmp_path, plan, whole)) == []

    leaves = tuple(replace(switch, fully_known=False) for switch in whole.switches[:2])
    from_hosts = replace(whole, switches=leaves, switch_cables=(), host_cables=whole.host_cables[1:])
    cabling = compare(tmp_path, plan, from_hosts)
    assert [absent.device for absent in faults(cabling)] == ["n1"]
    assert "Discovery could not see" in cabling.limits()[0]

    kept = tuple(cable for cable in whole.switch_cables if cable.b.switch != "spine2")
    off = replace(whole, switches=whole.switches[:3], switch_cables=kept)
    assert [absent.device for absent in faults(compare(tmp_path, plan, off))] == ["spine2"]


def test_a_host_that_was_not_asked_is_not_absent_because_another_has_its_port(tmp_path):
    whole = read_topology(CASES / "juniper-port-id-is-an-index")
    stray = replace(whole.host_cables[0], switch_end=LinkEnd("et-0/0/7", "leaf1"))
    topology = replace(whole, host_cables=(stray, whole.host_cables[1]))
    [repair] = faults(compare(tmp_path, as_built(whole) + "leaf1,et-0/0/7,n7,eth0\n", topology))
    assert [move.to for move in repair.moves] == [("leaf1", "et-0/0/1")]


def test_machines_outside_the_inventory_are_judged_by_what_the_switches_hear(tmp_path):
    plan = as_built(read_topology(CASES / "sonic-port-aliases"))
    folder = shutil.copytree(CASES / "sonic-port-aliases", tmp_path / "topology")
    for machine in ("hosts/n1", "hosts/n2", "switches/spine2"):
        shutil.rmtree(folder / machine)
    cabling = compare(tmp_path, plan, read_topology(folder))
    assert (faults(cabling), cabling.matched) == ([], 8)

    heard = folder / "switches/leaf1/lldpctl.json"
    heard.write_text(re.sub(r'"n([12])"', lambda name: f'"n{3 - int(name[1])}"', heard.read_text()))
    [repair] = faults(compare(tmp_path, plan, read_topology(folder)))
    assert {move.to for move in repair.moves} == {("leaf1", "Ethernet0"), ("leaf1", "Ethernet8")}
