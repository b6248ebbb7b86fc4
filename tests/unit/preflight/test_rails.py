import pytest
from support.fake_host import DISABLED, NO_MANAGER, POLLING, Card, FakeHost

FABRIC = (0, 3, 4, 5, 6, 9, 10, 11)


@pytest.fixture
def host(tmp_path, monkeypatch):
    return FakeHost(tmp_path, monkeypatch)


def card(number, function=0, bus=None, **fields):
    return Card(f"mlx5_{number}", f"0000:{(bus or number) + 9:02x}:00.{function}", **fields)


def roce(number, address, **fields):
    return card(number, ethernet=True, address=address, **fields)


def names(*numbers):
    return [f"mlx5_{number}" for number in numbers]


def gpu_host(**changed):
    """Eight fabric cards, and two dual-port ones whose ports are for storage and management."""
    others = {"board": "MT_0000000834"}
    return [
        *(card(number, **changed.get(f"mlx5_{number}", {})) for number in FABRIC),
        card(1, **others),
        roce(2, "10.9.0.1/24", function=1, bus=1, **others),
        card(7, **others),
        roce(8, "10.8.0.1/24", function=1, bus=7, **others),
    ]


def test_storage_and_management_ports_are_no_rails_and_10_follows_9(host):
    assert host.rails(*gpu_host()) == names(*FABRIC)


def test_a_fabric_port_that_is_down_or_slow_keeps_its_rail(host):
    ports = host.describe(*gpu_host(mlx5_4={"state": POLLING}, mlx5_9={"speed": 32})).ports
    assert [port.device for port in ports] == names(*FABRIC)
    assert [rail for rail, port in enumerate(ports) if port.problem] == [2]
    assert ports[5].link_gbps == 100


def test_a_fabric_with_no_subnet_manager_is_still_the_fabric(host):
    cards = [card(0, state=NO_MANAGER), roce(1, "10.9.0.1/24", board="other", speed=2)]
    assert host.rails(*cards) == names(0)


def test_pci_order_beats_names(host):
    assert host.rails(Card("rocep4s0f0", "0000:a1:00.0"), Card("bnxt_re0", "0001:05:00.0"), card(2)) == [
        "mlx5_2",
        "rocep4s0f0",
        "bnxt_re0",
    ]


def test_devices_without_a_slot_are_in_number_order(host):
    assert host.rails(Card("rxe10"), Card("rxe2")) == ["rxe2", "rxe10"]


def test_a_subnet_for_each_rail_gives_the_order(host):
    assert host.rails(roce(0, "10.10.0.1/16"), roce(1, "10.9.0.1/16"), roce(2, "10.2.0.1/16")) == names(
        2, 1, 0
    )


@pytest.mark.parametrize("addresses", [("10.0.0.9/31", "10.0.0.1/31"), ("10.0.0.9/24", "10.0.0.1/24")])
def test_routed_links_and_a_shared_subnet_leave_it_to_pci_order(host, addresses):
    assert host.rails(*(roce(number, address) for number, address in enumerate(addresses))) == names(0, 1)


def test_a_down_port_that_lost_its_address_keeps_its_place(host):
    cards = [roce(0, "10.0.0.1/24"), roce(1, None, state=DISABLED), roce(2, "10.2.0.1/24")]
    assert host.rails(*cards) == names(0, 1, 2)


def test_the_default_routes_port_is_for_management(host):
    host.default_interface = "if_mlx5_0"
    assert host.rails(roce(0, "10.0.0.1/24"), roce(1, "10.1.0.1/24"), roce(2, "10.2.0.1/24")) == names(1, 2)


def test_the_default_routes_port_is_the_rail_where_nothing_else_is_cabled(host):
    host.default_interface = "if_mlx5_0"
    onboard = Card("bnxt_re0", "0000:01:00.0", ethernet=True, board="other", state=DISABLED)
    spare = roce(1, None, function=1, bus=5, state=DISABLED)
    assert host.rails(roce(0, "10.0.0.1/24", bus=5), spare, onboard) == names(0)


def test_a_cards_empty_second_port_is_a_spare(host):
    cards = [
        card(0, bus=1),
        card(1, 1, 1, state=POLLING),
        card(2, 0, 2, state=POLLING),
        card(3, 1, 2, state=POLLING),
    ]
    assert host.rails(*cards) == names(0, 2)


def test_a_second_port_is_no_spare_where_other_cards_use_both(host):
    cards = [card(0, bus=1), card(1, 1, 1), card(2, 0, 2), card(3, 1, 2, state=POLLING)]
    assert host.rails(*cards) == names(0, 1, 2, 3)


def test_a_second_port_with_an_address_is_no_spare(host):
    cards = [roce(0, "10.0.0.1/24", bus=1), roce(1, "10.1.0.1/24", function=1, bus=1, state=DISABLED)]
    assert host.rails(*cards) == names(0, 1)


def test_an_unsupported_device_beside_a_good_one_is_passed_over(host):
    assert host.rails(Card("irdma0", "0000:01:00.0", transport=1), card(0)) == names(0)


def test_named_devices_match_whole_names_and_keep_their_order(host):
    ports = host.describe(card(11), card(3), devices=["mlx5_11:1", "mlx5_1", "mlx5_3", "mlx5_3:2"]).ports
    assert [(port.device, port.number) for port in ports] == [
        ("mlx5_11", 1),
        ("mlx5_1", 1),
        ("mlx5_3", 1),
        ("mlx5_3", 2),
    ]
    assert [port.problem is None for port in ports] == [True, False, True, False]
    assert ports[1].problem.startswith("mlx5_1 is missing: the host has mlx5_3:1 and mlx5_11:1.")
