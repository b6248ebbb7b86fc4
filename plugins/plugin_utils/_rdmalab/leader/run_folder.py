"""A run's folder: made when the run is submitted, and given its results when the run is over."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import re
import time
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import RdmalabError
from ..fabric import switch_counters
from ..launch import Holder, Submission
from ..model.findings import Status
from ..model.record import Failure, Run
from ..store import journal
from ..store.journal_format import JOURNAL, Absent
from ..store.replay import LEADER_GONE, read_run, replay
from .resumed_legs import unfinished_lines
from .resuming import finished_lines, resumed_run

if TYPE_CHECKING:
    from ..model.results import Results

SO_FAR = "so-far"
_STILL_GOING = "the run is still going, and this is what it has measured so far"
_CUT_SHORT = "its journal stops here, as when the disk is full or the control node crashes"


@dataclass(frozen=True)
class Conclusion:
    status: Status
    run_dir: str


def create(submission: Submission) -> Path:
    """Make the folder, with a journal that says what is to be run and what a resumed run has done."""
    # All three may be spelt `latest`, which is about to move.
    baseline = _earlier_run(submission.baseline, "rdmalab_baseline")
    retest = _earlier_run(submission.retest, "rdmalab_retest")
    resume = _earlier_run(submission.resume, "rdmalab_resume")
    resume = resume.parent if resume and not resume.is_dir() else resume
    findings = passed_over = None
    scans: dict[int, bool] = {}
    if baseline or retest:
        from ..report.files import read_baseline, read_results
        from ..verdicts.retests import scans_of

        if submission.baseline:
            chosen, passed_over = read_baseline(Path(submission.baseline))
            baseline = Path(str(chosen.run_dir)) if passed_over else baseline
        if retest:
            earlier = read_results(retest)
            findings, scans = tuple(earlier.findings), scans_of(earlier)
    run = Run(
        submission.benchmark,
        submission.hosts,
        submission.transports,
        started_at=time.time(),
        version=submission.version,
        baseline=str(baseline) if baseline else None,
        tolerance=submission.tolerance,
        retest=findings,
        retest_of=str(retest) if retest else None,
        retest_scans=scans,
        passed_over=passed_over,
        strict=submission.strict,
        topology=submission.topology,
        link_limits=submission.link_limits,
        submitter=astuple(Holder.of(os.getpid())),
        resumed_from=str(resume) if resume else None,
        metrics_file=submission.metrics_file,
    )
    run = resumed_run(resume, run) if resume else run
    carried = itertools.chain(finished_lines(resume), unfinished_lines(resume)) if resume else ()
    run_dir = _new_folder(Path(submission.results_dir), run)
    journal.append(run_dir, itertools.chain([run], map(Absent, submission.absent), carried))
    if submission.switch_counters:
        (run_dir / switch_counters.FOLDER).mkdir()
    _point("latest", run_dir)
    return run_dir


def conclude(run_dir: Path, interruption: str = LEADER_GONE) -> Conclusion:
    """Write results.json and the reports from the journal, as far as it goes."""
    # Imported late: most operators' commands never need them, and they are slow to load.
    from ..report.files import write_reports
    from ..report.metrics_file import copy_metrics

    run = read_run(run_dir)
    try:
        with (run_dir / JOURNAL).open("ab") as lock:
            # If the leader dies at this point, the operator concludes too. Not every file system has locks.
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            results = _judge(run_dir, interruption)
            write_reports(results, run_dir)
    except OSError as error:
        raise _unwritable(run_dir, error) from None
    # A preflight alone has no numbers, so it would be of no use as a baseline.
    if results.status == "passed" and results.experiments:
        _point("latest_passed", run_dir)
    copy_metrics(run_dir, run.metrics_file)
    return Conclusion(results.status, str(run_dir))


def results_of(path: Path) -> Results:
    """A run's results, made from its journal if `path` names that, or if the run has no results.json.

    Their `run_dir` is where reports belong. While the run is going that is a folder within its own, since a
    results.json beside the journal says that the run is over.
    """
    from ..report.files import read_results
    from ..store.results_file import RESULTS_FILE

    journal_alone = (path / JOURNAL).exists() and not (path / RESULTS_FILE).exists()
    if not (journal_alone or path.name == JOURNAL):
        return read_results(path)
    run_dir = (path if journal_alone else path.parent).resolve()
    submitter = read_run(run_dir).submitter
    if submitter and Holder(*submitter).alive():
        return replace(_judge(run_dir, _STILL_GOING), run_dir=str(run_dir / SO_FAR))
    return replace(_judge(run_dir, _CUT_SHORT), run_dir=str(run_dir))


def _judge(run_dir: Path, interruption: str) -> Results:
    from ..report.files import read_results
    from ..results.collector import collector_paused
    from ..verdicts.assemble import assemble
    from ..verdicts.scans import MeasuredExperiment, without_scan_trials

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
    return assemble(record, baseline, switch_counters.read_switch_counters(run_dir), scans)


def _earlier_run(path: str | None, variable: str) -> Path | None:
    if path is None:
        return None
    try:
        return Path(path).resolve(strict=True)
    except (OSError, RuntimeError):
        raise RdmalabError(f"{variable}: there is no run at {path}. Name an earlier run's folder.") from None


def _new_folder(results_dir: Path, run: Run) -> Path:
    name = re.sub(r"[^A-Za-z0-9_.]+", "-", run.benchmark.name)[:60].strip("-")
    stem = f"{time.strftime('%Y%m%d-%H%M%S', time.localtime(run.started_at))}-{name}".rstrip("-")
    try:
        results_dir.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            run_dir = results_dir.resolve() / (stem if number == 1 else f"{stem}-{number}")
            with contextlib.suppress(FileExistsError):
                run_dir.mkdir()
                break
    except OSError as error:
        raise _unwritable(results_dir, error) from None
    return run_dir


def _point(name: str, run_dir: Path) -> None:
    scratch, link = run_dir.with_name(f".{name}.{os.getpid()}"), run_dir.with_name(name)
    try:
        scratch.unlink(missing_ok=True)
        scratch.symlink_to(run_dir.name)
        scratch.replace(link)
    except OSError as error:
        with contextlib.suppress(OSError):
            scratch.unlink()
        raise RdmalabError(
            f"cannot make {link} a link to the new run: {error.strerror}. "
            "Move it away, or set rdmalab_results_dir."
        ) from None


def _unwritable(folder: Path, error: OSError) -> RdmalabError:
    return RdmalabError(
        f"cannot write results in {folder}: {error.strerror}. "
        "Set rdmalab_results_dir to a writable folder with room in it."
    )
