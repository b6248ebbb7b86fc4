"""The guide to accepting a cluster pod by pod. Its scans run on the simulated cluster, and are typed with --check."""

import shutil

import pytest
from simulator import faults
from support import manual
from support.campaigns import Campaign
from support.playbooks import ROOT

GUIDE = "docs/guides/pods.md"


@pytest.fixture
def reader(user, clone):
    return manual.install(user, clone)


def write_inventory(reader, **groups):
    children = {name: {"hosts": dict.fromkeys(hosts)} for name, hosts in groups.items()}
    reader.write("hosts.yml", {"followers": {"children": children, "vars": {"ansible_connection": "local"}}})


def test_each_scan_plans_only_its_own_hosts(reader):
    _, *scans, _ = manual.open_page(reader, GUIDE)
    shutil.copytree(ROOT / "tests/released/b9d8382/topologies/ethernet", reader.folder / "topology")
    write_inventory(
        reader, pod1=["gpu1", "gpu2"], pod2=["gpu3", "gpu4", "gpu5"], across=["gpu1", "gpu3", "gpu5"]
    )
    for command, hosts in zip(scans, (2, 3, 3)):
        reader.type(f"{command} --check").passes().says("Plan of acceptance").says(f"{hosts} hosts")


@pytest.mark.parametrize(("routing", "every"), [("static", 1), ("hashed", 2)])
def test_the_sign_off_needs_the_run_between_the_pods(reader, routing, every):
    sign_off = manual.open_page(reader, GUIDE)[-1]
    design = {"hosts": 32, "rails": 1, "tiers": 3, "leaf_cables": 8, "routing": routing, "topology": True}

    def bad_core_link(site):
        links = range(len(site.switches.ends))
        faults.bad_link(site, next(n for n in links if "core" in site.switches.link(n).to.switch), 0.5)

    campaigns = {
        name: Campaign(reader.results_dir / name, bad_core_link, **design)
        for name in ("pod1", "pod2", "across")
    }
    names = campaigns["across"].site().names
    groups = {"pod1": names[:16], "pod2": names[16:], "across": names[::every]}
    write_inventory(reader, **groups)

    def scan(name, **submitted):
        return campaigns[name].scan("mode=cover", groups[name], **submitted)

    assert [scan(pod).status for pod in ("pod1", "pod2")] == ["passed", "passed"]
    campaigns["across"].preflight()
    reader.type(sign_off).fails().says("32 of 32 ports").says("No whole scan has loaded this link")
    assert scan("across").status == "failed"
    reader.type(sign_off).fails().says("1 fault still open")
    campaigns["across"].faults.clear()
    assert scan("across", retest=campaigns["across"].latest).status == "passed"
    reader.type(sign_off).passes().says("Every port and link was tested")
