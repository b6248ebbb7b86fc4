"""The steps, flows and time of each experiment, worked out from its size. Every other forecast starts from this."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..benchmark.flow_ends import flow_ends, members
from ..benchmark.scan_modes import ScanMode, unsettled_scans
from ..blame.survey import Survey
from ..errors import RdmalabError
from ..model.benchmark import Benchmark, Entry, Experiment, Transport
from ..model.fleet import Host
from ..model.plan import traffic_s
from ..model.results import DETAILED_FLOWS, LONGEST_BY_THE_SECOND_S, THINNED_INTERVALS
from ..model.sightings import sample_step_s
from ..model.topology import Topology
from ..planning.agreement import choose_transport
from ..planning.flows import MAX_QUEUE_PAIRS
from .scans import ScanSize, scan_size

_LONGEST_AUTO_FULL_S = 600  # `mode: auto` covers the links where every pair would take longer than this.


@dataclass(frozen=True)
class Forecast:
    """One experiment on a healthy fleet, so without a scan's rechecks. The time that a `count` takes is not known."""

    experiment: Experiment
    steps: int = 0
    traffic_s: float = 0
    flows: int = 0  # Of all its steps.
    flow_seconds: float = 0
    intervals: float = 0  # Of all the series in its results.
    known_steps: int | None = None  # Those that progress counts. None where routes or findings decide them.
    links_covered: int | None = None
    port_samples: float = 0  # Only taken where flows reconnect.


class Forecaster:
    """It remembers sizes, since a sweep has the same flows again and again."""

    def __init__(
        self,
        fleet: Mapping[str, Host],
        transports: Sequence[Transport],
        topology: Topology | None = None,
        *,
        is_retest: bool = False,
    ) -> None:
        self._fleet, self._transports, self._topology, self._is_retest = (
            fleet,
            transports,
            topology,
            is_retest,
        )
        rails = {
            name: len(host.ports if transports[0] == "verbs" else host.addresses) or 1
            for name, host in fleet.items()
        }
        self._most_rails = functools.cache(
            lambda hosts: max((rails.get(host, 1) for host in hosts), default=1)
        )
        self._scans: dict[object, ScanSize] = {}
        self._entries: dict[object, tuple[int, int]] = {}

    def scan_modes(self, benchmark: Benchmark) -> dict[int, ScanMode]:
        """What each `mode: auto` comes to, by the experiment's index."""
        modes: dict[int, ScanMode] = {}
        for index in unsettled_scans(benchmark):
            experiment = benchmark.experiments[index]
            entry = replace(experiment.traffic[0], mode="full")
            full_s = self._scan_size(entry, planned_hosts(experiment)).traffic_s(entry)
            modes[index] = "cover" if full_s > _LONGEST_AUTO_FULL_S else "full"
        return modes

    def forecasts(self, benchmark: Benchmark) -> list[Forecast]:
        """Raises if an experiment has too many queue pairs. Settle the scans' modes first."""
        return [self._scan(one) if one.is_scan else self._trials(one) for one in benchmark.experiments]

    def _scan(self, experiment: Experiment) -> Forecast:
        if self._is_retest:
            return Forecast(experiment)
        entry = experiment.traffic[0]
        size = self._scan_size(entry, planned_hosts(experiment))
        steps, flows = size.steps, size.flows
        if size.watches(entry):
            steps, flows = steps + size.round_steps, flows + size.round_flows
        return Forecast(
            experiment,
            steps,
            size.traffic_s(entry),
            flows,
            flows * (entry.duration_s or 0),
            known_steps=None if entry.mode == "cover" else size.steps,
            links_covered=size.links_covered,
        )

    def _scan_size(self, entry: Entry, hosts: tuple[str, ...]) -> ScanSize:
        key = hosts, entry.mode, entry.scope, entry.rails, entry.memories
        if key not in self._scans:
            try:
                present = [self._fleet[name] for name in hosts if name in self._fleet]
                transport = choose_transport((entry,), self._transports, present)[0]
            except RdmalabError:
                transport = self._transports[0]  # Planning says why in the experiment's turn.
            self._scans[key] = scan_size(
                Survey(entry, hosts, self._fleet, transport == "verbs", self._topology)
            )
        return self._scans[key]

    def _trials(self, experiment: Experiment) -> Forecast:
        hosts, steps = planned_hosts(experiment), experiment.search.steps if experiment.search else 1
        sizes = [self._entry_size(entry, hosts) for entry in experiment.traffic]
        if (queue_pairs := sum(count for _, count in sizes)) > MAX_QUEUE_PAIRS:
            raise RdmalabError(
                f"The experiment {experiment.name} would have {queue_pairs:,} queue pairs, and the limit is "
                f"{MAX_QUEUE_PAIRS:,}. Lower queue_pairs, use fewer rails, or run it on fewer hosts at a time."
            )
        flow_seconds = intervals = 0.0
        for (flows, _), entry in zip(sizes, experiment.traffic):
            duration_s = entry.duration_s or 0
            flow_seconds += flows * duration_s
            series = 2 * len(hosts) + (1.5 * flows if flows <= DETAILED_FLOWS else 0)
            intervals += series * (duration_s if duration_s <= LONGEST_BY_THE_SECOND_S else THINNED_INTERVALS)
        length_s = traffic_s(experiment.traffic)
        is_sampled = any(entry.on_error == "reconnect" for entry in experiment.traffic)
        sampled_ports = len(hosts) * self._most_rails(hosts) if is_sampled else 0
        return Forecast(
            experiment,
            steps,
            steps * length_s,
            steps * sum(flows for flows, _ in sizes),
            steps * flow_seconds,
            steps * intervals,
            known_steps=steps,
            port_samples=steps * sampled_ports * length_s / sample_step_s(length_s),
        )

    def _entry_size(self, entry: Entry, hosts: tuple[str, ...]) -> tuple[int, int]:
        key = (hosts, entry.pattern, entry.from_, entry.to, entry.flows, entry.rails, entry.to_rails, entry.groups,
               entry.bidirectional, entry.algorithm, entry.queue_pairs)  # fmt: skip
        if key not in self._entries:
            try:
                self._entries[key] = _count_flows(entry, hosts, self._most_rails(hosts))
            except RdmalabError:
                self._entries[key] = 0, 0  # Planning says why in the experiment's turn.
        return self._entries[key]


def planned_hosts(experiment: Experiment) -> tuple[str, ...]:
    """Where the scheduler will choose some of the hosts, the first ones stand for them."""
    return experiment.placement.hosts[: experiment.placement.count]


def _count_flows(entry: Entry, hosts: Sequence[str], rails: int) -> tuple[int, int]:
    """Its flows and its queue pairs. Patterns that can have millions are counted without making them."""
    traits, each = entry.traits, 1 if entry.traits.is_collective else entry.queue_pairs
    if traits.pairing == "listed":
        ends = flow_ends(entry, hosts, rails)
        return len(ends), sum(one.queue_pairs for one in ends)
    if traits.pairing == "mesh" or (traits.picks_at_random and entry.from_ is None and entry.to is None):
        team = len(members(entry, hosts))
        hops = (team - 1).bit_length() if "bruck" in entry.algorithm[:1] else 1
        pairs = team * (hops if traits.relays else team - 1)
    else:
        first = replace(
            entry, rails=entry.rails and entry.rails[:1], to_rails=entry.to_rails and entry.to_rails[:1]
        )
        pairs = len(flow_ends(first, hosts, 1))
    flows = pairs * (len(entry.rails or ()) or rails)
    return flows, flows * each
