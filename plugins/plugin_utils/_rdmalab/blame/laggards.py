"""Ports that get a small part of what the others get, in traffic that asks for no rate, such as a burn-in.

Such traffic has no rechecks, so a collision cannot be told from a fault by trying again. The limits are therefore
far below what collisions leave of a flow. Only a scan finds a port that is a little slow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.fleet import Endpoint
from ..model.results import EntryResult, ExperimentResult

# Shares of what like ports get. The first is for a port that is slow in both directions, with several partners.
_LEAST_BOTH_WAYS = 0.3
_LEAST_ONE_WAY = 0.08
# Unless the others fill this much of their links, something other than the links sets the pace.
_BUSY_SHARE = 0.5
_HEALTHY_QUANTILE = 0.75


@dataclass(frozen=True)
class Lags:
    entry: str
    gbps: float
    usual_gbps: float


@dataclass(eq=False)
class _Load:
    """The flows that begin at one port, or those that end there."""

    gbps: float = 0
    link_gbps: float = 0  # The most that the two links of any of them allow.
    partners: list[Endpoint] = field(default_factory=list)
    usual_gbps: float = 0  # Zero: there is nothing to compare it with.

    def is_under(self, share: float) -> bool:
        return self.gbps < share * self.usual_gbps


def laggards(experiment: ExperimentResult, locator: Locator) -> Iterator[Fault]:
    """Entries that run together may be meant to crowd each other out, so only an entry that ran alone is judged."""
    if len(experiment.traffic) != 1 or experiment.traffic[0].traits.style != "stream" or experiment.partial:
        return
    entry = experiment.traffic[0]
    loads = _loads(entry)
    both_ways = {
        end: its
        for end, its in loads.items()
        if len(its) > 1 and len(_partners(its)) > 1 and all(one.is_under(_LEAST_BOTH_WAYS) for one in its)
    }
    # A slow port also slows its partners' flows with it.
    one_way = {
        end: low
        for end, its in loads.items()
        if end not in both_ways
        and (
            low := [
                one
                for one in its
                if one.is_under(_LEAST_ONE_WAY) and both_ways.keys().isdisjoint(one.partners)
            ]
        )
    }
    ports = {**both_ways, **{end: its for end, its in one_way.items() if len(_partners(its)) > 1}}
    for end, (load, *_) in ports.items():
        yield Fault(locator.port(end, "both"), "slow", Lags(entry.name, load.gbps, load.usual_gbps))
    # A flow that lags does so at both of its ends, and is one fault.
    paths = {tuple(sorted((end, its[0].partners[0]))): its[0] for end, its in one_way.items()}
    for ends, load in paths.items():
        if ports.keys().isdisjoint(ends):
            yield Fault(
                locator.path(dict.fromkeys(ends, "both")),
                "slow",
                Lags(entry.name, load.gbps, load.usual_gbps),
            )


def _loads(entry: EntryResult) -> Mapping[Endpoint, list[_Load]]:
    """Each is compared with those that have as many flows, as shares of their links."""
    loads: dict[tuple[Endpoint, bool], _Load] = defaultdict(_Load)
    broken = {end for flow in entry.flows if flow.status != "passed" for end in flow.ends}
    for flow in entry.flows:
        if flow.gbps is not None and flow.link_gbps and flow.offered_ops_per_s is None:
            source, target = flow.ends
            for load, partner in ((loads[source, True], target), (loads[target, False], source)):
                load.gbps += flow.gbps
                load.link_gbps = max(load.link_gbps, flow.link_gbps)
                load.partners.append(partner)
    alike, by_end = defaultdict(list), defaultdict(list)
    for (end, begins), load in loads.items():
        if end not in broken:
            alike[begins, len(load.partners)].append(load)
            by_end[end].append(load)
    for same in alike.values():
        usual = sorted(load.gbps / load.link_gbps for load in same)[int(_HEALTHY_QUANTILE * len(same))]
        for load in same if usual >= _BUSY_SHARE else ():
            load.usual_gbps = min(1, usual) * load.link_gbps
    return by_end


def _partners(loads: list[_Load]) -> set[Endpoint]:
    return {partner for load in loads for partner in load.partners}
