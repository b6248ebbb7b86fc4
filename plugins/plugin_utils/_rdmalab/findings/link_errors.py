"""The words for what the hosts' own ports counted, and for a port that lags far behind the others."""

from __future__ import annotations

from ..blame.laggards import Lags
from ..blame.link_errors import DamageOnMostPorts, LinkErrors
from ..fabric.locator import Locator
from ..fabric.signals.margins import describe_margin
from ..model.faults import Fault
from ..model.findings import MOST_EVIDENCE
from ..text import counted, rate
from .actions import actions_for
from .places import place_name
from .words import SYMPTOM_PHRASES, Words, words


@words.register
def _link_errors(evidence: LinkErrors, fault: Fault, locator: Locator) -> Words:
    first, *others = evidence.margins
    state = SYMPTOM_PHRASES[fault.symptom] if fault.severity == "error" else "has a thin margin"
    action = None
    if first.measure == "overruns":
        action = "Check the port's MTU, virtual lanes and firmware against its switch port's, and the cable's length."
    elif first.since_boot:
        cleared = "If that has been done since, clear the port's counters or restart the host."
        action = f"{actions_for('port', fault.symptom).first} {cleared}"
    return Words(
        f"{place_name(fault.place)} {state}: it {describe_margin(first)}.",
        [*(f"It {describe_margin(one)}" for one in others), *map(str, evidence.counters)][:MOST_EVIDENCE],
        None if fault.severity == "error" else "counters",
        action,
    )


@words.register
def _damage_on_most_ports(evidence: DamageOnMostPorts, fault: Fault, locator: Locator) -> Words:
    place = fault.place
    return Words(
        f"{counted(len(place.ports), 'port')} of rail {place.rail} received damaged packets, and counted no errors "
        "of their own links. A switch passes on what an earlier cable damaged.",
        [str(one) for one in evidence.counters[:MOST_EVIDENCE]],
        action="Read the switches' error counters, to find the port by which the damage comes in.",
    )


@words.register
def _lags(evidence: Lags, fault: Fault, locator: Locator) -> Words:
    is_path = fault.place.kind == "path"
    standard = "its link carries" if evidence.is_of_its_link else "others like it got"
    each = " on a port" if fault.place.kind in ("fleet", "rail", "uplinks") else ""
    return Words(
        f"{place_name(fault.place)} got {rate(evidence.gbps)}{each} in {evidence.entry}, where {standard} "
        f"{rate(evidence.usual_gbps)}.",
        action="Either port may be at fault, so run the benchmark `acceptance` to find which."
        if is_path
        else None,
        gbps=(evidence.gbps, evidence.usual_gbps),
    )
