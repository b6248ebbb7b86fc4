"""Runs on one leader, whose followers live through every failure here."""

import itertools
import json
from pathlib import Path

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.benchmark import Benchmark
from _rdmalab.model.record import Failure
from support.benchmarks import load
from support.cluster import Cluster, wait_for
from support.control_plane import (
    await_journal,
    await_seconds,
    errors,
    latest_record,
    pair,
    scripted,
    statuses,
)
from support.scripted_follower import CLOCK_SHIFT

NAMES = ("node1", "node2", "node3", "node4")


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    path = tmp_path_factory.mktemp("daemons")
    followers = [scripted(path, name, **{CLOCK_SHIFT: "3600" if name == "node4" else "0"}) for name in NAMES]
    # Nothing listens on port 1, so a call that went to the proxy would fail.
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "grpc_proxy"), "http://127.0.0.1:1")
    environment = {**proxies, "no_proxy": "", "no_grpc_proxy": ""}
    with Cluster(path, [follower for follower, _ in followers], environment=environment) as cluster:
        cluster.scripts = {follower.name: script for follower, script in followers}
        yield cluster


@pytest.fixture
def cluster(daemons):
    for script in daemons.scripts.values():
        script.set()
    return daemons


def test_a_sweep_runs_in_order_and_is_written_to_latest(cluster):
    command = cluster.submit({**pair(), "sweep": {"size": [64, 128, 256]}})
    results = command.results()

    assert results["status"] == "passed"
    assert [experiment["traffic"][0]["bytes"] for experiment in results["experiments"]] == [640, 1280, 2560]
    assert json.loads((cluster.results_dir / "latest" / "results.json").read_bytes()) == results
    assert cluster.scripts["node1"].steps() == ["create", "connect", "start", "finish", "close"] * 3
    assert cluster.scripts["node3"].steps() == []
    assert command.progress
    assert not command.burn_ins_s, "The switches would be read during this test"


def test_a_clock_an_hour_off_starts_with_the_others(cluster):
    assert cluster.run(pair("node4", "node1"))["status"] == "passed"
    (outcome,) = latest_record(cluster).experiments[0].outcomes
    assert 0 < outcome.start_spread_s < 5
    assert 0 <= outcome.measurements["node4"].start_late_s < 5


@pytest.mark.parametrize(
    ("step", "action", "phase", "message"),
    [
        ("create", "fail", "ready", "scripted failure in create"),
        ("connect", "crash", "exchange", "unexpected KeyError: 'scripted'"),
        ("start", "fail", "start", "scripted failure in start"),
        ("traffic", "fail", "traffic", "scripted failure in traffic"),
        ("finish", "fail", "finish", "scripted failure in finish"),
        ("create", "feature always", "ready", "cannot join the group"),
    ],
)
def test_a_failure_ends_its_own_experiment_and_names_host_and_phase(cluster, step, action, phase, message):
    cluster.scripts["node2"].set(**{step: action})
    broken = pair() if step == "finish" else pair(duration="1h")
    results = cluster.run({"experiments": [broken, pair("node1", "node3")]})

    assert statuses(results) == ["error", "passed"]
    assert latest_record(cluster).experiments[0].outcomes[0].failure == Failure(phase, message, "node2")
    assert message in errors(results)
    assert "close" in cluster.scripts["node2"].steps()
    assert (cluster.results_dir / "latest" / "node2.log").read_text()


def test_a_receiver_that_fails_at_the_barrier_stops_the_team(cluster):
    command = cluster.submit(pair(duration="1h"))
    await_seconds(cluster)
    cluster.scripts["node2"].set(traffic="fail")

    assert "node2, in phase traffic: scripted failure in traffic" in errors(command.results())


def test_the_team_tries_again_without_a_feature_that_one_member_lacks(cluster):
    cluster.scripts["node2"].set(create="feature")

    assert cluster.run(pair())["status"] == "passed"
    assert cluster.scripts["node2"].steps()[:3] == ["create", "close", "create"]
    assert cluster.scripts["node1"].steps().count("start") == 1


def test_nobody_destroys_anything_until_all_have_finished(cluster):
    cluster.scripts["node2"].set(finish="hang")
    command = cluster.submit(pair())
    wait_for(lambda: "finish" in cluster.scripts["node1"].steps(), "node1 to finish")

    assert [follower.state for follower in cluster.control("status").followers] == ["finish"] * 2 + [
        "idle"
    ] * 2
    assert "close" not in cluster.scripts["node1"].steps()
    cluster.scripts["node2"].set()
    assert command.results()["status"] == "passed"


def test_overlapping_experiments_do_not_wait_for_each_other(cluster):
    cluster.scripts["node1"].set(create="hang")
    command = cluster.submit({"experiments": [pair(overlap=True), pair("node3", "node4", overlap=True)]})
    await_journal(cluster, '"ExperimentEnded":."index":1')
    cluster.scripts["node1"].set()

    assert statuses(command.results()) == ["passed", "passed"]
    assert not any(one.outcomes[0].trial.alone for one in latest_record(cluster).experiments)


def test_runs_queue_and_are_cancelled_running_or_queued(cluster):
    first = cluster.submit({"experiments": [pair(), pair(duration="1h"), pair()]})
    await_seconds(cluster)
    second = cluster.submit(pair("node3", "node4"))
    wait_for(lambda: len(cluster.control("status").runs) == 2, "the second run")
    third = cluster.submit(pair("node3", "node4", count=7))
    runs = wait_for(lambda: (runs := cluster.control("status").runs)[2:] and runs, "the third run")
    assert [(run.state, run.ended) for run in runs] == [("running", 1), ("queued", 0), ("queued", 0)]
    assert runs[0].queues == {"host node1": 1, "host node2": 1}

    assert cluster.control("cancel", {"run": runs[1].id}).cancelled == (runs[1].id,)
    assert statuses(second.results()) == ["not_run"]
    assert cluster.scripts["node3"].steps() == []

    cluster.control("cancel", {"run": runs[0].run_dir})
    results = first.results()
    assert statuses(results)[::2] == ["passed", "not_run"]
    assert results["experiments"][1]["partial"]
    assert "cancelled" in errors(results)
    assert third.results()["experiments"][0]["traffic"][0]["ops"] == 7
    assert any("queued behind" in line for line in third.progress)


def test_a_run_is_cancelled_when_its_submitter_is_killed(cluster):
    command = cluster.submit(pair(duration="1h"))
    await_journal(cluster, '"phase":"traffic"')
    with command.process:
        command.process.kill()

    wait_for((cluster.results_dir / "latest" / "results.json").exists, "the leader to write the results")
    assert latest_record(cluster).failure.cancelled


def test_resume_runs_only_what_did_not_finish(cluster):
    campaign = {"experiments": [pair(), pair("node3", "node4"), pair("node2", "node1")]}
    cluster.scripts["node3"].set(create="fail")
    earlier = cluster.run(campaign)
    latest = str(cluster.results_dir / "latest")
    for script in cluster.scripts.values():
        script.set()

    with pytest.raises(RdmalabError, match="ran a different benchmark"):
        cluster.run(pair(), resume=latest)
    results = cluster.run(campaign, resume=latest)

    assert statuses(earlier) == ["passed", "error", "passed"]
    assert (results["status"], statuses(results)) == ("passed", ["passed"] * 3)
    assert results["experiments"][2]["traffic"] == earlier["experiments"][2]["traffic"]
    assert cluster.scripts["node1"].steps() == []


def test_a_resumed_scan_goes_on_from_its_last_finished_round(cluster):
    """node9 never comes. The first run's journal is cut within its fifth step, as a crash would cut it."""
    scan = {"duration": "20ms", "warmup": 0, "traffic": [{"pattern": "scan", "mode": "full", "size": 64}]}
    options = {"hosts": ("node1", "node2", "node3", "node9"), "absent": (Failure("deploy", "gone", "node9"),)}

    def rounds():
        outcomes = latest_record(cluster).experiments[0].outcomes
        return [one for one in outcomes if one.trial.purpose == "scan"]

    cluster.run(scan, **options)
    whole, first = rounds(), (cluster.results_dir / "latest").resolve()
    journal = (first / "journal.jsonl").read_bytes()
    cut = journal.index(b'"phase":"finish"', journal.index(b'"step":4'))
    (first / "journal.jsonl").write_bytes(journal[:cut] + bytes(4096))
    command = cluster.submit(scan, resume=str(first), **options)
    command.results()
    resumed = rounds()

    assert [one.trial for one in resumed] == [one.trial for one in whole]
    assert {old.trial.step for old, new in zip(whole, resumed) if old != new} == {4, 5}
    assert not any(one.failure for one in resumed)


def test_a_host_that_was_not_deployed_costs_only_its_own_work(cluster):
    absent = (Failure("deploy", "unreachable", "node9"),)
    campaign = {"experiments": [pair("node1", "node9"), pair()]}
    results = cluster.run(campaign, hosts=(*NAMES, "node9"), absent=absent)

    assert statuses(results) == ["error", "passed"]
    assert latest_record(cluster).absent == absent


def test_a_preflight_describes_every_host_and_runs_nothing(cluster):
    assert cluster.run(Benchmark("preflight", ()))["status"] == "passed"
    assert tuple(latest_record(cluster).fleet) == NAMES


def test_a_scan_and_a_choice_of_hosts_run_through_the_scheduler(cluster):
    scan = {"duration": "50ms", "warmup": 0, "traffic": [{"pattern": "scan"}]}
    any_two = {"hosts": {"count": 2, "host": "node3"}, "traffic": [{"pattern": "pairs", "count": 10}]}
    cluster.run({"experiments": [scan, any_two]})

    scanned, chosen = latest_record(cluster).experiments
    assert not any(outcome.failure for outcome in scanned.outcomes + chosen.outcomes)
    flows = [flow for outcome in scanned.outcomes for flow in outcome.plan.flows]
    assert {(flow.from_.host, flow.to.host) for flow in flows} == set(itertools.permutations(NAMES, 2))
    assert len(chosen.outcomes[0].measurements) == 2
    assert "node3" in chosen.outcomes[0].measurements


def test_many_experiments_leave_no_threads_or_descriptors(cluster):
    def held():
        pids = (cluster.leader.pid, cluster.processes["node1"].pid, cluster.processes["node2"].pid)
        return [len(list(Path(f"/proc/{pid}/{kind}").iterdir())) for pid in pids for kind in ("fd", "task")]

    before = held()
    assert cluster.run(pair(count=1, repeats=40))["status"] == "passed"
    # gRPC's own pool of threads comes and goes.
    assert all(now <= then + 8 for now, then in zip(held(), before))


def test_the_leader_settles_mode_auto_and_the_results_hold_what_ran(tmp_path):
    scan = {"traffic": [{"pattern": "scan", "mode": "auto", "duration": "50ms", "warmup": 0}]}
    benchmark = load(scan, hosts=("node1", "node2"), has_topology=True)
    assert benchmark.experiments[0].traffic[0].mode == "auto"
    with Cluster(tmp_path, 2) as cluster:
        (entry, *_) = cluster.run(benchmark)["experiments"][0]["traffic"]
    assert (entry["parameters"]["mode"], len(entry["flows"])) == ("full", 2)
