"""Which switch links a flow crosses, and which flows would cross a given link.

InfiniBand's routes come from the forwarding tables. On a routed Ethernet fabric the switches hash each queue pair
onto a route, so a route is known only for a flow label that has been traced. Either kind is a prediction, and is
dropped if the traffic contradicts it.
"""

from __future__ import annotations

import functools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..fabric.routes import Fabric
from ..model.benchmark import Entry
from ..model.fleet import Endpoint
from ..model.record import Outcome
from ..model.topology import Link
from .capacity import Capacities
from .crossings import Crossing, Transfer
from .scan_readings import Reading

SwitchLinks = tuple[Link, ...]

_SOURCES_TRIED = 4  # For each destination of a link.
# Flows that were predicted to share a link contradict their routes when they get this much more than their share.
_OVER_SHARE, _OVERFULL = 1.3, 1.05
_FEWEST_CONTRADICTIONS, _CONTRADICTING_SHARE = 4, 0.1


class Routing:
    def __init__(self, fabric: Fabric | None, entry: Entry, capacities: Capacities) -> None:
        self.fabric = fabric
        self._ports = capacities.ports
        self.by_tables = bool(fabric and fabric.has_tables)
        # A trace follows the poster's packets, which are the payload only if it does not READ. All the queue pairs
        # of a traced flow get one label and so one route, which would keep them to one member of a bond.
        self.by_traces = bool(
            fabric
            and fabric.is_routed
            and not (self.by_tables or entry.flow_labels)
            and all(op.op != "read" for op in entry.ops)
            and not any(port.bonded for port in self._ports.values() if port)
        )
        self.contradicted = False
        self._traced: dict[Transfer, SwitchLinks] = {}
        self._traced_over: dict[Link, list[Transfer]] = defaultdict(list)
        self._traced_between: dict[tuple[Endpoint, Endpoint], list[Transfer]] = defaultdict(list)
        self._traced_partners: dict[str, dict[str, None]] = defaultdict(dict)

    @property
    def trusted(self) -> bool:
        return self.by_tables or self.by_traces

    @property
    def is_adaptive(self) -> bool:
        """Whether the topology says so, or the traffic has shown that it follows no fixed routes."""
        return self.contradicted or bool(self.fabric and self.fabric.topology.adaptive_routing)

    @property
    def traced_links(self) -> int:
        return len(self._traced_over)

    def traces_over(self, link: Link) -> int:
        return len(self._traced_over.get(link, ()))

    def pairs_traced_over(self, link: Link) -> int:
        return len({transfer[:2] for transfer in self._traced_over.get(link, ())})

    def distrust(self) -> None:
        self.by_tables = self.by_traces = False
        self.contradicted = True

    def route(self, transfer: Transfer) -> SwitchLinks | None:
        if self.fabric and self.by_tables:
            return self.fabric.route(transfer.from_, transfer.to)
        if not self.by_traces:
            return None
        route = self._traced.get(transfer)
        return () if route is None and transfer.to in self.leaf_mates(transfer.from_) else route

    def leaf_mates(self, end: Endpoint) -> Sequence[Endpoint]:
        """The working ports on the same switch, which a flow reaches over no switch link."""
        switch_port = self.fabric.switch_port(end) if self.fabric else None
        return self._by_leaf.get(switch_port.switch, ()) if switch_port else ()

    @functools.cached_property
    def _by_leaf(self) -> dict[str | None, list[Endpoint]]:
        by_leaf = defaultdict(list)
        for end in self._ports:
            if self.fabric and (switch_port := self.fabric.switch_port(end)):
                by_leaf[switch_port.switch].append(end)
        return by_leaf

    def transfers_over(self, link: Link, draw: random.Random) -> Iterator[Transfer]:
        """Flows between working ports of different hosts that would cross the link, from many destinations."""
        if self.by_traces:
            known = self._traced_over.get(link, [])
            yield from draw.sample(known, len(known))
        elif self.fabric and self.by_tables:
            for sources, to in self.fabric.pairs_over(link):
                if to in self._ports:
                    yield from self._from_some(sources, to, draw)

    def transfers_between(self, from_: Endpoint, to: Endpoint) -> Sequence[Transfer]:
        """One for each route that a flow between two ports is known to have."""
        return self._traced_between.get((from_, to), ()) if self.by_traces else (Transfer(from_, to),)

    def traced_partners(self, host: str) -> Iterable[str]:
        return self._traced_partners.get(host, ())

    def island(self, switch: str) -> str:
        """A name that is the same for all the switches that cables join."""
        return self._islands.get(switch, switch)

    @functools.cached_property
    def _islands(self) -> dict[str, str]:
        neighbours = defaultdict(list)
        for link in self.fabric.expected_links if self.fabric else ():
            neighbours[str(link.from_.switch)].append(str(link.to.switch))
        islands: dict[str, str] = {}
        for first in neighbours:
            reached = [first]
            while reached:
                if (switch := reached.pop()) not in islands:
                    islands[switch] = first
                    reached += neighbours[switch]
        return islands

    def learn(self, outcome: Outcome, readings: Sequence[Reading]) -> None:
        """Note the trial's traces, and give its readings their routes."""
        if self.by_traces:
            self._note_traces(outcome)
        if self.trusted:
            for reading in readings:
                reading.route = self.route(self.transfer_of(reading))

    def transfer_of(self, reading: Reading) -> Transfer:
        return Transfer(reading.from_, reading.to, reading.flow_label if self.by_traces else None)

    def _from_some(
        self, sources: Sequence[Endpoint], to: Endpoint, draw: random.Random
    ) -> Iterator[Transfer]:
        for source in draw.sample(sources, min(len(sources), _SOURCES_TRIED)):
            if source.host != to.host and source in self._ports:
                yield Transfer(source, to)

    def _note_traces(self, outcome: Outcome) -> None:
        if self.fabric is None or outcome.plan is None:
            return
        for trace in (trace for measured in outcome.measurements.values() for trace in measured.traces):
            flow = outcome.plan.flows[trace.flow]
            if not flow.flow_labels:
                continue
            transfer = Transfer(flow.from_, flow.to, flow.flow_labels[trace.index])
            if transfer in self._traced:
                continue
            route = self.fabric.traced_route(flow.from_, flow.to, trace.hops)
            if route is not None:
                self._traced[transfer] = route
                self._traced_between[flow.from_, flow.to].append(transfer)
                self._traced_partners[flow.from_.host][flow.to.host] = None
                for link in route:
                    self._traced_over[link].append(transfer)


class RouteCheck:
    """Counts the flows that should have shared a switch link, and those that did better than that allows."""

    def __init__(self) -> None:
        self._sharing = self._beyond = 0

    def add(self, readings: Sequence[Reading]) -> None:
        sharing = [one for one in readings if one.route and one.expected_gbps * _OVER_SHARE < one.alone_gbps]
        self._sharing += len(sharing)
        # A flow also beats its share when a fault holds the others back. Then no link seems to carry too much.
        loads_gbps: dict[Crossing, float] = defaultdict(float)
        for one in sharing:
            for place in (place for place in one.places if place.link):
                loads_gbps[place] += one.gbps
        overfull = {place for place, gbps in loads_gbps.items() if gbps > place.capacity_gbps * _OVERFULL}
        self._beyond += sum(
            one.gbps > one.expected_gbps * _OVER_SHARE and not overfull.isdisjoint(one.places)
            for one in sharing
        )

    @property
    def contradicts_routes(self) -> bool:
        return self._beyond >= max(_FEWEST_CONTRADICTIONS, _CONTRADICTING_SHARE * self._sharing)
