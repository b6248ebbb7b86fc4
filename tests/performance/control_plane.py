"""What a run costs beyond its traffic."""

import functools
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time

from _rdmalab.follower.progress import ProgressReader
from _rdmalab.store.journal_format import SecondsReported, encode
from _rdmalab.wire import control_pb2 as pb
from support.cluster import Cluster
from support.counting_workers import NIGHT_S, count_second, counting_worker
from support.playbooks import ROOT, User
from support.records import read_record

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


def simulated(folder, scenario, hosts, once=False):
    """Several figures come from each simulation. Returns a function that makes a reader of one.

    With `once`, every round gets the same simulation, since it takes minutes and its figures hardly vary.
    """

    @functools.cache
    def simulation(_):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            command = [sys.executable, "-m", "performance.simulated_followers", scenario, scratch, str(hosts)]
            return json.loads(subprocess.check_output(command))

    def reader(figure):
        rounds = itertools.repeat(0) if once else itertools.count()
        return lambda: simulation(next(rounds))[figure]

    return reader


@functools.cache
def heartbeat_us():
    """The CPU time to make a heartbeat and to store it, in a night's first and last minutes."""
    with counting_worker(120) as worker:
        reader, draw, times_s = ProgressReader([worker]), random.Random(1), []
        for second in range(NIGHT_S):
            count_second(worker, draw.randrange(5000, 6000))
            began = time.process_time()
            news = reader.news(second)
            heard = pb.Progress.FromString(news.progress.SerializeToString())
            if heard.seconds:
                encode(SecondsReported.of(1, "n0", heard.seconds))
            news.mark_sent()
            times_s.append(time.process_time() - began)
    return {"first": statistics.mean(times_s[:60]) * 1e6, "last": statistics.mean(times_s[-60:]) * 1e6}


def at_scale(folder):
    reader = simulated(folder, "start", 1024)
    yield Measure("1,024 simulated followers: quorum to start", "s", reader("start_s"), at_most=10)
    yield Measure("1,024 simulated followers: an idle leader", "cores", reader("idle_cores"), at_most=0.5)
    yield Measure("1,024 simulated followers: falsely lost", "hosts", reader("lost"), never_above=0)
    reader = simulated(folder, "scan_step", 1024, once=True)
    yield Measure(
        "The leader's CPU time for a step of a scan of 1,024 hosts", "s", reader("cpu_s"), at_most=0.7
    )
    for hosts, most_mb in ((128, 400), (256, 1500)):
        reader = simulated(folder, "full_scan", hosts, once=True)
        yield Measure(
            f"The leader's peak memory in a full scan of {hosts} hosts",
            "MB",
            reader("peak_mb"),
            at_most=most_mb,
        )
    for pattern in ("uniform_random", "alltoall"):
        reader, what = simulated(folder, pattern, 200, once=True), f"`{pattern}` on 200 hosts for 30 s"
        yield Measure(f"{what}: falsely lost", "hosts", reader("lost"), never_above=0)
        yield Measure(f"{what}: the leader during the traffic", "cores", reader("cores"), at_most=0.5)
    yield Measure(
        "A heartbeat with 120 flows after 12 hours, against the first minute's", "µs",
        lambda: heartbeat_us()["last"], lambda: heartbeat_us()["first"], at_most=1.1,
    )  # fmt: skip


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
    yield from at_scale(folder)
