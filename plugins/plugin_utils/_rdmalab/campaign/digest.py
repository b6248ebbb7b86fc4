"""The little of a run that a campaign needs: who ran what, the faults that it found, and what it could see."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Callable, Optional

from ..model.findings import Finding, Status
from ..model.open_faults import PhysicalPart, Standard
from ..model.results import Results
from ..text import listed
from ..verdicts.host_verdicts import leaves_all_untested, verdict_of
from .parts import Labels
from .sight import Sight, sight_of
from .standards import Standards, run_name
from .workloads import describe_workload

_MOST_DESCRIBED_WORKLOADS = 4


@dataclass(frozen=True)
class Sighting:
    """A fault, as one run saw it."""

    finding: Finding
    standards: tuple[Standard, ...]  # At least one. They all have the same place.
    part: PhysicalPart
    bad_hosts: tuple[str, ...]


@dataclass(frozen=True)
class RunSummary:
    benchmark: str
    status: Status
    started_at: float
    ended_at: Optional[float]
    read_from: float  # When its oldest reading was taken, and its newest.
    over_at: float
    user: Optional[str]
    version: str
    host_count: int
    has_traffic: bool
    left_gaps: bool  # It says that something was not tested.
    obstacle: Optional[str]  # Why none of it can be relied on, such as that it was cancelled.
    standard: tuple[str, ...]  # What it was held to, in words.
    strict: bool
    baseline: Optional[str]  # The folder that it was to be compared with.
    was_compared: bool
    tolerance_percent: Optional[float]
    sightings: tuple[Sighting, ...]
    warnings: tuple[str, ...]  # Their ids.
    doubts: dict[str, str]  # The message of each warning that is `in_doubt`, by its id.
    retest_of: Optional[str]
    # The rest are of where it is stored.
    run_dir: str = ""
    sha256: Optional[str] = None
    problem: Optional[str] = None  # Its results are damaged or missing, so this was made from its journal.
    is_comparison: bool = False  # What the compare playbook made of the run in the folder above.

    @property
    def name(self) -> str:
        return "/".join(PurePath(self.run_dir).parts[-2 if self.is_comparison else -1 :])

    @property
    def regressed(self) -> bool:
        return any(one.finding.symptom == "regressed" for one in self.sightings)


@dataclass(frozen=True)
class Digest:
    """The sight is much the larger part, and is read only when it is asked for."""

    summary: RunSummary
    sight: Callable[[], Sight]

    def held(self) -> Digest:
        sight = self.sight()
        return Digest(self.summary, lambda: sight)

    def stored(self, **where: object) -> Digest:
        return Digest(dataclasses.replace(self.summary, **where), self.sight)  # type: ignore[arg-type]


@dataclass(frozen=True)
class UnreadRun:
    """A run's folder of which nothing is known."""

    name: str
    run_dir: str
    problem: str
    is_going: bool = False


def is_fault(finding: Finding) -> bool:
    """Whether it stays open. What a run did not test, or did wrong, is a gap in the coverage and no fault."""
    # A large healthy fleet has a few dips that do not happen again in every scan, and they would never all be cleared.
    is_suspect = finding.certainty == "suspected" and finding.symptom != "unsettled"
    if finding.severity != "error" and not is_suspect:
        return False
    if finding.place.kind == "run":
        return finding.symptom in ("missed_limit", "regressed")
    return finding.symptom != "untested"


def digest_of(results: Results, labels: Labels | None = None) -> Digest:
    sight = sight_of(results)
    standards, labels = Standards(results, sight), labels or Labels(results)
    sightings = tuple(
        Sighting(
            dataclasses.replace(one, evidence=(), reproduce=(), also_in=()),
            standards.of(one),
            labels.part(one),
            one.hosts if verdict_of(one) == "bad" else (),
        )
        for one in filter(is_fault, results.findings)
    )
    readings = [(one.started_at, one.measured_s or 0) for one in results.experiments if one.started_at]
    criteria, comparison = results.criteria, results.comparison
    summary = RunSummary(
        results.name,
        results.status,
        results.started_at,
        results.ended_at,
        min((at for at, _ in readings), default=results.started_at),
        results.ended_at or max((at + length_s for at, length_s in readings), default=results.started_at),
        results.user,
        results.version,
        len(results.followers),
        any(one.ports for one in sight.exposures),
        any(
            leaves_all_untested(one) or (one.severity, one.symptom) == ("error", "untested")
            for one in results.findings
        ),
        next((one.message for one in results.findings if leaves_all_untested(one)), None),
        tuple(_standard(results, sight)),
        bool(criteria and criteria.strict),
        (comparison and comparison.baseline) or (criteria and criteria.baseline) or None,
        bool(comparison and comparison.changes and not comparison.refused),
        comparison.tolerance_percent if comparison else None,
        sightings,
        tuple(one.id for one in results.findings if one.severity == "warning"),
        {one.id: one.message for one in results.findings if one.in_doubt},
        results.retest_of.run if results.retest_of else None,
        run_dir=results.run_dir or "",
    )
    return Digest(summary, lambda: sight)


def _standard(results: Results, sight: Sight) -> Iterator[str]:
    workloads = list(dict.fromkeys(describe_workload(one.workload) for one in sight.exposures))
    yield from workloads[:_MOST_DESCRIBED_WORKLOADS] or ["checks only, with no traffic"]
    if more := workloads[_MOST_DESCRIBED_WORKLOADS:]:
        yield f"and {len(more):,} more workloads"
    if results.retest_of:
        yield "a retest"
    if results.criteria and results.criteria.expectations:
        yield f"expecting {listed(results.criteria.expectations)}"
    if results.comparison and results.comparison.baseline:
        yield f"within {results.comparison.tolerance_percent:g}% of {run_name(results.comparison.baseline)}"
    if results.criteria and results.criteria.strict:
        yield "no warning about the fabric"
