"""Real traffic through stand-in GPUs, whose pointers crash the follower if its CPU touches them."""

import pytest
from support.gpus import BUSES, registrations
from support.workloads import messages, nodes, run_entry

pytestmark = pytest.mark.usefixtures("gpus")


def run_all(cluster, entries, **options):
    """One run with an experiment for each entry, since a run costs more than a trial. All must pass."""
    benchmark = {"experiments": [{"name": f"e{n}", "traffic": [entry]} for n, entry in enumerate(entries)]}
    results = cluster.run(benchmark, **options)
    assert results["status"] == "passed", messages(results)
    return [experiment["traffic"][0] for experiment in results["experiments"]]


@pytest.mark.parametrize(("near", "far"), [("cuda", "cuda"), ("rocm", "host"), ("host", "rocm")])
def test_validated_data_moves_with_a_gpu_at_either_end_or_both(cluster, near, far):
    shared = {
        "memory": near,
        "to_memory": far,
        "size": "8..9000",
        "count": 20,
        "outstanding": 4,
        "validate": True,
    }
    entries = run_all(cluster, [{**shared, "op": op} for op in ("write", "read", "send")])
    assert [(entry["ops"], entry["errors"], entry["parameters"]["inline_bytes"]) for entry in entries] == [
        (20, {}, 0)
    ] * 3
    ends = {"node1": near, "node2": far}
    assert registrations(cluster) == {
        host: {(BUSES[memory][0], "dma_buf")} for host, memory in ends.items() if memory != "host"
    }
    for host, memory in ends.items():
        assert [qp["scatter_to_cqe"] for qp in cluster.spied(host)["create_qp"]] == [memory == "host"]


def test_validated_data_moves_through_regions_that_data_direct_extends_to_a_page(cluster):
    entry = {
        "memory": "cuda",
        "size": 1000,
        "count": 12,
        "queue_pairs": 2,
        "mr": "dedicated",
        "validate": True,
    }
    with cluster.gpu_faults("node2", "data_direct"):
        (result,) = run_all(cluster, [{**entry, "outstanding": 4}])
    assert (result["ops"], result["errors"]) == (12, {})
    assert registrations(cluster) == {"node1": {("1a", "dma_buf")}, "node2": {("1b", "data_direct")}}


def test_every_kind_of_worker_keeps_off_gpu_memory(cluster):
    shared = {"memory": "cuda", "size": 1000, "count": 6}
    checked = [
        {"pattern": "pingpong", "op": "write"},
        {"pattern": "incast", "op": "read", "burst": True, "to_memory": "rocm"},
        {"op": "send", "connection": "ud", "outstanding": 4},
        {"queue_pairs": 2, "mr": "dedicated", "memory": "rocm", "outstanding": 4},
        {"pattern": "alltoall"},
        {"pattern": "allreduce", "algorithm": "ring"},
        {"pattern": "allreduce", "algorithm": "bruck", "memory": "rocm"},
        {"pattern": "broadcast", "algorithm": "multicast"},
    ]
    entries = [{**shared, **entry, "validate": True} for entry in checked]
    entries.append(
        {**shared, "pattern": "pingpong", "op": "write"}
    )  # In host memory, this one polls its buffer.
    assert all(entry["ops"] >= 6 for entry in run_all(cluster, entries, hosts=nodes(3)))


def test_a_scan_runs_from_gpu_memory_and_its_results_name_each_gpu(cluster):
    scan = {"pattern": "scan", "memory": "cuda", "size": 4096, "outstanding": 4, "validate": True}
    results = cluster.run({"warmup": "50ms", "duration": "300ms", "traffic": [scan]}, hosts=nodes(2))
    [experiment], address = results["experiments"], f"0000:{BUSES['cuda'][0]}:00.0"
    flows = experiment["traffic"][0]["flows"]
    assert [(flow["ops"] > 0, flow["errors"]) for flow in flows] == [(True, {})] * 2, messages(results)
    chosen = {"vendor": "nvidia", "index": 0, "pci_address": address, "distance": "unknown"}
    assert all(flow[end].items() >= chosen.items() for flow in flows for end in ("from_gpu", "to_gpu"))
    registered = [{"rail": 0, "gpu": address, "method": "dma_buf"}]
    assert [host["registrations"] for host in experiment["hosts"]] == [registered] * 2


def test_peer_memory_carries_the_data_where_there_is_no_dma_buf(cluster):
    with cluster.gpu_faults("node1", "no_export"), cluster.gpu_faults("node2", "no_dma_buf"):
        entry = run_entry(cluster, memory="cuda", gpus=[1], size=5000, count=10, outstanding=4, validate=True)
    assert entry["ops"] == 10
    assert registrations(cluster) == {host: {(BUSES["cuda"][1], "peer_memory")} for host in nodes(2)}


def test_validate_checks_the_bytes_that_are_on_the_gpu(cluster):
    entry = {"memory": "cuda", "op": "send", "size": 1000, "count": 10, "outstanding": 4, "validate": True}
    with cluster.gpu_faults("node1", "stale_copy"):
        results = cluster.run({"traffic": [entry]})
    assert "corrupt_data" in results["experiments"][0]["traffic"][0]["errors"]
    for host in nodes(2):
        calls = cluster.driver_calls(host)
        assert calls["allocate"] == calls["free"] > 0
