"""The product and perftest on Soft-RoCE, in the lab."""

import itertools
import subprocess
import time

from support.cluster import wait_for
from support.guest_cluster import GuestCluster
from support.workloads import nodes, run_entry

from lab.lab import borrowed_lab

from .measure import Measure
from .peers import is_listening, perftest_row

PORTS = itertools.count(19000)
WITHIN_15_PERCENT = {"at_least": 0.85, "at_most": 1.15}
# perftest's own, where ours differ.
AS_PERFTEST = {"retries": 7, "pinning": "none"}
STREAM = {"size": "64KiB", "outstanding": 16, "batch": 1, "signal_every": 1, "count": 1000, **AS_PERFTEST}
LATENCY = {"size": 8, "count": 2000, **AS_PERFTEST}


def perftest(lab, command):
    port = next(PORTS)
    options = f"-x 1 -F -p {port}"
    with subprocess.Popen(
        [*lab.ssh_command("node2"), f"{command} -d rxe2 {options}"], stdout=subprocess.DEVNULL
    ):
        wait_for(
            lambda: is_listening(port, lab.run("guest", "cat /proc/net/tcp /proc/net/tcp6").stdout), command
        )
        return perftest_row(lab.run("node1", f"{command} -d rxe1 {options} 127.0.0.1").stdout)


def set_up_and_destroy_s(cluster, queue_pairs):
    """A whole run of one operation. A follower that missed its heartbeats would fail it."""
    began = time.monotonic()
    run_entry(cluster, size=8, count=1, queue_pairs=queue_pairs, outstanding=queue_pairs)
    cluster.wait_until_no_queue_pairs()
    return time.monotonic() - began


def measures(folder):
    with borrowed_lab() as lab, GuestCluster(folder, lab, nodes(2), spy=False) as cluster:
        for op in ("write", "read", "send"):
            yield Measure(
                f"Soft-RoCE, 64 KiB {op.upper()}s, against `ib_{op}_bw`", "Gb/s",
                lambda op=op: run_entry(cluster, op=op, **STREAM)["gbps"],
                lambda op=op: perftest(lab, f"ib_{op}_bw -s 65536 -t 16 -Q 1 -n 1000 -N")[3] * 8 * 2**20 / 1e9,
                **WITHIN_15_PERCENT,
            )  # fmt: skip
        for op in ("write", "read", "send"):
            shape = {"outstanding": 1} if op == "read" else {"pattern": "pingpong"}
            yield Measure(
                f"Soft-RoCE, p50 of {op.upper()}, against `ib_{op}_lat`", "µs",
                lambda op=op, shape=shape: run_entry(cluster, op=op, **shape, **LATENCY)["latency_us"]["p50"],
                lambda op=op: perftest(lab, f"ib_{op}_lat -s 8 -n 2000")[4],
                **WITHIN_15_PERCENT,
            )  # fmt: skip
        yield Measure(
            "Setting up and destroying 10,000 queue pairs, against 1,000, each less a run with one", "s",
            lambda: set_up_and_destroy_s(cluster, 10_000) - set_up_and_destroy_s(cluster, 1),
            lambda: set_up_and_destroy_s(cluster, 1000) - set_up_and_destroy_s(cluster, 1),
            at_most=12,
        )  # fmt: skip
