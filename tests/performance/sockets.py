"""The tcp transport on loopback."""

from support.cluster import Cluster
from support.workloads import run_entry

from .measure import Measure
from .peers import iperf3_gbps, sockperf_p50_us


def measures(folder):
    with Cluster(folder, 2) as cluster:
        yield Measure(
            "`tcp`, one stream of 128 KiB, against iperf3", "Gb/s",
            lambda: run_entry(cluster, size="128KiB")["gbps"], lambda: iperf3_gbps(2, 128 << 10), at_least=0.9,
        )  # fmt: skip
        yield Measure(
            "`tcp`, p50 of a 16-byte ping-pong, against sockperf", "µs",
            lambda: run_entry(cluster, pattern="pingpong", size=16)["latency_us"]["p50"],
            lambda: sockperf_p50_us(2, 16), at_most=1.1,
        )  # fmt: skip
