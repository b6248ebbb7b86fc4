"""Each traffic pattern, described once. The rest of the program asks for a trait, and never for a name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Literal

Pattern = Literal[
    "pairs", "explicit", "pingpong", "incast", "outcast", "ring", "uniform_random", "scan", "alltoall", "broadcast",
    "allreduce", "allgather", "reduce_scatter",
]  # fmt: skip


@dataclass(frozen=True)
class Traits:
    # Which hosts talk:
    #   listed        the entry's `flows`
    #   one_to_one    the n-th sender with the n-th receiver
    #   each_to_each  every sender with every receiver
    #   ring          each member with the next
    #   mesh          every member with every other
    #   from_root     the first member with every other
    pairing: Literal["listed", "one_to_one", "each_to_each", "ring", "mesh", "from_root"]
    # Who sends and who receives, when the entry has neither `from` nor `to`.
    default_sides: Literal["halves", "first_receives", "first_sends", "everyone"] = "halves"
    # How the traffic runs:
    #   stream      each sender keeps a window of operations in flight, or follows a rate
    #   round_trip  each message is answered before the next is sent
    #   collective  the members take the steps of an algorithm together
    #   scan        pairs take turns, each as a stream in a trial of its own
    style: Literal["stream", "round_trip", "collective", "scan"] = "stream"
    converges: bool = False  # The payload goes to sinks, which post any READs. It has bursts and fairness.
    picks_at_random: bool = False  # Each operation goes to a receiver that is drawn at random.

    # Collectives only. The two functions take the number of members, and give the blocks that one iteration
    # counts for in nccl-tests' algorithm bandwidth and bus bandwidth.
    algorithms: tuple[str, ...] = ()
    algorithm_blocks: Callable[[int], float] = lambda _: 1
    bus_blocks: Callable[[int], float] = lambda _: 1
    # Members pass on each other's blocks, so the flows are the hops of the algorithm, and not the whole mesh.
    relays: bool = False

    # What an entry gets when it does not say.
    default_op: Literal["write", "send"] = "write"
    default_size_bytes: int = 65536
    default_duration_s: float = 2.0
    default_warmup_s: float = 0.5

    @property
    def is_scan(self) -> bool:
        return self.style == "scan"

    @property
    def is_collective(self) -> bool:
        return self.style == "collective"

    @property
    def is_round_trip(self) -> bool:
        return self.style == "round_trip"

    @property
    def has_root(self) -> bool:
        return self.pairing == "from_root"


def _relaying(passes: int) -> Traits:
    """A collective on a vector of one block for each member, which crosses every link `passes` times."""
    return Traits(
        "mesh",
        style="collective",
        algorithms=("ring", "bruck"),
        algorithm_blocks=lambda members: members,
        bus_blocks=lambda members: passes * (members - 1),
        relays=True,
    )


TRAITS: dict[Pattern, Traits] = {
    "pairs": Traits("one_to_one"),
    "explicit": Traits("listed"),
    "pingpong": Traits("one_to_one", style="round_trip", default_op="send", default_size_bytes=8),
    "incast": Traits("each_to_each", "first_receives", converges=True),
    "outcast": Traits("each_to_each", "first_sends"),
    "ring": Traits("ring"),
    "uniform_random": Traits("each_to_each", "everyone", picks_at_random=True),
    "scan": Traits("mesh", style="scan", default_duration_s=1.0, default_warmup_s=0.2),
    "alltoall": Traits(
        "mesh",
        style="collective",
        algorithms=("pairwise", "all_at_once"),
        algorithm_blocks=lambda members: members,
        bus_blocks=lambda members: members - 1,
    ),
    "broadcast": Traits("from_root", "first_sends", style="collective", algorithms=("multicast", "tree")),
    "allreduce": _relaying(passes=2),
    "allgather": _relaying(passes=1),
    "reduce_scatter": _relaying(passes=1),
}


def patterns_where(holds: Callable[[Traits], bool]) -> tuple[Pattern, ...]:
    return tuple(pattern for pattern, traits in TRAITS.items() if holds(traits))
