"""One bad uplink of the routed lab, named by the switches' counters alone: no route is traced, and no scan runs."""

import json

import pytest
from support.lab_scans import LONGEST_SCAN_S, cable_ends
from support.playbooks import User

from lab.topology import FABRIC_HOSTS

# The lab's switches cannot spray packets. So many queue pairs spread almost as evenly, and each keeps its own pace.
LOAD = {
    "name": "spread",
    "traffic": [
        {
            "from": ["gpu1", "gpu2"],
            "to": ["gpu3", "gpu5"],
            "size": "4KiB",
            "queue_pairs": 64,
            "outstanding": 64,
            "timeout": 20,
            "op_timeout": "60s",
            "duration": "20s",
        }
    ],
}

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module", params=["linux", "snmp"])
def run(request, lab, tmp_path_factory, clone, cache):
    user = User(tmp_path_factory.mktemp(request.param), clone, cache)
    path = lab.write_inventory(user.folder / "inventory.yml", FABRIC_HOSTS)
    agents = lab.start_snmp() if request.param == "snmp" else {}
    hosts = {name: {"rdmalab_snmp": agent} for name, agent in agents.items()}
    inventories = [
        "-i",
        path,
        *(["-i", user.write("snmp.yml", {"switches": {"hosts": hosts}})] if hosts else []),
    ]
    variables = {
        "rdmalab_topology": str(user.folder / "topology"),
        "rdmalab_keep": True,
        "rdmalab_patience": "2m",
    }

    def ended(play):
        play.process.wait(LONGEST_SCAN_S)
        print(play.output)
        return play

    def run():
        play = ended(user.run(*inventories, rdmalab_benchmark=LOAD, **variables))
        stored = (file.read_text(errors="replace") for file in user.results_dir.rglob("*") if file.is_file())
        assert not any("lab-community" in text or "-password" in text for text in (play.output, *stored))
        results = user.results()
        assert "Another tenant" not in json.dumps(results["findings"])
        return results, [one for one in results["findings"] if one["severity"] == "error"]

    try:
        discover = user.play(
            "playbooks/discover.yml", *inventories, rdmalab_adaptive_routing=True, **variables
        )
        ended(discover).passes().says("7 switches, 12 cables between them")
        yield run
    finally:
        user.clean_up()


def test_a_healthy_fabric_passes_and_the_counters_show_its_load(run):
    results, errors = run()
    assert (results["status"], errors) == ("passed", [])
    assert results["coverage"]["switch_links_counted"] >= 12


@pytest.mark.parametrize("fault", [{"rate_mbps": 2}, {"loss_percent": 10}], ids=["slow", "lossy"])
def test_a_bad_uplink_is_named_by_both_ends(lab, run, fault):
    with lab.fault("leaf1:spine2", towards="spine2", **fault):
        results, (error,) = run()
    assert cable_ends(error) == [(("leaf1", "swp6"), ("spine2", "swp1"))]
    assert "by the switches' counters" in error["message"]
    assert "bad" not in {one["verdict"] for one in results["verdicts"]}
