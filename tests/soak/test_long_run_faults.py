"""What a night can bring to a burn-in, over tcp on loopback."""

import json
import os
import pty
import re
import signal
import time
from pathlib import Path

import pytest
from _rdmalab.launch import Holder
from support.cluster import Cluster, wait_for
from support.control_plane import await_seconds, errors, latest_record, paused

GENTLE = "warmup=0s,rate=200/s,size=1KiB"


def test_traffic_goes_on_while_the_leader_is_paused(tmp_path):
    with Cluster(tmp_path, 3) as cluster:
        command = cluster.submit("burn_in", overrides=f"{GENTLE},duration=30s")
        await_seconds(cluster)
        with paused(cluster.leader):
            time.sleep(17)  # So long that gRPC's pings go unanswered, and followers try its port.
        results = command.results()
    assert results["status"] == "passed", errors(results)
    for flow in results["experiments"][0]["traffic"][0]["flows"]:
        assert [second["ops"] > 0 for second in flow["series"]] == [True] * 30


def test_a_pause_past_the_patience_ends_the_run_and_blames_no_host(tmp_path):
    with Cluster(tmp_path, 3, silence_s=2) as cluster:
        command = cluster.submit("burn_in", overrides=f"{GENTLE},duration=1h", patience_s=10)
        await_seconds(cluster)
        with paused(cluster.leader):
            at_once = command.results()
            for follower in cluster.processes.values():
                follower.wait(60)
        wait_for(lambda: not cluster.control("status").runs, "the leader to end the run")
        afterwards = json.loads((cluster.results_dir / "latest" / "results.json").read_text())
    for results in (at_once, afterwards):
        (message,) = errors(results).splitlines()
        assert "silent for over 10 s" in message and "rdmalab_patience" in message
        assert {one["verdict"] for one in results["verdicts"]} == {"not_tested"}


def test_followers_leave_a_killed_leader_however_patient_they_are(tmp_path):
    with Cluster(tmp_path, 2, silence_s=2) as cluster:
        command = cluster.submit("burn_in", overrides=f"{GENTLE},duration=12h", patience_s=3600)
        await_seconds(cluster)
        cluster.leader.kill()
        for follower in cluster.processes.values():
            follower.wait(30)
        assert "ended before the run did" in errors(command.results())


def test_patience_spares_a_follower_that_is_silent_for_longer_than_usual(tmp_path):
    with Cluster(tmp_path, 2, silence_s=2) as cluster:
        command = cluster.submit("burn_in", overrides=f"{GENTLE},duration=8s", patience_s=60)
        await_seconds(cluster)
        with paused(cluster.processes["node2"]):
            time.sleep(5)
        assert "no heartbeat" not in errors(command.results())
        assert len(cluster.control("status").followers) == 2


def descendants(pid):
    children = [
        int(child)
        for file in Path(f"/proc/{pid}/task").glob("*/children")
        for child in file.read_text().split()
    ]
    return [one for child in children for one in (child, *descendants(child))]


def test_a_terminal_that_hangs_up_leaves_results_and_no_process(user):
    """It has enough flows that the task's result does not fit in a pipe that nobody reads."""
    variables = {
        "rdmalab_benchmark": "burn_in",
        "rdmalab_set": GENTLE,
        "rdmalab_results_dir": str(user.results_dir),
    }
    command = [
        user.bin_dir / "ansible-playbook",
        "run_benchmark.yml",
        "-i",
        user.inventory({name: {"rdmalab_addresses": ["127.0.0.1"] * 3} for name in "abcd"}),
    ]
    playbook, terminal = pty.fork()
    if not playbook:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # `nohup make soak` would pass on that it ignores this.
        os.chdir(user.cwd)
        os.execve(command[0], [*command, "-e", json.dumps(variables)], user.environment)
    shown = b""
    while b"b/s" not in shown:  # Progress gives a rate once there is traffic.
        shown += os.read(terminal, 4096)
    processes = [Holder.of(pid) for pid in descendants(playbook)]
    assert len(processes) >= 2  # Ansible's worker, and the command that follows the run.
    os.close(terminal)
    os.waitpid(playbook, 0)
    try:
        wait_for(lambda: not any(one.alive() for one in processes), "the playbook's processes to end", 60)
    finally:
        for left in (one for one in processes if one.alive()):
            os.kill(left.pid, signal.SIGKILL)
    user.leaves_nothing()
    assert "interrupted" in errors(user.results())


def verdicts(results):
    return {one["host"]: one["verdict"] for one in results["verdicts"]}


def await_traffic(cluster, seconds):
    await_seconds(cluster)
    time.sleep(seconds)


def test_the_ring_closes_round_two_killed_followers(tmp_path):
    with Cluster(tmp_path, 5, silence_s=3) as cluster:
        command = cluster.submit("burn_in", overrides=f"{GENTLE},duration=20s")
        await_traffic(cluster, 3)
        for name in ("node2", "node4"):
            cluster.processes[name].kill()
        results = command.results()
    (experiment,) = results["experiments"]
    lost = [(one["symptom"], one["hosts"]) for one in results["findings"] if one["severity"] == "error"]
    assert sorted(lost) == [("lost", ["node2"]), ("lost", ["node4"])]
    assert list(verdicts(results).values()) == ["good", "not_tested", "good", "not_tested", "good"]
    assert (experiment["measured_s"], experiment["outages"]) == (20, [])
    flows = {(flow["from"], flow["to"]): flow for flow in experiment["traffic"][0]["flows"]}
    assert flows["node1", "node3"]["ops"] and flows["node5", "node3"]["ops"]
    assert [second["ops"] > 0 for second in flows["node5", "node1"]["series"]] == [True] * 20
    assert "node2" in (cluster.results_dir / "latest" / "report.html").read_text()


@pytest.mark.parametrize("stop", ["cancelled", "leader killed"])
def test_a_resumed_burn_in_runs_only_the_time_that_is_left(tmp_path, stop):
    settings = f"{GENTLE},duration=16s"
    with Cluster(tmp_path / "first", 3) as cluster:
        command = cluster.submit("burn_in", overrides=settings)
        await_traffic(cluster, 7)
        if stop == "cancelled":
            cluster.control("cancel")
        else:
            cluster.leader.kill()
        first = command.results()
    with Cluster(tmp_path / "second", 3) as cluster:
        results = cluster.run("burn_in", overrides=settings, resume=first["run_dir"])
        _, again = latest_record(cluster).experiments[0].outcomes
    assert (first["status"], results["status"]) == ("error", "passed"), errors(results)
    assert again.trial.traffic[0].duration_s <= 10
    for flow in results["experiments"][0]["traffic"][0]["flows"]:
        ops = [second["ops"] for second in flow["series"]]
        assert (len(ops), min(ops) > 0, sum(ops)) == (16, True, flow["ops"])


def test_a_lost_host_is_started_again_and_rejoins(user):
    inventory = user.inventory({name: {} for name in "abcd"})
    play = user.run("-i", inventory, rdmalab_benchmark="burn_in", rdmalab_set=f"{GENTLE},duration=45s")
    play.says("b/s")
    time.sleep(3)
    (follower,) = [pid for pid, log in user.processes().items() if "-b-" in log]
    os.kill(follower, signal.SIGTERM)  # As a shutdown does.
    play.says("b is back, and rejoins").fails()
    user.leaves_nothing()

    results = user.results()
    (experiment,), (error,) = results["experiments"], errors(results).splitlines()
    assert "It was started again and rejoined" in error
    assert verdicts(results) == {"a": "good", "b": "not_tested", "c": "good", "d": "good"}
    (absence,) = experiment["absences"]
    assert (absence["host"], absence["rejoined"], experiment["measured_s"]) == ("b", True, 45)
    flows = {(flow["from"], flow["to"]): flow for flow in experiment["traffic"][0]["flows"]}
    busy = [second["ops"] > 0 for second in flows["a", "b"]["series"]]
    assert (busy[0], busy[-1], busy.count(False)) == (True, True, absence["length_s"])
    assert all(second["ops"] for second in flows["c", "d"]["series"])
    assert re.findall(r"^(\w) +: .* failed=1", play.output, re.MULTILINE) == ["b"]


def test_two_hosts_that_are_lost_together_both_rejoin(user):
    inventory = user.inventory({name: {} for name in "abcde"})
    play = user.run("-i", inventory, rdmalab_benchmark="burn_in", rdmalab_set=f"{GENTLE},duration=60s")
    play.says("b/s")
    time.sleep(3)
    for follower in [pid for pid, log in user.processes().items() if re.search("-[bd]-", log)]:
        os.kill(follower, signal.SIGKILL)
    play.says("b is back, and rejoins").says("d is back, and rejoins").fails()
    user.leaves_nothing()

    results = user.results()
    assert verdicts(results) == {**dict.fromkeys("ace", "good"), **dict.fromkeys("bd", "not_tested")}
    (experiment,) = results["experiments"]
    assert sorted((one["host"], one["rejoined"]) for one in experiment["absences"]) == [
        ("b", True),
        ("d", True),
    ]
    assert experiment["measured_s"] == 60
