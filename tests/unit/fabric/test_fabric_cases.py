"""Each folder of tests/cases/fabric gets the outcome in its want.txt, and so do others of its kind."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.linux_tools import read_transceiver
from _rdmalab.fabric.routes import Fabric
from _rdmalab.fabric.signals.sweep import read_sweep
from _rdmalab.fabric.wiring import Wiring
from _rdmalab.model.fleet import Endpoint, Host, Port
from _rdmalab.model.link_limits import LinkLimits
from _rdmalab.model.link_readings import LinkReadings
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.verdicts.inspection import inspection_of

CASES = Path(__file__).parents[2] / "cases" / "fabric"
XDR = (CASES / "xdr-planes-share-a-port-guid/ibnetdiscover.txt").read_text()


def changed(case, tmp_path, change, pattern="*"):
    """The topology of a case in which `change` has rewritten the files."""
    shutil.copytree(CASES / case, tmp_path, dirs_exist_ok=True)
    for file in tmp_path.rglob(pattern):
        if file.is_file():
            file.write_text(change(file.read_text()))
    return read_topology(tmp_path)


def from_dump(tmp_path, text):
    (tmp_path / "dump").write_text(text)
    return read_topology(tmp_path / "dump")


def test_progress_lines_are_passed_over():
    topology = read_topology(CASES / "ibnetdiscover-with-progress")
    assert (len(topology.switches), len(topology.switch_cables), len(topology.host_cables)) == (4, 4, 4)


def test_opensms_tables_are_read_though_a_lid_is_unused(tmp_path):
    case = "opensm-tables-with-unused-lids"
    topology = read_topology(CASES / case)
    assert [bool(switch.forwarding) for switch in topology.switches] == [True] * 4
    assert topology.switches[0].forwarding == "ff0100050405ff03040504"
    assert changed(case, tmp_path, lambda text: text.replace("[0-10]", "[0x0-0xa]")) == topology
    with pytest.raises(RdmalabError, match="should have 10 LIDs, but has 9"):
        changed(case, tmp_path, lambda text: text.replace("10 lids", "10 valid lids"))


def test_a_port_that_announces_an_index_is_named_by_its_description(tmp_path):
    case = "juniper-port-id-is-an-index"
    assert [cable.switch_end.port for cable in read_topology(CASES / case).host_cables] == [
        "et-0/0/1",
        "et-0/0/2",
    ]
    typed = changed(case, tmp_path, lambda text: text.replace("et-0/0/1", "to gpu01"))
    assert typed.host_cables[0].switch_end.port == "523"


def test_aliases_are_resolved_so_that_each_cable_is_listed_once():
    topology = read_topology(CASES / "sonic-port-aliases")
    assert [(str(cable.a), str(cable.b)) for cable in topology.switch_cables] == [
        (f"leaf{leaf} port Ethernet{8 + 8 * spine}", f"spine{spine} port Ethernet{8 * leaf - 8}")
        for leaf in (1, 2)
        for spine in (1, 2)
    ]
    assert all(cable.a_address and cable.b_address for cable in topology.switch_cables)
    assert [cable.switch_end.port for cable in topology.host_cables] == ["Ethernet0", "Ethernet8"] * 2
    assert not topology.caveats


def test_aliases_of_crossed_cables_between_the_same_two_switches(tmp_path):
    def entry(interface, name, alias):
        chassis = {"id": [{"value": name}], "name": [{"value": name}]}
        return {
            "name": interface,
            "chassis": [chassis],
            "port": [{"id": [{"type": "local", "value": alias}]}],
        }

    heard = {
        "hosts/n1": [("eth0", "leaf", "etp1")],
        "switches/leaf": [("Ethernet64", "spine", "etp2"), ("Ethernet72", "spine", "etp1")],
        "switches/spine": [("Ethernet0", "leaf", "etp10"), ("Ethernet8", "leaf", "etp9")],
    }
    for machine, entries in heard.items():
        (tmp_path / machine).mkdir(parents=True)
        document = {"lldp": [{"interface": [entry(*each) for each in entries]}]}
        (tmp_path / machine / "lldpctl.json").write_text(json.dumps(document))
    cables = read_topology(tmp_path).switch_cables
    assert [(c.a.port, c.b.port) for c in cables] == [
        ("Ethernet64", "Ethernet8"),
        ("Ethernet72", "Ethernet0"),
    ]


def test_a_switch_on_the_side_is_no_spine_that_lacks_a_cable():
    topology = read_topology(CASES / "side-switch-on-two-leaves")

    def certain(topology):
        return [
            {each.switch, each.neighbour} for each in Wiring(topology).missing_cables() if not each.by_design
        ]

    assert certain(topology) == []
    on_leaves = tuple(cable for cable in topology.host_cables if cable.switch_end.switch != "storage")
    assert certain(replace(topology, host_cables=topology.host_cables + 15 * on_leaves)) == []
    kept = [c for c in topology.switch_cables if (c.a.switch, c.b.switch) != ("leaf3", "spine2")]
    assert certain(replace(topology, switch_cables=tuple(kept))) == [{"leaf3", "spine2"}]


def test_lanes_that_are_not_in_use_are_not_dark():
    healthy, dark = (c.transceiver for c in read_topology(CASES / "cmis-four-of-eight-lanes").host_cables)
    assert len(healthy.receive_dbm) == 4 and min(healthy.receive_dbm) == pytest.approx(-0.1, abs=0.05)
    assert dark.receive_dbm == (0.49, 0.21, -40, -0.09)
    text = (CASES / "cmis-four-of-eight-lanes/hosts/n2/ethtool-m/eth0.txt").read_text()
    dead_both_ways = re.sub(
        r"(optical power \(Channel [34]\) *: ).*", r"\g<1>0.0 mW / -inf dBm", text, count=1
    )
    assert read_transceiver(dead_both_ways) == dark


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_an_inspection_accuses_only_the_lane_that_is_dark(case):
    saved = read_sweep(CASES / case)
    record = inspection_of(read_topology(CASES / case), saved, LinkLimits())
    findings = assemble(record, readings=LinkReadings(saved)).findings
    errors = [(one.symptom, one.hosts) for one in findings if one.severity == "error"]
    assert errors == ([("dim", ("n2",))] if case == "cmis-four-of-eight-lanes" else [])


def test_the_planes_of_an_adapter_are_one_cable():
    topology = read_topology(CASES / "xdr-planes-share-a-port-guid")
    fleet = {
        f"n{n}": Host(
            f"n{n}", ports=(Port("mlx5_0", link_layer="infiniband", port_guid=f"0200:0000:0001:00{n}0"),)
        )
        for n in (1, 2, 3)
    }
    fabric = Fabric(topology, fleet)
    assert [str(fabric.switch_port(Endpoint(host, 0))) for host in fleet] == [
        f"leaf1 port {n}" for n in (1, 2, 3)
    ]
    assert [(cable.gbps, cable.lanes) for cable in topology.host_cables] == [(800, 4)] * 3
    assert len(topology.switches[0].plane_guids) == 3 and not fabric.caveats


def test_planes_are_followed_to_the_spines_and_one_that_is_down_lowers_the_rate(tmp_path):
    text = XDR
    for plane in (1, 2, 3, 4):
        ports = (73,) if plane == 3 else (73, 74)
        for near, far, own, other in (("leaf1", "spine1", "a", "b"), ("spine1", "leaf1", "b", "a")):
            text += f'\nSwitch 145 "S-020000000000{own}00{plane}" # "{near}/U{plane}" enhanced port 0 lid 1 lmc 0\n'
            for port in ports:
                text += f'[{port}] "S-020000000000{other}00{plane}"[{port}] # "{far}/U{plane}" lid 2 1xXDR\n'
    assert [(str(c.a), str(c.b), c.gbps) for c in from_dump(tmp_path, text).switch_cables] == [
        ("leaf1 port 73", "spine1 port 73", 800),
        ("leaf1 port 74", "spine1 port 74", 600),
    ]


def test_one_plane_alone_says_nothing_of_rates(tmp_path):
    topology = from_dump(tmp_path, XDR.split("\n\n")[0])
    assert [cable.gbps for cable in topology.host_cables] == [None] * 3
    assert "one plane of several" in topology.caveats[0]


@pytest.mark.parametrize(
    "prompt",
    [
        "root@n1:~# ", "[root@n1 tmp]#", "(base) me@n1:~/a$ ", "n1:~ # ", "bash-5.1$ ", "$ ", "# ", "me@mac ~ % ",
        "cumulus@leaf1:mgmt:~$ ", "ufm1 [ mgmt-ha-active ] (config) # ",
        "\x1b]0;me@n1: ~\x07\x1b[01;32mme@n1\x1b[00m:\x1b[01;34m~\x1b[00m$ ",
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    "case", ["opensm-tables-with-unused-lids", "sonic-port-aliases", "cmis-four-of-eight-lanes"]
)
def test_an_output_may_have_the_shells_prompts_around_it(tmp_path, case, prompt):
    def pasted(text):
        return f"{prompt}sudo the-tool --all\n[sudo] password for me: \n{text}\n{prompt}"

    assert changed(case, tmp_path, pasted) == read_topology(CASES / case)
