"""Which port is to blame for the outages of flows that reconnect.

A flow breaks at both its ends, so a bad port's partners have outages too. A port is blamed on one of three grounds:

1. Its device said that its link went down. That accounts for the outages that began then.
2. It was cut off: it lost two or more partners at one moment, and had none left. Each flow that stopped at that
   moment must have exactly one such end. If not, more has failed than a port, such as a spine.
3. It is the one port that all the remaining outages have in common, and each partner has other partners.

What is left is reported as a fault between ports, which makes their hosts suspect and not bad.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ..model.counter_names import LINK_DOWN
from ..model.findings import MOST_EVIDENCE, Finding
from ..model.fleet import Endpoint, Host
from ..model.outages import FlowOutage, Outage
from ..model.port_names import hosts_of, port_name, port_ref
from ..model.results import ExperimentResult
from ..results.outages import TOGETHER_S
from ..text import counted, listed
from .port_faults import DOWN_EVENTS

_Partners = Mapping[Endpoint, set[Endpoint]]
_SIGN_DELAY_S = 5  # A counter is read only now and then.


def outage_findings(
    experiment: ExperimentResult, fleet: Mapping[str, Host], known_down: Collection[Endpoint]
) -> list[Finding]:
    """`known_down` has the ports whose links went down at any time of the run."""
    if not experiment.outages:
        return []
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
    blamed = blame(flows, partners, signs, known_down)
    findings = [
        _port_finding(port, _with_flows(experiment.outages, {port}), fleet) for port in sorted(blamed)
    ]
    if rest := [flow for flow in flows if blamed.isdisjoint(_ends(flow))]:
        findings.append(_unplaced_finding(rest, experiment.outages, fleet))
    return findings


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
        first_s, last_s = moment[0].start_s, moment[-1].start_s
        for flow in moment:
            end_s = flow.start_s + flow.length_s
            out_until_s[_ends(flow)] = max(end_s, out_until_s.get(_ends(flow), end_s))
        down = {
            end
            for end in _partners(map(_pair, moment))
            if any(first_s - TOGETHER_S <= at_s <= last_s + _SIGN_DELAY_S for at_s in signs.get(end, ()))
        }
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


def describe_outage(outage: Outage) -> str:
    when = f"at {outage.start_s:,.1f} s"
    if outage.time is not None:
        when = f"{time.strftime('%Y-%m-%d %H:%M:%S %Z', time.localtime(outage.time))} ({when})"
    length = (
        f"for {outage.length_s:,.1f} s" if outage.recovered else f"to the end, {outage.length_s:,.1f} s later"
    )
    return f"{when}: {counted(len(outage.flows), 'flow')} out {length}: {outage.flows[0].cause}"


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


def _with_flows(outages: Sequence[Outage], ports: Collection[Endpoint]) -> list[Outage]:
    return [one for one in outages if not one.ports.isdisjoint(ports)]


def _summary(outages: Sequence[Outage]) -> str:
    total = f"{counted(len(outages), 'outage')}, {sum(one.length_s for one in outages):,.1f} s in all"
    return total if all(one.recovered for one in outages) else f"{total}, and did not come back"


def _port_finding(port: Endpoint, outages: Sequence[Outage], fleet: Mapping[str, Host]) -> Finding:
    message = (
        f"{port_name(fleet, port)} had {_summary(outages)}. Check its cable and optics, the switch port, and the "
        "host's kernel log."
    )
    evidence = tuple(map(describe_outage, outages[:MOST_EVIDENCE]))
    return Finding("port", "error", message, (port.host,), (port_ref(fleet, port, "both"),), evidence)


def _unplaced_finding(
    flows: Sequence[FlowOutage], outages: Sequence[Outage], fleet: Mapping[str, Host]
) -> Finding:
    ports, unplaced = sorted({end for flow in flows for end in _ends(flow)}), set(flows)
    theirs = [one for one in outages if not unplaced.isdisjoint(one.flows)]
    message = (
        f"The flows between {listed(ports)} had {_summary(theirs)}. No one port accounts for that. Look at the "
        "logs of these hosts and of the switches between them, at those times."
    )
    return Finding(
        "path" if len(ports) == 2 else "unclear",
        "error",
        message,
        hosts_of(ports),
        tuple(port_ref(fleet, port, "both") for port in ports),
        tuple(map(describe_outage, theirs[:MOST_EVIDENCE])),
    )
