"""Which link between switches stopped the flows that broke at one moment.

That is asked only if every one of them left its leaf. With forwarding tables, it is the cable that they all cross and
that no flow which went on does. A fat tree often routes only one port's traffic over an uplink, so that port's cable
may be its rival. With no tables it is the uplinks that they all cross, and the switches' counters may then name the
cable among those. If one host had all the flows, it may have stopped by itself, so the counters must show a flap.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..fabric.bundles import Bundle, bundles_above
from ..fabric.locator import Locator
from ..model.faults import Place
from ..model.fleet import Endpoint
from ..model.topology import Link

_Pair = tuple[Endpoint, Endpoint]


class CountedFlap(NamedTuple):
    """A switch counted it on a link to another switch, between two Unix times."""

    link: Link
    earliest: float
    latest: float


class UplinkOutages:
    def __init__(
        self,
        partners: Mapping[Endpoint, Collection[Endpoint]],
        flaps: Sequence[CountedFlap],
        locator: Locator,
    ) -> None:
        self._partners, self._flaps, self._locator = partners, flaps, locator

    def place_of(
        self, broken: Sequence[_Pair], all_broken: Collection[_Pair], time: float | None
    ) -> Place | None:
        """`all_broken` also has the flows that something else stopped at that moment."""
        crossed = [self._bundles_between(*pair) for pair in broken]
        if not all(crossed):
            return None
        cables = self._cables(broken, all_broken)
        if any(link.from_.switch and link.to.switch for link in cables):
            place = self._locator.cable([way for link in cables for way in (link, link.reverse)])
            return replace(place, hosts=tuple(link.from_.host for link in place.links if link.from_.host))
        shared = set.intersection(*crossed)
        if set.intersection(*({a.host, b.host} for a, b in broken)):
            flapped = {one.link for one in self._flaps if time and one.earliest <= time <= one.latest}
            shared = {
                one for one in shared if any(link in flapped or link.reverse in flapped for link in one.links)
            }
            if not shared:
                return None
        shared = shared or set.union(*crossed)
        tier = min(bundle.tier for bundle in shared)
        lowest = sorted((bundle for bundle in shared if bundle.tier == tier), key=lambda bundle: bundle.name)
        return self._locator.bundles(lowest, ())

    @functools.cached_property
    def _above(self) -> Mapping[Endpoint, tuple[Bundle, ...]]:
        return bundles_above(self._locator.fabric, self._partners) if self._locator.fabric else {}

    def _bundles_between(self, a: Endpoint, b: Endpoint) -> set[Bundle]:
        return {*self._above[a]} ^ {*self._above[b]} if a in self._above and b in self._above else set()

    def _cables(self, broken: Sequence[_Pair], all_broken: Collection[_Pair]) -> list[Link]:
        common = set.intersection(*(self._cables_between(*pair) for pair in broken))
        stopped = set(map(frozenset, all_broken))
        for end, partners in self._partners.items() if common else ():
            for partner in (one for one in partners if end < one and frozenset((end, one)) not in stopped):
                common -= self._cables_between(end, partner)
        return sorted(common, key=str)

    def _cables_between(self, a: Endpoint, b: Endpoint) -> set[Link]:
        """Each by one of its links. Acknowledgements take the route back, so a flow needs that too."""
        fabric = self._locator.fabric
        assert fabric
        links = (
            fabric.host_link(a),
            *(fabric.route(a, b) or ()),
            fabric.host_link(b),
            *(fabric.route(b, a) or ()),
        )
        return {min(link, link.reverse, key=str) for link in links if link}
