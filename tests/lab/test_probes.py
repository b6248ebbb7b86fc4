"""What a follower finds out about real Soft-RoCE devices."""

import json

import pytest
from _rdmalab import codec
from _rdmalab.model.fleet import Host
from _rdmalab.planning.addressing import choose_path

FOLDER = "/tmp/probes"
SCRIPT = """
from _rdmalab import codec
from _rdmalab.engine import binding
from _rdmalab.host.port_counters import read_counters
from _rdmalab.host.description import describe_host
from _rdmalab.preflight.rails import choose_rails
binding.has_verbs = lambda: True  # No traffic is sent, so no engine is deployed.
host = choose_rails([describe_host("host", None, None, ())])[0]
print(codec.dumps([host, read_counters(host.ports[0])]).decode())
"""


@pytest.fixture(scope="module")
def describe(lab, pytestconfig):
    lab.start(["dual1", "dual2"])
    for host in ("dual1", "dual2"):
        lab.copy_in(host, pytestconfig.rootpath / "plugins/plugin_utils/_rdmalab", f"{FOLDER}/_rdmalab")

    def run(name):
        host, counters = json.loads(lab.run(name, f"cd {FOLDER} && python3 -", stdin=SCRIPT).stdout)
        return codec.from_plain(Host, host), counters

    return run


def test_a_container_finds_its_own_rails_and_what_they_can_do(lab, describe):
    (first, counters), (second, _) = describe("dual1"), describe("dual2")
    assert [(port.device, port.subnet, port.problem) for port in first.ports] == [
        ("rxe11", "198.51.100.0/24", None),
        ("rxe12", "203.0.113.0/24", None),
    ]
    port = first.ports[0]
    assert (port.mtu, port.link_gbps, port.driver, port.pci_address) == (4096, None, "rdma_rxe", None)
    assert (port.capabilities.connections, port.capabilities.inline_bytes) == (("rc", "uc", "ud"), 512)
    assert (port.capabilities.multicast, port.capabilities.atomics, port.capabilities.srq) == (
        True,
        True,
        True,
    )
    assert choose_path(port, second.ports[0]).to_gid.address == "::ffff:198.51.100.21"
    assert first.machine == second.machine
    assert counters["sent_pkts"] == lab.hw_counters("dual1")["sent_pkts"]


def test_a_port_that_is_down_keeps_its_rail(lab, describe):
    with lab.link_down("dual1", rail=0):
        host, _ = describe("dual1")
    assert [port.device for port in host.ports] == ["rxe11", "rxe12"]
    assert ("is down" in host.ports[0].problem, host.ports[1].problem) == (True, None)
