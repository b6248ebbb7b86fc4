"""A scan's readings so far, each with the places that it crosses and the rate that it should have had."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..fabric.locator import Locator
from ..fabric.routes import Fabric
from ..model.benchmark import Entry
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
        self.hosts = ScanHosts(
            {host: fleet[host].rack if host in fleet else None for host in hosts}, entry.scope
        )
        self.capacities = Capacities(entry, hosts, fleet, verbs)
        self.pulls = self.capacities.pulls
        self.routing = Routing(
            Fabric(topology, fleet) if topology and verbs else None, entry, self.capacities
        )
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
        self._leaf_uplink = functools.cache(
            lambda leaf, sends: Crossing("uplink", sends, rack=leaf, part="leaf")
        )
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

    def _place(self, step: Step) -> None:
        chains = []
        for reading in step.readings:
            sending, receiving = (
                self.capacities.chain(reading.from_, True),
                self.capacities.chain(reading.to, False),
            )
            chain = (*sending, *map(self.link_place, reading.route or ()), *receiving)
            chains.append(chain)
            reading.alone_gbps = min(place.capacity_gbps for place in chain)
            reading.places = (*chain, *self._groups(reading))
            self.paths[sending[0], receiving[0]].append(reading)
            for place in reading.places:
                self.through[place].append(reading)
        capacities = {place: place.capacity_gbps for chain in chains for place in chain}
        for reading, share_gbps in zip(step.readings, fair_shares(chains, capacities)):
            reading.expected_gbps = share_gbps
        self.readings += step.readings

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
        groups = self._groups_between(racks[from_.host], racks[to.host], from_.rail, to.rail)
        if reading.route is None and (fabric := self.routing.fabric):
            # Without routes, a bad link above a leaf must still not be laid to each of the leaf's ports.
            source, target = (end and end.switch for end in map(fabric.switch_port, (from_, to)))
            if source and target and source != target:
                groups += (self._leaf_uplink(source, True), self._leaf_uplink(target, False))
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
        # Where a switch does not give its rate, it is taken to match the hosts' ports.
        rate_gbps = (fabric.gbps(link) or self._fastest_link_gbps) if fabric and known else None
        capacity_gbps = self.capacities.payload_gbps(port, rate_gbps) if port else math.inf
        return Crossing("link", link=link, capacity_gbps=capacity_gbps)

    @functools.cached_property
    def _fastest_link_gbps(self) -> float:
        return max(port.link_gbps or 0 for port in self.capacities.ports.values() if port)
