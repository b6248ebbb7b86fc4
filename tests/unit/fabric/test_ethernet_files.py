import json
import re

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.linux_tools import read_transceiver
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Endpoint, Host, Port
from _rdmalab.model.topology import Transceiver

MODULE = """\
\tIdentifier                                : 0x11 (QSFP28)
\tVendor name                               : Acme Optics
\tVendor PN                                 : SR4-100
\tVendor SN                                 : A:123
\tTransmit avg optical power (Channel 1)    : 0.8913 mW / -0.50 dBm
\tRcvr signal avg optical power(Channel 1)  : 0.7943 mW / -1.00 dBm
\tRcvr signal avg optical power(Channel 2)  : 0.0000 mW / -inf dBm
\tLaser rx power low warning (Chan 2)       : On
\tLaser rx power low warning threshold      : 0.1023 mW / -9.90 dBm
"""
FLEET = {name: Host(name, ports=(Port("mlx5_0", netdev="ens1"),)) for name in ("n1", "n2")}
N1, N2 = Endpoint("n1", 0), Endpoint("n2", 0)


def lldp(*neighbours):
    def entry(interface, name, chassis_id, port, port_description=""):
        port_id = {"type": "mac" if ":" in port else "ifname", "value": port}
        return {
            "name": interface,
            "via": "LLDP",
            "chassis": [{"id": [{"type": "mac", "value": chassis_id}], "name": [{"value": name}]}],
            "port": [{"id": [port_id], "descr": [{"value": port_description}]}],
        }

    return {"lldp": [{"interface": [entry(*each) for each in neighbours]}]}


def interfaces(number, **addresses):
    return [
        {
            "ifname": name,
            "address": f"0{number}:0{place}",
            "addr_info": [{"local": "fe80::1", "scope": "link"}, {"local": address, "scope": "global"}],
        }
        for place, (name, address) in enumerate(addresses.items())
    ]


HOSTS = {
    "hosts/n1/lldpctl.json": lldp(("ens1", "cumulus", "01:00", "swp1")),
    "hosts/n1/ethtool-m/ens1.txt": MODULE,
    "hosts/n2/lldpctl.json": lldp(("ens1", "cumulus", "02:00", "02:01", "to n2")),
}
SWITCHES = {
    "switches/leaf1/lldpctl.json": lldp(
        ("swp9", "top.example.org", "ff:ff", "swp1"),
        ("swp2", "a-server", "09:00", "09:00"),
        ("eth0", "top", "ff:ff", "swp48"),
    ),
    "switches/leaf1/ip-address.json": interfaces(1, eth0="192.0.2.1", swp1="10.1.0.0", swp9="10.0.1.0"),
    "switches/leaf1/ethtool/swp9.txt": "Settings for swp9:\n\tSpeed: 400000Mb/s\n\tLanes: 8\n",
    "switches/leaf2/ip-address.json": interfaces(2, eth0="192.0.2.2", swp1="10.2.0.0", swp9="10.0.2.0"),
    "switches/top/lldpctl.json": lldp(
        ("swp1", "cumulus", "01:00", "01:02"), ("swp2", "cumulus", "02:00", "swp9")
    ),
    "switches/top/ip-address.json": interfaces(3, swp1="10.0.1.1", swp2="10.0.2.1"),
    "switches/top/sysctl.txt": "net.ipv4.icmp_errors_use_inbound_ifaddr = 1\n",
}


def read(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return Fabric(read_topology(folder), FLEET)


def test_switches_are_told_apart_by_their_macs_and_only_the_fabrics_cables_count(tmp_path):
    fabric = read(tmp_path, {**HOSTS, **SWITCHES})
    assert [str(fabric.switch_port(end)) for end in (N1, N2)] == ["leaf1 port swp1", "leaf2 port swp1"]
    assert [(str(c.a), str(c.b), c.gbps, c.lanes, c.b_address) for c in fabric.topology.switch_cables] == [
        ("leaf1 port swp9", "top port swp1", 400, 8, "10.0.1.1"),
        ("leaf2 port swp9", "top port swp2", None, None, "10.0.2.1"),
    ]
    assert [switch.answers_from_entry_port for switch in fabric.topology.switches] == [False, False, True]
    assert fabric.traced_route(N1, N2, ("10.1.0.0", "10.0.1.1", "10.0.2.0")) == (
        fabric.links[0],
        fabric.links[3],
    )
    assert fabric.describe_cable(fabric.host_link(N1)).startswith(
        "Acme Optics SR4-100, serial A:123, receives -40"
    )
    assert not fabric.caveats


def test_a_cable_that_both_ends_report_overrules_a_neighbour_that_lldp_still_remembers(tmp_path):
    remembered = lldp(
        ("swp1", "cumulus", "01:00", "swp9"),
        ("swp1", "cumulus", "02:00", "swp9"),
        ("swp2", "cumulus", "02:00", "swp9"),
    )
    files = {**HOSTS, **SWITCHES, "switches/top/lldpctl.json": remembered}
    fabric = read(tmp_path, files)
    assert fabric.topology.switch_cables == read(tmp_path, {**HOSTS, **SWITCHES}).topology.switch_cables
    assert not fabric.caveats

    # If neither leaf answers, nothing says which of them is right.
    fabric = read(tmp_path, {**files, "switches/leaf1/lldpctl.json": lldp()})
    assert fabric.topology.switch_cables == ()
    assert [switch.contested_ports for switch in fabric.topology.switches] == [
        ("swp9",),
        ("swp9",),
        ("swp1", "swp2"),
    ]


def test_without_the_switches_only_leaves_are_known(tmp_path):
    fabric = read(tmp_path, HOSTS)
    ends = ["cumulus (01:00) port swp1", "cumulus (02:00) port to n2"]
    assert [str(fabric.switch_port(end)) for end in (N1, N2)] == ends
    assert not fabric.is_routed
    [caveat] = fabric.caveats
    assert caveat.startswith("Only the leaf switches are known")


@pytest.mark.parametrize(
    "said",
    [
        lldp(("ens1", "leaf7", "07:00", "swp1"), ("ens1", "leaf8", "08:00", "swp1")),
        lldp(("ens1", "n2.example.org", "07:00", "ens1")),
        {"lldp": [{}]},
    ],
)
def test_a_port_with_no_one_switch_has_no_cable(tmp_path, said):
    fabric = read(tmp_path, {**HOSTS, "hosts/n1/lldpctl.json": said})
    assert fabric.switch_port(N1) is None
    assert "n1 rail 0" in fabric.caveats[-1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("hosts/n1/lldpctl.json", '{\n"lldp": [\n', "lldpctl.json:3: this is not JSON"),
        ("hosts/n1/lldpctl.json", {"lldp": {"interface": []}}, "Use `lldpctl -f json0`"),
        ("hosts/n1/lldpctl.json", {"lldp": [{"interface": [{"name": "ens1"}]}]}, "'chassis' is missing"),
        ("switches/top/ip-address.json", {"lldp": []}, "is not the output of `ip -json address`"),
        ("discovery.json", {"adaptive_routing": "perhaps"}, "discovery.json: "),
    ],
)
def test_a_malformed_file_gets_its_place_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(RdmalabError, match=re.escape(message)):
        read(tmp_path, {**HOSTS, name: content})


def test_transceivers():
    assert read_transceiver(MODULE) == Transceiver("Acme Optics", "SR4-100", "A:123", (-1, -40), -9.9)
    copper = re.sub(r"[\d.]+ mW / \S+", "0.0000 mW / -inf", MODULE)
    assert read_transceiver(copper) == Transceiver("Acme Optics", "SR4-100", "A:123")
    assert read_transceiver("Offset\t\tValues\n0x0000:\t\t18 40 00 07\n") is None
