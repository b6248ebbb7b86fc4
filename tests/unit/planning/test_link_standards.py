from dataclasses import replace

import pytest
from _rdmalab.model.fleet import Host, Port
from _rdmalab.planning.link_standards import link_standards
from hypothesis import given
from hypothesis import strategies as st

CX6, CX7, CX8 = 4123, 4129, 4131


def card(link_gbps, chip=CX7, board=None, **fields):
    return Port(
        "mlx5", link_layer="infiniband", link_gbps=link_gbps, chip=chip, board=board or f"MT_{chip}", **fields
    )


def fleet_of(*hosts):
    return {f"n{place}": Host(f"n{place}", ports=tuple(ports)) for place, ports in enumerate(hosts)}


def standards(fleet):
    return [standard.gbps for standard in link_standards(fleet).values()]


@pytest.mark.parametrize(
    ("last", "gbps"),
    [
        ([card(100), card(400)], 400),
        ([card(100, board="spare"), card(400)], 400),
        ([card(100, CX8), card(100, CX8)], 400),
        ([card(200, CX6), card(400)], 400),  # The wrong spare.
        ([card(200, CX6), card(200, CX6)], 200),  # An older server.
        ([card(100, CX6), card(200, CX6)], 200),
    ],
)
def test_an_odd_port_is_held_to_the_others(last, gbps):
    assert standards(fleet_of(*[[card(400)] * 2] * 3, last))[-2] == gbps


def test_a_whole_rail_is_held_to_the_other_rails_only_if_it_has_their_board():
    assert standards(fleet_of(*[[card(400), card(200)]] * 2)) == [400] * 4
    assert standards(fleet_of(*[[card(400), card(200, board="storage")]] * 2)) == [400, 200] * 2


def test_one_faster_card_of_a_newer_chip_raises_no_standard():
    assert standards(fleet_of([card(400)], [card(400)], [card(800, CX8)])) == [400, 400, 800]


def test_what_was_bought_decides():
    fleet = fleet_of([card(200)], [card(200)], [card(400)], [card(54.56)])
    built = {
        name: replace(host, built_gbps=gbps)
        for (name, host), gbps in zip(fleet.items(), (400, 200, None, 56))
    }
    assert standards(built) == [400, 200, 400, 54.56]


@given(st.lists(st.tuples(st.sampled_from([100, 200, 400]), st.sampled_from("abc")), min_size=1, max_size=8))
def test_no_board_id_hides_a_slow_port_among_cards_of_one_chip(cards):
    fleet = fleet_of(*([card(gbps, board=board)] for gbps, board in cards))
    assert set(standards(fleet)) == {max(gbps for gbps, _ in cards)}
