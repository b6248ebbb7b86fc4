"""Plays each schedule on paper, with messages that are delivered as late or as early as a network may."""

import random
from collections import Counter, defaultdict, deque

import pytest
from _rdmalab.model.patterns import TRAITS
from _rdmalab.planning.schedules import ALGORITHMS, hops_of, schedule_of, slots_used

POINT_TO_POINT = [key for key in ALGORITHMS if key[1] != "multicast"]


def value_of(content):
    return Counter((content.block, rank) for rank in content.ranks)


def play(schedules, slots, chance):
    """Each member's slots at the end. A message is read from its sender's slots only when it is delivered."""
    memory = [[None] * slots for _ in schedules]
    for row, schedule in zip(memory, schedules):
        for content in schedule.inputs:
            row[content.slot] = value_of(content)
    left = [deque(schedule.steps) for schedule in schedules]
    on_the_way, arrived = defaultdict(deque), Counter()

    def can_take(rank, step):
        waits = {"receive": not arrived[step.peer, rank], "confirm": on_the_way[rank, step.peer]}
        return not waits.get(step.action)

    while moves := [
        *((rank, None) for rank, steps in enumerate(left) if steps and can_take(rank, steps[0])),
        *(hop for hop, queue in on_the_way.items() if queue),
    ]:
        rank, peer = chance.choice(moves)
        step = left[rank].popleft() if peer is None else on_the_way[rank, peer].popleft()
        places = [(step.source + at, step.target + at) for at in range(step.blocks)]
        if peer is not None:
            arrived[rank, peer] += 1
            for source, target in places:
                memory[peer][target] = memory[rank][source]
        elif step.action == "send":
            on_the_way[rank, step.peer].append(step)
        elif step.action == "receive":
            arrived[step.peer, rank] -= 1
        elif step.action == "add":
            for source, target in places:
                memory[rank][target] = memory[rank][target] + memory[rank][source]
    assert not any(left), "a member waits for ever"
    assert not any(arrived.values()), "a message was not waited for"
    return memory


def wanted_terms(pattern, rank, members):
    """The (block, giver) terms that a member must end with, by the collective's usual definition."""
    everyone = range(members)
    others = [other for other in everyone if other != rank]
    return {
        "broadcast": [(0, 0)] if rank else [],
        "alltoall": [(rank, other) for other in others],
        "allgather": [(other, other) for other in others],
        "reduce_scatter": [(rank, giver) for giver in everyone],
        "allreduce": [(block, giver) for block in everyone for giver in everyone],
    }[pattern]


@pytest.mark.parametrize(("pattern", "algorithm"), POINT_TO_POINT)
def test_every_member_ends_with_the_right_blocks_in_any_order_of_delivery(pattern, algorithm):
    chance = random.Random(1)
    for members in [*range(2, 10), *range(2, 10), 13, 16, 17]:
        schedules = [schedule_of(pattern, algorithm, rank, members) for rank in range(members)]
        memory = play(schedules, slots_used(pattern, algorithm, members), chance)
        for rank, (row, schedule) in enumerate(zip(memory, schedules)):
            held = [row[content.slot] for content in schedule.outputs]
            assert held == [value_of(content) for content in schedule.outputs]
            assert sum(held, Counter()) == Counter(wanted_terms(pattern, rank, members))


@pytest.mark.parametrize(("pattern", "algorithm"), [key for key in ALGORITHMS if key[0] != "broadcast"])
def test_bus_bandwidth_counts_what_a_member_really_sends(pattern, algorithm):
    for members in range(2, 40):
        hops = hops_of(pattern, algorithm, 1, members)
        assert sum(hop.blocks for hop in hops) == TRAITS[pattern].bus_blocks(members)
        assert sum(hop.messages for hop in hops) == ALGORITHMS[pattern, algorithm].rounds(members)


def test_bruck_takes_a_logarithm_of_rounds():
    assert [ALGORITHMS["allgather", "bruck"].rounds(members) for members in (2, 5, 8, 1000)] == [1, 3, 3, 10]


def test_every_algorithm_that_a_pattern_offers_has_a_schedule():
    assert set(ALGORITHMS) == {(name, one) for name, traits in TRAITS.items() for one in traits.algorithms}
