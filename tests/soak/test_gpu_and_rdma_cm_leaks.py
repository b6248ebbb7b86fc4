"""A thousand trials on Soft-RoCE, each with GPU memory and rdma_cm, leave nothing behind."""

import pytest
from support.gpu_cluster import GpuGuestCluster
from support.workloads import messages, nodes

from lab.lab import borrowed_lab

RUNS, TRIALS = 5, 200
SLACK = {
    "memory_kib": 2048,
    "threads": 4,
    "descriptors": 2,
    "mappings": 40,
    "pinned_kib": 0,
    "kernel_objects": 0,
}
# One trial has both vendors, and one host registers by dma-buf and the other by peer memory.
ENTRY = {"memory": "cuda", "to_memory": "rocm", "setup": "rdma_cm", "size": 64, "count": 1, "outstanding": 1}
_READINGS = r"""
cd /proc/$(grep -la '_rdmalab.followe[r]' /proc/[0-9]*/cmdline | cut -d/ -f3 | tail -1)
awk '/RssAnon/ {print $2}' status; ls task | wc -l; ls fd | wc -l; wc -l <maps; awk '/VmPin/ {print $2}' status
"""
_KERNEL_OBJECTS = "for kind in qp cq mr pd cm_id ctx; do rdma resource show $kind; done | wc -l"


def held_by(cluster, host):
    cluster.wait_until_no_queue_pairs()
    numbers = cluster.lab.run(host, _READINGS).stdout + cluster.lab.run("guest", _KERNEL_OBJECTS).stdout
    return dict(zip(SLACK, map(int, numbers.split()), strict=True))


@pytest.mark.timeout(3600)
def test_nothing_grows(tmp_path):
    hosts, readings = nodes(2), []
    with (
        borrowed_lab() as lab,
        GpuGuestCluster(tmp_path, lab, hosts, with_gpus=hosts, spy=False) as cluster,
        cluster.gpu_faults("node2", "no_dma_buf"),
    ):
        for _ in range(RUNS):
            results = cluster.run({"repeats": TRIALS, "traffic": [ENTRY]})
            assert [each["status"] for each in results["experiments"]] == ["passed"] * TRIALS, messages(
                results
            )
            readings.append({host: held_by(cluster, host) for host in hosts})
            print(readings[-1], flush=True)
        for host in hosts:
            calls = cluster.driver_calls(host)
            assert calls["allocate"] == calls["free"] == RUNS * TRIALS
            assert calls["open"] - calls["close"] <= 1

    for host in hosts:
        for what, slack in SLACK.items():
            series = [reading[host][what] for reading in readings]
            assert series[-1] <= min(series[:2]) + slack, f"{host}'s {what} after each run: {series}"
