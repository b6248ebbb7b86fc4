"""The node check on made-up hosts. tests/sites/test_node_check.py installs it, and runs it under Slurm."""

import json
import shutil
import sys
import time

import pytest
from _rdmalab import codec
from _rdmalab.host import description
from _rdmalab.node import command
from _rdmalab.node.accepted import Accepted
from support.case_gpus import add_gpus, plug_in
from support.case_hosts import add_cards
from support.fake_host import FakeHost

CARD = {
    "each": [0, 1], "name": "mlx5_{i}", "pci": "0000:1{i}:00.0", "board": "CX7", "pcie": [32, 16, 32, 16],
    "bridges": [{"name": "0000:0{i}:00.0", "speed": 32, "width": 16}], "pkeys": [0xFFFF, 0x8001],
}  # fmt: skip
ROCE = {"ethernet": True, "address": "192.0.2.{16*i+1}/28"}
GPU = {"each": [0, 1], "pci": "0000:2{i}:00.0", "pcie": [32, 16, 32, 16]}


class Node:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self._patch, self._capsys = folder, monkeypatch, capsys

    def build(self, card=(), gpu=(), peer_memory=True):
        shutil.rmtree(self.folder / "sys", ignore_errors=True)
        self.host = FakeHost(self.folder / "sys", self._patch, "gpu01")
        self.ports = add_cards(self.host, 1, [{**CARD, **dict(card)}])
        plug_in(self.host, add_gpus(self.host, 1, [{**GPU, **dict(gpu)}], self._patch), self.ports)
        if peer_memory:
            self.host.write("module/nvidia_peermem/version", 1)
        self._patch.setattr(description, "PROC", self.host.root / "proc")
        self.at(1000)

    def at(self, uptime_s, boot="first", **counters):
        self.host.write("proc/uptime", f"{uptime_s} 0")
        self.host.write("proc/sys/kernel/random/boot_id", boot)
        for name, value in counters.items():
            self.ports["mlx5_1", 1].set_counter(f"counters/{name}", value)
        return self

    def accept(self, card=(), name="gpu01"):
        self.build(card)
        (self.folder / "accepted").mkdir(exist_ok=True)
        (self.folder / f"accepted/{name}.json").write_bytes(
            codec.dumps(Accepted(self.host.describe(), "monday"))
        )

    def check(self, *arguments):
        self._patch.setattr(
            sys, "argv", ["check", "--state", str(self.folder / "state"), *map(str, arguments)]
        )
        code = command.main(str(self.folder / "accepted"))
        (line,) = self._capsys.readouterr().out.splitlines()
        return code, line


@pytest.fixture
def node(tmp_path, monkeypatch, capsys):
    node = Node(tmp_path, monkeypatch, capsys)
    node.accept()
    return node


def test_a_host_that_is_as_good_as_it_was_passes(node):
    assert node.check() == (0, "rdmalab-node-check: 2 ports as accepted in monday")
    node.build({"link": 800, "name": "ibp{i}", "board": "a spare"})
    assert node.check()[0] == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"card": {"state": "{'polling' if i else 'active'}"}}, "mlx5_1:1 is down (Polling)"),
        ({"card": {"state": "initializing"}}, "no subnet manager"),
        ({"card": {"each": [1], "name": "mlx5_0"}}, "mlx5_0 is missing from PCI 0000:10:00.0"),
        ({"card": {"verbs": "unlisted"}}, "no RDMA port can be used"),
        ({"card": {"link": 200}}, "mlx5_0 runs at 200 Gb/s, and was accepted at 400 (and 1 more)"),
        ({"card": {"pcie": [32, 8, 32, 16]}}, "32 GT/s x8 on 0000:10:00, and was accepted at 32 GT/s x16"),
        (
            {"card": {"bridges": [{"name": "0000:0{i}:00.0", "speed": 16, "width": 16}]}},
            "16 GT/s x16 on 0000:00:00",
        ),
        ({"card": {"pkeys": [0xFFFF]}}, "has lost the P_Key 0x8001"),
        ({"card": {"mtu": 1024}}, "an MTU of 1024"),
        ({"gpu": {"each": [0]}}, "GPU 1 (0000:21:00.0) is missing"),
        ({"gpu": {"pcie": [32, 4, 32, 16]}}, "GPU 0 (0000:20:00.0) has PCIe at 32 GT/s x4"),
        ({"peer_memory": False}, "peer-memory module is not loaded"),
    ],
)
def test_what_is_worse_than_it_was_is_one_line(node, changes, words):
    node.build(**changes)
    code, line = node.check()
    assert (code, words in line) == (1, True), line


def test_an_idle_gpu_may_slow_its_link(node):
    node.build(gpu={"pcie": [2.5, 16, 32, 16]})
    assert node.check()[0] == 0


def test_a_lost_address(node):
    node.accept(ROCE)
    node.build({**ROCE, "address": "192.0.2.{16*i+1+i}/28"})
    assert node.check() == (1, "rdmalab-node-check: mlx5_1 has lost the address 192.0.2.17")


def test_a_container_checks_only_the_ports_that_it_was_given(node):
    node.build({"verbs": "{'unlisted' if i else 'listed'}"}, {"each": []})
    assert [node.check(*more)[0] for more in ((), ("--devices", "mlx5_0:1"), ("--devices", "mlx5_7"))] == [
        1,
        0,
        2,
    ]


def test_a_flap_is_reported_once(node):
    assert node.at(1000, link_downed=1).check()[0] == 0
    assert node.at(1060, link_downed=2).check() == (
        1,
        "rdmalab-node-check: mlx5_1 counted 1 flap since the last check",
    )
    assert node.at(1120).check()[0] == 0


def test_frequent_checks_do_not_hide_a_trickle_of_errors(node):
    codes = [node.at(1000 + 10 * step, symbol_error=step).check()[0] for step in range(8)]
    assert codes[:3] == [0, 0, 0]
    assert 1 in codes


def test_errors_within_the_limit_pass(node):
    assert {node.at(1000 + 1800 * step, symbol_error=2 * step).check()[0] for step in range(6)} == {0}


def test_a_cleared_counter_hides_nothing(node):
    node.at(1000, link_downed=1).check()
    assert [node.at(1100 + step, link_downed=count).check()[0] for step, count in enumerate((0, 1))] == [0, 1]


def test_after_a_boot_errors_of_training_pass_and_many_flaps_do_not(node):
    node.check()
    assert node.at(60, "second", symbol_error=900, link_downed=2).check()[0] == 0
    assert "87 flaps" in node.at(600, "third", link_downed=87).check()[1]


def test_a_stuck_device_is_a_bad_host(node, monkeypatch):
    monkeypatch.setattr(description, "find_ports", lambda _: time.sleep(600))
    assert node.check("--timeout", 0.2) == (
        1,
        "rdmalab-node-check: the RDMA devices did not answer within 0.2 s",
    )


def test_its_own_failures_have_another_code(node, monkeypatch):
    assert node.check("--textfile", node.folder / "absent/check.prom")[0] == 2
    with monkeypatch.context() as patch:
        patch.setattr(description, "find_ports", lambda _: 1 / 0)
        assert node.check() == (2, "rdmalab-node-check failed: division by zero")
    (node.folder / "accepted/gpu01.json").write_text("{")
    code, line = node.check()
    assert (code, "run the node_check playbook again" in line) == (2, True)


def test_hosts_that_share_the_installation_each_have_their_own_state(node, monkeypatch):
    node.accept({"link": 200}, "gpu02")
    assert node.check()[0] == 2
    monkeypatch.setenv("SLURMD_NODENAME", "gpu02")
    assert (node.check()[0], node.check("--host", "gpu01")[0]) == (0, 1)


def test_json_and_the_textfile_have_every_fault(node):
    node.build({"link": 200})
    report = json.loads(node.check("--json", "--textfile", node.folder / "check.prom")[1])
    assert (report["status"], report["host"], report["accepted_in"]) == ("bad", "gpu01", "monday")
    assert [(one["device"], one["symptom"]) for one in report["faults"]] == [
        ("mlx5_0", "trained_low"),
        ("mlx5_1", "trained_low"),
    ]
    samples = (node.folder / "check.prom").read_text().splitlines()
    assert {
        "rdmalab_node_check_status 1",
        'rdmalab_node_check_fault{device="mlx5_1",symptom="trained_low"} 1',
    } <= set(samples)
