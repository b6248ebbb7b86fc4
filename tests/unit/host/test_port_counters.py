import ctypes
import fcntl
import struct

import pytest
from _rdmalab.host import sysfs
from _rdmalab.host.port_counters import changes, read_counters
from _rdmalab.model import counter_names
from _rdmalab.model.counter_names import _KINDS
from _rdmalab.model.fleet import Port
from _rdmalab.model.link_signals import signal_of
from _rdmalab.model.measurement import PortCounters


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sysfs, "SYS", tmp_path)
    port = tmp_path / "class/infiniband/mlx5_0/ports/2"
    for name in ("counters", "hw_counters"):
        (port / name).mkdir(parents=True)
    return port


def test_only_readable_counters_are_read(folder):
    (folder / "counters/symbol_error").write_text("3\n")
    (folder / "counters/link_downed").write_text("N/A (no PMA)\n")
    (folder / "counters/port_rcv_errors").mkdir()
    (folder / "hw_counters/out_of_sequence").write_text(f"{2**63 + 1}\n")
    (folder / "hw_counters/lifespan").write_text("10\n")
    assert read_counters(Port("mlx5_0", 2)) == {"symbol_error": 3, "out_of_sequence": 2**63 + 1}


@pytest.mark.parametrize("netdev", [None, "lo", "no_such_link"])
def test_a_port_with_no_files_and_no_statistics_has_no_counters(folder, netdev):
    assert read_counters(Port("refnic0", netdev=netdev, pci_address="0000:18:00.0")) == {}


def test_the_drivers_statistics_are_read_by_ioctl(folder, monkeypatch):
    statistics = {b"rx_packets": 1, b"rx_crc_errors_phy": 2, b"rx_prio3_pause_duration": 2**40}
    commands = []

    def kernel(handle, request, ifreq):
        """The layouts of linux/ethtool.h."""
        name, address = struct.unpack_from("16sP", ifreq)
        assert (request, name.rstrip(b"\0")) == (0x8946, b"ens1f0np0")
        commands.append(ctypes.c_uint32.from_address(address).value)
        answer = {
            0x37: struct.pack("IIQI", 0x37, 0, 2, 3),
            0x1B: struct.pack("III32s32s32s", 0x1B, 1, 3, *statistics),
            0x1D: struct.pack("II3Q", 0x1D, 3, *statistics.values()),
        }[commands[-1]]
        ctypes.memmove(address, answer, len(answer))

    monkeypatch.setattr(fcntl, "ioctl", kernel)
    port = Port("mlx5_0", 2, netdev="ens1f0np0", pci_address="0000:18:00.0")
    for _ in range(2):
        assert read_counters(port) == {"rx_crc_errors_phy": 2, "rx_prio3_pause_duration": 2**40}
    assert commands.count(0x1B) == 1


def test_changes_keep_what_moved_or_is_stuck():
    before = {"sent_pkts": 1, "link_downed": 255, "symbol_error": 255, "out_of_buffer": 9, "np_cnp_sent": 1}
    after = {"sent_pkts": 5, "link_downed": 255, "symbol_error": 255, "out_of_buffer": 0, "rcvd_pkts": 4}
    assert changes(3, before, after) == PortCounters(
        3,
        {"sent_pkts": 1, "link_downed": 255, "out_of_buffer": 9},
        {"sent_pkts": 5, "link_downed": 255, "out_of_buffer": 0},
    )


@pytest.mark.parametrize(
    ("at_receiver", "at_sender"),
    [
        ("out_of_sequence", "packet_seq_err"),
        ("oos_drop_count", "seq_err_naks_rcvd"),
        ("resp_rx_outouf_seq", "req_rx_pkt_seq_err"),
    ],
    ids=["mlx5", "bnxt_re", "ionic"],
)
def test_each_vendors_gaps_are_read_and_known_by_their_end(folder, at_receiver, at_sender):
    for name in (at_receiver, at_sender):
        (folder / "hw_counters" / name).write_text("7\n")
    read = read_counters(Port("mlx5_0", 2))
    assert [name for name in read if name in counter_names.GAPS_AT_RECEIVER] == [at_receiver]
    assert [name for name in read if name in counter_names.GAPS_AT_SENDER] == [at_sender]


@pytest.mark.parametrize(
    ("name", "points_to"),
    [
        ("port_xmit_discards", "loss"),
        ("rx_prio3_discards", "loss"),
        ("tx_prio3_pause_duration", "congestion"),
        ("cnpHandled", "congestion"),
        ("rx_corrected_bits_phy", "traffic"),
    ],
)
def test_discards_are_loss_but_pause_and_corrected_bits_are_not(name, points_to):
    assert counter_names.counter_kind(name).points_to == points_to
    assert name not in counter_names.SHOWS_LOSS


def test_every_counter_that_points_to_a_cable_is_held_to_a_limit():
    assert [name for name, kind in _KINDS.items() if kind.points_to == "cable" and not signal_of(name)] == []
