"""Who talks to whom: a pattern's flows."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import RdmalabError
from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from ..model.ops import is_pulled, weights


class FlowEnds(NamedTuple):
    from_: Endpoint
    to: Endpoint
    queue_pairs: int
    flow_labels: tuple[int, ...] = ()


def involved_hosts(traffic: Sequence[Entry], hosts: Sequence[str]) -> tuple[str, ...]:
    """Those of `hosts` that the entries use, in their order."""
    used: set[str] = set()
    for entry in traffic:
        if entry.traits.pairing == "mesh":
            used.update(members(entry, hosts))
        else:
            used.update(end.host for ends in flow_ends(entry, hosts, 1) for end in (ends.from_, ends.to))
    return tuple(host for host in hosts if host in used)


def members(entry: Entry, hosts: Sequence[str]) -> tuple[str, ...]:
    """The hosts of a pattern that has no sides. A broadcast's root comes first."""
    if entry.traits.has_root:
        named = [host for side in sides(entry, hosts) for host in side]
    elif entry.from_ is None and entry.to is None:
        named = list(hosts)
    else:
        named = [*_among(entry.from_ or (), hosts), *_among(entry.to or (), hosts)]
    if len(set(named)) < 2:
        raise _too_few(entry, hosts)
    return tuple(dict.fromkeys(named))


def flow_ends(entry: Entry, hosts: Sequence[str], rail_count: int) -> list[FlowEnds]:
    """Each direction of each pair of endpoints that carries the entry's traffic."""
    listed = entry.traits.pairing == "listed"  # Only a flow that is written out may go from a port to itself.
    found = [ends for ends in _one_way(entry, hosts, rail_count) if listed or ends.from_ != ends.to]
    if entry.bidirectional:
        present = {ends[:2] for ends in found}
        found += [FlowEnds(b, a, count) for a, b, count, _ in found if (b, a) not in present]
    found = [
        ends for ends in found if any(weights(entry, (ends.to if is_pulled(entry) else ends.from_).host))
    ]
    if not found:
        raise _too_few(entry, hosts)
    return found


def _one_way(entry: Entry, hosts: Sequence[str], rail_count: int) -> Iterator[FlowEnds]:
    rails = entry.rails if entry.rails is not None else tuple(range(rail_count))
    rail_pairs = list(zip(rails, entry.to_rails or rails))
    if entry.traits.pairing != "listed":
        for from_, to in _host_pairs(entry, hosts):
            for rail, to_rail in rail_pairs:
                yield FlowEnds(Endpoint(from_, rail), Endpoint(to, to_rail), entry.queue_pairs)
    for flow in entry.flows:  # A burn-in adds some to its ring.
        if flow.from_ in hosts and flow.to in hosts:
            for rail, to_rail in rail_pairs if flow.rail is None else [(flow.rail, flow.rail)]:
                target = Endpoint(flow.to, to_rail if flow.to_rail is None else flow.to_rail)
                yield FlowEnds(
                    Endpoint(flow.from_, rail),
                    target,
                    flow.queue_pairs or entry.queue_pairs,
                    flow.flow_labels,
                )


def _host_pairs(entry: Entry, hosts: Sequence[str]) -> list[tuple[str, str]]:
    if entry.traits.pairing in ("ring", "mesh", "from_root"):
        team = members(entry, hosts)
        if entry.traits.pairing == "ring":
            return list(zip(team, team[1:] + team[:1]))
        return [(a, b) for a in (team[:1] if entry.traits.has_root else team) for b in team if a != b]
    if entry.traits.pairing == "one_to_one":
        return list(zip(*sides(entry, hosts)))
    teams = [_among(group, hosts) for group in entry.groups] or [list(hosts)]
    return [pair for team in teams for pair in itertools.product(*sides(entry, team))]


def sides(entry: Entry, hosts: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    if entry.from_ is None and entry.to is None:
        half = len(hosts) // 2
        return {
            "halves": (hosts[:half], hosts[half : 2 * half]),
            "first_receives": (hosts[1:], hosts[:1]),
            "first_sends": (hosts[:1], hosts[1:]),
            "everyone": (hosts, hosts),
        }[entry.traits.default_sides]
    senders, receivers = _among(entry.from_ or (), hosts), _among(entry.to or (), hosts)
    named = {*senders, *receivers}
    others = [host for host in hosts if host not in named]
    if not others and entry.traits.default_sides == "everyone":
        others = list(hosts)
    return others if entry.from_ is None else senders, others if entry.to is None else receivers


def _among(named: Sequence[str], hosts: Sequence[str]) -> list[str]:
    allowed = set(hosts)
    return [host for host in named if host in allowed]


def _too_few(entry: Entry, hosts: Sequence[str]) -> RdmalabError:
    shown = ", ".join(hosts[:6]) + (", ..." if len(hosts) > 6 else "")
    return RdmalabError(
        f"traffic entry '{entry.name}' ({entry.pattern}) has no flow among these hosts: {shown}. "
        "It needs a sender and a different receiver, so select more followers, or change `from` and `to`."
    )
