"""What the switches' counters say that each link between switches carried, and how much of that was ours."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from statistics import median

from ...model.fleet import Endpoint
from ...model.link_signals import LinkSignal
from ...model.topology import Link, LinkEnd
from ..names import short_name
from ..routes import Fabric
from ..wiring import Wiring
from .ends import IDLE_BYTES, LinkEndRecord

# A link is loaded if it carried this share of what a typical rail moved. Acknowledgements alone come to less.
_LEAST_LOAD = 0.02
# Only spraying keeps at least so many siblings within this share of their median.
_FEWEST_SPRAYED, _SPRAYED_WITHIN = 4, 0.01
# The packets' headers and preflight's probes come on top of what we count, up to this factor.
_OVERHEAD = 1.5
# A switch's ports are not all read at one instant, so what came in and what went out agree only this well.
_LEAST_AGREEMENT = 0.95


@dataclass(frozen=True)
class Siblings:
    """The links between one switch and the tier above it, in one direction. Adaptive routing evens them out."""

    switch: str
    links: tuple[Link, ...]


class FabricLoad:
    def __init__(
        self,
        fabric: Fabric,
        records: Mapping[LinkEnd, LinkEndRecord],
        most_bytes: Mapping[Endpoint, float] | None,
    ) -> None:
        """`most_bytes` is all that each rail can have moved for this run, in both directions, if that is known."""
        self.fabric, self.records = fabric, records
        self.wiring = Wiring(fabric.topology)
        self.leaves = list(
            dict.fromkeys(str(cable.switch_end.switch) for cable in fabric.host_cables.values())
        )
        self.tiers = self._tiers()
        self.ends_of: dict[str | None, list[LinkEndRecord]] = defaultdict(list)
        for record in records.values():
            self.ends_of[record.end.switch].append(record)
        self._host_names = set(map(short_name, fabric.fleet))
        self._is_infiniband = any(switch.guid for switch in fabric.topology.switches)
        self.siblings = list(self._siblings())
        # Bytes that came in or went out at each switch, and that were not ours.
        self.foreign = Counter({switch: self._foreign_bytes(switch, most_bytes) for switch in self.tiers})
        ours = [one.bytes for one in records.values() if one.end.switch and one.endpoint and one.bytes]
        self.least_load = max(IDLE_BYTES, _LEAST_LOAD * median(ours or [0]))
        self._subnets = self.parts(self.tiers)
        self._foreign_in: Counter[str] = Counter()
        for switch, count in self.foreign.items():
            self._foreign_in[self._subnets[switch]] += count

    def count(self, end: LinkEnd, signal: LinkSignal) -> int | None:
        """None unless the counter can be trusted."""
        record = self.records.get(end)
        return record.rise.get(signal) if record and record.state not in ("stale", "moved") else None

    def carried(self, link: Link) -> int | None:
        counts = self.count(link.from_, "sent_bytes"), self.count(link.to, "received_bytes")
        return min((count for count in counts if count is not None), default=None)

    def sprayed(self, group: Siblings) -> set[Link]:
        """The links that carried the same bytes, if most did. That shows spraying, though nobody has declared it."""
        carried = {link: count for link in group.links if (count := self.carried(link))}
        typical = median(carried.values()) if carried else 0
        even = {link for link, count in carried.items() if abs(count - typical) <= _SPRAYED_WITHIN * typical}
        return even if len(even) >= max(_FEWEST_SPRAYED, 0.75 * len(group.links)) else set()

    def foreign_near(self, switch: str) -> int:
        """Congestion spreads, so other traffic anywhere in its subnet may bear on this switch's links."""
        return self._foreign_in[self._subnets[switch]]

    def foreign_gbps(self, switch: str) -> float:
        """The mean rate of the other traffic that can have crossed its uplinks."""
        seconds = max((record.seconds or 0 for record in self.ends_of.get(switch, ())), default=0)
        return 8e-9 * self._foreign_above(switch) / seconds if seconds and switch in self.tiers else 0

    def _foreign_above(self, switch: str) -> int:
        return self.foreign[switch] if self.tiers[switch] == 1 else self.foreign_near(switch)

    def loaded_links(self) -> dict[Link, bool]:
        """Whether each link carried our load. One whose counters cannot tell is left out."""
        loaded = {}
        for group in self.siblings:
            foreign = self._foreign_above(group.switch)
            carried = {link: count for link in group.links if (count := self.carried(link)) is not None}
            ours = sum(carried.values()) - foreign
            spreads = self.fabric.topology.adaptive_routing or self.sprayed(group)
            is_spread = spreads and ours >= len(carried) * self.least_load
            for link, count in carried.items():
                if count < self.least_load or is_spread or count - foreign >= self.least_load:
                    loaded[link] = count >= self.least_load
        return loaded

    def parts(self, switches: Collection[str]) -> dict[str, str]:
        """For each of these switches, the first of those that it is connected to without leaving them."""
        first: dict[str, str] = {}
        for start in switches:
            reached = [] if start in first else [start]
            first.setdefault(start, start)
            for switch in reached:  # The list grows.
                for other in self.wiring.neighbours.get(switch, ()):
                    if other in switches and other not in first:
                        first[other] = start
                        reached.append(other)
        return first

    def _tiers(self) -> dict[str, int]:
        """1 for the run's leaves, and one more for each cable from them. Other hosts' leaves are left out."""
        tiers, reached = dict.fromkeys(self.leaves, 1), list(self.leaves)
        for switch in reached:  # The list grows.
            for other in self.wiring.neighbours.get(switch, ()):
                is_leaf = 4 * self.wiring.hosts_on[other] >= sum(self.wiring.neighbours[other].values())
                if other not in tiers and not is_leaf:
                    tiers[other] = tiers[switch] + 1
                    reached.append(other)
        return tiers

    def _siblings(self) -> Iterator[Siblings]:
        upwards: dict[str, list[Link]] = defaultdict(list)
        for link in self.fabric.links:
            lower, upper = str(link.from_.switch), str(link.to.switch)
            if lower in self.tiers and self.tiers.get(upper) == self.tiers[lower] + 1:
                upwards[lower].append(link)
        for switch, links in upwards.items():
            yield Siblings(switch, tuple(links))
            yield Siblings(switch, tuple(link.reverse for link in links))

    def _foreign_bytes(self, switch: str, most_bytes: Mapping[Endpoint, float] | None) -> int:
        hosts = self._host_names
        ours = others = onward = extra = 0
        is_whole = True
        for record in self.ends_of.get(switch, ()):
            far, count = record.far, record.bytes or 0
            peer = (
                far.host if far else next((one.peer.split()[0] for one in record.readings if one.peer), None)
            )
            # The topology cannot tie a bond's cables to a rail, but they still lead to a host of ours.
            is_ours = record.endpoint or (peer and not self._is_infiniband and short_name(peer) in hosts)
            if far and far.switch in self.tiers:
                onward += count
            elif is_ours:
                ours, is_whole = (
                    ours + count,
                    is_whole and record.bytes is not None and record.state != "stale",
                )
                if record.endpoint and most_bytes is not None:
                    extra += round(
                        max(0, count - _OVERHEAD * most_bytes.get(record.endpoint, 0) - IDLE_BYTES)
                    )
            else:
                others += count
        # A neighbour that does not announce itself shows only in what the uplinks carried beyond our hosts' bytes.
        unexplained = onward - round(ours / _LEAST_AGREEMENT) if self.tiers[switch] == 1 and is_whole else 0
        return min(max(others + extra, unexplained), onward)
