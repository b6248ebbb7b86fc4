"""Holds the ports' counters against `expect`. A counter that nobody could read never passes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..findings.limits import MissedLimit, WeakLimit
from ..model.benchmark import Expectation
from ..model.faults import Fault, in_run
from ..model.fleet import Endpoint, Host
from ..model.port_names import hosts_of, port_of, port_ref
from ..model.results import Check, ExperimentResult
from ..text import listed
from .expectations import Judgement, expectation_name, not_judged, unjudged


def judge_counter(
    expectation: Expectation, experiment: ExperimentResult, fleet: Mapping[str, Host]
) -> Judgement:
    """The limit is on how much the counter rose, on the ports that the experiment's flows used."""
    name, counter = expectation_name(expectation), expectation.counter
    flows = (flow for entry in experiment.traffic for flow in entry.flows if flow.ops is not None)
    used = sorted({end for flow in flows for end in flow.ends})
    if not used:
        return not_judged(expectation, experiment)
    changes = {Endpoint(one.host, one.rail): one for one in experiment.counters if one.counter == counter}
    # A follower reports only the counters that moved.
    rises = {
        end: (changes[end].change or 0) if end in changes else 0
        for end in used
        if end in changes or ((port := port_of(fleet, end)) and counter in port.counters)
    }
    if not rises:
        return unjudged(expectation, f"no port in use offers {counter}. Name a counter that their driver has")
    groups = defaultdict(list)
    for end in rises:
        groups[{"total": "the total", "host": end.host}.get(expectation.per, str(end))].append(end)
    totals = {label: sum(rises[end] for end in ends) for label, ends in groups.items()}
    least, most = expectation.min, expectation.max
    missed = [
        label
        for label in sorted(totals, key=lambda label: -totals[label])
        if (least and totals[label] < least.value) or (most and totals[label] > most.value)
    ]
    if missed:
        lines = [f"{label} counted {totals[label]:,}" for label in missed]
        ends = [] if expectation.per == "total" else [end for label in missed for end in groups[label]]
        ports = tuple(port_ref(fleet, end) for end in ends)
        check, place = Check(name, "failed", lines[0]), in_run(name, hosts_of(ends), ports)
        return Judgement(check, Fault(place, "missed_limit", MissedLimit(check, lines[1:])))
    if unknown := [end for end in rises if end in changes and changes[end].state != "counted"]:
        return unjudged(
            expectation, f"the counter is stuck at its maximum, or was reset, on {listed(unknown)}"
        )
    if experiment.partial:
        return not_judged(expectation, experiment)
    check = Check(name, "passed", f"from {min(totals.values()):,} to {max(totals.values()):,}")
    lacking = tuple(end for end in used if end not in rises)
    weak = Fault(in_run(name, hosts_of(lacking)), "untested", WeakLimit(check, lacking), "warning")
    return Judgement(check, weak if lacking else None)
