"""A scan's readings so far, each with the places that it crosses and the rate that it should have had."""

from __future__ import annotations

import functools
import itertools
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..fabric.bundles import Bundle, bundles_above
from ..fabric.locator import Locator
from ..fabric.routes import Fabric
from ..model.benchmark import Entry
from ..model.faults import Place
from ..model.fleet import Endpoint, Host
from ..model.record import Outcome
from ..model.topology import Link, Topology
from ..results.readings import read_scan
from .capacity import Capacities
from .crossings import Crossing, CrossingKind
from .fair_share import fair_shares
from .routing import RouteCheck, Routing
from .scan_hosts import ScanHosts
from .scan_readings import Reading, ReadTrial, Step, reduce_trial

_MOST_OF_A_FABRIC = 0.75
_SURELY_TRACED = 16  # Where its siblings have so many traces, a link has none once in nine million times.


class Survey:
    def __init__(
        self,
        entry: Entry,
        hosts: Sequence[str],
        fleet: Mapping[str, Host],
        verbs: bool,
        topology: Topology | None,
    ) -> None:
        self.entry = entry
        self.fleet = fleet
        self.verbs = verbs
        self.capacities = Capacities(entry, hosts, fleet, verbs)
        self.pulls = self.capacities.pulls
        self.routing = Routing(
            Fabric(topology, fleet) if topology and verbs else None, entry, self.capacities
        )
        racks = {host: fleet[host].rack if host in fleet else None for host in hosts}
        self.hosts = ScanHosts(racks, entry.scope, _leaves(self.routing.fabric, self.capacities.rails[0]))
        self.locator = Locator(fleet, self.routing.fabric, verbs)
        machines = [fleet[host].machine or host for host in hosts if host in fleet]
        self.shares_cpus = len(set(machines)) < len(machines)  # Then any two flows can slow each other.
        self.traffic: tuple[Entry, ...] = ()  # As planning filled it in, for the first trial that was read.
        self.steps: list[Step] = []
        self._route_check = RouteCheck()
        self.readings: list[Reading] = []
        self.through: dict[Crossing, list[Reading]] = defaultdict(list)
        self.paths: dict[tuple[Crossing, Crossing], list[Reading]] = defaultdict(list)  # By their two ports.
        self.from_host_memory: list[Reading] = []  # A GPU scan's rechecks without GPUs. See gpu_paths.py.
        self.broken_off: set[str] = set()  # Hosts whose last trial gave no reading.
        self.link_place = functools.cache(self._link_place)
        self.group = functools.cache(self._group)
        self.path = functools.cache(
            lambda sender, receiver: Crossing("path", ports=sender.ports + receiver.ports)
        )
        self.side_place = functools.cache(self._side_place)
        fabric = self.routing.fabric
        self.bundles = bundles_above(fabric, self.capacities.ports) if fabric else {}
        # The bundles that this scan can fill, once in each direction.
        can_fill = self.capacities.has_rates and entry.scope != "within_rack"
        known = dict.fromkeys(
            one for above in self.bundles.values() for one in above if can_fill and one.links
        )
        self.sides = [(bundle, up) for bundle in known for up in (True, False)]
        self.filling: list[Reading] = []  # See bundles.py.
        self.both_ways: list[Reading] = []  # See duplex.py.
        self._groups_between = functools.cache(self._find_groups)

    def add(self, outcomes: Iterable[Outcome]) -> None:
        self.add_read(ReadTrial(one, read_scan(self.entry.name, one, self.fleet)) for one in outcomes)

    def add_read(self, trials: Iterable[ReadTrial]) -> None:
        for _, same_step in itertools.groupby(trials, lambda read: read.outcome.trial.step):
            together = list(same_step)
            trial = together[0].outcome.trial
            if trial.purpose == "trace":
                for outcome, _ in together:
                    self.routing.learn(outcome, ())
                continue
            step = Step(trial.purpose == "recheck", one_pair=len(together) == 1)
            if self.entry.uses_gpu and not trial.traffic[-1].uses_gpu:
                self.from_host_memory += (
                    one for read in together for one in reduce_trial(read, step, self.pulls)
                )
                continue
            if trial.load:
                self._add_apart(together, step, self.filling if trial.load == "fill" else self.both_ways)
                continue
            for read in together:
                outcome, readings = read.outcome, list(reduce_trial(read, step, self.pulls))
                self.routing.learn(outcome, readings)
                step.readings += readings
                if readings and outcome.plan and not self.traffic:
                    self.traffic = outcome.plan.traffic
                (self.broken_off.difference_update if readings else self.broken_off.update)(
                    outcome.trial.hosts
                )
            step.quiet = self.is_quiet([(one.from_, one.to) for one in step.readings])
            self.steps.append(step)
            self._place(step)
            step.quiet = step.quiet or _only_fills_one_link(step)
            self._route_check.add(step.readings)
        if self.routing.trusted and self.capacities.has_rates and self._route_check.contradicts_routes:
            self._forget_routes()

    def is_quiet(self, flows: Sequence[tuple[Endpoint, Endpoint]]) -> bool:
        """Whether these can run together without slowing each other: no two share a host or a rail."""
        if len(flows) > (1 if self.shares_cpus else len(self.capacities.rails)):
            return False
        hosts = [end.host for flow in flows for end in flow]
        rails = [rail for from_, to in flows for rail in {from_.rail, to.rail}]
        return len(set(hosts)) == len(hosts) and len(set(rails)) == len(rails)

    def port(self, end: Endpoint, sends: bool) -> Crossing:
        return self.capacities.chain(end, sends)[0]

    def turn_of(self, rail: int) -> tuple[int, ...]:
        return next(turn for turn in self.capacities.turns if rail in turn)

    def sides_between(self, from_: Endpoint, to: Endpoint) -> list[tuple[Bundle, bool]]:
        """The bundles that a flow goes up, and those that it comes down, whatever its route."""
        near, far = self.bundles.get(from_), self.bundles.get(to)
        if not (near and far):
            return []
        return [
            *((one, True) for one in near if one not in far),
            *((one, False) for one in far if one not in near),
        ]

    def has_crossed(self, side: tuple[Bundle, bool]) -> bool:
        """Whether a flow of the rounds or the rechecks did."""
        links = (link if side[1] else link.reverse for link in side[0].links)
        return any(self.through.get(place) for place in (self.side_place(side), *map(self.link_place, links)))

    @property
    def covers_links(self) -> bool:
        """Whether it is to load every switch link. A full scan of a few hosts is not about the switches."""
        fabric, entry = self.routing.fabric, self.entry
        if fabric is None or entry.mode == "cover":
            return fabric is not None
        has_most_hosts = len(fabric.host_cables) > _MOST_OF_A_FABRIC * len(fabric.topology.host_cables)
        return entry.mode == "full" and entry.scope != "within_rack" and has_most_hosts

    def should_carry(self, link: Link) -> bool:
        """Whether a known route takes a switch link, or chance cannot be why no trace has, as when its BGP is down."""
        transfers = self.routing.transfers_over(link, random.Random(0))
        if any(self.hosts.allows(one.from_.host, one.to.host) for one in transfers):
            return True
        siblings = self._siblings.get(link, ()) if self.routing.by_traces else ()
        return bool(siblings) and statistics.median(map(self.routing.traces_over, siblings)) >= _SURELY_TRACED

    @functools.cached_property
    def _siblings(self) -> dict[Link, Sequence[Link]]:
        bundles = {bundle for above in self.bundles.values() for bundle in above}
        sides = (side for one in bundles for side in (one.links, [link.reverse for link in one.links]))
        return {link: side for side in sides for link in side}

    def are_joined(self, a: Endpoint, b: Endpoint) -> bool:
        """Whether known cables lead from the one's leaf to the other's."""
        first, last = (self.routing.island(self.bundles[end][0].name) for end in (a, b))
        return first == last

    def share_a_leaf(self, a: Endpoint, b: Endpoint) -> bool:
        return a in self.bundles and b in self.bundles[a][0].ends

    def neighbours(self, end: Endpoint) -> list[Endpoint]:
        """The other hosts' ports on its rail that a flow most likely reaches over no uplink, the nearest first."""
        if end in self.bundles:
            hosts = {other.host for other in self.bundles[end][0].ends if other.rail == end.rail}
        else:
            hosts = set(self.hosts.around(end.host))
        order = self.hosts.order
        nearest = sorted(hosts, key=lambda host: (abs(order[host] - order[end.host]), -order[host]))
        ends = (Endpoint(host, end.rail) for host in nearest if self.hosts.allows(end.host, host))
        return [other for other in ends if other in self.capacities.ports]

    @functools.cached_property
    def alone_on_their_leaves(self) -> frozenset[Endpoint]:
        return frozenset(end for end in self.bundles if not self.neighbours(end))

    def uplinks_place(self, bundles: Sequence[Bundle]) -> Place:
        hosts = {end.host for one in bundles for end in one.ends}
        return self.locator.bundles(bundles, sorted(hosts, key=self.hosts.order.__getitem__))

    def _add_apart(self, trials: Sequence[ReadTrial], step: Step, readings: list[Reading]) -> None:
        for read in trials:
            own = list(reduce_trial(read, step, self.pulls))
            self.routing.learn(read.outcome, own)
            step.readings += own
            if not own:
                self.broken_off.update(read.outcome.trial.hosts)
        apart = (
            sorted((one.from_, one.to)) for one in step.readings if not self.share_a_leaf(one.from_, one.to)
        )
        step.quiet = self.is_quiet(list({(a, b) for a, b in apart}))
        self._expect(step)
        readings += step.readings

    def _place(self, step: Step) -> None:
        self._expect(step)
        for reading in step.readings:
            self.paths[self.port(reading.from_, True), self.port(reading.to, False)].append(reading)
            for place in reading.places:
                self.through[place].append(reading)
        self.readings += step.readings

    def _expect(self, step: Step) -> None:
        """Give each reading its places and its fair share of them."""
        chains = []
        for reading in step.readings:
            sending, receiving = (
                self.capacities.chain(reading.from_, True),
                self.capacities.chain(reading.to, False),
            )
            if reading.route is None:
                between = [self.side_place(side) for side in self.sides_between(reading.from_, reading.to)]
            else:
                between = [self.link_place(link) for link in reading.route]
            chain = (*sending, *between, *receiving)
            chains.append(chain)
            reading.alone_gbps = min(place.capacity_gbps for place in chain)
            reading.places = (*chain, *self._groups(reading))
        capacities = {place: place.capacity_gbps for chain in chains for place in chain}
        for reading, share_gbps in zip(step.readings, fair_shares(chains, capacities)):
            reading.expected_gbps = share_gbps

    def _side_place(self, side: tuple[Bundle, bool]) -> Crossing:
        bundle, up = side
        capacity_gbps = sum(self.link_place(link).capacity_gbps for link in bundle.links) or math.inf
        return Crossing("uplink", up, rack=bundle.name, bundle=bundle, capacity_gbps=capacity_gbps)

    def _forget_routes(self) -> None:
        self.routing.distrust()
        for reading in self.readings:
            reading.route = None
        for collection in (self.readings, self.through, self.paths):
            collection.clear()
        for step in self.steps:
            self._place(step)

    def _groups(self, reading: Reading) -> tuple[Crossing, ...]:
        from_, to = reading.from_, reading.to
        racks = self.hosts.racks
        # A rack only stands in for a leaf whose uplinks are not known.
        by_leaf = reading.route is None and self.sides and from_ in self.bundles and to in self.bundles
        source, target = (None, None) if by_leaf else (racks[from_.host], racks[to.host])
        groups = self._groups_between(source, target, from_.rail, to.rail)
        if len(self.capacities.rails) < 2:
            return groups
        return (self.group("host", True, from_.host), self.group("host", False, to.host), *groups)

    def _find_groups(
        self, source: str | None, target: str | None, rail: int, to_rail: int
    ) -> tuple[Crossing, ...]:
        rails = (None, rail) if rail == to_rail and len(self.capacities.rails) > 1 else (None,)
        groups = [self.group("fleet" if one is None else "rail", True, None, one) for one in rails]
        if source != target and source and target:
            for one in rails:
                groups += [self.group("uplink", True, source, one), self.group("uplink", False, target, one)]
                groups.append(self.group("spine", True, None, one))
        return tuple(groups)

    def _group(
        self, kind: CrossingKind, sends: bool, name: str | None, rails: int | tuple[int, ...] | None = None
    ) -> Crossing:
        """The flows of a host or a rack, or of the fleet. `rails` keeps a host to some ports, or others to a rail."""
        if kind in ("host", "ports"):
            ends = (
                Endpoint(str(name), rail)
                for rail in (rails if isinstance(rails, tuple) else self.capacities.rails)
            )
            return Crossing(kind, sends, tuple(end for end in ends if end in self.capacities.ports))
        return Crossing(kind, sends, rack=name, rail=rails if isinstance(rails, int) else None)

    def _link_place(self, link: Link) -> Crossing:
        fabric, port = self.routing.fabric, next(iter(self.capacities.ports.values()), None)
        known = fabric and port and self.capacities.has_rates
        # Where neither a switch nor the plan gives its rate, it is taken to match the hosts' ports.
        rate_gbps = (fabric.expected_gbps(link) or self._fastest_link_gbps) if fabric and known else None
        capacity_gbps = self.capacities.payload_gbps(port, rate_gbps) if port else math.inf
        return Crossing("link", link=link, capacity_gbps=capacity_gbps)

    @functools.cached_property
    def _fastest_link_gbps(self) -> float:
        return max(port.link_gbps or 0 for port in self.capacities.ports.values() if port)


def _leaves(fabric: Fabric | None, rail: int) -> dict[str, str | None]:
    cables = fabric.host_cables.items() if fabric else ()
    return {end.host: cable.switch_end.switch for end, cable in cables if end.rail == rail}


def _only_fills_one_link(step: Step) -> bool:
    """Whether its flows all meet on a switch link that has room for them. Only that link can then slow them all."""
    if not (
        step.is_recheck
        and all(one.route and one.expected_gbps == one.alone_gbps < math.inf for one in step.readings)
    ):
        return False
    routes = [set(one.route or ()) for one in step.readings]
    return bool(routes and set.intersection(*routes))
