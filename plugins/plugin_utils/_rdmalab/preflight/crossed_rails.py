"""Finds a cable that is plugged into another rail's switch, where the rails do not reach each other.

The ports that answered each other form islands, and a rail's largest island is taken to be that rail. Each port
outside it is probed once more, against a port of every rail. One that reaches another rail, and not its own, is
miscabled.

A few ports of each island are probed in the same way, as controls. If any port reaches two rails, the rails are
joined, and a probe that failed may only have taken a bad route. There, only a topology can show a cable in the wrong
switch (fabric/wiring.py).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..model.fleet import Endpoint
from .hops import ProbedPath

_MOST_STRAYS = 256  # A probe that gets no answer holds its queue pair until it times out.
_CONTROLS = 2


def other_rail_hops(answers: Mapping[ProbedPath, bool]) -> list[ProbedPath]:
    """What to probe next, given whether each hop of the first probes got an answer."""
    along_rails = {(a, b): answered for (a, b), answered in answers.items() if a.rail == b.rail}
    islands = {end: [end] for hop in along_rails for end in hop}
    for a, b in (hop for hop, answered in along_rails.items() if answered):
        small, large = sorted((islands[a], islands[b]), key=len)
        if small is not large:
            large += small
            islands.update(dict.fromkeys(small, large))
    rails: dict[int, list[Endpoint]] = {}
    for end, island in islands.items():
        if len(island) > max(1, len(rails.get(end.rail, ()))):
            rails[end.rail] = island
    broken = {a.rail for (a, _), answered in along_rails.items() if not answered}
    strays = [
        end
        for end, island in islands.items()
        if end.rail in broken and rails.get(end.rail, island) is not island
    ]
    if not strays or len(rails) < 2:
        return []
    controls = [end for island in rails.values() for end in island[:_CONTROLS]]
    return [
        (source, next(peer for peer in (island[turn % len(island)], *island[:2]) if peer != source))
        for turn, source in enumerate([*strays[:_MOST_STRAYS], *controls])
        for island in rails.values()
    ]


def rails_reached(answers: Mapping[ProbedPath, bool]) -> dict[Endpoint, int]:
    """From the answers to `other_rail_hops`: each port that reaches only one rail, which is not its own."""
    reached = defaultdict(list)
    for (stray, peer), answered in answers.items():
        if answered:
            reached[stray].append(peer.rail)
    if any(len(rails) > 1 for rails in reached.values()):
        return {}
    return {end: rail for end, (rail,) in reached.items() if rail != end.rail}
