"""Lays a burn-in's ring over the fabric, so that it loads the links between switches as well as the ports.

Neighbours in the ring are on different leaves, and in different pods where there are any. That loads every uplink
where packets are spread or hashed. Flows are added for the links that it would still leave idle.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from ..fabric.bundles import Bundle, bundles_above
from ..fabric.routes import Fabric
from ..model.benchmark import Entry, ExplicitFlow
from ..model.fleet import Endpoint, Host
from ..model.plan import Trial
from ..model.topology import Link, Topology

_MOST_ON_ONE_LEAF = 16  # With no racks and no topology, so many hosts are taken to share a leaf.
_QUEUE_PAIRS_FOR_HASHING = 8  # On a leaf of 32 ports, an uplink then stays idle once in nine million times.
_MOST_ADDED_AT_A_PORT = 4  # Each flow takes a core.
_CHOICES = 16

_Above = Mapping[Endpoint, Sequence[Bundle]]


def over_the_fabric(trial: Trial, fleet: Mapping[str, Host], topology: Topology | None) -> Trial:
    """A ring whose members the user has listed keeps its order."""
    present = {name: fleet[name] for name in trial.hosts if name in fleet}
    fabric = Fabric(topology, present) if topology and trial.transport == "verbs" else None
    traffic = (
        _laid_out(entry, trial.hosts, present, fabric)
        if entry.traits.pairing == "ring" and entry.from_ is None and entry.to is None
        else entry
        for entry in trial.traffic
    )
    return replace(trial, traffic=tuple(traffic))


def _laid_out(entry: Entry, hosts: Sequence[str], fleet: Mapping[str, Host], fabric: Fabric | None) -> Entry:
    ends = [
        Endpoint(name, rail)
        for name, host in fleet.items()
        for rail, port in enumerate(host.ports)
        if not port.problem and (entry.rails is None or rail in entry.rails)
    ]
    above = bundles_above(fabric, ends) if fabric else {}
    ring = _ring(hosts, fleet, above)
    entry = entry if ring == list(hosts) else replace(entry, from_=tuple(ring))
    if not (fabric and fabric.links) or entry.to_rails:
        return entry
    hops = [
        (Endpoint(a, rail), Endpoint(b, rail))
        for a, b in zip(ring, [*ring[1:], ring[0]])
        for rail in {end.rail for end in ends}
        if Endpoint(a, rail) in above and Endpoint(b, rail) in above
    ]
    hops += [(b, a) for a, b in hops if entry.bidirectional]
    added = (
        _over_idle_links(fabric, hops, above) if fabric.has_tables else _over_idle_uplinks(ring, hops, above)
    )
    flows = tuple(ExplicitFlow(a.host, b.host, a.rail, b.rail) for a, b in added)
    is_hashed = any(port.link_layer == "ethernet" for host in fleet.values() for port in host.ports)
    least = _QUEUE_PAIRS_FOR_HASHING if is_hashed else 1
    return replace(entry, flows=flows, queue_pairs=max(entry.queue_pairs, least))


def _ring(hosts: Sequence[str], fleet: Mapping[str, Host], above: _Above) -> list[str]:
    homes = {
        end.host: [bundle.name for bundle in reversed(above[end])] for end in sorted(above, reverse=True)
    }
    racks = {name: host.rack for name, host in fleet.items() if host.rack}
    half = (len(hosts) + 1) // 2 if len(hosts) > _MOST_ON_ONE_LEAF else len(hosts)
    places = {name: place for place, name in enumerate(hosts)}

    def home(name: str) -> Sequence[Hashable]:
        """From its widest group to its narrowest."""
        if homes:
            return homes.get(name, ())
        return [racks.get(name) if racks else places[name] // half]

    return _dealt(list(hosts), home, 0)


def _dealt(hosts: list[str], home: Callable[[str], Sequence[Hashable]], depth: int) -> list[str]:
    """Each group's hosts at even distances, so that neighbours differ in the widest group that they can."""
    groups = defaultdict(list)
    for host in hosts:
        groups[tuple(home(host)[depth : depth + 1])].append(host)
    if set(groups) == {()}:
        return hosts
    inner = (_dealt(its, home, depth + 1) for its in groups.values())
    spaced = (((place + 0.5) / len(its), host) for its in inner for place, host in enumerate(its))
    return [host for _, host in sorted(spaced, key=lambda pair: pair[0])]


def _over_idle_links(
    fabric: Fabric, hops: Sequence[tuple[Endpoint, Endpoint]], above: _Above
) -> Iterator[tuple[Endpoint, Endpoint]]:
    loaded: set[Link] = {link for hop in hops for link in fabric.route(*hop) or ()}
    added: Counter[Endpoint] = Counter()
    for link in (link for link in fabric.links if link not in loaded):
        pairs = (
            (min(usable, key=added.__getitem__), to)
            for sources, to in fabric.pairs_over(link)
            if to in above and (usable := [one for one in sources if one in above and one.host != to.host])
        )
        pair = min(
            itertools.islice(pairs, _CHOICES), key=lambda ends: added[ends[0]] + added[ends[1]], default=None
        )
        if pair and all(added[end] < _MOST_ADDED_AT_A_PORT for end in pair):
            added.update(pair)
            loaded.update(fabric.route(*pair) or ())
            yield pair


def _over_idle_uplinks(
    ring: Sequence[str], hops: Sequence[tuple[Endpoint, Endpoint]], above: _Above
) -> Iterator[tuple[Endpoint, Endpoint]]:
    """Where each rail has a leaf or a pod of its own, only flows between rails cross its uplinks."""
    crossed = {bundle for a, b in hops for bundle in {*above[a]} ^ {*above[b]}}
    rails = sorted({end.rail for end in above})
    following = dict(zip(ring, [*ring[1:], ring[0]]))
    for end, own in above.items():
        idle = [bundle for bundle in own if bundle.links and bundle not in crossed]
        at = rails.index(end.rail)
        others = (Endpoint(following[end.host], rail) for rail in (*rails[at + 1 :], *rails[:at]))
        for other in (one for one in others if idle and one in above and one not in idle[-1].ends):
            if not _tops(idle[-1]).isdisjoint(top for bundle in above[other] for top in _tops(bundle)):
                yield end, other
                break


def _tops(bundle: Bundle) -> set[str | None]:
    return {link.to.switch for link in bundle.links}
