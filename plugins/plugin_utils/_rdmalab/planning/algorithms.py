"""Which way to run a collective: one table scores them by block size and team size."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..model.benchmark import Entry
from ..model.ops import max_bytes


class _Score(NamedTuple):
    algorithm: str
    score: int
    up_to_bytes: float = math.inf
    from_members: int = 2
    up_to_members: float = math.inf


# An algorithm scores its best row that fits. The bounds are reasoned, not measured on hardware.
_SCORES = (
    # One partner at a time keeps large blocks from converging on a receiver.
    _Score("pairwise", 20),
    _Score("all_at_once", 10),
    _Score("all_at_once", 30, up_to_bytes=32 << 10),
    _Score("all_at_once", 30, up_to_members=4),
    # Multicast sends a block once, but packet by packet, and each member copies it.
    _Score("tree", 20),
    _Score("multicast", 10),
    _Score("multicast", 30, up_to_bytes=256 << 10, from_members=3),
    _Score("multicast", 30, up_to_bytes=4 << 20, from_members=16),
    # Both move the same bytes. A ring stays within racks, and Bruck's algorithm has fewer rounds from 4 members up.
    _Score("ring", 20),
    _Score("bruck", 10),
    _Score("bruck", 30, up_to_bytes=32 << 10, from_members=4),
)


def ranked(entry: Entry, members: int) -> tuple[str, ...]:
    """The user's order, or else the table's."""
    size = max_bytes(entry)
    fitting = [
        row for row in _SCORES if size <= row.up_to_bytes and row.from_members <= members <= row.up_to_members
    ]

    def score(algorithm: str) -> int:
        return max(row.score for row in fitting if row.algorithm == algorithm)

    return entry.algorithm or tuple(sorted(entry.traits.algorithms, key=score, reverse=True))
