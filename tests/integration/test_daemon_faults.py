"""Daemons that die, freeze or are cut off, and the ways in which a leader ends."""

import contextlib
import dataclasses
import signal
import socket
import subprocess
import time

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.launch import Failed, Holder
from support.cluster import Cluster, Follower, wait_for
from support.control_plane import Relay, await_seconds, errors, latest_record, pair, scripted, statuses

SILENCE_S = 4


@pytest.fixture
def playbook():
    """A process that stands in for ansible-playbook."""
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def assert_all_gone(cluster):
    for process in (cluster.leader, *cluster.processes.values()):
        process.wait(60)
    assert not list(cluster.path.glob("*/keys/*"))


def test_lost_followers_are_named_with_their_phases_and_the_rest_goes_on(tmp_path):
    slow, script = scripted(tmp_path, "node3")
    script.set(connect="hang")
    followers = [Follower("node1"), Follower("node2"), slow, Follower("node4")]
    broken = [pair(duration="1h", overlap=True), pair("node3", "node4", overlap=True)]
    with Cluster(tmp_path, followers, silence_s=SILENCE_S) as cluster:
        command = cluster.submit({"experiments": [*broken, pair("node1", "node4"), pair("node2", "node4")]})
        await_seconds(cluster)
        wait_for(lambda: "connect" in script.steps(), "node3 to connect")
        cluster.processes["node1"].kill()
        cluster.processes["node3"].send_signal(signal.SIGSTOP)
        results = command.results()

        assert statuses(results) == ["error", "error", "error", "passed"]
        assert "node1, in phase traffic: no heartbeat" in errors(results)
        assert "node3, in phase exchange: no heartbeat" in errors(results)
        measurements = latest_record(cluster).experiments[0].outcomes[0].measurements
        assert (measurements["node1"].complete, measurements["node2"].complete) == (False, True)
        assert measurements["node1"].flows[0].seconds
        assert "joined the leader" in (cluster.results_dir / "latest" / "node1.log").read_text()

        script.set()
        cluster.processes["node3"].send_signal(signal.SIGCONT)
        cluster.processes["node3"].wait(60)
        cluster.join(followers[0], slow)
        assert cluster.run(pair("node1", "node3"))["status"] == "passed"


def test_a_follower_stuck_in_set_up_misses_its_deadline_and_is_put_out(tmp_path):
    stuck, script = scripted(tmp_path, "node2")
    script.set(create="hang")
    with Cluster(tmp_path, [Follower("node1"), stuck], silence_s=3, setup_s=3) as cluster:
        assert "node2, in phase ready: not done after 3 s" in errors(cluster.run(pair()))
        assert [follower.name for follower in cluster.control("status").followers] == ["node1"]
        script.set()
        cluster.processes["node2"].wait(60)


def test_a_gap_of_three_seconds_costs_nothing(tmp_path):
    with Cluster(tmp_path, 1) as cluster, contextlib.closing(Relay(cluster.ready.port)) as relay:
        cluster.join(Follower("node2", leader=relay.address))
        command = cluster.submit({"experiments": [pair("node2", "node1", duration="3s"), pair()]})
        await_seconds(cluster)
        relay.cut()
        time.sleep(3)
        relay.mend()

        assert statuses(command.results()) == ["passed", "passed"]


def test_a_leader_that_falls_behind_loses_nobody_and_one_that_stays_frozen_is_left(tmp_path):
    with Cluster(tmp_path, silence_s=2) as cluster:
        command = cluster.submit(pair(duration="3s"))
        await_seconds(cluster)
        cluster.leader.send_signal(signal.SIGSTOP)
        time.sleep(3)
        cluster.leader.send_signal(signal.SIGCONT)
        (experiment,) = command.results()["experiments"]
        assert experiment["status"] == "passed"
        (count,) = latest_record(cluster).experiments[0].outcomes[0].measurements["node1"].flows
        assert (len(count.seconds), sum(ops for ops, _ in count.seconds)) == (3, count.ops)

        cluster.leader.send_signal(signal.SIGSTOP)
        for follower in cluster.processes.values():
            follower.wait(60)
        cluster.leader.kill()


def test_holders_keep_the_lab_and_then_the_idle_limit_ends_it(tmp_path, playbook):
    with Cluster(tmp_path, 1) as cluster:
        other = dataclasses.replace(cluster.settings, holder=Holder.of(playbook.pid), keep_s=2)
        for unsuitable in ({"version": "other"}, {"port": 1}, {"loopback_only": False}):
            assert not cluster.control("hold", dataclasses.replace(other, **unsuitable)).accepted
        assert cluster.control("hold", other).accepted

        assert cluster.control("shutdown", {"holder": cluster.settings.holder}).running
        assert cluster.control("release", cluster.settings.holder).holders == (other.holder,)
        assert cluster.control("release", other.holder).running
        assert_all_gone(cluster)


def test_the_last_release_ends_a_lab_that_is_not_kept(tmp_path):
    with Cluster(tmp_path, 1) as cluster:
        assert not cluster.control("release", cluster.settings.holder).running
        assert not cluster.folder.is_running()
        assert_all_gone(cluster)


def test_shutdown_cancels_running_and_queued_work_and_refuses_more(tmp_path):
    with Cluster(tmp_path) as cluster:
        commands = [cluster.submit(pair(duration="1h")) for _ in range(2)]
        wait_for(lambda: len(cluster.control("status").runs) == 2, "both runs")

        assert len(cluster.control("shutdown", {"force": True}).cancelled) == 2
        assert all("the leader was shut down" in errors(command.results()) for command in commands)
        assert_all_gone(cluster)
        assert statuses(cluster.run(pair())) == ["not_run"]


def test_who_may_join(tmp_path):
    def refusal(follower, **options):
        folder, process = cluster.start_follower(follower, **options)
        assert process.wait(60) == 1
        assert not folder.credentials.exists()
        return folder.read(folder.failed, Failed)

    with Cluster(tmp_path, 1) as cluster, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "already with this leader" in refusal(Follower("node1")).message
        assert "runs version old" in refusal(Follower("node2"), version="old").message
        assert refusal(Follower("node2", leader=nowhere)).reason == "unreachable"

        cluster.processes["node1"].kill()
        cluster.join(Follower("node1"), Follower("node2", leader=f"localhost:{cluster.ready.port}"))
        assert cluster.run(pair())["status"] == "passed"


def test_a_fixed_port_that_is_taken_is_a_clear_error(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(RdmalabError, match="rdmalab_leader_port"),
    ):
        Cluster(tmp_path, 0, port=taken.getsockname()[1]).__enter__()
    assert not (tmp_path / "leader" / "keys").exists()


def test_the_default_port_is_worked_around_and_both_families_are_served(tmp_path):
    # The first leader takes the default port, unless another test's leader has it. That one may end at any moment.
    with (
        Cluster(tmp_path / "first", 0, loopback_only=False) as first,
        Cluster(tmp_path / "second", 1, loopback_only=False) as cluster,
    ):
        assert cluster.ready.port != first.ready.port
        cluster.join(Follower("node2", leader=f"[::1]:{cluster.ready.port}"))
        assert len(cluster.control("status").followers) == 2
