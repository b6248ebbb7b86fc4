"""What a finding is about, as a typed value. Findings are merged on these, and are worded afterwards."""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Optional

from ..model.findings import MOST_EVIDENCE, Finding


class Subject(abc.ABC):
    """A cause. Each subclass is a frozen dataclass, and two values are equal when they are the same cause.

    A field that changes from one sweep point to the next, such as a rate, is declared with `compare=False`.
    """

    @abc.abstractmethod
    def finding(self) -> Finding:
        """The cause in words."""


# A subject, and the place in results.json of the experiment that showed it. None: the run as a whole.
Sighting = tuple[Subject, Optional[int]]


@dataclass(frozen=True)
class Worded(Subject):
    """A finding that blame has already put into words. Its cause is the place that it names."""

    place: tuple[object, ...]
    worded: Finding = field(compare=False)

    @classmethod
    def of(cls, finding: Finding) -> Worded:
        named = map(frozenset, (finding.hosts, finding.ports, finding.links))
        return cls((finding.kind, finding.severity, *named), finding)

    def finding(self) -> Finding:
        return self.worded


def merge(sightings: Iterable[Sighting]) -> list[Finding]:
    """One finding for each cause, however often it showed."""
    causes: dict[Subject, list[Sighting]] = {}
    for sighting in sightings:
        causes.setdefault(sighting[0], []).append(sighting)
    return [_fold(same) for same in causes.values()]


def errors_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: finding.severity != "error"))


def _fold(same: Sequence[Sighting]) -> Finding:
    findings = [subject.finding() for subject, _ in same]
    places = sorted({index for _, index in same if index is not None})
    evidence = next((one.evidence for one in findings if one.evidence), ())
    variants = list(dict.fromkeys(one.message for one in findings))[1:]
    return dataclasses.replace(
        findings[0],
        evidence=(*evidence, *(f"Also: {message}" for message in variants[:MOST_EVIDENCE])),
        experiment=places[0] if places else None,
        also_in=tuple(places[1:]),
    )
