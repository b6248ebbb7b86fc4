"""What many ports show alike belongs to what they share: a switch, a rail, a host or the whole fleet.

Cables fail one at a time. So when the ports of a leaf all go down or flap, the fault is the leaf's, and nobody
should be sent to check each cable.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ..fabric.locator import Ends, Locator
from ..model.faults import Fault, Place
from ..model.findings import Symptom
from ..model.fleet import Endpoint
from ..model.port_names import hosts_of

_SHARED: tuple[Symptom, ...] = ("down", "flapping", "missing")
# A flap may go unseen on a few ports, so not all of a switch's ports need show it.
_MOST_OF_A_SWITCH = 0.75
_FEWEST_PORTS = 3
# With no topology, this many hosts in a row of the inventory are taken to hang from one switch.
_FEWEST_NEIGHBOURS = 4


@dataclass(frozen=True)
class Alike:
    """The evidence for a shared cause: the faults of its ports."""

    faults: tuple[Fault, ...]


def with_shared_causes(faults: Sequence[Fault], locator: Locator) -> Iterator[Fault]:
    """A shared cause stands where the first of its ports' faults did."""
    groups: dict[Symptom, dict[Endpoint, Fault]] = defaultdict(dict)
    for fault in faults:
        if fault.is_confirmed_error and fault.place.kind == "port" and fault.symptom in _SHARED:
            groups[fault.symptom].update(dict.fromkeys((port.end for port in fault.place.ports), fault))
    shared: dict[Fault, Fault] = {}
    for symptom, by_end in groups.items():
        for place in _shared_places(dict.fromkeys(by_end, "both"), locator, has_cables=symptom != "missing"):
            parts = tuple(dict.fromkeys(by_end[port.end] for port in place.ports))
            experiments = tuple(sorted({index for one in parts for index in one.experiments}))
            if len(parts) > 1:
                shared.update(
                    dict.fromkeys(parts, Fault(place, symptom, Alike(parts), experiments=experiments))
                )
    yield from dict.fromkeys(shared.get(fault, fault) for fault in faults)


def _shared_places(bad: Ends, locator: Locator, has_cables: bool) -> Iterator[Place]:
    """From the widest to the narrowest. No port is in two."""
    left = dict(bad)

    def take(ends: Collection[Endpoint]) -> Ends:
        return {end: left.pop(end) for end in ends if end in left}

    fleet, fabric = locator.fleet, locator.fabric
    ports = [Endpoint(name, rail) for name, host in fleet.items() for rail in range(len(host.ports))]
    leaves = {end: fabric and (at := fabric.switch_port(end)) and at.switch for end in ports}
    by_rail, by_leaf, by_host = defaultdict(list), defaultdict(list), defaultdict(list)
    for end in ports:
        by_rail[end.rail].append(end)
        by_leaf[leaves[end]].append(end)
        by_host[end.host].append(end)

    for leaf, ends in by_leaf.items() if has_cables else ():
        hit = [end for end in ends if end in left]
        whole_rail = all(one in left for one in by_rail[ends[0].rail] if leaves[one] != leaf)
        is_alone = len({leaves[one] for one in by_rail[ends[0].rail]}) == 1
        is_most = len(hit) >= max(_FEWEST_PORTS, _MOST_OF_A_SWITCH * len(ends))
        if leaf and is_most and len(hosts_of(hit)) > 1 and (is_alone or not whole_rail):
            yield locator.switch(leaf, take(hit))
    rails = [
        rail for rail, ends in by_rail.items() if sum(end in left for end in ends) > max(1, len(ends) / 2)
    ]
    if len(rails) == len(by_rail) > 1:
        yield locator.everywhere(take(ports))
    else:
        yield from (locator.rail(rail, take(by_rail[rail])) for rail in rails)
    unplaced = [end for end in left if has_cables and not leaves.get(end)]
    yield from (locator.unnamed_switch(take(ends)) for ends in _rows(set(unplaced), by_rail.values()))
    for name, ends in by_host.items():
        if len(ends) > 1 and all(end in left for end in ends):
            yield locator.host(name, take(ends))


def _rows(bad: Collection[Endpoint], rails: Collection[Sequence[Endpoint]]) -> Collection[list[Endpoint]]:
    """Bad ports of hosts that follow each other in the inventory. The same hosts on several rails are one row."""
    rows: dict[tuple[str, ...], list[Endpoint]] = defaultdict(list)
    for ends in rails:
        for is_bad, same in itertools.groupby(ends, bad.__contains__):
            if is_bad and len(row := list(same)) >= _FEWEST_NEIGHBOURS:
                rows[hosts_of(row)] += row
    return rows.values()
