"""What a run's results make of Slurm's nodes. tests/integration/ansible/test_drain.py has the real Slurm."""

import dataclasses
import functools

import pytest
from _rdmalab.campaign.digest import digest_of
from _rdmalab.campaign.ledger import follow
from _rdmalab.errors import RdmalabError
from _rdmalab.slurm.drain import plan_drain
from _rdmalab.slurm.nodes import SlurmNode, allocated_nodes, nodes_of, read_nodes
from hypothesis import given
from hypothesis import strategies as st
from support.faulty_runs import HOSTS, scan_results

IDLE, DRAINED = frozenset({"IDLE"}), frozenset({"IDLE", "DRAIN"})


@functools.cache
def run(*slow, **settings):
    return digest_of(scan_results(*slow, **settings))


def plan(runs, nodes, limit_percent=10):
    return plan_drain(follow(runs), HOSTS, nodes, limit_percent)


def cluster(spare=0, **reasons):
    names = [*HOSTS, *(f"cpu{number}" for number in range(spare))]
    return [SlurmNode(name, DRAINED if name in reasons else IDLE, reasons.get(name, "")) for name in names]


def after(*runs):
    return cluster(**plan(runs, cluster(), 100).drain)


def test_only_the_bad_host_is_drained_and_only_once():
    failed = run("gpu3")
    reason = (
        f"rdmalab: {failed.summary.sightings[0].finding.message} (run of 2023-11-14T22:13:20Z, acceptance)"
    )
    assert (plan([failed], cluster()).drain, plan([failed], cluster()).resume) == ({"gpu3": reason}, [])
    assert plan([failed], after(failed)).drain == {}


def test_a_later_run_resumes_the_fixed_host_and_not_the_other():
    failed = run("gpu3", "gpu5")
    planned = plan([failed, run("gpu5", hour=1)], after(failed))
    assert planned.resume == ["gpu3"]
    assert list(planned.drain) == ["gpu5"] and "23:13:20Z" in planned.drain["gpu5"]


def test_a_pass_that_says_nothing_of_the_fault_neither_resumes_the_host_nor_spares_it():
    failed = run("gpu3", hour=1)
    for other in (run(hour=2, hosts=HOSTS[3:]), run(hour=0)):
        assert list(plan([failed, other], cluster()).drain) == ["gpu3"]
        planned = plan([failed, other], after(failed))
        assert planned.resume == [] and "is open" in planned.left["gpu3"]
    assert "not in this results folder" in plan([run(hour=2)], after(failed)).left["gpu3"]


@pytest.mark.parametrize(
    ("added", "resumed"),
    [
        (" : Not responding", ["gpu3"]),
        (" : reboot issued : reboot timed out : Not responding", ["gpu3"]),
        (" : a DIMM is failing (ticket 7)", []),
    ],
)
def test_what_slurm_adds_to_our_reason_leaves_the_node_ours(added, resumed):
    reason = plan([run("gpu3")], cluster()).drain["gpu3"]
    assert plan([run("gpu3"), run(hour=1)], cluster(gpu3=reason + added)).resume == resumed


def test_a_run_that_leaves_doubt_resumes_nothing():
    failed, again = run("gpu3"), scan_results("gpu3", hour=1)
    doubts = tuple(
        dataclasses.replace(one, id="other", severity="warning", certainty="suspected")
        for one in again.findings
    )
    planned = plan([failed, digest_of(dataclasses.replace(again, findings=doubts))], after(failed))
    assert (planned.resume, list(planned.left)) == ([], ["gpu3"])


@given(st.text(), st.sampled_from(["IDLE+DRAIN", "DOWN", "MIXED+FAIL"]), st.sampled_from(["", "rdmalab: "]))
def test_what_someone_else_took_out_of_service_is_never_touched(reason, state, prefix):
    nodes = [SlurmNode("gpu3", frozenset(state.split("+")), prefix + reason)]
    for runs in ([run("gpu3")], [run("gpu3"), run(hour=1)]):
        planned = plan(runs, nodes, 100)
        assert (planned.drain, planned.resume, list(planned.left)) == ({}, [], ["gpu3"])


def test_the_limit_holds_for_the_run_and_for_the_cluster():
    with pytest.raises(RdmalabError, match=r"2 of the 8 hosts of the run.*rdmalab_drain_limit=25%"):
        plan([run("gpu3", "gpu5")], cluster(spare=100), 24)
    assert list(plan([run("gpu3", "gpu5")], cluster(), 25).drain) == ["gpu3", "gpu5"]
    with pytest.raises(RdmalabError, match="allows 0 nodes"):
        plan([run("gpu3")], cluster(), 0)
    ours = after(run("gpu3"))[2].reason
    with pytest.raises(RdmalabError, match="2 of the 10 nodes of the cluster"):
        plan([run("gpu3")], cluster(spare=2, cpu0=ours))
    assert plan([run("gpu3")], cluster(spare=2, cpu0="new disk")).drain


@pytest.mark.parametrize(
    ("hosts", "found"),
    [
        (["n1", "N2.example.org"], {"n1": "n1", "N2.example.org": "n2"}),
        (["192.0.2.1", "rack1-u2"], {"192.0.2.1": "n1", "rack1-u2": "n2"}),
        (["n1.east", "n1.west"], {}),
        (["n1", "n1.west"], {"n1": "n1"}),
        (["shared", "192.0.2.9", "n[1-2]", "n1,n2", "ALL"], {}),
    ],
)
def test_a_host_is_matched_to_one_node_or_to_none(hosts, found):
    aliases = {"n1": ("192.0.2.1", "shared"), "n2": ("rack1-u2", "shared"), "192": ()}
    nodes = [SlurmNode(name, IDLE, aliases=its) for name, its in aliases.items()]
    assert {host: node.name for host, node in nodes_of(hosts, nodes).items()} == found


@pytest.mark.parametrize("shown", ["", "No nodes in the system\n", "NodeName=n1 Arch=x86_64\n   CPUTot=1\n"])
def test_an_answer_without_states_is_refused(shown):
    with pytest.raises(RdmalabError, match="scontrol show nodes"):
        read_nodes(shown)


def test_the_nodes_of_a_job_and_of_its_components():
    assert allocated_nodes({"SLURM_JOB_NODELIST": "n[9-10],r[1-2]u01"}) == ["n9", "n10", "r1u01", "r2u01"]
    lists = {"_HET_GROUP_1": "b[1-2]", "_HET_GROUP_0": "a", "": "a"}
    assert allocated_nodes({f"SLURM_JOB_NODELIST{end}": its for end, its in lists.items()}) == [
        "a",
        "b1",
        "b2",
    ]


@pytest.mark.parametrize(
    ("value", "message"),
    [("", "not a Slurm job"), ("n[1-", "SLURM_JOB_NODELIST: the brackets"), ("{{x}}", "not a node")],
)
def test_a_list_that_names_no_nodes_is_refused(value, message):
    with pytest.raises(RdmalabError, match=message):
        allocated_nodes({"SLURM_JOB_NODELIST": value})
