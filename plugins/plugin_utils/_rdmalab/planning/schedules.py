"""Each collective algorithm, as the steps that one member takes in one iteration.

The engine plays these steps and knows no algorithm, so a new one is a function here and a row in `ALGORITHMS`.

A member's memory is a row of slots, each one block long. `send` writes some of its slots into a peer's. It does
not wait, so those slots must stay as they are until the peer has them. `receive` waits for the peer's next send.

Allreduce, allgather and reduce_scatter work on a vector with one block for each member. A member keeps that
vector rotated so that its own block comes first: slot i holds block (rank + i) % members. Then every range
that is sent is contiguous, for any number of members. Blocks to be added land in the slots after the vector.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from ..model.patterns import Pattern


class ScheduleStep(NamedTuple):
    # send       write `blocks` slots from our `source` to the peer's `target`
    # receive    wait for the peer's next send
    # confirm    wait until the peer has acknowledged all our sends
    # add        add `blocks` slots from `source` to those at `target`. Only `validate` does this.
    # multicast  the root sends slot 0 to the group, and the others wait for it
    action: Literal["send", "receive", "confirm", "add", "multicast"]
    peer: int
    source: int = 0
    target: int = 0
    blocks: int = 1


class Content(NamedTuple):
    """What one slot holds: the sum of some members' values for one block."""

    slot: int
    block: int
    ranks: range


class Schedule(NamedTuple):
    inputs: Sequence[Content]
    steps: Sequence[ScheduleStep]
    outputs: Sequence[Content]


class Hop(NamedTuple):
    """What a member sends to one peer in one iteration."""

    peer: int
    messages: int
    blocks: int
    sharing: int  # The most peers that it sends to, with this one, before it waits for anything.


class Algorithm(NamedTuple):
    steps: Callable[[int, int], Iterator[ScheduleStep]]  # From the rank and the number of members.
    rounds: Callable[[int], int]  # The longest chain of messages in which each waits for the one before.


def _pairwise(rank: int, members: int) -> Iterator[ScheduleStep]:
    for distance in range(1, members):
        yield _send_own_block(rank, members, distance)
        yield from _finish_exchange(rank, members, distance)


def _all_at_once(rank: int, members: int) -> Iterator[ScheduleStep]:
    for distance in range(1, members):
        yield _send_own_block(rank, members, distance)
    for distance in range(1, members):
        yield from _finish_exchange(rank, members, distance)


def _send_own_block(rank: int, members: int, distance: int) -> ScheduleStep:
    peer = (rank + distance) % members
    return ScheduleStep("send", peer, peer, members + rank)


def _finish_exchange(rank: int, members: int, distance: int) -> Iterator[ScheduleStep]:
    yield ScheduleStep("receive", (rank - distance) % members)
    yield ScheduleStep("confirm", (rank + distance) % members)


def _tree(rank: int, members: int) -> Iterator[ScheduleStep]:
    """A binomial tree: a rank's parent is that rank without its highest bit. The largest subtree goes first."""
    if rank:
        yield ScheduleStep("receive", rank ^ (1 << (rank.bit_length() - 1)))
    yield from (ScheduleStep("send", rank + bit) for bit in _distances(members - rank) if bit > rank)


def _multicast(_rank: int, _members: int) -> Iterator[ScheduleStep]:
    yield ScheduleStep("multicast", 0)


def _ring_reduce(rank: int, members: int) -> Iterator[ScheduleStep]:
    """Each block goes once round the ring, gains every member's value, and ends at its owner."""
    before, after = (rank - 1) % members, (rank + 1) % members
    for slot in reversed(range(members - 1)):
        yield ScheduleStep("send", after, slot + 1, members + slot)
        yield ScheduleStep("receive", before)
        yield ScheduleStep("add", before, members + slot, slot)


def _ring_gather(rank: int, members: int) -> Iterator[ScheduleStep]:
    for slot in reversed(range(1, members)):
        yield ScheduleStep("send", (rank + 1) % members, (slot + 1) % members, slot)
        yield ScheduleStep("receive", (rank - 1) % members)


def _bruck_gather(rank: int, members: int) -> Iterator[ScheduleStep]:
    """Each round doubles what a member has. The last brings only what is still missing."""
    for distance in _distances(members):
        yield ScheduleStep(
            "send", (rank - distance) % members, 0, distance, min(distance, members - distance)
        )
        yield ScheduleStep("receive", (rank + distance) % members)


def _bruck_reduce(rank: int, members: int) -> Iterator[ScheduleStep]:
    """`_bruck_gather` backwards: each round halves what a member is still responsible for."""
    for distance in reversed(_distances(members)):
        blocks, landing = min(distance, members - distance), members + distance - 1
        yield ScheduleStep("send", (rank + distance) % members, distance, landing, blocks)
        yield ScheduleStep("receive", (rank - distance) % members)
        yield ScheduleStep("add", (rank - distance) % members, landing, 0, blocks)


def _distances(members: int) -> list[int]:
    """The powers of two below `members`."""
    return [1 << power for power in range(_doublings(members))]


def _doublings(members: int) -> int:
    return (members - 1).bit_length()


def _others(members: int) -> int:
    return members - 1


def _in_turn(
    rounds: Callable[[int], int], *phases: Callable[[int, int], Iterator[ScheduleStep]]
) -> Algorithm:
    """These phases, each of that many rounds, and then a wait until all that was sent has been delivered."""

    def steps(rank: int, members: int) -> Iterator[ScheduleStep]:
        taken = [step for phase in phases for step in phase(rank, members)]
        yield from taken
        receivers = dict.fromkeys(step.peer for step in taken if step.action == "send")
        yield from (ScheduleStep("confirm", peer) for peer in receivers)

    return Algorithm(steps, lambda members: len(phases) * rounds(members))


ALGORITHMS: dict[tuple[Pattern, str], Algorithm] = {
    ("alltoall", "pairwise"): Algorithm(_pairwise, _others),
    ("alltoall", "all_at_once"): Algorithm(_all_at_once, _others),  # They queue on the member's one link.
    ("broadcast", "tree"): Algorithm(_tree, _doublings),
    ("broadcast", "multicast"): Algorithm(_multicast, lambda _: 1),
    ("allgather", "ring"): _in_turn(_others, _ring_gather),
    ("allgather", "bruck"): _in_turn(_doublings, _bruck_gather),
    ("reduce_scatter", "ring"): _in_turn(_others, _ring_reduce),
    ("reduce_scatter", "bruck"): _in_turn(_doublings, _bruck_reduce),
    ("allreduce", "ring"): _in_turn(_others, _ring_reduce, _ring_gather),
    ("allreduce", "bruck"): _in_turn(_doublings, _bruck_reduce, _bruck_gather),
}


def schedule_of(pattern: Pattern, algorithm: str, rank: int, members: int) -> Schedule:
    inputs, outputs = _contents(pattern, rank, members)
    return Schedule(inputs, tuple(ALGORITHMS[pattern, algorithm].steps(rank, members)), outputs)


def slots_used(pattern: Pattern, algorithm: str, members: int) -> int:
    """Every member has this many. Rank 0 sends to the last slot of any, or has an input or output there."""
    inputs, steps, outputs = schedule_of(pattern, algorithm, 0, members)
    ends = [step.target + step.blocks for step in steps] + [one.slot + 1 for one in (*inputs, *outputs)]
    return max(ends)


@functools.lru_cache(maxsize=1024)  # Each rail and each point of a sweep asks again.
def hops_of(pattern: Pattern, algorithm: str, rank: int, members: int) -> tuple[Hop, ...]:
    messages: Counter[int] = Counter()
    blocks: Counter[int] = Counter()
    batches: list[set[int]] = [set()]
    for step in ALGORITHMS[pattern, algorithm].steps(rank, members):
        if step.action == "send":
            messages[step.peer] += 1
            blocks[step.peer] += step.blocks
            batches[-1].add(step.peer)
        elif batches[-1]:
            batches.append(set())
    sharing = {peer: len(batch) for batch in sorted(batches, key=len) for peer in batch}
    return tuple(Hop(peer, messages[peer], blocks[peer], sharing[peer]) for peer in messages)


def _contents(pattern: Pattern, rank: int, members: int) -> tuple[list[Content], list[Content]]:
    """What a member starts with and what it must end with. This defines the collective."""
    everyone = range(members)
    vector = [(slot, (rank + slot) % members) for slot in everyone]
    if pattern == "broadcast":
        block = [Content(0, 0, _only(0))]
        return ([], block) if rank else (block, [])
    if pattern == "alltoall":
        peers = [peer for peer in everyone if peer != rank]
        return (
            [Content(peer, peer, _only(rank)) for peer in peers],
            [Content(members + peer, rank, _only(peer)) for peer in peers],
        )
    if pattern == "allgather":
        gathered = [Content(slot, block, _only(block)) for slot, block in vector]
        return gathered[:1], gathered[1:]
    sums = [Content(slot, block, everyone) for slot, block in vector]
    return [one._replace(ranks=_only(rank)) for one in sums], sums if pattern == "allreduce" else sums[:1]


def _only(rank: int) -> range:
    return range(rank, rank + 1)
