"""`probe_share`: which hosts run the probes, and which run the load.

Hosts of one rack, and neighbours in the inventory, tend to share a switch. So the hosts are put in that order,
and every role takes hosts at even steps along it. Each switch then has both probes and load, and a flow joins
hosts that are far apart. Nothing is random, so that two runs can be compared.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence

from ..errors import RdmalabError
from ..model.benchmark import Entry
from ..text import listed
from .flow_ends import sides

DEFAULT_LOAD_GROUP = 16
_LEAST_PROBE_HOSTS = 2
_LEAST_LOAD_HOSTS = 3  # An incast needs two sources and a sink.


def share_hosts(
    traffic: Sequence[Entry],
    probes: Collection[str],
    hosts: Sequence[str],
    racks: Mapping[str, str | None],
    percent: float,
    load_group: int,
) -> list[Entry]:
    """Return the entries, each with its hosts."""
    for entry in traffic:
        if entry.from_ or entry.to or entry.flows:
            raise RdmalabError(
                f"chooses the hosts of every entry, but {entry.name!r} names its own. Remove its `from`, `to` "
                "or `flows`, or set probe_share=null and name the hosts of every entry"
            )
    probing, loading = _split(_rack_by_rack(hosts, racks), percent)
    loads = [entry.name for entry in traffic if entry.name not in probes]
    enough = len(loading) >= _LEAST_LOAD_HOSTS * len(loads)
    own = {name: loading[turn :: len(loads)] if enough else loading for turn, name in enumerate(loads)}
    return [
        _placed(entry, [probing] if entry.name in probes else _groups(entry, own[entry.name], load_group))
        for entry in traffic
    ]


def _rack_by_rack(hosts: Sequence[str], racks: Mapping[str, str | None]) -> list[str]:
    by_rack: dict[str | None, list[str]] = {}
    for host in hosts:
        by_rack.setdefault(racks.get(host), []).append(host)
    return [host for rack in by_rack.values() for host in rack]


def _split(hosts: Sequence[str], percent: float) -> tuple[list[str], list[str]]:
    least = _LEAST_PROBE_HOSTS + _LEAST_LOAD_HOSTS
    if len(hosts) < least:
        raise RdmalabError(
            f"needs at least {least} hosts, {_LEAST_PROBE_HOSTS} for the probes and {_LEAST_LOAD_HOSTS} for the "
            f"load, and has only {listed(hosts)}. Select more hosts, or run the benchmark probe_under_load, "
            "whose probe shares its hosts with the load"
        )
    pairs = min(round(len(hosts) * percent / 200), (len(hosts) - _LEAST_LOAD_HOSTS) // 2)
    count = max(2 * pairs, _LEAST_PROBE_HOSTS)
    places = {turn * len(hosts) // count for turn in range(count)}
    return [hosts[at] for at in sorted(places)], [host for at, host in enumerate(hosts) if at not in places]


def _groups(entry: Entry, hosts: list[str], most: int) -> list[list[str]]:
    """Without groups, a large fleet would have one sink, or more queue pairs than a run can hold."""
    if entry.traits.pairing != "each_to_each" or entry.burst is not None:
        return [hosts]
    count = math.ceil(len(hosts) / most)
    groups = [hosts[turn::count] for turn in range(count)]
    # A group's first host is its sink, so each group starts at another part of the fleet.
    starts = [turn * len(group) // count for turn, group in enumerate(groups)]
    return [group[start:] + group[:start] for group, start in zip(groups, starts)]


def _placed(entry: Entry, groups: Sequence[Sequence[str]]) -> Entry:
    if entry.traits.pairing in ("ring", "mesh"):
        return dataclasses.replace(entry, from_=tuple(groups[0]))
    both = [sides(entry, group) for group in groups]
    return dataclasses.replace(
        entry,
        from_=tuple(host for senders, _ in both for host in senders),
        to=tuple(host for _, receivers in both for host in receivers),
        groups=tuple(map(tuple, groups)) if len(groups) > 1 else (),
    )
