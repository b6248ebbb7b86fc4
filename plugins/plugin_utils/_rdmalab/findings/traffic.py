"""The words for what went wrong with flows, ports and processes while traffic ran."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..benchmark.units import format_size
from ..blame.cautions import BusyCpus, DoubtfulAddress, LostMessages, MissedRate, SlowHops
from ..blame.flow_problems import FailedOperations, StalledFlows, Stopped, UntestedFlows
from ..blame.outages import Outages
from ..blame.port_counters import CountersMoved, Topic
from ..blame.port_events import LinkDown, PortChanged
from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.findings import MOST_EVIDENCE
from ..model.outages import HostAbsence, Outage
from ..model.results import Event, SlowHop
from ..results.readings import FlowReading, add_errors
from ..text import counted, listed, natural_order, number, rough_time, time_span, utc
from .places import place_name, port_names
from .preflight import problem_and_fix
from .words import Words, capitalised, words

_COUNTERS: dict[Topic, tuple[str, str]] = {
    "loss": (
        "Counters show lost or repeated packets on {}.",
        "Look for drops on the switches on their way, and check PFC and ECN for this traffic class.",
    ),
    "receiver": (
        "Counters show a receiver that ran out of receives on {}. That is the host, not the fabric.",
        "Raise `receives`.",
    ),
    "stuck": (
        "Error counters are stuck at their maximum on {}, so new errors cannot show.",
        "Clear them (`perfquery -R`) and run again.",
    ),
    "reset": (
        "Counters fell during the experiment on {}: they were reset, so errors may be missing.",
        "Run again while nothing clears them.",
    ),
}


def describe_errors(errors: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {error}" for error, count in errors.items())


def describe_event(event: Event) -> str:
    peer = f" with {event.peer}" if event.peer else ""
    return f"at {event.at_s:.3f} s, {event.host}{peer}: {event.message}"


def describe_outage(outage: Outage) -> str:
    when = f"at {outage.start_s:,.1f} s"
    if outage.time is not None:
        when = f"{utc(outage.time)} ({when})"
    length = (
        f"for {outage.length_s:,.1f} s" if outage.recovered else f"to the end, {outage.length_s:,.1f} s later"
    )
    return f"{when}: {counted(len(outage.flows), 'flow')} out {length}: {outage.flows[0].cause}"


@words.register
def _stopped(evidence: Stopped, fault: Fault, locator: Locator) -> Words:
    failure = evidence.failure
    # The failure's own message ends with what to do, where anything is known.
    what = str(failure) if failure.host else capitalised(str(failure))
    if evidence.absences and evidence.absences[-1].rejoined:
        missed = rough_time(sum(one.length_s for one in evidence.absences))
        what = f"{what.rstrip('.')}. It was started again and rejoined, and missed {missed} of the traffic."
    return Words(
        what,
        [*map(_describe_absence, evidence.absences), *map(describe_event, evidence.events)],
        "cancelled" if failure.cancelled else "failure",
        action="",
    )


@words.register
def _failed_operations(evidence: FailedOperations, fault: Fault, locator: Locator) -> Words:
    readings = evidence.readings
    errors, flows = (
        describe_errors(add_errors(one.errors for one in readings)),
        listed(_flow_names(readings), 3),
    )
    what = f"Operations of {readings[0].entry.name} failed in phase traffic ({errors}) on {flows}."
    return Words(what, [describe_event(one) for one in evidence.events[:MOST_EVIDENCE]], "operations")


@words.register
def _untested_flows(evidence: UntestedFlows, fault: Fault, locator: Locator) -> Words:
    readings = evidence.readings
    flows = f"{counted(len(readings), 'flow')} could not be tested ({listed(_flow_names(readings), 2)})"
    problem, fix = problem_and_fix(readings[0].problem or "")
    return Words(f"{flows}: {problem}", kind="untested", action=fix)


@words.register
def _stalled_flows(evidence: StalledFlows, fault: Fault, locator: Locator) -> Words:
    worst = sorted(evidence.readings, key=lambda one: -one.stalled_s)
    lines = [f"{name}: {one.problem}" for name, one in zip(_flow_names(worst), worst)]
    return Words(
        f"{counted(len(worst), 'flow')} of {worst[0].entry.name} stalled ({lines[0]}).",
        lines[1 : 1 + MOST_EVIDENCE],
        "stall",
        "Look for a link that went down on the way, a storm of pause frames, or a host that froze.",
    )


@words.register
def _link_down(evidence: LinkDown, fault: Fault, locator: Locator) -> Words:
    port = fault.place.ports[0]
    switch_port = locator.fabric and locator.fabric.switch_port(port.end)
    to_switch = f" to {switch_port}" if switch_port and port.device else ""
    lines = [*map(str, evidence.counters), *(f"{port.end} reported {name}" for name in evidence.events)]
    return Words(f"The link of {port_names(fault.place.ports)}{to_switch} went down during the run.", lines)


@words.register
def _port_changed(evidence: PortChanged, fault: Fault, locator: Locator) -> Words:
    ends = listed(port.end for port in fault.place.ports)
    return Words(
        f"{ends} reported {evidence.event} during the run, which can interrupt traffic.",
        kind="port_event",
        action="Look in the logs of the switches and the subnet manager for what changed.",
    )


@words.register
def _outages(evidence: Outages, fault: Fault, locator: Locator) -> Words:
    outages, place = evidence.outages, fault.place
    total = f"{counted(len(outages), 'outage')}, {sum(one.length_s for one in outages):,.1f} s in all"
    if not all(one.recovered for one in outages):
        total += ", and did not come back"
    lines = [describe_outage(one) for one in outages[:MOST_EVIDENCE]]
    if place.kind not in ("path", "fleet"):
        return Words(f"{place_name(place)} had {total}.", lines)
    return Words(
        f"The flows between {listed(port.end for port in place.ports)} had {total}. No one port accounts for that.",
        lines,
        "path" if place.kind == "path" else "unclear",
        "Look at the logs of these hosts and of the switches between them, at those times.",
    )


@words.register
def _counters_moved(evidence: CountersMoved, fault: Fault, locator: Locator) -> Words:
    what, action = _COUNTERS[evidence.topic]
    alike = f"{counted(len({(one.host, one.rail) for one in evidence.changes}), 'port')} alike"
    return Words(
        what.format(listed(port.end for port in fault.place.ports) or alike),
        [str(change) for change in evidence.changes[:MOST_EVIDENCE]],
        "receives" if evidence.topic == "receiver" else "counters",
        action,
    )


@words.register
def _doubtful_address(evidence: DoubtfulAddress, fault: Fault, locator: Locator) -> Words:
    return Words(evidence.doubt, kind="path", action="")


@words.register
def _missed_rate(evidence: MissedRate, fault: Fault, locator: Locator) -> Words:
    entry = evidence.entry
    return Words(
        f"{entry.name} did not reach its rate: {number(entry.ops_per_s)} ops/s were achieved of "
        f"{number(entry.offered_ops_per_s)} offered. Its latency includes the wait to be posted.",
        kind="shortfall",
        action="Lower its `rate`, or give it more `threads` or `outstanding`.",
    )


@words.register
def _lost_messages(evidence: LostMessages, fault: Fault, locator: Locator) -> Words:
    entry = evidence.entry
    what = f"{entry.name} lost {number(entry.loss_percent)}% of its messages ({entry.lost:,} in all)."
    return Words(
        what, kind="loss", action="Raise `receives`, lower the load, or look for drops on the switches."
    )


@words.register
def _slow_hops(evidence: SlowHops, fault: Fault, locator: Locator) -> Words:
    slowest, *others = hops = evidence.entry.slow_hops
    what = f"{evidence.entry.name} was held up by the hop {_describe_hop(slowest)}."
    shared = set.intersection(*({(hop.from_, hop.rail), (hop.to, hop.rail)} for hop in hops))
    if len(shared) == 1:
        what += " All {} slow hops begin or end at {} rail {}.".format(len(hops), *shared.pop())
    elif others:
        what += f" In all, {len(hops)} hops were slow."
    lines = [_describe_hop(hop) for hop in others[:MOST_EVIDENCE]]
    return Words(what, lines, "path", "Run a scan of these hosts to find the port or link at fault.")


@words.register
def _busy_cpus(evidence: BusyCpus, fault: Fault, locator: Locator) -> Words:
    hosts = listed(sorted(fault.hosts, key=natural_order))
    if evidence.crowded:
        what = (
            f"There were more busy threads than cores on {hosts}, so the engine yielded, which costs speed."
        )
        return Words(what, kind="crowded", action="Use fewer `threads` or fewer rails at once.")
    what = f"The sender's CPU, or its receiver's, set the pace on {hosts}, so the fabric may be faster than this."
    return Words(what, kind="cpu_limited")


def _flow_names(readings: Iterable[FlowReading]) -> list[str]:
    return [f"{one.flow.from_} -> {one.flow.to}" for one in readings]


def _describe_hop(hop: SlowHop) -> str:
    return (
        f"{hop.from_} -> {hop.to} on rail {hop.rail}: a message of {format_size(hop.message_bytes)} took "
        f"{number(hop.time_us)} us, against {number(hop.typical_us)} us on a typical hop"
    )


def _describe_absence(absence: HostAbsence) -> str:
    length = f"for {rough_time(absence.length_s)}" if absence.rejoined else "to the end"
    return f"It was absent from {time_span(absence.start_s)} into the traffic, {length}"
