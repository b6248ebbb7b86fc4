import resource
import subprocess
import sys

import pytest
from _rdmalab.engine import binding
from _rdmalab.errors import RdmalabError
from _rdmalab.host import description, sysfs
from _rdmalab.model.fleet import Gid, PcieLink
from _rdmalab.transport import pyverbs_versions
from support.fake_host import DISABLED, NO_MANAGER, POLLING, RC, UD, Card, FakeHost

SLOT = "0000:18:00.0"


@pytest.fixture
def host(tmp_path, monkeypatch):
    return FakeHost(tmp_path, monkeypatch)


def only_port(host, **card):
    (port,) = host.describe(Card(**{"name": "mlx5_0", "pci": SLOT, **card})).ports
    return port


def test_a_port_is_described_from_verbs_and_sysfs(host):
    files = {
        "device/numa_node": "1",
        "device/local_cpulist": "4-6,12",
        "device/current_link_speed": "16.0 GT/s PCIe",
        "device/current_link_width": "8",
        "device/max_link_speed": "32.0 GT/s PCIe",
        "device/max_link_width": "16",
    }
    host.write("drivers/mlx5_core/module/version", "24.10")
    host.add(Card("mlx5_0", SLOT, ethernet=True, address="10.1.0.5/24", mtu=3, files=files))
    (host.root / "devices" / SLOT / "driver").symlink_to(host.root / "drivers/mlx5_core")
    (port,) = host.describe().ports
    assert (port.problem, port.link_layer, port.mtu, port.link_gbps) == (None, "ethernet", 1024, 400)
    assert (port.guid, port.firmware, port.board) == ("a088:c203:0012:3456", "28.40.1000", "MT_0000000838")
    assert (port.pci_address, port.pcie, port.driver) == (
        SLOT,
        PcieLink(16, 8, 32, 16, "0000:18:00"),
        "mlx5_core 24.10",
    )
    assert (port.numa_node, port.local_cpus) == (1, (4, 5, 6, 12))
    assert (port.netdev, port.subnet) == ("if_mlx5_0", "10.1.0.0/24")
    assert port.gids[3] == Gid(3, "::ffff:10.1.0.5", "roce_v2", "if_mlx5_0")


def test_missing_and_meaningless_files_are_unknown(host):
    port = only_port(host, files={"device/numa_node": "-1", "device/current_link_speed": "Unknown"})
    assert (port.problem, port.numa_node, port.pcie, port.driver) == (None, None, None, None)


def test_empty_slots_of_the_gid_table_are_left_out(host):
    port = only_port(host, ethernet=True, gids=[(0, "::", 1), (5, "::ffff:10.0.0.1", 2)])
    assert [gid.index for gid in port.gids] == [5]


def test_infiniband_has_a_lid_one_gid_and_keys_in_table_order(host):
    port = only_port(host, flags=1, pkeys=(0x7FFF, 0, 0x8012, 0x8000, 0))
    assert (port.lid, port.grh_required, len(port.gids), port.pkeys) == (7, True, 1, (0x7FFF, 0, 0x8012))


@pytest.mark.parametrize(
    ("ethernet", "speed", "gbps"), [(False, 4, 32), (False, 16, 54.56), (False, 64, 200), (True, 4, 40)]
)
def test_link_rate_is_what_is_left_after_line_coding(host, ethernet, speed, gbps):
    assert only_port(host, ethernet=ethernet, speed=speed).link_gbps == pytest.approx(gbps)


def test_ethernet_takes_its_interfaces_speed_over_a_rounded_one(host):
    host.write("class/net/if_mlx5_0/speed", 25000)
    assert only_port(host, ethernet=True, speed=4).link_gbps == 25


def test_soft_roce_has_no_slot_and_no_link_rate(host):
    port = only_port(host, name="rxe0", pci=None, ethernet=True, files={"parent": "eth0"})
    assert (port.problem, port.link_gbps, port.pci_address) == (None, None, None)
    assert (port.driver, port.netdev) == ("rdma_rxe", "eth0")


@pytest.mark.parametrize(
    ("card", "words"),
    [
        ({"state": NO_MANAGER}, "no subnet manager"),
        ({"state": POLLING}, "is down (Polling). Check the cable and the port at its far end"),
        ({"state": DISABLED}, "ibportstate"),
        ({"state": DISABLED, "ethernet": True}, "ip link"),
        ({"gids": [], "ethernet": True}, "has no address"),
        ({"transport": 1}, "iWARP"),
        ({"vendor": 0x1D0F, "transport": 4}, "EFA"),
        ({"opens": False}, "Permission denied. Check that this user may open /dev/infiniband"),
    ],
)
def test_a_port_that_cannot_carry_traffic_says_why(host, card, words):
    problem = only_port(host, **card).problem
    assert problem.startswith("mlx5_0")
    assert words in problem


def test_capabilities_are_probed(host):
    found = only_port(host, inline_bytes={RC: 316, UD: 188}).capabilities
    assert (found.connections, found.inline_bytes) == (("rc", "ud"), 188)
    assert (found.read_depth, found.atomics, found.srq, found.message_bytes) == (255, True, True, 1 << 30)


@pytest.mark.parametrize(
    ("card", "multicast"),
    [
        ({"ethernet": True, "address": "10.0.0.1/24"}, True),
        ({"ethernet": True, "address": "fd00::1/64"}, False),
        ({"ethernet": True, "gids": [(0, "::ffff:10.0.0.1", 1)]}, False),
        ({}, False),
    ],
)
def test_multicast_needs_roce_v2_with_ipv4(host, card, multicast):
    assert only_port(host, **card).capabilities.multicast is multicast


def test_no_device_is_explained(host):
    found = host.describe(devices=["mlx5_0"])
    assert found.ports == ()
    assert "no RDMA device" in found.no_verbs
    assert "prepare_hosts" in found.no_verbs


def test_no_pyverbs_is_explained(host, monkeypatch):
    def load():
        raise RdmalabError("install python3-pyverbs")

    monkeypatch.setattr(pyverbs_versions, "load", load)
    assert host.describe(Card("mlx5_0")).no_verbs == "install python3-pyverbs"


def test_an_engine_without_verbs_is_explained(host, monkeypatch):
    monkeypatch.setattr(binding, "has_verbs", lambda: False)
    found = host.describe(Card("mlx5_0"))
    assert found.ports == ()
    assert "libibverbs-dev" in found.no_verbs


def test_first_threads_of_all_cores_come_first(host):
    for cpu, siblings in enumerate(("0-1", "0-1", "2-3", "2-3", "4-5", "4-5")):
        host.write(f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", siblings)
    assert sysfs.cpus_by_core({0, 1, 2, 3, 5}) == (0, 2, 5, 1, 3)


@pytest.mark.parametrize(
    ("capabilities", "uid_map", "memlock_bytes"),
    [("4000", "0 0 4294967295", None), ("4000", "0 1000 1", 65536), ("0", "0 0 4294967295", 65536)],
)
def test_only_a_real_root_is_free_of_the_memlock_limit(
    host, monkeypatch, capabilities, uid_map, memlock_bytes
):
    host.write("proc/self/status", f"CapEff:\t{capabilities}")
    host.write("proc/self/uid_map", uid_map)
    host.write("proc/self/maps", "7f00 r-xp /usr/lib64/libibverbs.so.1.14.56.1")
    monkeypatch.setattr(description, "PROC", host.root / "proc")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (65536, 65536))
    monkeypatch.setattr(resource, "setrlimit", lambda *_: None)
    found = host.describe()
    assert (found.memlock_bytes, found.rdma_core) == (memlock_bytes, "56.1")


def test_the_memlock_limit_is_raised_to_the_hard_one(pytestconfig):
    script = (
        "from resource import *; from _rdmalab.host.description import describe_host;"
        "setrlimit(RLIMIT_MEMLOCK, (4096, 32768)); describe_host('a', None, None, ());"
        "print(*getrlimit(RLIMIT_MEMLOCK))"
    )
    folder = pytestconfig.rootpath / "plugins/plugin_utils"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["32768", "32768"]
