"""Allocating and registering GPU memory, with the stand-in drivers and the reference NIC. No data moves here."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support.cluster import ROOT, Cluster, Follower
from support.engine import refnic_path
from support.gpus import (
    BUSES,
    add_data_direct,
    driver_calls,
    last_trial,
    registrations,
    stand_in_environment,
    write_stand_in,
)
from support.workloads import messages, nodes, run_entry

VERBS = {"transports": ("verbs",), "hosts": nodes(2)}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """node3 has no GPU, and node4 has GPUs but no library that loads. node2's card has Data Direct."""
    path = tmp_path_factory.mktemp("gpus")
    folders = {name: write_stand_in(path / name, gpus=name != "node3") for name in nodes(4)}
    (folders["node4"] / "libcuda.so.1").write_bytes(b"")
    add_data_direct(folders["node2"])
    followers = [
        Follower(name, environment=stand_in_environment(folder, refnic_path()), python="/usr/bin/python3")
        for name, folder in folders.items()
    ]
    with Cluster(path, followers) as running:
        yield running


@contextmanager
def planted(cluster, *faults, host="node1"):
    files = [cluster.path / host / fault for fault in faults]
    for file in files:
        file.touch()
    try:
        yield
    finally:
        for file in files:
            file.unlink()


def test_a_run_in_host_memory_starts_no_gpu_driver_and_says_nothing_of_gpus(cluster):
    results = cluster.run({"traffic": [{"count": 10}]}, transports=("verbs",), hosts=("node3", "node4"))
    assert (results["status"], "GPU" in messages(results)) == ("passed", False)
    assert not (cluster.path / "node4" / "log").exists()


@pytest.mark.parametrize("memory", BUSES)
@pytest.mark.parametrize(
    ("faults", "method"), [((), "dma_buf"), (("no_export",), "peer_memory"), (("no_dma_buf",), "peer_memory")]
)
def test_the_gpu_and_the_way_that_it_was_registered_are_recorded(cluster, memory, faults, method):
    with planted(cluster, *faults):
        run_entry(cluster, transport="verbs", memory=memory, to_memory="host", gpus=[1], count=10)
    bus = BUSES[memory][1]
    assert registrations(cluster) == {"node1": {(bus, method)}}
    [flow] = last_trial(cluster).plan.flows
    assert (flow.from_gpu.index, flow.from_gpu.pci_address, flow.to_gpu) == (1, f"0000:{bus}:00.0", None)
    assert f"allocate {bus}" in (cluster.path / "node1" / "log").read_text().splitlines()[-2:]


@pytest.mark.parametrize(
    ("faults", "keys", "used"),
    [
        (("data_direct",), {}, ("1b", "data_direct")),
        (("data_direct",), {"gpus": [0]}, ("1a", "dma_buf")),
        ((), {}, ("1a", "dma_buf")),
    ],
)
def test_data_direct_is_used_for_the_gpu_on_its_switch(cluster, faults, keys, used):
    with planted(cluster, *faults, host="node2"):
        run_entry(cluster, transport="verbs", to_memory="cuda", count=10, queue_pairs=3, size=100, **keys)
    assert registrations(cluster) == {"node2": {used}}


def test_no_slower_way_stands_in_for_data_direct(cluster):
    with planted(cluster, "data_direct", "no_dma_buf", host="node2"):
        results = cluster.run({"traffic": [{"count": 10, "to_memory": "cuda"}]}, **VERBS)
    assert results["status"] == "error"
    assert "by Data Direct (Operation not supported)" in messages(results)


@pytest.mark.parametrize(
    ("faults", "entry", "words"),
    [
        (
            ("no_dma_buf", "no_peer_memory"),
            {"memory": "cuda"},
            [
                "by dma-buf (Operation not supported) or by peer memory (Bad address)",
                "will probably fail",
                "peermem",
            ],
        ),
        (
            ("no_export", "no_peer_memory"),
            {"memory": "rocm"},
            ["export_dmabuf failed with NOT_SUPPORTED", "amdgpu"],
        ),
        (
            ("full",),
            {"memory": "cuda"},
            ["on the GPU at 0000:1a:00.0: cuMemAlloc_v2 failed with OUT_OF_MEMORY"],
        ),
        (("bad_copy",), {"memory": "cuda", "validate": True}, ["driver failed to copy"]),
        ((), {"memory": "cuda", "gpus": [2]}, ["names GPU 2, but the host has only 2"]),
    ],
)
def test_what_cannot_use_the_gpu_fails_by_name_and_never_runs_in_host_memory(cluster, faults, entry, words):
    with planted(cluster, *faults):
        results = cluster.run({"traffic": [{"count": 10, **entry}]}, **VERBS)
    assert (results["status"], results["experiments"][0]["traffic"][0]["ops"] or 0) == ("error", 0)
    assert [word for word in words if word not in messages(results)] == [], messages(results)
    run_entry(cluster, transport="verbs", count=1)  # By its end, the trial before has been closed.
    calls = driver_calls((cluster.path / "node1" / "log").read_text())
    assert calls["allocate"] == calls["free"]


def test_hosts_with_no_gpu_or_no_library_are_named_and_the_others_are_tested(cluster):
    results = cluster.run(
        {"traffic": [{"pattern": "outcast", "memory": "cuda", "count": 10}]}, transports=("verbs",)
    )
    found = {
        each["hosts"][0]: each["message"]
        for each in results["findings"]
        if "from GPU memory" in each["message"]
    }
    assert found.keys() == {"node3", "node4"}
    assert "has no NVIDIA GPU" in found["node3"]
    assert "library cannot be loaded" in found["node4"]
    assert "Install NVIDIA's driver" in found["node4"]
    flows = results["experiments"][0]["traffic"][0]["flows"]
    assert (results["status"], [flow["ops"] or 0 for flow in flows]) == ("error", [10, 0, 0])


def in_python(folder, script):
    environment = {**stand_in_environment(folder), "PYTHONPATH": str(ROOT / "plugins" / "plugin_utils")}
    script = f"import ctypes, time\nfrom _rdmalab.memory import gpu\n{script}"
    return subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )


def test_the_stand_ins_pointers_really_fault(tmp_path):
    script = (
        "with gpu.gpu_buffers('nvidia', '0000:1a:00.0', 64) as buffers: ctypes.string_at(buffers.address, 1)"
    )
    assert in_python(write_stand_in(tmp_path), script).returncode == -signal.SIGSEGV


@pytest.mark.parametrize(
    ("vendor", "bus", "hint"), [("nvidia", "1a", "nvidia-smi"), ("amd", "2a", "rocminfo")]
)
def test_a_gpu_that_its_driver_hides_is_named(tmp_path, vendor, bus, hint):
    (write_stand_in(tmp_path) / "hidden").touch()
    error = in_python(tmp_path, f"gpu.gpu_buffers('{vendor}', '0000:{bus}:00.0', 64).__enter__()").stderr
    assert f"RdmalabError: cannot use the GPU at 0000:{bus}:00.0" in error
    assert hint in error


def test_a_gpu_stays_open_between_trials_and_is_closed_once_idle(tmp_path):
    script = f"""
gpus = gpu.OpenGpus(0.05)
with gpus.use(gpu.DRIVERS['nvidia'], '0000:1a:00.0'):
    with gpus.use(gpu.DRIVERS['nvidia'], '0000:1a:00.0'), gpus.use(gpu.DRIVERS['nvidia'], '0000:1b:00.0'):
        pass
    while 'close 1b' not in open('{tmp_path}/log').read():
        time.sleep(0.01)
while 'close 1a' not in open('{tmp_path}/log').read():
    time.sleep(0.01)
"""
    assert in_python(write_stand_in(tmp_path), script).returncode == 0
    assert (tmp_path / "log").read_text().splitlines() == ["open 1a", "open 1b", "close 1b", "close 1a"]
