"""Every fault of a series of runs, and which of them are still open.

The runs are taken in the order in which they ended. A finding opens a fault, or renews it. Each time that a fault
is seen it gains the standard of the run that saw it, and it is cleared once later runs have met them all. So a port
that was slow in a scan and also dropped out in a burn-in needs both again.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath

from ..model.findings import Finding
from ..model.open_faults import OpenFault, Standard
from .clearing import Examiner
from .digest import Digest, RunSummary, Sighting
from .parts import part_id


@dataclass
class Episode:
    """One fault, from the run that found it to the run that cleared it. If it comes back, that is a new episode."""

    sighting: Sighting  # The latest.
    seen_in: list[RunSummary]
    standards: list[Standard]  # Those that no later run has met.
    came_back: int  # How many episodes at its place had been cleared when it began.
    set_by: list[str] = dataclasses.field(
        default_factory=list
    )  # The folders of the runs whose workloads it needs.
    cleared_in: RunSummary | None = None
    note: str = ""  # What the latest run that looked for it had to say.

    @property
    def finding(self) -> Finding:
        return self.sighting.finding

    def as_open_fault(self) -> OpenFault:
        return OpenFault(self.finding, tuple(self.standards))


class Ledger:
    def __init__(self) -> None:
        self.episodes: list[Episode] = []
        self.open: dict[str, Episode] = {}  # By the fault's id.
        self._repairs: Counter[str] = Counter()  # How often each cable or part has been cleared.

    def add(self, run: Digest) -> None:
        """Add the run that ended next."""
        summary = run.summary
        seen = {one.finding.id for one in summary.sightings}
        # A run that overlaps the last sighting, or resumes an older run, has readings from before the repair.
        waiting = [
            one
            for id_, one in self.open.items()
            if id_ not in seen and one.seen_in[-1].over_at <= summary.read_from
        ]
        if waiting:
            examiner = Examiner(summary, run.sight())
            for episode in waiting:
                self._examine(episode, examiner, summary)
            cleared = {part_id(one.finding) for one in waiting if one.cleared_in}
            self._repairs.update(cleared)
        for sighting in summary.sightings:
            self._note(sighting, summary)

    def _examine(self, episode: Episode, examiner: Examiner, run: RunSummary) -> None:
        rulings = [examiner.rule(episode.finding, standard) for standard in episode.standards]
        unmet = [
            (one, ruling) for one, ruling in zip(episode.standards, rulings) if ruling.outcome != "fixed"
        ]
        episode.standards = [standard for standard, _ in unmet]
        if not unmet:
            episode.cleared_in, episode.note = run, rulings[0].words
            del self.open[episode.finding.id]
        elif run.has_traffic:
            episode.note = f"{run.name} did not clear it. {unmet[0][1].words}"

    def _note(self, sighting: Sighting, run: RunSummary) -> None:
        finding = sighting.finding
        episode = self.open.get(finding.id)
        if episode is None:
            episode = self.open[finding.id] = Episode(sighting, [], [], self._repairs[part_id(finding)])
            self.episodes.append(episode)
        episode.sighting, episode.note = _with_what_was_known(sighting, episode.sighting), ""
        if not episode.seen_in or episode.seen_in[-1] is not run:
            episode.seen_in.append(run)
        for standard in sighting.standards:
            before, episode.standards = episode.standards, _with_standard(episode.standards, standard)
            if standard.workload and _demands(before) != _demands(episode.standards):
                episode.set_by.append(str(PurePath(run.run_dir).parent) if run.is_comparison else run.run_dir)


def follow(runs: Iterable[Digest]) -> Ledger:
    ledger = Ledger()
    for run in in_order(runs):
        ledger.add(run)
    return ledger


def in_order(runs: Iterable[Digest]) -> list[Digest]:
    return sorted(runs, key=lambda run: (run.summary.over_at, run.summary.started_at, run.summary.name))


def _with_what_was_known(now: Sighting, before: Sighting) -> Sighting:
    """A run with no topology knows one end of the cable, and one with few hosts may only suspect what was proved."""
    if before.finding.severity == "error" and now.finding.severity != "error":
        return before
    return dataclasses.replace(
        now,
        part=now.part if now.part.b or not before.part.b else before.part,
        bad_hosts=tuple(dict.fromkeys((*before.bad_hosts, *now.bad_hosts))),
    )


def _demands(standards: list[Standard]) -> list[object]:
    return [(one.workload, one.checks) for one in standards]


def _with_standard(standards: list[Standard], new: Standard) -> list[Standard]:
    """Standards that differ only in their figures become one, with the stricter of each."""
    figures = ("watch_s", "watch_bytes", "least_gbps", "expected_gbps", "link_gbps", "pcie_gt_per_s")
    for place, old in enumerate(standards):
        if old.workload != new.workload:
            continue
        stricter = {
            name: max(getattr(old, name), getattr(new, name), key=lambda value: value or 0)
            for name in figures
        }
        joined = dataclasses.replace(old, **stricter)
        if joined == dataclasses.replace(
            new, measured_gbps=old.measured_gbps, fellows=old.fellows, **stricter
        ):
            return [*standards[:place], joined, *standards[place + 1 :]]
    return [*standards, new]
