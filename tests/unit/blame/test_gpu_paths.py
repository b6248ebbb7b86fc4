"""Scans from GPU memory, on the simulator."""

import dataclasses

import pytest
from _rdmalab.model.fleet import Endpoint
from simulator import faults
from simulator.design import Design
from simulator.scanning import experiment_for, results_of, scan
from simulator.scoring import judge
from simulator.site import Site

PORT = Endpoint("node0002", 1)


def site_of(sharing="bridge"):
    return Site(Design(hosts=8, rails=2, sharing=sharing, gpus=True), seed=1)


@pytest.mark.parametrize(("memory", "rails_at_once"), [("cuda", 2), ("host", 1)])
def test_a_bridge_that_gpu_traffic_does_not_cross_does_not_limit_it(memory, rails_at_once):
    result = scan(site_of(), memory=memory)
    assert result.findings == ()
    assert {len(one.trial.traffic[-1].flows) for one in result.outcomes if not one.trial.load} == {
        rails_at_once
    }


@pytest.mark.parametrize("op", ["write", "read"])
@pytest.mark.parametrize("direction", ["send", "receive", "both"])
def test_a_bad_gpu_path_and_a_bad_cable_get_different_findings(direction, op):
    site = site_of()
    planted = [
        faults.slow_gpu_path(site, PORT, 0.4, direction),
        faults.slow_cable(site, Endpoint("node0005", 0), 0.4, direction),
    ]
    result = scan(site, op=op, memory="cuda")
    assert judge(planted, result.findings).is_right
    gpu_path, cable = sorted(result.errors, key=lambda error: error.kind)
    assert "on the way to the GPU, and not in the cable" in gpu_path.message
    assert "node0002 rail 1 uses GPU 1 (PCI 0000:29:00.0, distance `switch`)" in gpu_path.evidence
    assert "from host memory too" in cable.message
    assert all("--use_cuda_bus_id=0000:29:00.0 --use_cuda_dmabuf" in line for line in gpu_path.reproduce)


def test_a_server_whose_host_memory_is_slower_than_the_fault_leaves_the_question_open():
    site = site_of()
    fault = faults.slow_gpu_path(site, PORT, 0.3)
    for number, port in enumerate(site.ports):
        narrow = dataclasses.replace(port.pcie_upstream[0], width=8, max_width=8)
        site.redescribe(number, pcie_upstream=(narrow,))
    site.resources.gbps[site.bridge] /= 2
    (finding,) = scan(site, memory="cuda").errors
    assert (finding.kind, [port.end for port in finding.ports]) == ("port", list(fault.ports))
    assert "suspect both" in finding.message


def test_a_fleet_whose_every_gpu_path_is_slow_is_one_finding_that_says_so():
    site = site_of()
    for end in site.endpoints:
        faults.slow_gpu_path(site, end, 0.6)
    (finding,) = scan(site, memory="cuda").errors
    assert finding.kind == "fleet"
    assert "ACS" in finding.message
    assert "not in the cable" in finding.message


def refused_by_the_gpu(outcome):
    """The outcome, had PORT's card been unable to write to its GPU."""
    entry = outcome.trial.traffic[-1]
    into = {flow.id for flow in outcome.plan.flows if (flow.entry, flow.to) == (entry.name, PORT)}

    def refused(count):
        if entry.memory == "host" or count.flow not in into:
            return count
        return dataclasses.replace(count, errors={"remote_access": 1})

    measurements = {
        host: dataclasses.replace(measured, flows=tuple(map(refused, measured.flows)))
        for host, measured in outcome.measurements.items()
    }
    return dataclasses.replace(outcome, measurements=measurements)


def test_writes_that_only_gpu_memory_refuses_are_not_laid_to_the_cable_however_slow_host_memory_is():
    site = site_of()
    faults.slow_cable(site, PORT, 0.5, "receive")
    outcomes = list(map(refused_by_the_gpu, scan(site, memory="cuda").outcomes))
    results = results_of(site, experiment_for(site, memory="cuda"), outcomes)
    (error,) = (finding for finding in results.findings if finding.severity == "error")
    assert (error.kind, [port.end for port in error.ports]) == ("gpu_path", [PORT])
