"""What a run costs beyond its traffic."""

import functools
import itertools
import json
import subprocess
import sys
import tempfile
import time

from _rdmalab.leader.journal import read_record
from support.cluster import Cluster
from support.playbooks import ROOT, User

from .measure import Measure

PING = [{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": None}]}]


def timed_s(start):
    began = time.monotonic()
    play = start()
    play.process.wait()  # With no timeout, so that it does not poll.
    play.passes()
    return time.monotonic() - began


def warm_run_s(user):
    """The default benchmark, with no daemon up beforehand."""
    whole_s = timed_s(lambda: user.play("run_benchmark.yml"))
    [experiment] = user.results()["experiments"]
    times = [entry["parameters"] for entry in experiment["traffic"]]
    return whole_s - max(
        one["delay_s"] + one["warmup_s"] + one["duration_s"] + one["cooldown_s"] for one in times
    )


def sweep_point_ms(cluster):
    results = cluster.run({"repeats": 101, "traffic": [{"size": 8, "count": 1}]})
    assert results["status"] == "passed"
    return (results["experiments"][-1]["started_at"] - results["experiments"][0]["started_at"]) * 1e3 / 100


def scan_round_s(cluster):
    """A round has a trial for each direction of each pair."""
    cluster.run(
        {"duration": "20ms", "warmup": "0s", "traffic": [{"pattern": "scan", "mode": "quick", "size": 64}]}
    )
    [experiment] = read_record(cluster.results_dir / "latest").experiments
    turns = [one for one in experiment.outcomes if one.trial.purpose == "scan" and "node1" in one.trial.hosts]
    assert not any(outcome.failure for outcome in experiment.outcomes)
    traffic_s = max(entry.delay_s + entry.warmup_s + entry.duration_s for entry in turns[0].trial.traffic)
    return 2 * ((turns[-1].started_at - turns[0].started_at) / (len(turns) - 1) - traffic_s)


def simulated(folder):
    """Three figures come from each simulation. Returns a function that makes a reader of one."""

    @functools.cache
    def simulation(_):
        command = [
            sys.executable,
            "-m",
            "performance.simulated_followers",
            tempfile.mkdtemp(dir=folder),
            "1024",
        ]
        return json.loads(subprocess.check_output(command))

    def reader(figure):
        rounds = itertools.count()
        return lambda: simulation(next(rounds))[figure]

    return reader


def measures(folder):
    user = User(folder, ROOT, folder / "cache")
    ping = user.write("ping.yml", PING)
    warm_run_s(user)
    yield Measure(
        "A warm run on `inventories/localhost` less its traffic, against a playbook that pings", "s",
        lambda: warm_run_s(user), lambda: timed_s(lambda: user.play(ping)), at_most=4,
    )  # fmt: skip
    with Cluster(folder / "two", 2) as cluster:
        yield Measure(
            "Overhead of a sweep point, two hosts", "ms", lambda: sweep_point_ms(cluster), at_most=50
        )
    with Cluster(folder / "many", 64) as cluster:
        yield Measure("Overhead of a scan round, 64 followers", "s", lambda: scan_round_s(cluster), at_most=1)
    reader = simulated(folder)
    yield Measure("1,024 simulated followers: quorum to start", "s", reader("start_s"), at_most=10)
    yield Measure("1,024 simulated followers: an idle leader", "cores", reader("idle_cores"), at_most=0.5)
    yield Measure("1,024 simulated followers: falsely lost", "hosts", reader("lost"), never_above=0)
