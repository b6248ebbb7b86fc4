"""Which port is to blame for the outages of flows that reconnect.

A flow breaks at both its ends, so a bad port's partners have outages too. A port is blamed on one of three grounds:

1. Its device said that its link went down. That accounts for the outages that began then.
2. It was cut off: it lost two or more partners at one moment, and had none left. Each flow that stopped at that
   moment must have exactly one such end. If not, more has failed than a port, such as a spine.
3. It is the one port that all the remaining outages have in common, and each partner has other partners.

Outages that many hosts share are first laid to the links between switches (uplink_outages.py).
What is left is reported as a fault between ports, which makes their hosts suspect and not bad.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..fabric.locator import Locator
from ..model.counter_names import LINK_DOWN
from ..model.faults import Fault, Place
from ..model.fleet import Endpoint
from ..model.outages import FlowOutage, Outage
from ..model.port_names import Direction
from ..model.results import ExperimentResult
from ..results.outages import TOGETHER_S
from .port_events import DOWN_EVENTS
from .uplink_outages import CountedFlap, UplinkOutages

_Partners = Mapping[Endpoint, set[Endpoint]]
_BOTH: Direction = "both"
_SIGN_DELAY_S = 5  # A counter is read only now and then.


@dataclass(frozen=True)
class Outages:
    outages: Sequence[Outage]


def outage_faults(
    experiment: ExperimentResult,
    known_down: Collection[Endpoint],
    flaps: Sequence[CountedFlap],
    locator: Locator,
) -> Iterator[Fault]:
    """`known_down` has the ports whose links went down at any time of the run."""
    if not experiment.outages:
        return
    partners = _partners(
        flow.ends
        for entry in experiment.traffic
        if entry.parameters.get("on_error") == "reconnect"
        for flow in entry.flows
        if flow.measured_s
    )
    signs = {
        one.port: [each.at_s for each in one.incidents if each.name in (*DOWN_EVENTS, *LINK_DOWN)]
        for one in experiment.timelines
    }
    flows = sorted((flow for one in experiment.outages for flow in one.flows), key=lambda flow: flow.start_s)
    times = {flow: one.time for one in experiment.outages for flow in one.flows}
    between = _between_switches(flows, times, UplinkOutages(partners, flaps, locator), signs, known_down)
    for place, its in between.items():
        yield Fault(place, "flapping", Outages([_as_one(moment, experiment.outages) for moment in its]))
    explained = {flow for its in between.values() for moment in its for flow in moment}
    flows = [flow for flow in flows if flow not in explained]
    blamed = blame(flows, partners, signs, known_down)
    for port in sorted(blamed):
        own = [one for one in experiment.outages if port in one.ports and not explained.issuperset(one.flows)]
        yield Fault(locator.cable_of(port, "both"), "flapping", Outages(own))
    if rest := {flow for flow in flows if blamed.isdisjoint(_ends(flow))}:
        ports = dict.fromkeys(sorted({end for flow in rest for end in _ends(flow)}), _BOTH)
        theirs = Outages([one for one in experiment.outages if not rest.isdisjoint(one.flows)])
        yield Fault(locator.path(ports) if len(ports) == 2 else locator.everywhere(ports), "stalling", theirs)


def _between_switches(
    flows: Sequence[FlowOutage],
    times: Mapping[FlowOutage, float | None],
    uplinks: UplinkOutages,
    signs: Mapping[Endpoint, Sequence[float]],
    known_down: Collection[Endpoint],
) -> dict[Place, list[list[FlowOutage]]]:
    """For each such place, the flows that it stopped at each moment."""
    found = defaultdict(list)
    for moment in _moments(flows):
        down = _went_down(moment, signs) | {end for end in known_down if not signs.get(end)}
        rest = [flow for flow in moment if down.isdisjoint(_ends(flow))]
        if rest and (
            place := uplinks.place_of(list(map(_pair, rest)), list(map(_pair, moment)), times[rest[0]])
        ):
            found[place].append(rest)
    return found


def _as_one(moment: Sequence[FlowOutage], outages: Sequence[Outage]) -> Outage:
    """Flows that share no port are outages apart in the results, but one link stopped these together."""
    first = next(one for one in outages if moment[0] in one.flows)
    start_s, end_s = moment[0].start_s, max(flow.start_s + flow.length_s for flow in moment)
    time = first.time and first.time + start_s - first.start_s
    return Outage(start_s, time, end_s - start_s, all(flow.recovered for flow in moment), tuple(moment))


def _went_down(moment: Sequence[FlowOutage], signs: Mapping[Endpoint, Sequence[float]]) -> set[Endpoint]:
    first_s, last_s = moment[0].start_s - TOGETHER_S, moment[-1].start_s + _SIGN_DELAY_S
    ends = {end for flow in moment for end in _pair(flow)}
    return {end for end in ends if any(first_s <= at_s <= last_s for at_s in signs.get(end, ()))}


def blame(
    flows: Sequence[FlowOutage],
    partners: _Partners,
    signs: Mapping[Endpoint, Sequence[float]],
    known_down: Collection[Endpoint] = (),
) -> set[Endpoint]:
    """`flows` are in the order of their starts. `signs` has the times at which each port's link went down."""
    blamed = {end for flow in flows for end in _ends(flow) if end in known_down}
    out_until_s: dict[frozenset[Endpoint], float] = {}
    for moment in _moments(flows):
        first_s = moment[0].start_s
        for flow in moment:
            end_s = flow.start_s + flow.length_s
            out_until_s[_ends(flow)] = max(end_s, out_until_s.get(_ends(flow), end_s))
        down = _went_down(moment, signs)
        rest = [flow for flow in moment if _ends(flow).isdisjoint((*down, *known_down))]
        cut_off = {
            port
            for port, lost in _partners(map(_pair, rest)).items()
            if len(lost) > 1
            and all(out_until_s.get(frozenset((port, one)), -1) >= first_s for one in partners.get(port, ()))
        }
        blamed |= down
        if all(len(cut_off & _ends(flow)) == 1 for flow in rest):
            blamed |= cut_off
    remaining = [_ends(flow) for flow in flows if blamed.isdisjoint(_ends(flow))]
    if remaining and len(common := frozenset.intersection(*remaining)) == 1:
        others = frozenset().union(*remaining) - common
        if all(len(partners.get(other, ())) > 1 for other in others):
            blamed |= common
    return blamed


def _ends(flow: FlowOutage) -> frozenset[Endpoint]:
    return frozenset(_pair(flow))


def _pair(flow: FlowOutage) -> tuple[Endpoint, Endpoint]:
    return flow.from_, flow.to


def _partners(pairs: Iterable[tuple[Endpoint, Endpoint]]) -> _Partners:
    partners = defaultdict(set)
    for a, b in pairs:
        partners[a].add(b)
        partners[b].add(a)
    return partners


def _moments(flows: Sequence[FlowOutage]) -> Iterator[Sequence[FlowOutage]]:
    first = 0
    for place in range(1, len(flows) + 1):
        if place == len(flows) or flows[place].start_s - flows[place - 1].start_s > TOGETHER_S:
            yield flows[first:place]
            first = place
