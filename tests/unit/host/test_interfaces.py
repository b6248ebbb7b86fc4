from ipaddress import ip_interface

import pytest
from _rdmalab.host import interfaces

ADDRESSES = {
    "lo": [ip_interface("127.0.0.1/8")],
    "ib0": [ip_interface("198.51.100.7/24")],
    "eth0": [ip_interface("192.0.2.7/24"), ip_interface("2001:db8::7/64")],
}
ZEROS = "0" * 32
IPV4_HEADING = "Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT"
NO_IPV6_ROUTE = f"{ZEROS} 00 {ZEROS} 00 {ZEROS} ffffffff 00000001 00000000 00200200 lo"


def test_addresses_come_from_the_system():
    assert interfaces.interface_addresses()["lo"][0] == ip_interface("127.0.0.1/8")


@pytest.mark.parametrize(
    ("server", "default", "address"),
    [
        ("198.51.100.7", "eth0", "198.51.100.7"),
        ("::ffff:198.51.100.7", "eth0", "198.51.100.7"),
        ("2001:db8::7", "eth0", "2001:db8::7"),
        ("127.0.0.1", "eth0", "192.0.2.7"),
        ("203.0.113.1", "eth0", "192.0.2.7"),
        ("", "eth0", "192.0.2.7"),
        ("", None, "198.51.100.7"),
    ],
)
def test_the_default_address_is_sshs_else_the_default_routes(monkeypatch, server, default, address):
    monkeypatch.setenv("SSH_CONNECTION", server and f"192.0.2.1 50000 {server} 22")
    assert interfaces.default_address(ADDRESSES, default) == address


def test_loopback_is_never_the_default_address():
    assert interfaces.default_address({"lo": ADDRESSES["lo"]}, None) is None


@pytest.mark.parametrize(
    ("ipv4", "ipv6", "name"),
    [
        (
            [
                "ib0 006433C6 00000000 0001 0 0 0 00FFFFFF 0 0 0",
                "eth1 00000000 010200C0 0003 0 0 600 00000000 0 0 0",
                "eth0 00000000 010200C0 0003 0 0 100 00000000 0 0 0",
            ],
            [],
            "eth0",
        ),
        ([], [f"{ZEROS} 00 {ZEROS} 00 fe80{ZEROS[5:]}1 00000400 00000001 00000000 00000003 eth2"], "eth2"),
        ([], [], None),
    ],
)
def test_the_default_interface_is_the_best_routes(tmp_path, monkeypatch, ipv4, ipv6, name):
    (tmp_path / "route").write_text("\n".join([IPV4_HEADING, *ipv4]))
    (tmp_path / "ipv6_route").write_text("\n".join([NO_IPV6_ROUTE, *ipv6]))
    monkeypatch.setattr(interfaces, "PROC_NET", tmp_path)
    assert interfaces.default_interface() == name
