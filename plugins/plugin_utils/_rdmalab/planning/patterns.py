"""Who talks to whom: a pattern's flows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..benchmark.model import Entry
from ..errors import RdmalabError
from .fleet import Endpoint
from .ops import is_pulled, weights


class Link(NamedTuple):
    from_: Endpoint
    to: Endpoint
    queue_pairs: int


def involved_hosts(traffic: Sequence[Entry], hosts: Sequence[str]) -> tuple[str, ...]:
    """Those of `hosts` that the entries use, in their order."""
    used: set[str] = set()
    for entry in traffic:
        if entry.pattern in ("scan", "alltoall"):
            used.update(members(entry, hosts))
        else:
            used.update(end.host for link in links(entry, hosts, 1) for end in (link.from_, link.to))
    return tuple(host for host in hosts if host in used)


def members(entry: Entry, hosts: Sequence[str]) -> tuple[str, ...]:
    """The hosts of a pattern that has no sides. A broadcast's root comes first."""
    if entry.pattern == "broadcast":
        named = [host for side in _sides(entry, hosts) for host in side]
    elif entry.from_ is None and entry.to is None:
        named = list(hosts)
    else:
        named = [*_among(entry.from_ or (), hosts), *_among(entry.to or (), hosts)]
    if len(set(named)) < 2:
        raise _too_few(entry, hosts)
    return tuple(dict.fromkeys(named))


def links(entry: Entry, hosts: Sequence[str], rail_count: int) -> list[Link]:
    """Each direction of each pair of endpoints that carries the entry's traffic."""
    found = [link for link in _one_way(entry, hosts, rail_count) if link.from_ != link.to]
    if entry.bidirectional:
        present = {link[:2] for link in found}
        found += [Link(b, a, count) for a, b, count in found if (b, a) not in present]
    found = [
        link for link in found if any(weights(entry, (link.to if is_pulled(entry) else link.from_).host))
    ]
    if not found:
        raise _too_few(entry, hosts)
    return found


def _one_way(entry: Entry, hosts: Sequence[str], rail_count: int) -> Iterator[Link]:
    rails = entry.rails if entry.rails is not None else tuple(range(rail_count))
    rail_pairs = list(zip(rails, entry.to_rails or rails))
    if entry.pattern != "explicit":
        for from_, to in _host_pairs(entry, hosts):
            for rail, to_rail in rail_pairs:
                yield Link(Endpoint(from_, rail), Endpoint(to, to_rail), entry.queue_pairs)
        return
    for flow in entry.flows:
        if flow.from_ in hosts and flow.to in hosts:
            for rail, to_rail in rail_pairs if flow.rail is None else [(flow.rail, flow.rail)]:
                target = Endpoint(flow.to, to_rail if flow.to_rail is None else flow.to_rail)
                yield Link(Endpoint(flow.from_, rail), target, flow.queue_pairs or entry.queue_pairs)


def _host_pairs(entry: Entry, hosts: Sequence[str]) -> list[tuple[str, str]]:
    if entry.pattern in ("ring", "alltoall", "broadcast"):
        team = members(entry, hosts)
        if entry.pattern == "ring":
            return list(zip(team, team[1:] + team[:1]))
        return [(a, b) for a in (team[:1] if entry.pattern == "broadcast" else team) for b in team if a != b]
    senders, receivers = _sides(entry, hosts)
    if entry.pattern in ("pairs", "pingpong"):
        return list(zip(senders, receivers))
    return [(a, b) for a in senders for b in receivers]


def _sides(entry: Entry, hosts: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    if entry.from_ is None and entry.to is None:
        half = len(hosts) // 2
        return {
            "incast": (hosts[1:], hosts[:1]),
            "outcast": (hosts[:1], hosts[1:]),
            "broadcast": (hosts[:1], hosts[1:]),
            "uniform_random": (hosts, hosts),
        }.get(entry.pattern, (hosts[:half], hosts[half : 2 * half]))
    senders, receivers = _among(entry.from_ or (), hosts), _among(entry.to or (), hosts)
    named = {*senders, *receivers}
    others = [host for host in hosts if host not in named]
    if not others and entry.pattern == "uniform_random":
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
