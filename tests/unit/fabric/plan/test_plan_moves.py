"""The moves restore the plan, there are no more of them than needed, and one mistake is one repair."""

import random

import pytest
from _rdmalab.fabric.plan.comparison import Cabling
from _rdmalab.model.cabling_plan import CablingPlan, PlannedCable
from support.cabling import fat_tree, faults, infiniband, is_host, moved, swapped

PLAN = fat_tree(leaves=4, hosts=6, spines=3, rails=2, parallel=2)


def compared(built, plan=PLAN):
    return Cabling(CablingPlan("plan", tuple(PlannedCable(*cable) for cable in plan)), infiniband(built), {})


def pairs(cables):
    return {near: far for cable in cables for near, far in ((cable[:2], cable[2:]), (cable[2:], cable[:2]))}


def miscabled(plan, chance):
    """Also returns how many ends were moved."""
    cables, touched = list(plan), 0
    for _ in range(chance.randint(1, 12)):
        ends = sorted(pairs(cables))
        end = chance.choice(ends)
        like = [other for other in ends if is_host(other[0]) == is_host(end[0])]
        switches = sorted({device for device, _ in ends if not is_host(device)})
        free = [
            (device, str(port))
            for device in switches
            for port in range(1, 45)
            if (device, str(port)) not in ends
        ]
        mistake = chance.choice(["swap", "swap", "ring", "move", "move", "pull", "add"])
        if mistake in ("swap", "ring"):
            ring = chance.sample(like, 2 if mistake == "swap" else min(4, len(like)))
            cables, touched = moved(cables, *zip(ring, [*ring[1:], ring[0]])), touched + len(ring)
        elif mistake == "move" and not is_host(end[0]):
            cables, touched = moved(cables, (end, chance.choice(free))), touched + 1
        elif mistake == "pull":
            cables, touched = [cable for cable in cables if end not in (cable[:2], cable[2:])], touched + 1
        elif mistake == "add":
            cables, touched = [*cables, sum(chance.sample(free, 2), ())], touched + 1
    return cables, touched


def repaired(built, cabling):
    """Does what the findings say, as a technician would: no cable is put into a port that is taken."""
    peers = pairs(built)
    for a, b in cabling.extra:
        assert peers.pop(a) == b and peers.pop(b) == a
    for repair in cabling.repairs:
        for moves in [[move] for move in repair.moves] if repair.shape == "shift" else [repair.moves]:
            for move in moves:
                assert peers.pop(move.from_) == move.other_end
            for move in moves:
                assert move.to not in peers
                peers[move.to], peers[move.other_end] = move.other_end, move.to
    for a, b in (*cabling.missing, *(cable for absent in cabling.absent for cable in absent.cables)):
        assert peers.setdefault(a, b) == b and peers.setdefault(b, a) == a
    return peers


@pytest.mark.parametrize("seeds", [range(first, first + 100) for first in (0, 100, 200, 300)], ids=str)
def test_the_moves_give_the_plan_back(seeds):
    for seed in seeds:
        chance = random.Random(seed)
        plan = fat_tree(*(chance.randint(*span) for span in ((4, 6), (2, 6), (2, 4), (1, 2), (1, 2))))
        built, touched = miscabled(plan, chance)
        cabling = compared(built, plan)
        assert repaired(built, cabling) == pairs(plan), seed
        assert sum(len(repair.moves) for repair in cabling.repairs) <= touched, seed


def test_a_fabric_as_planned_has_no_fault_and_no_limit():
    cabling = compared(PLAN)
    assert (faults(cabling), cabling.limits(), cabling.matched) == ([], [], len(PLAN))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (("leaf1", "1"), ("leaf1", "2")),
        (("gpu1", "mlx5_0"), ("gpu1", "mlx5_1")),
        (("spine2", "1"), ("spine2", "7")),
    ],
)
def test_crossed_cables_are_one_swap_where_their_ends_are_side_by_side(a, b):
    [repair] = faults(compared(swapped(PLAN, a, b)))
    assert (repair.shape, {move.from_ for move in repair.moves}) == ("swap", {a, b})


@pytest.mark.parametrize("by", [1, 2, 8])
def test_a_shifted_row_is_one_repair(by):
    row = [(("leaf2", str(port)), ("leaf2", str(port + by))) for port in range(1, 7)]
    [repair] = faults(compared(moved(PLAN, *row)))
    assert (repair.shape, {(move.to, move.from_) for move in repair.moves}) == ("shift", set(row))


def test_a_cable_that_is_wrong_at_both_ends_is_one_repair():
    [repair] = faults(
        compared(moved(PLAN, (("leaf1", "33"), ("leaf1", "50")), (("spine1", "1"), ("spine1", "51"))))
    )
    assert [move.to for move in repair.moves] == [("leaf1", "33"), ("spine1", "1")]


def test_two_hosts_with_each_others_cables_are_one_repair():
    built = swapped(
        swapped(PLAN, ("gpu1", "mlx5_0"), ("gpu2", "mlx5_0")), ("gpu1", "mlx5_1"), ("gpu2", "mlx5_1")
    )
    [repair] = faults(compared(built))
    assert (repair.shape, {move.to[0] for move in repair.moves}) == ("exchange", {"gpu1", "gpu2"})


@pytest.mark.parametrize(("device", "cables"), [("spine2", 8), ("leaf3", 12), ("gpu2", 2)])
def test_a_device_that_is_off_is_one_fault(device, cables):
    cabling = compared([cable for cable in PLAN if device not in cable])
    [absent] = faults(cabling)
    assert (absent.device, len(absent.cables), cabling.limits()) == (device, cables, [])


def test_hosts_behind_a_leaf_that_is_off_are_its_fault():
    [absent] = faults(compared([cable for cable in fat_tree() if "leaf2" not in cable], fat_tree()))
    assert (absent.device, absent.cut_off) == ("leaf2", ("gpu5", "gpu6", "gpu7", "gpu8"))
