"""Who is which member of a collective, and which members exchange blocks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence

from ..benchmark.flow_ends import FlowEnds, members
from ..benchmark.units import format_size
from ..errors import RdmalabError
from ..fabric.attachment import attach
from ..model.benchmark import Entry
from ..model.fleet import Endpoint, Host
from ..model.ops import max_bytes
from ..model.plan import Leaves
from ..model.topology import Topology
from .algorithms import ranked
from .reach import Reach
from .schedules import hops_of

_LONGEST_MESSAGE_BYTES = 1 << 30  # What common devices carry at most.


def leaves_for(traffic: Sequence[Entry], fleet: Mapping[str, Host], topology: Topology | None) -> Leaves:
    """Empty unless an entry will use it, since the journal stores it with each trial."""
    if topology is None or not any(entry.traits.relays for entry in traffic):
        return {}
    switches = {end: cable.switch_end.switch for end, cable in attach(topology.host_cables, fleet).items()}
    return {
        name: tuple(switches.get(Endpoint(name, rail)) for rail in range(len(host.ports)))
        for name, host in fleet.items()
    }


def hop_ends(entry: Entry, hosts: Sequence[str], reach: Reach, rail_count: int) -> list[FlowEnds]:
    """A flow for each hop of the entry's algorithm, in the order of the senders' ranks."""
    team = members(entry, hosts)
    algorithm = ranked(entry, len(team))[0]
    longest_bytes = max_bytes(entry) * (len(team) // 2)
    if algorithm == "bruck" and len(team) > 3 and longest_bytes > _LONGEST_MESSAGE_BYTES:
        raise RdmalabError(
            f"traffic entry '{entry.name}' would send messages of up to {format_size(longest_bytes)} with "
            f"`bruck`, and the limit is {format_size(_LONGEST_MESSAGE_BYTES)}. Use `ring`, or lower the size."
        )
    rails = entry.rails if entry.rails is not None else range(rail_count)
    orders = [_in_rank_order([Endpoint(host, rail) for host in team], reach) for rail in rails]
    return [
        FlowEnds(order[rank], order[hop.peer], 1)
        for rank in range(len(team))
        for hop in hops_of(entry.pattern, algorithm, rank, len(team))
        for order in orders
    ]


def _in_rank_order(ends: Sequence[Endpoint], reach: Reach) -> list[Endpoint]:
    """So that a ring enters and leaves each leaf once, or each rack where the leaf is not known."""
    by_rack = _gathered(ends, lambda end: reach.rack(end.host))
    return _gathered(by_rack, lambda end: reach.leaf(end) or (reach.rack(end.host),))


def _gathered(ends: Sequence[Endpoint], group_of: Callable[[Endpoint], Hashable]) -> list[Endpoint]:
    """Each group together, at the place of its first member."""
    groups: dict[Hashable, list[Endpoint]] = {}
    for end in ends:
        groups.setdefault(group_of(end), []).append(end)
    return [end for group in groups.values() for end in group]


def blocks_between(entry: Entry, member_count: int) -> dict[tuple[int, int], int]:
    """How many blocks one iteration of a resolved entry sends from rank to rank."""
    return {
        (rank, hop.peer): hop.blocks
        for rank in range(member_count)
        for hop in hops_of(entry.pattern, entry.algorithm[0], rank, member_count)
    }
