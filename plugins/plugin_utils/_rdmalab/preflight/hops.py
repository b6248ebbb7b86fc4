"""The paths to probe for a traffic entry: only ones that it may use, and a few for each of its ports."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from ..benchmark.flow_ends import flow_ends, involved_hosts, members
from ..model.benchmark import Entry, Placement
from ..model.fleet import Endpoint, Host
from ..model.ops import is_pulled
from ..model.port_names import port_of

Item = TypeVar("Item")
ProbedPath = tuple[Endpoint, Endpoint]  # In the direction of the payload.

_PEERS = 2  # With two, a bad port can be told from a bad path.


def ports_and_hops(
    entry: Entry, placement: Placement, fleet: Mapping[str, Host]
) -> tuple[list[Endpoint], list[ProbedPath]]:
    """The ports that the entry uses, and hops between those that work. RdmalabError if it has no flow."""
    # As in planning, hosts that the entry leaves idle add no rail.
    used = placement.hosts if placement.count is not None else involved_hosts([entry], placement.hosts)
    rail_count = max((len(fleet[host].ports) for host in used if host in fleet), default=0)
    if placement.count is None and entry.traits.pairing != "mesh":
        hops = _flow_hops(entry, placement.hosts, fleet, rail_count)
        ports = [end for hop in hops for end in hop if end.host in fleet]
    else:
        # Any two of these may meet.
        anyone = placement.count is not None or entry.traits.is_scan
        hosts = [
            host for host in (placement.hosts if anyone else members(entry, placement.hosts)) if host in fleet
        ]
        rails = _rail_pairs(entry, rail_count)
        ports = [Endpoint(host, rail) for host in hosts for pair in rails for rail in pair]
        hops = [hop for pair in rails for hop in _ring(entry, hosts, pair, fleet)]
    working = dict.fromkeys(hop for hop in hops if all(_works(end, fleet) for end in hop))
    return list(dict.fromkeys(ports)), list(working)


def _works(end: Endpoint, fleet: Mapping[str, Host]) -> bool:
    port = port_of(fleet, end)
    return port is not None and not port.problem


def _rail_pairs(entry: Entry, rail_count: int) -> list[tuple[int, int]]:
    rails = entry.rails if entry.rails is not None else range(max(1, rail_count))
    return list(zip(rails, entry.to_rails or rails))


def _flow_hops(
    entry: Entry, hosts: Sequence[str], fleet: Mapping[str, Host], rail_count: int
) -> list[ProbedPath]:
    if entry.traits.pairing == "listed":
        hops = [(ends.from_, ends.to) for ends in flow_ends(entry, hosts, max(1, rail_count))]
    else:
        # Hosts pair up alike on every rail. Two different rails keep a host's flow to itself in the list.
        one_rail = dataclasses.replace(entry, rails=(0,), to_rails=(1,), bidirectional=False)
        pairs = _thinned([(ends.from_.host, ends.to.host) for ends in flow_ends(one_rail, hosts, 1)], fleet)
        rails = _rail_pairs(entry, rail_count)
        hops = [
            (Endpoint(a, near), Endpoint(b, far))
            for near, far in rails
            for a, b in pairs
            if (a, near) != (b, far)
        ]
    reads = any(op.op == "read" for op in entry.ops) and not is_pulled(entry)
    if reads or entry.bidirectional or entry.traits.is_round_trip:
        hops += [(b, a) for a, b in hops]
    return hops


def _thinned(pairs: Sequence[tuple[str, str]], fleet: Mapping[str, Host]) -> list[tuple[str, str]]:
    """Enough pairs to give each sender and each receiver its peers, spread so that no host gets them all."""
    place = {
        host: number for number, host in enumerate(dict.fromkeys(host for pair in pairs for host in pair))
    }
    senders: Counter[str] = Counter()
    receivers: Counter[str] = Counter()
    kept = []
    for a, b in sorted(pairs, key=lambda pair: (place[pair[1]] - place[pair[0]] - 1) % len(place)):
        if min(senders[a], receivers[b]) < _PEERS:
            kept.append((a, b))
            if a != b and a in fleet and b in fleet:
                senders[a] += 1
                receivers[b] += 1
    return kept


def _ring(
    entry: Entry, hosts: Sequence[str], rails: tuple[int, int], fleet: Mapping[str, Host]
) -> Iterator[ProbedPath]:
    """Each host sends to the next one that the entry's scope allows."""
    scope = entry.scope if entry.traits.is_scan else "all"
    racks: dict[str | None, list[str]] = {}
    for host in hosts:
        if all(_works(Endpoint(host, rail), fleet) for rail in rails):
            racks.setdefault(None if scope == "all" else fleet[host].rack, []).append(host)
    groups = list(racks.values())
    pairs: Iterable[tuple[str, str]]
    if scope == "across_racks":
        pairs = [
            (ours[place % len(ours)], theirs[place % len(theirs)])
            for ours, theirs in _neighbours(groups)
            for place in range(max(len(ours), len(theirs)))
        ]
    else:
        pairs = [pair for group in groups for pair in _neighbours(group)]
    return ((Endpoint(a, rails[0]), Endpoint(b, rails[1])) for a, b in pairs)


def _neighbours(items: list[Item]) -> list[tuple[Item, Item]]:
    return list(zip(items, items[1:] + items[:1])) if len(items) > 1 else []
