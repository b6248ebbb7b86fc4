"""What a scan points to so far, and whether rechecks have confirmed it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..model.fleet import Endpoint
from .causes import Cause, Place, PlaceKind, find_causes
from .links import GradedPaths, ScanPath, State, judge_bandwidth, judge_latency
from .samples import Survey

RecheckResult = Literal["open", "confirmed", "cleared"]

_AGREEING_RETESTS = 2
_LINKS_FOR_A_SPREAD = 16


@dataclass
class Suspect:
    cause: Cause
    judged: GradedPaths
    witnesses: list[ScanPath]  # Its links that nothing else casts doubt on: those to retest.
    verdict: RecheckResult  # What those say when they run alone.

    @property
    def kind(self) -> PlaceKind:
        return self.cause.place.kind


@dataclass
class Diagnosis:
    bandwidth: GradedPaths
    suspects: list[Suspect]  # The widest first.
    # Ports with a good link that runs through no suspect.
    good_senders: set[Endpoint]
    good_receivers: set[Endpoint]

    @property
    def links(self) -> list[ScanPath]:
        return self.bandwidth.links


def diagnose(survey: Survey) -> Diagnosis:
    bandwidth = judge_bandwidth(survey)
    suspects = _suspects(survey, bandwidth)
    # A READ crosses both directions, so its latency would blur which one is slow. It is used for the rest.
    covered = {frozenset((link.from_, link.to)) for suspect in suspects for link in suspect.cause.links}
    rest = [one for one in survey.latency if not covered or frozenset((one.from_, one.to)) not in covered]
    suspects += _suspects(survey, judge_latency(survey, rest))
    good = [link for link in bandwidth.links if not link.causes and link.at_last == "good"]
    suspects.sort(key=lambda suspect: suspect.kind == "path")
    return Diagnosis(bandwidth, suspects, {link.from_ for link in good}, {link.to for link in good})


def _suspects(survey: Survey, judged: GradedPaths) -> list[Suspect]:
    causes = find_causes(judged.links, survey.racks)
    suspects = [_with_verdict(cause, judged) for cause in causes]
    return suspects + _paths(judged, causes)


def _with_verdict(cause: Cause, judged: GradedPaths) -> Suspect:
    fewest = min(link.causes for link in cause.evidence)
    witnesses = [link for link in cause.evidence if link.causes == fewest]
    states = [
        state for link, rechecks in cause.rechecks.items() if link.causes <= fewest for state in rechecks
    ]
    return Suspect(cause, judged, witnesses, _verdict(states))


def _paths(judged: GradedPaths, causes: Sequence[Cause]) -> list[Suspect]:
    # A bad cable's links differ among themselves, so a path that ends there must wait for the repair.
    # So must one at a bad host, unless that has enough links to show how much they differ.
    at_bad_ports = {
        link
        for cause in causes
        if cause.place.kind == "port"
        or (cause.place.kind == "host" and len(cause.evidence) < _LINKS_FOR_A_SPREAD)
        for link in cause.links
    }
    looks = (
        (link, link.look(loaded=False))
        for link in judged.links
        if link.at_last == "bad" and link not in at_bad_ports
    )
    bad = [(look.shortfall - link.allowance, link) for link, look in looks if look]
    return [
        Suspect(Cause(Place("path"), [link], [link]), judged, [link], _verdict(link.recheck_states()))
        for _, link in sorted(bad, key=lambda each: -each[0])
    ]


def _verdict(states: Sequence[State]) -> RecheckResult:
    bad = states.count("bad")
    if bad >= _AGREEING_RETESTS and 2 * bad > len(states):
        return "confirmed"
    return "cleared" if len(states) - bad >= _AGREEING_RETESTS else "open"
