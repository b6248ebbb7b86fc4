"""The uplinks of each leaf and each pod, taken together.

Adaptive routing and spraying spread a flow over all the uplinks of its leaf, so there the unit that traffic can test
is the bundle, and not one cable. Tiers are counted upwards from the leaves of the ports in use. A pod is whatever the
tiers so far have joined together.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..model.fleet import Endpoint
from ..model.topology import Link
from ..text import natural_order
from .routes import Fabric


@dataclass(frozen=True, eq=False)
class Bundle:
    name: str  # A leaf's own, or `the pod of` and its first switch.
    tier: int  # 0 for a leaf.
    switches: tuple[str, ...]  # At the lower ends of its links.
    links: tuple[Link, ...]  # Upwards. There are none where the topology knows only the leaves.
    ends: frozenset[Endpoint]  # The ports below it.


def bundles_above(fabric: Fabric, ports: Iterable[Endpoint]) -> dict[Endpoint, tuple[Bundle, ...]]:
    """For each port that the topology places, from its leaf's upwards."""
    below: dict[str, set[Endpoint]] = defaultdict(set)
    for end in ports:
        if switch_port := fabric.switch_port(end):
            below[str(switch_port.switch)].add(end)
    links_from = defaultdict(list)
    for link in fabric.expected_links:
        links_from[str(link.from_.switch)].append(link)

    # Each tier's groups, as their top switches and the ports below them, and the links from each group upwards.
    tiers: list[list[tuple[tuple[str, ...], frozenset[Endpoint]]]] = [
        [((leaf,), frozenset(ends)) for leaf, ends in below.items()]
    ]
    seen, rising = set(below), []
    while tiers[-1]:
        ups = [
            [link for switch in top for link in links_from[switch] if link.to.switch not in seen]
            for top, _ in tiers[-1]
        ]
        rising.append(ups)
        seen.update(str(link.to.switch) for links in ups for link in links)
        tiers.append(_joined([ends for _, ends in tiers[-1]], ups))

    above: dict[Endpoint, tuple[Bundle, ...]] = {end: () for ends in below.values() for end in ends}
    useful: set[str | None] = (
        set()
    )  # The switches that lead to another group. A leaf that is not in use does not.
    for tier in reversed(range(len(rising))):
        useful.update(switch for switch, groups in _groups_below(rising[tier]).items() if len(groups) > 1)
        for (top, ends), links in zip(tiers[tier], rising[tier]):
            used = tuple(link for link in links if link.to.switch in useful)
            useful.update(link.from_.switch for link in used)
            if used or not tier:
                bundle = Bundle(f"the pod of {top[0]}" if tier else top[0], tier, top, used, ends)
                above.update((end, (bundle, *above[end])) for end in ends)
    return above


def _groups_below(ups: Sequence[Sequence[Link]]) -> Mapping[str, set[int]]:
    groups = defaultdict(set)
    for group, links in enumerate(ups):
        for link in links:
            groups[str(link.to.switch)].add(group)
    return groups


def _joined(
    ends: Sequence[frozenset[Endpoint]], ups: Sequence[Sequence[Link]]
) -> list[tuple[tuple[str, ...], frozenset[Endpoint]]]:
    """The next tier's groups: the connected components of these groups and the switches above them."""
    components: list[tuple[set[str], set[int]]] = []
    for switch, groups in _groups_below(ups).items():
        touching = [one for one in components if not one[1].isdisjoint(groups)]
        components = [one for one in components if one[1].isdisjoint(groups)]
        components.append(
            ({switch}.union(*(top for top, _ in touching)), groups.union(*(of for _, of in touching)))
        )
    return [
        (tuple(sorted(top, key=natural_order)), frozenset().union(*(ends[group] for group in groups)))
        for top, groups in components
    ]
