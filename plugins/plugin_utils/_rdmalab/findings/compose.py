"""Makes the findings of a run from its faults."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ..blame.shared_causes import Alike
from ..fabric.locator import Locator
from ..model.faults import IN_A_HOST, Fault
from ..model.findings import MOST_EVIDENCE, Finding, FindingKind, PlaceKind, PlaceRef
from ..model.fleet import Endpoint
from ..text import counted, listed
from . import (  # noqa: F401  Each registers the words for its evidence.
    cabling,
    ceilings,
    limits,
    link_errors,
    link_signals,
    preflight,
    runs,
    scans,
    settings,
    traffic,
    wiring,
)
from .actions import actions_for
from .perftest import perftest_commands
from .places import place_name
from .words import Words, words

_KINDS: dict[PlaceKind, FindingKind] = {
    "port": "port", "slot": "port", "gpu_path": "gpu_path", "host": "host", "path": "path", "cable": "link",
    "uplinks": "uplink", "switch": "switch", "rail": "rail", "fleet": "fleet", "run": "coverage",
}  # fmt: skip
_UNPROVEN = (
    "The scan could not repeat that often enough to blame it or to clear it. Run again with rdmalab_retest."
)
_MOST_FOLDED = 4 * MOST_EVIDENCE  # How many are worded, in search of lines that differ.


def findings_of(faults: Sequence[Fault], locator: Locator) -> list[Finding]:
    at_fault = (one for one in faults if one.severity == "error" and one.place.kind in IN_A_HOST)
    blamed = {end for one in at_fault for end in one.place.ends}
    return [_finding(fault, locator, blamed) for fault in faults]


def _finding(fault: Fault, locator: Locator, blamed: Collection[Endpoint]) -> Finding:
    place, said = fault.place, words(fault.evidence, fault, locator)
    folded = [(one, words(one.evidence, one, locator)) for one in _most_telling(fault)]
    everything = [said, *(theirs for _, theirs in folded)]
    kind, action = _KINDS[place.kind], actions_for(place.kind, fault.symptom).first
    if fault.certainty == "suspected":
        kind, action = "unclear", _UNPROVEN
    action = action if said.action is None else said.action
    gbps = next((one.gbps for one in everything if one.gbps), (None, None))
    return Finding(
        said.kind or kind,
        fault.severity,
        f"{said.what} {action}".rstrip(),
        place.hosts,
        place.ports,
        evidence=tuple(dict.fromkeys([*said.lines, *_folded_lines(fault, said, folded)])),
        reproduce=perftest_commands(
            next((one.replays for one in everything if one.replays), ()), locator.fleet, blamed
        ),
        experiment=fault.experiments[0] if fault.experiments else None,
        verdict=fault.verdict,
        also_in=fault.experiments[1:],
        links=place.links,
        id=fault.id,
        place=PlaceRef(place.kind, place.id),
        symptom=fault.symptom,
        certainty=fault.certainty,
        action=action or actions_for(place.kind, fault.symptom).first,
        switches=place.switches,
        measured_gbps=gbps[0],
        expected_gbps=gbps[1],
        in_doubt=fault.in_doubt and fault.severity == "warning",
    )


def _most_telling(fault: Fault) -> list[Fault]:
    """Of all that was folded into it, one of each kind of evidence comes before the repeats."""
    everything = list(_all_folded(fault))
    firsts = {type(one.evidence): one for one in reversed(everything)}
    return list(dict.fromkeys([*reversed(firsts.values()), *everything]))[:_MOST_FOLDED]


def _all_folded(fault: Fault) -> Iterator[Fault]:
    for one in fault.folded:
        yield one
        yield from _all_folded(one)


def _folded_lines(fault: Fault, said: Words, folded: Sequence[tuple[Fault, Words]]) -> Iterator[str]:
    distinct = {theirs.what: (one, theirs) for one, theirs in folded if theirs.what != said.what}
    for one, theirs in list(distinct.values())[:MOST_EVIDENCE]:
        is_effect = one.id != fault.id and one.severity == "error"
        yield f"{'It caused this' if is_effect else 'Also'}: {theirs.what}"
        if type(one.evidence) is not type(fault.evidence) or not said.lines:
            yield from theirs.lines[:MOST_EVIDENCE]


@words.register
def _alike(evidence: Alike, fault: Fault, locator: Locator) -> Words:
    place, first = fault.place, evidence.faults[0]
    example = words(first.evidence, first, locator)
    where = {"rail": f"Rail {place.rail}", "host": f"The host {place.hosts[0]}"}.get(
        place.kind, place_name(place)
    )
    return Words(
        f"{where} has the same fault on {counted(len(place.ports), 'port')}. For example: {example.what}",
        [f"The ports are {listed((port.end for port in place.ports), 16)}", *example.lines],
        kind=example.kind,
        action=example.action,
    )
