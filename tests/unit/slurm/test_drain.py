"""What a run's results make of Slurm's nodes. tests/integration/ansible/test_drain.py has the real Slurm."""

import dataclasses
import functools

import pytest
from _rdmalab import codec
from hypothesis import given
from hypothesis import strategies as st
from support.faulty_runs import HOSTS, scan_results

from plugins.plugin_utils._rdmalab import codec as plugins_codec
from plugins.plugin_utils._rdmalab.errors import RdmalabError
from plugins.plugin_utils._rdmalab.model.findings import Finding
from plugins.plugin_utils._rdmalab.model.results import Results
from plugins.plugin_utils._rdmalab.slurm.drain import plan_drain
from plugins.plugin_utils._rdmalab.slurm.nodes import SlurmNode, allocated_nodes, nodes_of, read_nodes

IDLE, DRAINED = frozenset({"IDLE"}), frozenset({"IDLE", "DRAIN"})


@functools.cache
def run(*slow, retests=None, **settings):
    earlier = scan_results(*retests) if retests else None
    return plugins_codec.loads(Results, codec.dumps(scan_results(*slow, retest_of=earlier, **settings)))


def cluster(spare=0, **reasons):
    names = [*HOSTS, *(f"cpu{number}" for number in range(spare))]
    return [SlurmNode(name, DRAINED if name in reasons else IDLE, reasons.get(name, "")) for name in names]


def after(*slow, **settings):
    return cluster(**plan_drain(run(*slow, **settings), cluster(), 100).drain)


def test_only_the_bad_host_is_drained_and_only_once():
    plan = plan_drain(run("gpu3"), cluster(), 10)
    reason = f"rdmalab: {run('gpu3').verdicts[2].reason} (run of 2023-11-14T22:13:20Z, acceptance)"
    assert (plan.drain, plan.resume) == ({"gpu3": reason}, [])
    assert plan_drain(run("gpu3"), after("gpu3"), 10).drain == {}


def test_a_retest_resumes_the_fixed_host_and_not_the_other():
    plan = plan_drain(run("gpu5", retests=("gpu3", "gpu5"), hour=1), after("gpu3", "gpu5"), 10)
    assert plan.resume == ["gpu3"]
    assert list(plan.drain) == ["gpu5"] and "23:13:20Z" in plan.drain["gpu5"]


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"hour": 2}, "not a retest of its fault"),
        ({"hour": 2, "retests": ("gpu5",)}, "not a retest of its fault"),
        ({"hour": 2, "retests": ("gpu3",), "name": "smoke"}, "retest with that one"),
        ({"hour": 0, "retests": ("gpu3",)}, "older than the one that found it bad"),
    ],
)
def test_a_pass_that_says_nothing_of_the_fault_resumes_nothing(settings, why):
    assert run(**settings).status == "passed"
    plan = plan_drain(run(**settings), after("gpu3", hour=1), 10)
    assert plan.resume == [] and why in plan.left["gpu3"]


@pytest.mark.parametrize(
    ("added", "resumed"),
    [
        (" : Not responding", ["gpu3"]),
        (" : reboot issued : reboot timed out : Not responding", ["gpu3"]),
        (" : a DIMM is failing (ticket 7)", []),
    ],
)
def test_what_slurm_adds_to_our_reason_leaves_the_node_ours(added, resumed):
    reason = plan_drain(run("gpu3"), cluster(), 10).drain["gpu3"]
    assert plan_drain(run(retests=("gpu3",), hour=1), cluster(gpu3=reason + added), 10).resume == resumed


def test_a_retest_that_leaves_doubt_resumes_nothing():
    retest = run(retests=("gpu3",), hour=1)
    (fixed,) = retest.retest_of.findings
    open_still = dataclasses.replace(
        retest.retest_of, findings=(dataclasses.replace(fixed, outcome="not_tested"),)
    )
    assert plan_drain(retest, after("gpu3"), 10).resume == ["gpu3"]
    for change in (
        {"verdicts": tuple(dataclasses.replace(one, verdict="suspect") for one in retest.verdicts)},
        {"retest_of": open_still},
        {"findings": (Finding("fleet", "error", "All are slow."),)},
    ):
        plan = plan_drain(dataclasses.replace(retest, **change), after("gpu3"), 10)
        assert (plan.resume, list(plan.left)) == ([], ["gpu3"])


@given(st.text(), st.sampled_from(["IDLE+DRAIN", "DOWN", "MIXED+FAIL"]), st.sampled_from(["", "rdmalab: "]))
def test_what_someone_else_took_out_of_service_is_never_touched(reason, state, prefix):
    nodes = [SlurmNode("gpu3", frozenset(state.split("+")), prefix + reason)]
    for results in (run("gpu3"), run(retests=("gpu3",), hour=1)):
        plan = plan_drain(results, nodes, 100)
        assert (plan.drain, plan.resume, list(plan.left)) == ({}, [], ["gpu3"])


def test_the_limit_holds_for_the_run_and_for_the_cluster():
    with pytest.raises(RdmalabError, match=r"2 of the 8 hosts of the run.*rdmalab_drain_limit=25%"):
        plan_drain(run("gpu3", "gpu5"), cluster(spare=100), 24)
    assert list(plan_drain(run("gpu3", "gpu5"), cluster(), 25).drain) == ["gpu3", "gpu5"]
    with pytest.raises(RdmalabError, match="allows 0 nodes"):
        plan_drain(run("gpu3"), cluster(), 0)
    ours = after("gpu3")[2].reason
    with pytest.raises(RdmalabError, match="2 of the 10 nodes of the cluster"):
        plan_drain(run("gpu3"), cluster(spare=2, cpu0=ours), 10)
    assert plan_drain(run("gpu3"), cluster(spare=2, cpu0="new disk"), 10).drain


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
