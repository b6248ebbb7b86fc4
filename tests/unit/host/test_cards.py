import pytest
from _rdmalab.model.fleet import FlowControl, PcieLink
from support.fake_host import POLLING, Card, FakeHost

SLOT = "0000:18:00.0"
ROOT_PORT, UPSTREAM, DOWNSTREAM = "0000:00:01.1", "0000:01:00.0", "0000:02:04.0"


@pytest.fixture
def host(tmp_path, monkeypatch):
    return FakeHost(tmp_path, monkeypatch)


def found(host, *cards):
    return {each.port.name: each for each in host.description(*cards).found}


def write_links(host, *chain):
    """Each item is an address, then its current speed and width, then its maximum of each."""
    names = ("current_link_speed", "current_link_width", "max_link_speed", "max_link_width")
    for depth, (_, *values) in enumerate(chain, 1):
        for name, value in zip(names, values):
            host.write("/".join(("devices", *(item[0] for item in chain[:depth]), name)), value)


def behind_a_switch(host):
    write_links(
        host,
        (ROOT_PORT, 16, 8, 16, 16),
        (UPSTREAM, 16, 8, 32, 16),
        (DOWNSTREAM, 32, 16, 32, 16),
        (SLOT, 32, 16, 64, 16),
    )
    return (ROOT_PORT, UPSTREAM, DOWNSTREAM)


def test_each_real_link_up_to_the_root_port_is_listed_once(host):
    port = found(host, Card("mlx5_0", SLOT, above=behind_a_switch(host)))["mlx5_0"].port
    assert port.pcie == PcieLink(32, 16, 64, 16, "0000:18:00", 32, 16)
    assert port.pcie_upstream == (PcieLink(16, 8, 32, 16, "0000:01:00", 16, 16),)


def test_a_virtual_function_has_its_physical_functions_links(host):
    card = Card("mlx5_9", "0000:18:01.2", above=behind_a_switch(host), physfn=SLOT)
    each = found(host, card)["mlx5_9"]
    assert (each.role, each.port.pcie.device, len(each.port.pcie_upstream)) == (
        "virtual_function",
        "0000:18:00",
        1,
    )


def test_an_emulated_switch_is_no_link(host):
    above = behind_a_switch(host)
    host.write(f"devices/{ROOT_PORT}/{UPSTREAM}/vendor", "0x104c")
    host.write(f"devices/{ROOT_PORT}/{UPSTREAM}/device", "0x8232")
    assert found(host, Card("mlx5_0", SLOT, above=above))["mlx5_0"].port.pcie_upstream == ()


def test_two_devices_on_one_cage_share_a_cable(host):
    def view(name, pci, cage):
        files = {"sys_image_guid": "0200:0000:0000:0001"}
        return Card(name, pci, ethernet=True, files=files, netdev_files={"phys_port_name": cage})

    ports = found(
        host,
        view("a", "0000:01:00.0", "p0"),
        view("b", "0002:01:00.0", "p0"),
        view("c", "0000:01:00.1", "p1"),
    )
    assert ports["a"].port.cable == ports["b"].port.cable != ports["c"].port.cable
    assert ports["c"].port.cable is None


@pytest.mark.parametrize(
    ("second", "bond_mbps", "expected"),
    [
        ({}, 200_000, (200, 2, ())),
        ({"bonding_slave/mii_status": "down"}, 100_000, (100, 1, ("eth1",))),
        ({"bonding_slave/state": "backup"}, 100_000, (100, 1, ())),
        ({"device/infiniband/mlx5_7/node_type": 1}, 200_000, (100, 1, ())),
    ],
    ids=["whole", "member_down", "standby", "across_cards"],
)
def test_a_bond_has_the_rate_of_the_members_that_its_port_drives(host, second, bond_mbps, expected):
    members = {"eth0": {"speed": 100_000}, "eth1": {"speed": 100_000, **second}}
    card = Card(
        "mlx5_bond_0",
        SLOT,
        ethernet=True,
        interface="bond0",
        members=members,
        netdev_files={"speed": bond_mbps},
    )
    port = found(host, card)["mlx5_bond_0"].port
    assert (port.bonded, port.link_gbps, port.bond_members, port.bond_members_down) == (True, *expected)


def test_infiniband_has_a_port_guid_beside_the_devices(host):
    ports = found(host, Card("mlx5_0", SLOT), Card("mlx5_1", ethernet=True))
    assert (ports["mlx5_0"].port.port_guid, ports["mlx5_1"].port.port_guid) == ("a088:c203:0012:3457", None)


def test_representors_and_nvswitch_bridges_are_known(host):
    uplink = Card(
        "mlx5_0", SLOT, ethernet=True, ports={1: {}, 2: {"netdev_files": {"phys_port_name": "pf0vf0"}}}
    )
    bridge = Card("mlx5_z0", "0000:05:00.0", files={"device/vpd": "PN SMDL=SW_MNG"})
    roles = {name: each.role for name, each in found(host, uplink, bridge).items()}
    assert roles == {"mlx5_0": "physical", "mlx5_0:2": "representor", "mlx5_z0": "nvswitch_bridge"}


def test_a_foreign_gid_is_dropped_even_if_its_interface_number_is_one_of_ours(host, monkeypatch):
    gids = [(3, "::ffff:192.0.2.1", 2), (7, "::ffff:198.51.100.1", 2)]
    host.add(Card("mlx5_0", SLOT, ethernet=True, address="198.51.100.1/24", gids=gids, foreign_gids=(3,)))
    monkeypatch.setattr("socket.if_indextoname", lambda index: "if_mlx5_0")
    assert [gid.index for gid in found(host)["mlx5_0"].port.gids] == [7]


def test_only_a_working_port_lists_its_counters(host):
    files = {"ports/1/hw_counters/oos_drop_count": 0, "ports/1/hw_counters/lifespan": 10}
    ports = found(host, Card("up", files=files), Card("down", state=POLLING, files=files))
    assert [(each.port.counters, each.port.counters_known) for each in (ports["up"], ports["down"])] == [
        (("oos_drop_count",), True),
        ((), False),
    ]


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        ({}, None),
        ({"pfc": ()}, FlowControl()),
        ({"pfc": (3, 6)}, FlowControl((3, 6))),
        ({"pfc": (3,), "dscp_priorities": {24: 0, 40: 3}}, FlowControl((3,), True, (*range(25, 32), 40))),
        ({"pfc": (3,), "dscp_priorities": {26: 3}, "name": "bnxt_re0"}, FlowControl((3,), True, (26,))),
        (
            {"pfc": (), "files": {"tc/1/traffic_class": "Global tclass=106"}},
            FlowControl(forced_traffic_class=106),
        ),
    ],
)
def test_flow_control_is_read_from_the_kernels_answer(host, card, expected):
    (each,) = found(host, Card(**{"name": "mlx5_0", "pci": SLOT, "ethernet": True, **card})).values()
    assert each.port.flow_control == expected
