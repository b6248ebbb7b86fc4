from dataclasses import replace

import pytest
from _rdmalab.model.fleet import PcieSwitch
from _rdmalab.model.record import RunRecord
from support.findings import preflight_findings
from support.gpu_hosts import gpu, gpu_fleet, with_gpus
from support.preflight_fleets import run_of, with_port

FLEET = gpu_fleet()
OTHER, NEAR = FLEET["b"].gpus
SCAN = {"pattern": "scan", "memory": "cuda"}
ACS = (PcieSwitch("s0", "s0>gpu1", acs_redirects=True),)


def found(fleet, entry=SCAN):
    return preflight_findings(RunRecord(run_of(entry), fleet))


@pytest.mark.parametrize(
    ("fleet", "severity", "rails", "words"),
    [
        (with_gpus(FLEET, "b"), "error", [0, 1], "has no NVIDIA GPU"),
        (with_gpus(FLEET, "b", OTHER, replace(NEAR, problem="no driver.")), "error", [0], "no driver."),
        (
            with_gpus(FLEET, "b", OTHER, replace(NEAR, dma_buf=False)),
            "warning",
            [0],
            "driver cannot export a dma-buf",
        ),
        (with_port(FLEET, "b", 1, dma_buf=False), "warning", [1], "modprobe nvidia_peermem"),
        (with_gpus(FLEET, "b", OTHER, gpu(1, "elsewhere")), "warning", [0], "No GPU shares a PCIe switch"),
        (with_gpus(FLEET, "b", OTHER, gpu(1, "s1", numa_node=1)), "warning", [0], "another NUMA node"),
        (with_gpus(FLEET, "b", OTHER, replace(NEAR, pcie_switches=ACS)), "warning", [0], "ACS"),
        (
            with_gpus(FLEET, "b", OTHER, replace(NEAR, pcie=replace(NEAR.pcie, width=8))),
            "error",
            [0],
            "x8, and the GPU can do 32 GT/s x16",
        ),
        (with_port(FLEET, "b", 1, iommu_translates=True), "warning", [1], "iommu=pt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_one_finding_and_only_in_a_run_that_uses_gpus(fleet, severity, rails, words):
    [finding] = found(fleet)
    assert (finding.severity, finding.hosts, [port.rail for port in finding.ports]) == (
        severity,
        ("b",),
        rails,
    )
    assert words in finding.message
    assert found(fleet, {"pattern": "scan"}) == []


def test_what_is_harmless_is_not_reported():
    assert found(FLEET) == []
    assert found(with_gpus(FLEET, "b", OTHER, replace(NEAR, dma_buf=False, peer_memory=True))) == []
    assert found(with_gpus(FLEET, "b", OTHER, replace(gpu(1, "elsewhere"), c2c=True))) == []
    above_the_path = (*NEAR.pcie_switches, PcieSwitch("top", "top>s0", acs_redirects=True))
    assert found(with_gpus(FLEET, "b", OTHER, replace(NEAR, pcie_switches=above_the_path))) == []


def test_a_gpu_that_has_left_the_bus_is_missed():
    findings = found(with_gpus(FLEET, "b", OTHER))
    assert [finding.hosts for finding in findings if "1 of the 2 NVIDIA GPUs" in finding.message] == [("b",)]


def test_only_the_end_that_uses_a_gpu_needs_one():
    fleet, pair = with_gpus(FLEET, "b"), {"from_": ("a",), "to": ("b",)}
    assert found(fleet, {**pair, "memory": "cuda", "to_memory": "host"}) == []
    assert [finding.hosts for finding in found(fleet, {**pair, "to_memory": "cuda"})] == [("b",)]
