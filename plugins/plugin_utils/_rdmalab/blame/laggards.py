"""Ports that get a small part of what the others get, in traffic that asks for no rate, such as a burn-in.

Such traffic has no rechecks, so a collision cannot be told from a fault by trying again. The limits are therefore
far below what collisions leave of a flow. Only a scan finds a port that is a little slow.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.fleet import Endpoint
from ..model.port_names import hosts_of
from ..model.results import EntryResult, ExperimentResult
from .grading import can_fill_a_link

# Shares of what like ports get. The first is for a port that is slow in both directions, with several partners.
_LEAST_BOTH_WAYS = 0.3
_LEAST_ONE_WAY = 0.08
# Unless the others fill this much of their links, something other than the links sets the pace.
_BUSY_SHARE = 0.5
_HEALTHY_QUANTILE = 0.75
_FEWEST_FOR_A_FLEET = 2


@dataclass(frozen=True)
class Lags:
    entry: str
    gbps: float
    usual_gbps: float
    is_of_its_link: bool


@dataclass(eq=False)
class _Load:
    """The flows that begin at one port, or those that end there."""

    gbps: float = 0
    link_gbps: float = 0  # The most that the two links of any of them allow.
    partners: list[Endpoint] = field(default_factory=list)
    usual_gbps: float = 0  # Zero: there is nothing to compare it with.
    is_of_its_link: bool = False  # Then `usual_gbps` is its link's rate.

    def is_under(self, share: float) -> bool:
        return self.gbps < (_LEAST_ONE_WAY if self.is_of_its_link else share) * self.usual_gbps

    def evidence(self, entry: EntryResult) -> Lags:
        return Lags(entry.name, self.gbps, self.usual_gbps, self.is_of_its_link)


def laggards(experiment: ExperimentResult, locator: Locator) -> Iterator[Fault]:
    """Entries that run together may be meant to crowd each other out, so only an entry that ran alone is judged."""
    entry, absent = experiment.traffic[0], {one.host for one in experiment.absences}
    was_cut_short = experiment.partial and not (absent and all(one.host for one in experiment.failures))
    if experiment.traffic[1:] or entry.traits.style != "stream" or was_cut_short:
        return
    loads = _loads(entry, absent, locator)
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
    if 2 * len(ports) > len(loads) > _FEWEST_FOR_A_FLEET:
        worst = min((load for its in ports.values() for load in its), key=lambda load: load.gbps)
        yield Fault(locator.around(ports, "both"), "slow", worst.evidence(entry))
        return
    yield from _of_ports(ports, loads, entry, locator)
    # A flow that lags does so at both of its ends, and is one fault.
    paths = {tuple(sorted((end, its[0].partners[0]))): its[0] for end, its in one_way.items()}
    for ends, load in paths.items():
        if ports.keys().isdisjoint(ends):
            yield Fault(
                locator.path(dict.fromkeys(ends, "both")),
                "slow",
                load.evidence(entry),
            )


def _of_ports(
    lagging: Mapping[Endpoint, list[_Load]], ends: Collection[Endpoint], entry: EntryResult, locator: Locator
) -> Iterator[Fault]:
    """Where most hosts of a leaf lag together, the fault is in its uplinks."""
    leaves = defaultdict(list)
    for end in ends if lagging else ():
        leaves[locator.leaf_of(end)].append(end)
    for leaf, its in leaves.items():
        own = [end for end in its if end in lagging]
        if leaf and 2 * len(own) > len(its) and len(hosts_of(own)) > 1:
            yield Fault(
                locator.uplinks(leaf, hosts_of(its), switches=[leaf] if locator.fabric else ()),
                "slow",
                lagging[own[0]][0].evidence(entry),
            )
        else:
            yield from (
                Fault(locator.port(end, "both"), "slow", lagging[end][0].evidence(entry)) for end in own
            )


def _loads(entry: EntryResult, absent: Collection[str], locator: Locator) -> Mapping[Endpoint, list[_Load]]:
    """Each is compared with those that have as many flows, within its leaf and beyond, as shares of their links."""
    loads: dict[tuple[Endpoint, bool], _Load] = defaultdict(_Load)
    broken: set[Endpoint] = set()
    for flow in (flow for flow in entry.flows if flow.status != "passed"):
        # A burn-in's ring closes round an absent host, so its partners stayed busy.
        broken.update([end for end in flow.ends if end.host in absent] or flow.ends)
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
            leaving = sum(locator.leaf_of(partner) != locator.leaf_of(end) for partner in load.partners)
            alike[begins, len(load.partners), leaving].append(load)
            by_end[end].append(load)
    for same in alike.values():
        usual = sorted(load.gbps / load.link_gbps for load in same)[int(_HEALTHY_QUANTILE * len(same))]
        for load in same if usual >= _BUSY_SHARE else ():
            load.usual_gbps = min(1, usual) * load.link_gbps
        # Where most ports lag, they are no standard. A burn-in is meant to fill every link, so that is one.
        for load in same if usual < _LEAST_ONE_WAY and _should_fill_links(entry) else ():
            load.usual_gbps, load.is_of_its_link = load.link_gbps, True
    return by_end


def _should_fill_links(entry: EntryResult) -> bool:
    asked = entry.parameters
    is_burn_in = asked.get("on_error") == "reconnect" and entry.traits.pairing == "ring"
    size_bytes = min(op["min_bytes"] for op in asked["ops"])
    return is_burn_in and can_fill_a_link(size_bytes, asked.get("outstanding") or 0)


def _partners(loads: list[_Load]) -> set[Endpoint]:
    return {partner for load in loads for partner in load.partners}
