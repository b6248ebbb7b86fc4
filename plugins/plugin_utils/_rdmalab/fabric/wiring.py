"""Cables between switches that are slower than their like, or that are missing.

This is for what no cabling plan covers. Tiers cannot be told reliably: hosts hang from spines too.
So a cable is compared only with its surroundings, and the rules are made to let uneven designs pass: an older
leaf or spine, faster links in the upper tier, and a storage leaf with half the uplinks.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median_low

from ..model.topology import SwitchCable, Topology


@dataclass(frozen=True)
class SlowCable:
    cable: SwitchCable
    usual: SwitchCable  # One that is as it should be.


@dataclass(frozen=True)
class MissingCable:
    switch: str
    neighbour: str
    has: int
    usual: int
    # The switches that are cabled as `switch` is, and have `usual` cables to `neighbour`.
    like: tuple[str, ...]
    by_design: str | None = None  # A sign that the fabric may have been built without it.


class Wiring:
    def __init__(self, topology: Topology) -> None:
        self.hosts_on = Counter(str(cable.switch_end.switch) for cable in topology.host_cables)
        self.neighbours: dict[str, Counter[str]] = defaultdict(Counter)  # With the number of cables to each.
        self._cables = [cable for cable in topology.switch_cables if cable.a.switch != cable.b.switch]
        self._cables_on: dict[str, list[SwitchCable]] = defaultdict(list)
        self._distances: dict[str, dict[str, int]] = {}
        for cable in self._cables:
            a, b = switches_of(cable)
            for near, far in ((a, b), (b, a)):
                self.neighbours[near][far] += 1
                self._cables_on[near].append(cable)

    def slow_cables(self) -> Iterator[SlowCable]:
        """Those slower than most other cables at both their ends, or than one that joins the same switches."""
        for cable in self._cables:
            sides = [
                [other for other in self._cables_on[end] if other is not cable] for end in switches_of(cable)
            ]
            faster = [[other for other in side if _is_slower(cable, other)] for side in sides]
            beside = [other for other in faster[0] if other in faster[1]]
            if beside or all(2 * len(some) > len(side) for some, side in zip(faster, sides)):
                yield SlowCable(cable, min(map(_typical, [beside] if beside else faster), key=_speed))

    def missing_cables(self) -> list[MissingCable]:
        """Those that most switches with much the same neighbours have.

        A switch that would lack more than one cable, and half of them or more, was built that way.
        """
        found: dict[frozenset[str], MissingCable] = {}
        for switch in sorted(self.neighbours, key=lambda name: not self.hosts_on[name]):  # Leaves first.
            for missing in self._shortfalls(switch):
                found.setdefault(frozenset((switch, missing.neighbour)), missing)
        aside = [
            replace(found.pop(ends), by_design=f"{side} has hosts of its own and is no spine")
            for ends, missing in list(found.items())
            if (side := self._side_switch(missing.switch, missing.neighbour))
        ]
        lacks: Counter[str] = Counter()
        for ends, missing in found.items():
            lacks.update(dict.fromkeys(ends, missing.usual - missing.has))
        return aside + [
            replace(missing, by_design=self._by_design(missing, lacks))
            for ends, missing in found.items()
            if all(lacks[end] == 1 or lacks[end] < self._degree(end) for end in ends)
        ]

    def _degree(self, switch: str) -> int:
        return len(self._cables_on[switch])

    def would_carry(self, a: str, b: str, leaves: Sequence[str]) -> bool:
        """Whether a cable between `a` and `b` is, or would be, on a shortest way between two of the leaves."""
        from_a, from_b = self._distances_from(a), self._distances_from(b)
        near = sorted((leaf for leaf in leaves if leaf in from_a), key=from_a.__getitem__)
        return any(
            from_a[x] + 1 + from_b[y] <= self._distances_from(x).get(y, len(self.neighbours))
            for x in near
            for y in leaves
            if y in from_b
        )

    def _shortfalls(self, switch: str) -> Iterator[MissingCable]:
        own = self.neighbours[switch]
        shared = Counter(
            other for neighbour in own for other in self.neighbours[neighbour] if other != switch
        )
        like = [
            other
            for other, count in shared.items()
            if 2 * count >= len(own) + len(self.neighbours[other]) - count
        ]
        # Uplinks that do not divide evenly among the spines are dealt out differently on each leaf.
        if 2 * sum(self._degree(other) > self._degree(switch) for other in like) <= len(like):
            return
        for neighbour in dict.fromkeys(name for other in like for name in self.neighbours[other]):
            usual = median_low(self.neighbours[other][neighbour] for other in like)
            # Leaves in a row, or around a pair, look like a leaf and spine fabric with one cable missing.
            both_leaves = self.hosts_on[switch] and self.hosts_on[neighbour]
            if usual > own[neighbour] and neighbour != switch and not (both_leaves and len(like) < 3):
                having = tuple(other for other in like if self.neighbours[other][neighbour] >= usual)
                yield MissingCable(switch, neighbour, own[neighbour], usual, having)

    def _by_design(self, missing: MissingCable, lacks: Mapping[str, int]) -> str | None:
        switch = missing.switch
        for leaf in (end for end in (switch, missing.neighbour) if self.hosts_on[end]):
            if lacks[leaf] > 1 and 3 * lacks[leaf] > self._degree(leaf):
                return f"{leaf} lacks more than a quarter of the usual uplinks"
        usual_load = median_low(self.hosts_on[other] / self._degree(other) for other in missing.like)
        if 0 < self.hosts_on[switch] / self._degree(switch) <= usual_load:
            return f"{switch} has fewer hosts as well"
        return None

    def serves_hosts(self, switch: str) -> bool:
        """A spine may have a management host or two. Most of its neighbours then have far more."""
        own, neighbours = self.hosts_on[switch], self.neighbours[switch]
        fuller = sum(self.hosts_on[other] > 2 * own for other in neighbours)
        return own > 0 and not (fuller > 1 and 2 * fuller > len(neighbours))

    def _side_switch(self, a: str, b: str) -> str | None:
        """Which of the two hangs from leaves that have spines as well, as a switch for storage may."""
        if self._is_edge(a) and self._is_edge(b):
            for leaf, side in ((a, b), (b, a)):
                if 2 * sum(not self._is_edge(each) for each in self.neighbours[leaf]) >= len(
                    self.neighbours[leaf]
                ):
                    return side
        return None

    def _is_edge(self, switch: str) -> bool:
        """Whether it is a leaf, or a small switch for storage that has few hosts but fewer cables still."""
        return self.serves_hosts(switch) or 2 * self.hosts_on[switch] > self._degree(switch) > 0

    def _distances_from(self, start: str) -> dict[str, int]:
        if start not in self._distances:
            distances = self._distances[start] = {start: 0}
            reached = [start]
            for switch in reached:
                for neighbour in self.neighbours.get(switch, ()):
                    if neighbour not in distances:
                        distances[neighbour] = distances[switch] + 1
                        reached.append(neighbour)
        return self._distances[start]


def switches_of(cable: SwitchCable) -> tuple[str, str]:
    return str(cable.a.switch), str(cable.b.switch)


def _is_slower(cable: SwitchCable, other: SwitchCable) -> bool:
    if cable.gbps and other.gbps:
        return cable.gbps < other.gbps
    # Tools that are older than the switches know the width, but not the speed.
    return not (cable.gbps or other.gbps) and 0 < (cable.lanes or 0) < (other.lanes or 0)


def _speed(cable: SwitchCable) -> float:
    return cable.gbps or cable.lanes or 0


def _typical(cables: Sequence[SwitchCable]) -> SwitchCable:
    return sorted(cables, key=_speed)[(len(cables) - 1) // 2]
