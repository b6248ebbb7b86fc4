"""The words for what links and their switches report."""

from __future__ import annotations

from collections.abc import Iterator

from ..blame.host_cables import NoHostCable, SlowHostCable
from ..blame.link_signals import (
    BelowItsRate,
    EndSignals,
    MovedCables,
    SwitchFlapped,
    UnreadLinks,
    UntrustedCounters,
    WentDown,
)
from ..blame.siblings import BesideSiblings, OtherTenant, SharedUplinks, UnlikeSiblings
from ..fabric.locator import Locator
from ..fabric.signals.margins import describe_margin
from ..model.cables import EndState
from ..model.faults import Fault
from ..model.findings import MOST_EVIDENCE
from ..model.link_signals import LinkSignal
from ..text import counted, listed, number
from .actions import actions_for
from .places import place_name
from .words import SYMPTOM_PHRASES, Words, words

_QUEUES: dict[LinkSignal, str] = {
    "waits": "waited to send {:,} times",
    "marks": "marked {:,} packets for congestion",
    "pauses": "was paused {:,} times",
    "send_discards": "discarded {:,} packets instead of sending them",
    "receive_discards": "discarded {:,} packets that arrived",
}
# What happened, and what to do.
_UNTRUSTED: dict[EndState, tuple[str, str]] = {
    "reset": (
        "Counters fell during the run at {}: they were cleared, or they wrapped.",
        "Stop whatever clears them, and run again.",
    ),
    "stuck": (
        "An error counter is at its maximum at {}, so new errors there would not show.",
        "Clear the counters, as `ibqueryerrors --clear-errors` does, and run again.",
    ),
    "stale": (
        "The counters at {} did not show the traffic that crossed there.",
        "Shorten the cache of the switch's agent. If Linux does not see the switch's traffic, use rdmalab_snmp.",
    ),
    "unread": (
        "The error counters at {} did not answer both before and after the run.",
        "Check that the switch answers, and run again.",
    ),
}


@words.register
def _signals(evidence: EndSignals, fault: Fault, locator: Locator) -> Words:
    first, *others = evidence.margins
    state = SYMPTOM_PHRASES[fault.symptom] if first.state == "past" else "has a thin margin"
    aside = "" if evidence.is_needed else " Traffic between this run's hosts does not need that cable."
    action = actions_for(fault.place.kind, fault.symptom).first
    if first.since_boot:
        action += " If that has been done since, clear the port's counters and read it again."
    serial = (
        [f"The module at {evidence.end} has the serial number {evidence.serial}"] if evidence.serial else []
    )
    return Words(
        f"{place_name(fault.place)} {state}: {evidence.end} {describe_margin(first)}.{aside}",
        [*(f"{evidence.end} {describe_margin(one)}" for one in others[:MOST_EVIDENCE]), *serial],
        kind="counters",
        action=action,
    )


@words.register
def _switch_flapped(evidence: SwitchFlapped, fault: Fault, locator: Locator) -> Words:
    ports = listed((end.port for end in evidence.ends), 8)
    return Words(
        f"{place_name(fault.place)} lost {counted(len(evidence.ends), 'link')} to other switches, on ports {ports}."
    )


@words.register
def _below_its_rate(evidence: BelowItsRate, fault: Fault, locator: Locator) -> Words:
    name = place_name(fault.place) if fault.place.kind != "fleet" else listed(evidence.ends)
    standard = (
        "it had {:g} at discovery" if evidence.since_discovery else "the port and its cable support {:g}"
    )
    return Words(
        f"{name} trained at {evidence.gbps:g} Gb/s, where {standard.format(evidence.should_gbps)}.",
        kind="link" if evidence.since_discovery else "link_rate",
        action="Check the speed set on the switch ports." if fault.place.kind == "fleet" else None,
        gbps=(evidence.gbps, evidence.should_gbps),
    )


@words.register
def _slow_host_cable(evidence: SlowHostCable, fault: Fault, locator: Locator) -> Words:
    return Words(
        f"{place_name(fault.place)} trained at {evidence.gbps:g} Gb/s, where {evidence.standard_gbps:g} is expected.",
        kind="link_rate",
        gbps=(evidence.gbps, evidence.standard_gbps),
    )


@words.register
def _no_host_cable(evidence: NoHostCable, fault: Fault, locator: Locator) -> Words:
    doubt = " It may have been built that way." if evidence.may_be_by_design else ""
    return Words(f"{place_name(fault.place)} has no cable in the topology, while most hosts' does.{doubt}")


@words.register
def _went_down(evidence: WentDown, fault: Fault, locator: Locator) -> Words:
    return Words(f"{place_name(fault.place)} is in the topology, but was down when the run began.")


@words.register
def _moved(evidence: MovedCables, fault: Fault, locator: Locator) -> Words:
    first, *others = (
        f"{one.end} now leads to {one.now_plugged_into}" + (f", and not to {one.far}" if one.far else "")
        for one in evidence.records
    )
    more = f" In all, {len(others) + 1:,} ports have another neighbour." if others else ""
    return Words(
        f"A cable was moved since the topology was made: {first}.{more} Findings may name the wrong far end.",
        others[:MOST_EVIDENCE],
        kind="topology",
        action="Run the discover playbook again.",
    )


@words.register
def _untrusted(evidence: UntrustedCounters, fault: Fault, locator: Locator) -> Words:
    what, action = _UNTRUSTED[evidence.state]
    return Words(
        f"{what.format(listed(evidence.ends))} Those cables do not count as clean.",
        kind="counters",
        action=action,
    )


@words.register
def _unread(evidence: UnreadLinks, fault: Fault, locator: Locator) -> Words:
    if not evidence.problems:
        return Words("The links' counters were not read after the run.", kind="counters", action="Run again.")
    first, *others = evidence.problems
    return Words(
        f"Some links could not be read, so they do not count as clean. {first}",
        others[:MOST_EVIDENCE],
        kind="counters",
        action="",
    )


@words.register
def _unlike_siblings(evidence: UnlikeSiblings, fault: Fault, locator: Locator) -> Words:
    first, *others = (line for one in evidence.comparisons for line in _compared(one))
    description = locator.fabric and locator.fabric.describe_cable(evidence.comparisons[0].link)
    return Words(
        f"{place_name(fault.place)} {SYMPTOM_PHRASES[fault.symptom]}, by the switches' counters: {first}.",
        [*others, *([description] if description else [])],
    )


@words.register
def _other_tenant(evidence: OtherTenant, fault: Fault, locator: Locator) -> Words:
    total = sum(evidence.foreign_bytes.values())
    return Words(
        f"Another tenant used the fabric: {_bytes(total)} that were not this run's went through "
        f"{listed(evidence.foreign_bytes)}. That can slow healthy links, so no cable is blamed for its bytes or its "
        "waits. Errors are judged as usual.",
        [line for one in evidence.uneven for line in _compared(one)][:MOST_EVIDENCE],
        kind="counters",
        action="To test the cables between switches for speed, run again while the fabric is idle.",
    )


@words.register
def _shared_uplinks(evidence: SharedUplinks, fault: Fault, locator: Locator) -> Words:
    share = evidence.weak.gbps / evidence.weak.expected_gbps
    return Words(
        f"{place_name(fault.place)} gave this run {share:.0%} of its capacity. The switches' counters show that "
        "another tenant had much of the rest.",
        kind="counters",
        action="To test it for speed, run again while the fabric is idle.",
    )


def _compared(one: BesideSiblings) -> Iterator[str]:
    link, others = one.link, counted(len(one.siblings.links) - 1, "other uplink")
    for signal, outlier in one.queues.items():
        end = link.to if signal == "receive_discards" else link.from_
        yield (
            f"{end} {_QUEUES[signal].format(outlier.count)}, where the {others} of {one.siblings.switch} "
            f"typically counted {outlier.typical:,.0f}"
        )
    yield (
        f"{link.from_} sent {_bytes(one.carried)} to {link.to}, where the {others} of {one.siblings.switch} "
        f"typically carried {_bytes(one.typical)}"
    )


def _bytes(count: float) -> str:
    unit, size = next((each for each in (("TB", 1e12), ("GB", 1e9)) if count >= each[1]), ("MB", 1e6))
    return f"{number(count / size)} {unit}"
