"""Who is which member of a collective, and which members exchange blocks."""

from __future__ import annotations

from collections.abc import Sequence

from ..benchmark.flow_ends import FlowEnds, members
from ..benchmark.units import format_size
from ..errors import RdmalabError
from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from ..model.ops import max_bytes
from .algorithms import ranked
from .reach import Reach
from .schedules import hops_of

_LONGEST_MESSAGE_BYTES = 1 << 30  # What common devices carry at most.


def hop_ends(entry: Entry, hosts: Sequence[str], reach: Reach, rail_count: int) -> list[FlowEnds]:
    """A flow for each hop of the entry's algorithm, in the order of the senders' ranks.

    Ranks follow the racks, so that a ring enters and leaves each rack once.
    """
    racks: dict[str | None, list[str]] = {}
    for host in members(entry, hosts):
        racks.setdefault(reach.rack(host), []).append(host)
    team = [host for rack in racks.values() for host in rack]
    algorithm = ranked(entry, len(team))[0]
    longest_bytes = max_bytes(entry) * (len(team) // 2)
    if algorithm == "bruck" and len(team) > 3 and longest_bytes > _LONGEST_MESSAGE_BYTES:
        raise RdmalabError(
            f"traffic entry '{entry.name}' would send messages of up to {format_size(longest_bytes)} with "
            f"`bruck`, and the limit is {format_size(_LONGEST_MESSAGE_BYTES)}. Use `ring`, or lower the size."
        )
    return [
        FlowEnds(Endpoint(host, rail), Endpoint(team[hop.peer], rail), 1)
        for rank, host in enumerate(team)
        for hop in hops_of(entry.pattern, algorithm, rank, len(team))
        for rail in (entry.rails if entry.rails is not None else range(rail_count))
    ]


def blocks_between(entry: Entry, member_count: int) -> dict[tuple[int, int], int]:
    """How many blocks one iteration of a resolved entry sends from rank to rank."""
    return {
        (rank, hop.peer): hop.blocks
        for rank in range(member_count)
        for hop in hops_of(entry.pattern, entry.algorithm[0], rank, member_count)
    }
