"""A topology as the report draws it: its switches in tiers, and the run's hosts on their leaves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..model.fabric_map import MappedSwitch
from ..model.fleet import Host
from ..model.topology import Topology
from ..text import natural_order
from .attachment import attach
from .wiring import Wiring, switches_of


def map_switches(topology: Topology | None, fleet: Mapping[str, Host]) -> tuple[MappedSwitch, ...]:
    """Every switch, by tier and then by name."""
    if topology is None:
        return ()
    wiring = Wiring(topology)
    named = [*(switch.name for switch in topology.switches), *wiring.hosts_on, *wiring.neighbours]
    tiers = _tiers(wiring, list(dict.fromkeys(named)))
    hosts, cables, missing = defaultdict(list), defaultdict(list), defaultdict(list)
    for endpoint, attached in attach(topology.host_cables, fleet).items():
        hosts[attached.switch_end.switch].append((attached.switch_end.port, endpoint.host, endpoint.rail))
    for cable in topology.switch_cables:
        a, b = switches_of(cable)
        cables[a].append((cable.a.port, b, cable.b.port))
    for lacking in wiring.missing_cables():
        missing[lacking.switch].append(lacking.neighbour)
    return tuple(
        MappedSwitch(name, tiers[name], tuple(hosts[name]), tuple(cables[name]), tuple(missing[name]))
        for name in sorted(tiers, key=lambda name: (tiers[name], natural_order(name)))
    )


def _tiers(wiring: Wiring, names: Sequence[str]) -> dict[str, int]:
    """Tiers only arrange the drawing. No verdict depends on them."""
    leaves = [name for name in names if wiring.serves_hosts(name)]
    # Discovery on Ethernet sees only the inventory's hosts, so a leaf may seem to have none.
    uplinks = {frozenset(wiring.neighbours[leaf]) for leaf in leaves}
    tiers = {name: 1 for name in names if frozenset(wiring.neighbours[name]) in uplinks}
    reached = list(tiers)
    for switch in reached:
        for neighbour in wiring.neighbours[switch]:
            if neighbour not in tiers:
                tiers[neighbour] = tiers[switch] + 1
                reached.append(neighbour)
    top = max(tiers.values(), default=1)
    return {name: tiers.get(name, top) for name in names}
