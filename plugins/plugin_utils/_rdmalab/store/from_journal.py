"""A run's results, made from its journal."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ..campaign.retests import with_retest
from ..errors import RdmalabError
from ..launch import Holder
from ..model.record import Failure, Run
from ..model.results import Results
from ..results.collector import collector_paused
from ..verdicts.assemble import assemble
from ..verdicts.scans import MeasuredExperiment, without_scan_trials
from . import journal
from .link_readings import read_link_readings
from .replay import replay
from .results_file import read_results

STILL_GOING = "the run is still going, and this is what it has measured so far"
CUT_SHORT = "its journal stops here, as when the disk is full or the control node crashes"


def is_going(run: Run) -> bool:
    """Of a run that has no results yet."""
    return bool(run.submitter and Holder(*run.submitter).alive())


def judge_journal(run_dir: Path, interruption: str) -> Results:
    """`interruption` says why the journal stops, if it does so before the run's end."""
    scans: dict[int, MeasuredExperiment] = {}
    with collector_paused():
        record = journal.collect(without_scan_trials(replay(run_dir, interruption), scans))
    baseline = None
    if record.run.baseline:
        # A baseline that has gone since the run began must not cost the run its results.
        try:
            baseline = read_results(Path(record.run.baseline))
        except RdmalabError as error:
            record = replace(record, failure=record.failure or Failure("finish", str(error)))
    return with_retest(assemble(record, baseline, read_link_readings(run_dir), scans), record.run)
