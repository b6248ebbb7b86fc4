"""What a run will need of the control node, worked out from its size alone, and the limits on that size.

The costs below were measured with `make bench ARGS=reports`, which also holds these forecasts against real runs.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..benchmark.flow_ends import flow_ends, members
from ..errors import RdmalabError
from ..model.benchmark import Benchmark, Entry, Experiment, Transport
from ..model.fleet import Host
from ..model.results import DETAILED_FLOWS, LONGEST_BY_THE_SECOND_S, THINNED_INTERVALS
from .flows import MAX_QUEUE_PAIRS


class Cost(NamedTuple):
    memory_bytes: float = 0
    disk_bytes: float = 0
    report_s: float = 0

    def times(self, count: float) -> Cost:
        return Cost(*(part * count for part in self))


def _added(*costs: Cost) -> Cost:
    return Cost(*map(sum, zip(*costs)))


_RUN = Cost(100e6, 1e6, 1)
_SCAN_FLOW = Cost(2200, 8000, 1.1e-3)
_FLOW = Cost(16_500, 4500, 0.35e-3)
_FLOW_SECOND = Cost(17, 6.5, 0.7e-6)
_INTERVAL = Cost(360, 120, 7e-6)
_STEP_S, _STEP_FLOW_S = 0.1, 1.5e-4  # To connect the queue pairs, and to collect what they measured.
_SHORT_SCAN_STEPS = 14  # About what `quick` and `cover` take.
_GIGABYTE = 1e9


@dataclass(frozen=True)
class Needs:
    scan_flows: int = 0  # Of all the scans: one for each direction of each pair, on each rail.
    flows: int = 0  # Of all the other experiments.
    flow_seconds: float = 0
    intervals: float = 0  # Of all the series in the results.
    set_up_s: float = 0

    @property
    def parts(self) -> dict[str, Cost]:
        """By what would make each one smaller."""
        return {
            "Scan with `mode: quick`, or `mode: cover` and a topology, or scan fewer hosts at a time with --limit": (
                _SCAN_FLOW.times(self.scan_flows)
            ),
            "Use fewer sweep points, repeats or flows in one run": _added(
                _FLOW.times(self.flows), _INTERVAL.times(self.intervals)
            ),
            "Split it into runs with a shorter `duration`, or use fewer flows": _FLOW_SECOND.times(
                self.flow_seconds
            ),
        }

    @property
    def total(self) -> Cost:
        return _added(_RUN, *self.parts.values())


def needs_of(
    benchmark: Benchmark,
    fleet: Mapping[str, Host],
    transport: Transport = "verbs",
    *,
    is_retest: bool = False,
) -> Needs:
    """Raises if one experiment has too many queue pairs. The time that a `count` takes is not known."""
    scan_flows = flows = 0
    flow_seconds = intervals = set_up_s = 0.0
    rail_counts = {
        name: len(host.ports if transport == "verbs" else host.addresses) or 1 for name, host in fleet.items()
    }
    most_rails = functools.cache(lambda hosts: max(rail_counts.get(host, 1) for host in hosts))
    known: dict[object, tuple[int, int]] = {}  # A sweep has the same flows again and again.
    for experiment in benchmark.experiments:
        hosts = experiment.placement.hosts[: experiment.placement.count]
        if not hosts or (experiment.is_scan and is_retest):
            continue
        if experiment.is_scan:
            steps, count = _scan_size(experiment.traffic[0], hosts, fleet, most_rails(hosts))
            scan_flows += count
            flow_seconds += count * (experiment.traffic[0].duration_s or 0)
        else:
            steps = experiment.search.steps if experiment.search else 1
            sizes = _trial_size(experiment, hosts, most_rails(hosts), known)
            count = steps * sum(sizes)
            flows += count
            for size, entry in zip(sizes, experiment.traffic):
                duration_s = entry.duration_s or 0
                flow_seconds += steps * size * duration_s
                series = 2 * len(hosts) + (1.5 * size if size <= DETAILED_FLOWS else 0)
                points = duration_s if duration_s <= LONGEST_BY_THE_SECOND_S else THINNED_INTERVALS
                intervals += steps * series * points
        set_up_s += steps * _STEP_S + count * _STEP_FLOW_S
    return Needs(scan_flows, flows, flow_seconds, intervals, set_up_s)


def refuse_past_room(needs: Needs, memory_bytes: float, free_bytes: float, folder: str) -> None:
    """A small run is let through, since the forecast is rough and a full disk has an error of its own."""
    total = needs.total
    if total.memory_bytes > max(memory_bytes, _GIGABYTE):
        advice = max(needs.parts, key=lambda part: needs.parts[part].memory_bytes)
        raise RdmalabError(
            f"This run would need about {spell_bytes(total.memory_bytes)} of memory on the control node, which has "
            f"{spell_bytes(memory_bytes)}. {advice}, or use a larger control node."
        )
    if total.disk_bytes > max(free_bytes, _GIGABYTE):
        advice = max(needs.parts, key=lambda part: needs.parts[part].disk_bytes)
        raise RdmalabError(
            f"This run would write about {spell_bytes(total.disk_bytes)}, and {folder} has "
            f"{spell_bytes(free_bytes)} free. {advice}, or set rdmalab_results_dir to a larger disk."
        )


def spell_bytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:,.1f} GB" if size_bytes >= _GIGABYTE else f"{size_bytes / 1e6:,.0f} MB"


def _scan_size(entry: Entry, hosts: Sequence[str], fleet: Mapping[str, Host], rails: int) -> tuple[int, int]:
    """Its steps and its flows, on a healthy fleet."""
    racks = Counter(fleet[host].rack if host in fleet else None for host in hosts)
    everyone, within = len(hosts) * (len(hosts) - 1), sum(size * (size - 1) for size in racks.values())
    pairs = {"all": everyone, "within_rack": within, "across_racks": everyone - within}[entry.scope]
    steps = 2 * (max(racks.values()) if entry.scope == "within_rack" else len(hosts))
    if entry.mode != "full":
        steps = min(steps, _SHORT_SCAN_STEPS)
        pairs = min(pairs, steps * (len(hosts) // 2))
    return steps, pairs * (len(entry.rails or ()) or rails)


def _trial_size(
    experiment: Experiment, hosts: tuple[str, ...], rails: int, known: dict[object, tuple[int, int]]
) -> list[int]:
    """The flows of each entry."""
    sizes, queue_pairs = [], 0
    for entry in experiment.traffic:
        key = (hosts, entry.pattern, entry.from_, entry.to, entry.flows, entry.rails, entry.to_rails, entry.groups,
               entry.bidirectional, entry.algorithm, entry.queue_pairs)  # fmt: skip
        if key not in known:
            try:
                known[key] = _entry_size(entry, hosts, rails)
            except RdmalabError:
                known[key] = 0, 0  # Planning says why in the experiment's turn.
        sizes.append(known[key][0])
        queue_pairs += known[key][1]
    if queue_pairs > MAX_QUEUE_PAIRS:
        raise RdmalabError(
            f"The experiment {experiment.name} would have {queue_pairs:,} queue pairs, and the limit is "
            f"{MAX_QUEUE_PAIRS:,}. Lower queue_pairs, use fewer rails, or run it on fewer hosts at a time."
        )
    return sizes


def _entry_size(entry: Entry, hosts: Sequence[str], rails: int) -> tuple[int, int]:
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
