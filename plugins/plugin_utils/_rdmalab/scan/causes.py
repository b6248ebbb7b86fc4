"""Finds the few causes that explain the most bad links.

Each candidate (a port, a host, a rail, an uplink) is the set of links that run through it. The one with the
most bad links over good ones is taken, what it accounts for is allowed for, and the search goes on.
"""

from __future__ import annotations

import heapq
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .levels import middle_and_spread
from .links import ScanPath, State

PlaceKind = Literal["path", "port", "host", "uplink", "spine", "rail", "fleet"]
_SMALLEST_FIRST: tuple[PlaceKind, ...] = ("port", "host", "uplink", "spine", "rail", "fleet")
# These carry many pairs at once, so they are judged by the rounds and not by rechecks.
SHARED: tuple[PlaceKind, ...] = ("uplink", "spine", "rail", "fleet")

# Of a candidate's links, the least share that must be bad and the most that may be good.
_SHARES: dict[PlaceKind, tuple[float, float]] = {
    "port": (0.5, 0.25),
    "host": (0.5, 0.25),
    "uplink": (0.25, 0.25),
    "spine": (0.25, 0.25),
    "rail": (0.25, 0.1),
    "fleet": (0.25, 0.1),
}
_SPREADS = 4  # How far beyond its usual effect a cause still explains a link.


class Place(NamedTuple):
    kind: PlaceKind
    name: str | None = None  # A host or a rack.
    rail: int | None = None  # None: every rail.
    sends: bool = True  # Whether its links leave `name` or arrive there.


@dataclass
class Cause:
    place: Place
    links: list[ScanPath]  # All that run through it.
    evidence: list[ScanPath]  # The bad ones that it was chosen for.
    # What its links showed alone, before it was allowed for.
    rechecks: dict[ScanPath, list[State]] = field(default_factory=dict)
    rival: Place | None = None  # Another uplink that explains them just as well.


def find_causes(links: Sequence[ScanPath], racks: Mapping[str, str | None]) -> list[Cause]:
    """Marks the links with what the causes account for. Bad links that are left over are paths."""
    if not any("bad" in (link.in_round, link.at_last) for link in links):
        return []
    search = _Search(links, racks)
    causes: list[Cause] = []
    while found := search.sweep():  # Allowing for one cause can bring another to light.
        causes += found
    return causes


class _Search:
    def __init__(self, links: Sequence[ScanPath], racks: Mapping[str, str | None]) -> None:
        self._links, self._racks = links, racks
        self._taken: set[Place] = set()
        # The links at each host, by direction, on one rail and on all (None).
        self._at: dict[tuple[str | None, int | None, bool], list[ScanPath]] = defaultdict(list)
        for link in links:
            self._at[link.from_.host, link.from_.rail, True].append(link)
            self._at[link.to.host, link.to.rail, False].append(link)
        for (host, _, sends), at_port in list(self._at.items()):
            self._at[host, None, sends] += at_port
        self._many_rails = len({link.from_.rail for link in links}) > 1
        self._many_racks = len(set(racks.values())) > 2

    def sweep(self) -> list[Cause]:
        bad = (link for link in self._links if "bad" in (link.in_round, link.at_last))
        places = Counter(place for link in bad for place in self._places(link))
        queue = [
            (-count, _SMALLEST_FIRST.index(place.kind), place.rail is None, order, place)
            for order, (place, count) in enumerate(places.items())
            if count > 1 and place not in self._taken
        ]
        heapq.heapify(queue)
        causes = []
        while queue:
            _, *rest, place = heapq.heappop(queue)
            gain, cause = self._weigh(place)
            if cause is None:
                continue
            # Gains in the queue are upper bounds, so a candidate that still leads is the best.
            entry = (-gain, *rest, place)
            if queue and queue[0] < entry:
                heapq.heappush(queue, entry)  # type: ignore[misc]
            else:
                causes.append(self._take(cause))
        return causes

    def _places(self, link: ScanPath) -> Iterator[Place]:
        crosses = self._crosses(link)
        for end, sends in ((link.from_, True), (link.to, False)):
            yield Place("port", end.host, end.rail, sends)
            if self._many_rails:
                yield Place("host", end.host, None, sends)
            if crosses and self._racks[end.host] is not None:
                yield Place("uplink", self._racks[end.host], None, sends)
                if self._many_rails:
                    yield Place("uplink", self._racks[end.host], end.rail, sends)
        if crosses and self._many_racks:
            yield Place("spine")
        if self._many_rails:
            yield Place("rail", None, link.from_.rail)
            if crosses and self._many_racks:
                yield Place("spine", None, link.from_.rail)
        yield Place("fleet")

    def _crosses(self, link: ScanPath) -> bool:
        return self._racks[link.from_.host] != self._racks[link.to.host]

    def _through(self, place: Place) -> list[ScanPath]:
        if place.kind in ("port", "host"):
            return self._at[place.name, place.rail, place.sends]
        hosts = [host for host, rack in self._racks.items() if place.name in (None, rack)]
        links = [link for host in hosts for link in self._at[host, place.rail, place.sends]]
        return links if place.kind in ("rail", "fleet") else list(filter(self._crosses, links))

    def _weigh(self, place: Place) -> tuple[int, Cause | None]:
        links = self._through(place)
        states = {link: link.in_round if place.kind in SHARED else link.at_last for link in links}
        # A link through a known cause can add to the evidence, but cannot clear anything.
        judged = {link: state for link, state in states.items() if not link.causes} or states
        fresh_bad = sum(state == "bad" for state in judged.values())
        if place.kind in ("uplink", "spine"):
            judged = _in_busiest_rounds(judged, place.sends)
        tally = Counter(judged.values())
        least_bad, most_good = _SHARES[place.kind]
        if tally["bad"] < least_bad * len(judged) or tally["good"] > most_good * len(judged):
            return 0, None
        evidence = [link for link, state in states.items() if state == "bad"]
        if not self._is_spread(place, judged, evidence):
            return 0, None
        return fresh_bad - tally["good"], Cause(place, links, evidence)

    def _is_spread(
        self, place: Place, states: Mapping[ScanPath, State], evidence: Sequence[ScanPath]
    ) -> bool:
        """Whether the bad links are all over the candidate, so that no smaller part of it explains them."""
        near, far = (0, 1) if place.sends else (1, 0)
        if len({link.hosts[far] for link in evidence}) < 2:
            return False
        if _share_of_parts(states, lambda link: link.from_.rail) < (1 if place.kind == "host" else 0.9):
            return False
        if place.kind not in SHARED:
            return True
        if place.kind == "spine" and self._touch_one_rack(evidence):
            return False
        return (
            len({link.hosts[near] for link in evidence}) > 1
            and len({host for link in evidence for host in link.hosts}) > 2
            and _share_of_parts(states, lambda link: link.hosts[near]) >= 0.85
            and _share_of_parts(states, lambda link: link.hosts[far]) >= 2 / 3
            and (place.kind in ("rail", "fleet") or self._ends_are_fine(place, evidence))
        )

    def _touch_one_rack(self, links: Sequence[ScanPath]) -> bool:
        touches = Counter(self._racks[host] for link in links for host in link.hosts)
        return max(touches.values()) == len(links)

    def _ends_are_fine(self, place: Place, evidence: Sequence[ScanPath]) -> bool:
        """Whether the same senders, and the same receivers, do well on links that avoid the candidate."""
        inside = set(self._through(place))
        for side, sends in ((0, True), (1, False)):
            tally = Counter(
                link.in_round
                for host in {link.hosts[side] for link in evidence}
                for link in self._at[host, place.rail, sends]
                if link not in inside
            )
            if tally["bad"] > tally["good"]:
                return False
        return True

    def _take(self, cause: Cause) -> Cause:
        place = cause.place
        self._taken.add(place)
        if place.kind == "uplink":
            far = self._racks[cause.evidence[0].hosts[place.sends]]
            rival = Place("uplink", far, place.rail, not place.sends)
            if far is not None and set(self._through(rival)) == set(cause.links):
                cause.rival = rival
        cause.rechecks = {link: link.recheck_states() for link in cause.links if link.alone}
        looks = ((link, link.look(place.kind in SHARED)) for link in cause.evidence)
        effect, spread = middle_and_spread([look.shortfall - link.allowance for link, look in looks if look])
        alone = [look.shortfall - link.allowance_alone for link in cause.rechecks for look in link.alone]
        needs_load = place.kind in ("uplink", "spine") and len(alone) > 1
        effect_alone = min(effect, statistics.median_low(alone)) if needs_load else effect
        for link in cause.links:
            link.allow_for(effect, effect_alone, _SPREADS * spread)
        return cause


def _in_busiest_rounds(states: Mapping[ScanPath, State], sends: bool) -> dict[ScanPath, State]:
    """At least a quarter of an uplink's links. A weak uplink is slow only in the rounds that fill it."""

    def load(link: ScanPath) -> int:
        pairs = link.loaded.sample.uplink_pairs if link.loaded else None
        return pairs[not sends] if pairs else 0

    busy = sorted(map(load, states))[len(states) * 3 // 4]
    return {link: state for link, state in states.items() if load(link) >= busy}


def _share_of_parts(states: Mapping[ScanPath, State], part_of: Callable[[ScanPath], Hashable]) -> float:
    """The share of parts, such as rails, in which bad links are at least a third of those that tell."""
    balance: Counter[Hashable] = Counter()
    for link, state in states.items():
        if state != "unsure":
            balance[part_of(link)] += 2 if state == "bad" else -1
    return sum(1 for value in balance.values() if value >= 0) / len(balance)
