"""The engine's memory, and its accuracy where the answer is known: on the reference NIC."""

import re
from contextlib import contextmanager
from pathlib import Path

from support.engine import refnic_path
from support.mlx5 import verbs_cluster
from support.workloads import passed

from .measure import Measure
from .peers import perftest

TIMES = {"duration": "2s", "warmup": "300ms"}


class Refnic:
    def __init__(self, cluster, environment):
        self.cluster, self.environment = cluster, environment

    def experiment(self, **entry):
        return passed(self.cluster.run({"traffic": [entry]}, transports=["verbs"]))

    def entry(self, **entry):
        return self.experiment(**{**TIMES, **entry})["traffic"][0]

    def peak_memory_mb(self, count):
        """Its buffers are 8 KiB, so they are not taken off."""
        self.experiment(size=64, count=count)
        status = Path(f"/proc/{self.cluster.processes['node1'].pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def refnic(folder, **settings):
    environment = {"LD_PRELOAD": str(refnic_path()), **settings}
    with verbs_cluster(folder / "-".join(["nic", *settings]), environment) as cluster:
        yield Refnic(cluster, environment)


def measures(folder):
    with refnic(folder) as nic:
        yield Measure(
            "A follower's peak memory after 10 M operations",
            "MB",
            lambda: nic.peak_memory_mb(10**7),
            at_most=100,
        )
        yield Measure(
            "The same after 100 M, against after 10 M", "MB",
            lambda: nic.peak_memory_mb(10**8), lambda: nic.peak_memory_mb(10**7), at_most=1.01,
        )  # fmt: skip
        # Not on libmlx5, whose stand-in card looks at every queue pair in each poll, and so would set this rate.
        yield Measure(
            "64-byte WRITEs on 1,024 queue pairs of the reference NIC, against `ib_write_bw -q 1024`", "M ops/s",
            lambda: nic.entry(size=64, batch=1, signal_every=100, queue_pairs=1024)["ops_per_s"] / 1e6,
            lambda: perftest("ib_write_bw -s 64 -t 128 -D 3 -f 1 -q 1024", nic.environment)[-1], 2,
        )  # fmt: skip
        yield Measure(
            "Open loop at 5 M ops/s", "M ops/s",
            lambda: nic.entry(size=64, rate="5000000/s")["ops_per_s"] / 1e6, at_least=4.975, at_most=5.025,
        )  # fmt: skip
        yield Measure(
            "Spread of two senders' start times", "ms",
            lambda: nic.experiment(pattern="ring", count=1)["start_spread_s"] * 1e3, at_most=1,
        )  # fmt: skip
    with refnic(folder, REFNIC_GBPS="400") as nic:
        yield Measure(
            "A 400 Gb/s wire, 4 KiB, defaults",
            "Gb/s",
            lambda: nic.entry(size="4KiB")["gbps"],
            at_least=390,
            never_above=400.4,
        )
    with refnic(folder, REFNIC_DELAY_US="2") as nic:
        yield Measure(
            "A 2 µs wire, p50 of one READ in flight, against `ib_read_lat`", "µs",
            lambda: nic.entry(op="read", size=2, outstanding=1)["latency_us"]["p50"],
            lambda: perftest("ib_read_lat -s 2 -n 200000", nic.environment)[4],
            at_most=0.03, difference=True, never_below=2,
        )  # fmt: skip
    with refnic(folder, REFNIC_STALL_MS="100") as nic:
        stalled = {"size": 64, "rate": "10000/s", "outstanding": 16, "duration": "10s"}
        yield Measure(
            "p95 of an open loop on a wire that stalls 100 ms a second", "ms",
            lambda: nic.entry(**stalled)["latency_us"]["p95"] / 1e3, at_least=45, at_most=55,
        )  # fmt: skip
