"""The perftest commands in our own findings, as the table prints them, give back the scan's traffic."""

import pytest
from _rdmalab.model.fleet import Endpoint
from _rdmalab.report.commands import pasteable
from simulator import faults
from simulator.design import Design
from simulator.scanning import scan
from simulator.site import Site
from support.benchmarks import load


@pytest.mark.parametrize(
    ("op", "keys"), [("write", {"traffic_class": 104, "service_level": 3}), ("read", {"memory": "cuda"})]
)
def test_a_findings_commands_can_be_pasted(op, keys):
    site = Site(Design(hosts=6, rails=1, gpus=True), seed=1)
    faults.slow_cable(site, Endpoint("node0002", 0), 0.4, "receive")
    (finding,) = scan(site, op=op, **keys).errors
    assert len(finding.reproduce) == 2
    for command in finding.reproduce:
        (entry,) = load("\n".join(pasteable(command, 60))).experiments[0].traffic
        assert (entry.ops[0].op, entry.ops[0].max_bytes, entry.gid_index, entry.mtu) == (op, 65536, 3, 4096)
        assert {key: getattr(entry, key) for key in keys} == keys
