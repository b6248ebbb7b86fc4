"""What a resumed run takes over of a burn-in that was cut short: its legs so far (planning/legs.py)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..model.record import Outcome, TrialRecord
from ..planning.legs import can_run_in_legs
from ..store.journal import trial_lines
from ..store.journal_format import JournalLine
from ..store.replay import read_run, replay


def unfinished_lines(earlier_dir: Path) -> Iterator[JournalLine]:
    for experiment, legs in legs_in(earlier_dir).items():
        if legs[-1].failure and any(leg.started_at is not None for leg in legs):
            for place, leg in enumerate(legs):
                # Negative ids are out of the way of the leader's own.
                yield from trial_lines(-1 - place, experiment, leg)


def legs_in(run_dir: Path) -> dict[int, list[Outcome]]:
    """By the experiment's index."""
    experiments = read_run(run_dir).benchmark.experiments
    wanted = {index for index, experiment in enumerate(experiments) if can_run_in_legs(experiment)}
    legs: dict[int, list[Outcome]] = defaultdict(list)
    for event in replay(run_dir) if wanted else ():
        if isinstance(event, TrialRecord) and event.experiment in wanted:
            legs[event.experiment].append(event.outcome)
    return legs
