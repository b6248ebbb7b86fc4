"""The lab keeps the promises that the other tests rely on, as seen by perftest and plain sockets."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.commands import LabError
from lab.lab import Lab
from lab.topology import find_port

ROOT = Path(__file__).parents[2]
PACKET_BYTES = 4096
HEADER_BYTES = 14 + 20 + 8 + 12 + 16 + 4  # Ethernet, IP, UDP, BTH, RETH, ICRC
IPV4_GID = 1


@pytest.fixture(scope="module", autouse=True)
def _hosts(lab):
    lab.start(["node1", "node2", "dual1", "dual2"])


def perftest(lab, sender, receiver, *, tool="ib_write_bw", rail=0, to_rail=None, size=PACKET_BYTES, count=50):
    """The sender's finished process. The two ends meet over loopback, so the cables carry only RDMA."""

    def command(host, host_rail):
        device = find_port(host, host_rail).device
        return f"timeout 90 {tool} -d {device} -x {IPV4_GID} -s {size} -n {count} -F -p 18600"

    listening = "until ss -Hltn sport = :18600 | grep -q .; do sleep 0.1; done"
    with ThreadPoolExecutor() as pool:
        pool.submit(lab.run, receiver, command(receiver, rail if to_rail is None else to_rail), check=False)
        return lab.run(sender, f"{listening}; {command(sender, rail)} 127.0.0.1", check=False)


def reported(done, column):
    assert done.returncode == 0, done.stdout + done.stderr
    return float(re.search(r"#bytes.*\n(.*)", done.stdout)[1].split()[column])


def test_a_host_is_locked_down(lab):
    assert lab.run("node1", "id -un; hostname; ulimit -l").stdout.split() == ["lab", "node1", "unlimited"]
    assert lab.run("node1", "for t in cc gcc pip pip3 sudo; do command -v $t; done; true").stdout == ""
    assert "No module named pip" in lab.run("node1", "python3 -m pip", check=False).stderr
    assert "Permission denied" in lab.run("node1", "touch /usr/lib/file", check=False).stderr
    assert lab.run("node1", "ip route show default").stdout == ""


@pytest.mark.parametrize(("host", "devices"), [("node2", ["rxe2"]), ("dual1", ["rxe11", "rxe12"])])
def test_pyverbs_sees_only_the_hosts_own_devices(lab, host, devices):
    script = "import pyverbs.device as d; print(*sorted(each.name.decode() for each in d.get_device_list()))"
    assert lab.run(host, "python3", stdin=script).stdout.split() == devices


def test_python_has_nothing_left_to_compile(lab):
    said = lab.run("node1", "python3 -v -c 'import asyncio, pyverbs'").stderr
    assert re.search(r"code object from .*asyncio.*\.pyc", said)
    assert not re.search(r"code object from .*\.py$", said, re.MULTILINE)


def test_each_host_has_its_own_files(lab, tmp_path):
    (tmp_path / "note").write_text("mine")
    for place in ("/tmp/test-guest/a note", "test-guest/a note"):
        lab.copy_in("node1", tmp_path / "note", place)
        assert lab.run("node1", f"cat '{place}'").stdout == "mine"
        with pytest.raises(LabError, match="No such file"):
            lab.run("node2", f"cat '{place}'")


def test_the_guest_has_huge_pages(lab):
    assert int(lab.run("node1", "cat /proc/sys/vm/nr_hugepages").stdout) >= 64


def test_the_guests_clock_keeps_pace(lab):
    def read():
        before = time.monotonic()
        return before, float(lab.run("guest", "cat /proc/uptime").stdout.split()[0]), time.monotonic()

    first = read()
    time.sleep(2)
    second = read()
    assert second[0] - first[2] - 0.02 <= second[1] - first[1] <= second[2] - first[0] + 0.02


@pytest.mark.parametrize(("sender", "receiver", "rail"), [("node1", "node2", 0), ("dual1", "dual2", 1)])
def test_counters_see_every_packet_on_the_cable(lab, sender, receiver, rail):
    def read():
        return (
            lab.hw_counters(sender, rail)["sent_pkts"],
            lab.link_counters(sender, rail)["tx_bytes"],
            lab.link_counters(receiver, rail)["rx_bytes"],
        )

    before = read()
    assert reported(perftest(lab, sender, receiver, rail=rail), 1) == 50
    packets, sent_bytes, received_bytes = (after - earlier for after, earlier in zip(read(), before))
    assert 50 <= packets < 100  # a stalled guest retransmits
    on_the_wire = pytest.approx(packets * (PACKET_BYTES + HEADER_BYTES), abs=1000)  # give or take ARP
    assert (sent_bytes, received_bytes) == (on_the_wire, on_the_wire)


def test_rails_do_not_reach_each_other(lab):
    assert "Failed to modify QP" in perftest(lab, "dual1", "dual2", rail=0, to_rail=1).stderr


def test_multicast_passes_the_bridge(lab):
    script = """
from socket import *
group = ("239.1.2.3", 18601)
listener, sender = socket(type=SOCK_DGRAM), socket(type=SOCK_DGRAM)
listener.bind(group)
listener.setsockopt(IPPROTO_IP, IP_ADD_MEMBERSHIP, inet_aton(group[0]) + inet_aton("192.0.2.2"))
listener.settimeout(30)
sender.setsockopt(IPPROTO_IP, IP_MULTICAST_IF, inet_aton("192.0.2.1"))
sender.setsockopt(IPPROTO_IP, IP_MULTICAST_LOOP, 0)
sender.sendto(bytes(3000), group)
print(len(listener.recv(4000)))
"""
    before = lab.link_counters("node2")["rx_bytes"]
    assert lab.run("node1", "python3", stdin=script).stdout == "3000\n"
    assert lab.link_counters("node2")["rx_bytes"] - before > 3000


def test_a_reverse_tunnel_leads_out_of_the_guest(lab):
    script = "import socket; socket.create_connection(('127.0.0.1', 18602)).sendall(b'hello')"
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        tunnel = f"18602:127.0.0.1:{server.getsockname()[1]}"
        command = lab.ssh_command("node1", "-o", "ExitOnForwardFailure=yes", "-R", tunnel)
        with subprocess.Popen([*command, f'python3 -c "{script}"']), server.accept()[0] as connection:
            assert connection.recv(5, socket.MSG_WAITALL) == b"hello"


def test_delay_shows_in_latency(lab):
    with lab.netem("node2", "receive", delay_ms=40):
        done = perftest(lab, "node1", "node2", tool="ib_read_lat", size=8, count=10)
    # perftest guesses the processor's frequency, so its microseconds are rough.
    assert reported(done, 2) > 30_000


def test_a_rate_limits_what_a_host_sends(lab):
    with lab.netem("node1", "send", rate_mbps=16):
        done = perftest(lab, "node1", "node2")
    assert reported(done, 3) < 2.5  # MB/s


def test_loss_shows_in_the_receivers_counters(lab):
    before = lab.hw_counters("node2")["out_of_seq_request"]
    with lab.netem("node2", "receive", loss_percent=5):
        perftest(lab, "node1", "node2", count=300)
    assert lab.hw_counters("node2")["out_of_seq_request"] > before


def test_a_small_mtu_passes_only_small_packets(lab):
    # Not perftest, which retries for ever on Soft-RoCE.
    script = """
from socket import *
listener, sender = socket(type=SOCK_DGRAM), socket(type=SOCK_DGRAM)
listener.bind(("192.0.2.2", 0))
sender.bind(("192.0.2.1", 0))
for size in (3000, 100):
    sender.sendto(bytes(size), listener.getsockname())
print(len(listener.recv(4000)))
"""
    with lab.small_mtu("node2"):
        assert lab.run("node1", "python3", stdin=script).stdout == "100\n"
    assert lab.run("node1", "python3", stdin=script).stdout == "3000\n"


def test_a_pulled_cable_takes_the_port_down_until_it_is_back(lab):
    with lab.link_down("node2"):
        assert "PORT_DOWN" in lab.run("node2", "ibv_devinfo").stdout
    assert perftest(lab, "node1", "node2").returncode == 0


def test_ansible_reaches_the_hosts_of_an_inventory(lab, tmp_path):
    inventory = lab.write_inventory(tmp_path / "inventory.yml", ["node1", "node2", "dual1"])
    ansible = Path(sys.executable).parent / "ansible"
    command = [ansible, "-i", inventory, "followers:&rack_b", "--tree", tmp_path / "answers", "-m", "shell"]
    subprocess.run(
        [*command, "-a", "echo $(hostname) {{ rdmalab_rack }}"], check=True, stdin=subprocess.DEVNULL
    )
    answers = [json.loads(path.read_text())["stdout"] for path in (tmp_path / "answers").iterdir()]
    assert answers == ["node2 rack_b"]


def command_line(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "lab", *arguments],
        cwd=ROOT,
        env={**os.environ, "RDMALAB_LAB_DIR": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )


def test_with_passes_on_the_status_and_spares_a_lab_it_did_not_boot(lab):
    done = command_line(lab.folder, "with", "--", "python", "-m", "lab", "ssh", "node1", "hostname; exit 7")
    assert (done.returncode, done.stdout) == (7, "node1\n")
    assert lab.is_running


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["up", "--hosts", "9"], "room for 1 to 8 nodes"),
        (["up", "--hosts", "node1,nod2"], "no host 'nod2'"),
        (["ssh", "node1", "true"], "python -m lab up --dir"),
        (["with", "--", "true"], "No lab is running"),
    ],
)
def test_mistakes_get_a_plain_error(tmp_path, arguments, complaint):
    done = command_line(tmp_path, *arguments)
    assert done.returncode == 1
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr


def test_a_stale_pid_file_ends_no_process(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (tmp_path / "qemu.pid").write_text(str(bystander.pid))
        Lab(tmp_path).shut_down()
    assert bystander.returncode == 0
