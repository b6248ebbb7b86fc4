"""Daemons that outlive a run, and runs that share them."""

import os
import signal

from support.workloads import SLEEPING, flow_ops, passed

ENDLESS = {"name": "endless", "duration": "10min", "traffic": [{"rate": "100/s", **SLEEPING}]}


def pids(user, name):
    return {pid for pid, log in user.processes().items() if f"-{name}" in log}


def test_kept_daemons_are_reused_or_replaced_until_teardown(user):
    user.run(
        "-i", user.inventory({"same": {}, "moved": {}, "frozen": {}}), "-e", "rdmalab_keep=true"
    ).passes()
    before = {name: pids(user, name) for name in ("leader", "same", "moved", "frozen")}
    assert all(before.values())

    (frozen,) = before["frozen"]
    os.kill(frozen, signal.SIGSTOP)
    inventory = user.inventory({"same": {}, "moved": {"rdmalab_rack": 7}, "frozen": {}})
    user.run("-i", inventory, rdmalab_keep=True).passes()
    assert [pids(user, name) == before[name] for name in before] == [True, True, False, False]
    assert [host["rack"] for host in user.results()["fleet"]] == [None, "7", None]

    user.play("playbooks/teardown.yml", "-i", inventory).passes()
    user.leaves_nothing()
    assert not list(user.state.iterdir())


def test_runs_queue_until_the_first_is_cancelled_and_each_gets_its_own_results(user):
    daemons = ("-i", user.inventory({"a": {}, "b": {}}))
    first = user.run(*daemons, rdmalab_benchmark=ENDLESS).says("experiment 1 of 1")
    processes = user.processes()
    second = user.run(*daemons)
    third = user.run(*daemons, rdmalab_benchmark={"name": "other", "traffic": [{"from": "b", "count": 7}]})
    for waiting in (second, third):
        waiting.says("queued behind")

    user.play("playbooks/status.yml", *daemons).passes().says("running").says("queued").says("min left")
    user.play("playbooks/teardown.yml", *daemons).fails().says("Another run holds the leader")
    assert user.processes() == processes

    (endless,) = user.results_dir.glob("*endless*")
    user.play("playbooks/report.yml", *daemons, rdmalab_run=str(endless)).passes().says("still going")
    (so_far,) = user.results(f"{endless.name}/so-far")["experiments"]
    assert so_far["partial"]
    assert so_far["traffic"][0]["ops"] > 0
    assert not (endless / "results.json").exists()
    user.play("playbooks/cancel.yml", *daemons, rdmalab_run=str(endless)).passes().says(
        f"Cancelled {endless.name}"
    )
    first.fails()
    for play, name, flows in ((second, "tiny", {("a", "b"): 100}), (third, "other", {("b", "a"): 7})):
        play.passes().says(f"{name}: transport tcp")
        (folder,) = user.results_dir.glob(f"*{name}*")
        assert flow_ops(passed(user.results(folder.name))["traffic"][0]) == flows
    user.leaves_nothing()
