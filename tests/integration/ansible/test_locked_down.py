"""A site that lacks an open port, and a host. tests/sites has those that lack a compiler or the internet."""

import contextlib
import os
import socket
from pathlib import Path

import pytest
from support.sshd import sshd


@contextlib.contextmanager
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def over_ssh(user):
    with sshd(user, "127.0.0.1") as variables:
        yield variables


def listening_addresses(pid):
    sockets = {str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [
        line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()
    ]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def test_through_tunnels_with_an_unreachable_first_host_and_no_key_in_sight(user, over_ssh):
    with closed_port() as nobody:
        hosts = {"dead": {"ansible_port": nobody}, "near": {}, "far": {}}
        inventory = user.inventory(hosts, **over_ssh, rdmalab_tunnel=True)
        benchmark = {"traffic": [{"from": "near", "to": "far", "count": 100}]}
        play = user.run("-i", inventory, "-vvvv", rdmalab_benchmark=benchmark, rdmalab_keep=True)
        assert play.process.wait() != 0

    results, running = user.results(), user.processes()
    assert results["experiments"][0]["traffic"][0]["ops"] == 100, play.output
    assert [finding["hosts"] for finding in results["findings"] if finding["severity"] == "error"] == [
        ["dead"]
    ]
    assert sum("tunnel-" in log for log in running.values()) == 2
    (leader,) = (pid for pid, log in running.items() if log.endswith("-leader/log"))
    loopback = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}
    assert set() < listening_addresses(leader) <= loopback

    seen = [play.output.encode(), *(path.read_bytes() for path in user.results_dir.glob("latest/*.*"))]
    seen += [Path(f"/proc/{pid}/{file}").read_bytes() for pid in running for file in ("cmdline", "environ")]
    assert b"BEGIN CERTIFICATE" in seen[0]
    assert not [text for text in seen if b"PRIVATE KEY" in text]
    assert {path.stat().st_mode & 0o777 for path in user.key_files()} == {0o600}

    os.kill(leader, 15)
    user.leaves_nothing()
