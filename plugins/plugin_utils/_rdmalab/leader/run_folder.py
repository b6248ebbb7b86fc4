"""A run's folder: made when the run is submitted, and given its results when the run is over."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import re
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import RdmalabError
from ..launch import Holder, Submission, user_name
from ..model.findings import Status
from ..model.link_readings import Sweep
from ..model.record import Run, RunRecord
from ..store import journal
from ..store.journal_format import JOURNAL, Absent, RunEnded
from ..store.link_readings import begin_link_readings, carry_link_readings, is_awaiting_readings
from ..store.replay import LEADER_GONE, read_run
from .resumed_legs import unfinished_lines
from .resuming import finished_lines, resumed_run

if TYPE_CHECKING:
    from ..model.results import Results

SO_FAR = "so-far"
_FOLDER_LOCK = ".lock"


@dataclass(frozen=True)
class Conclusion:
    status: Status
    run_dir: str


def create(submission: Submission) -> Path:
    """Make the folder, with a journal that says what is to be run and what a resumed run has done."""
    # Imported late: most operators' commands never need them, and they are slow to load.
    from ..campaign.ledger import follow
    from ..campaign.repairs import repair_list
    from ..campaign.retests import scan_targets
    from ..store.earlier_runs import choose_baseline, faults_to_retest, resolved
    from ..store.results_file import read_results
    from ..store.runs import LATEST, run_dirs_in, stored_runs

    # All three may be spelt `latest`, which is about to move.
    baseline = (
        choose_baseline(Path(submission.baseline), submission.benchmark.name) if submission.baseline else None
    )
    retest = faults_to_retest(Path(submission.retest)) if submission.retest else None
    resume = resolved(Path(submission.resume), "rdmalab_resume") if submission.resume else None
    resume = resume.parent if resume and not resume.is_dir() else resume
    if baseline:
        read_results(baseline.path, flows_on_disk=True)  # One that cannot be read is refused now.
    still_open = follow(stored_runs(run_dirs_in(Path(submission.results_dir))).runs).open.values()
    run = Run(
        submission.benchmark,
        submission.hosts,
        submission.transports,
        started_at=time.time(),
        version=submission.version,
        baseline=str(baseline.path) if baseline else None,
        tolerance=submission.tolerance,
        retest=scan_targets(retest or ()),
        retest_of=str(Path(submission.retest).resolve()) if submission.retest else None,
        retest_faults=None if retest is None else tuple(one.as_open_fault() for one in retest),
        passed_over=baseline.passed_over if baseline else None,
        strict=submission.strict,
        topology=submission.topology,
        link_limits=submission.link_limits,
        submitter=astuple(Holder.of(os.getpid())),
        resumed_from=str(resume) if resume else None,
        user=user_name(),
        locations=submission.locations,
        open_repairs=repair_list(still_open, {}),
        metrics_file=submission.metrics_file,
    )
    run = resumed_run(resume, run) if resume else run
    carried = itertools.chain(finished_lines(resume), unfinished_lines(resume)) if resume else ()
    run_dir = _new_folder(Path(submission.results_dir), run)
    try:
        if resume:
            carry_link_readings(resume, run_dir)
    except OSError as error:
        raise _unwritable(run_dir, error) from None
    journal.append(run_dir, itertools.chain([run], map(Absent, submission.absent), carried))
    begin_link_readings(run_dir, submission.saved_readings, more_to_come=submission.switch_counters)
    _point(LATEST, run_dir)
    return run_dir


def keep_inspection(record: RunRecord, saved: Sweep, results_dir: Path) -> Path:
    """Make the whole folder of a run that needs no daemons."""
    from ..store.runs import LATEST

    run_dir = _new_folder(results_dir, record.run)
    journal.append(run_dir, [record.run, *record.fleet.values(), RunEnded(None)])
    begin_link_readings(run_dir, saved, more_to_come=False)
    _point(LATEST, run_dir)
    conclude(run_dir)
    return run_dir


def conclude(run_dir: Path, interruption: str = LEADER_GONE) -> Conclusion:
    """Write results.json and the reports from the journal, as far as it goes."""
    from ..campaign.digest import digest_of
    from ..campaign.parts import Labels
    from ..campaign.repairs import with_repairs
    from ..report.files import write_reports
    from ..report.metrics_file import copy_metrics
    from ..store.from_journal import judge_journal
    from ..store.runs import runs_beside, save_index

    run = read_run(run_dir)
    try:
        # If the leader dies at this point, the operator concludes too.
        with _locked(run_dir / JOURNAL):
            results = judge_journal(run_dir, interruption)
            digest = digest_of(results, Labels(results, run)).stored(run_dir=str(run_dir))
            # Of two runs that end together, the second then lists the faults of both.
            with _locked(run_dir.parent / _FOLDER_LOCK):
                others = runs_beside(run_dir)
                write_reports(with_repairs(results, digest, others.runs, others.damaged), run_dir)
                save_index(run_dir, digest)
                if not is_awaiting_readings(run_dir):
                    point_latest_passed(run_dir)
    except OSError as error:
        raise _unwritable(run_dir, error) from None
    copy_metrics(run_dir, run.metrics_file)
    return Conclusion(results.status, str(run_dir))


def point_latest_passed(run_dir: Path) -> None:
    """Call it whenever the verdict on this run may have changed."""
    from ..store.earlier_runs import latest_passed
    from ..store.runs import LATEST_PASSED, run_dirs_in, stored_runs

    run_dir, link = run_dir.resolve(), run_dir.resolve().with_name(LATEST_PASSED)
    was_this = link.is_symlink() and link.resolve() == run_dir
    if not (was_this or latest_passed(stored_runs([run_dir]))):
        return
    if passed := latest_passed(
        stored_runs(one for one in run_dirs_in(run_dir.parent) if not one.is_symlink())
    ):
        _point(LATEST_PASSED, passed)
    else:
        link.unlink()


def results_of(path: Path) -> Results:
    """A run's results, made from its journal if `path` names that, or if the run has no results.json.

    Their `run_dir` is where reports belong. While the run is going that is a folder within its own, since a
    results.json beside the journal says that the run is over.
    """
    from ..campaign.digest import digest_of
    from ..campaign.parts import Labels
    from ..campaign.repairs import with_repairs
    from ..store.from_journal import CUT_SHORT, STILL_GOING, is_going, judge_journal
    from ..store.results_file import RESULTS_FILE, read_results
    from ..store.runs import runs_beside

    journal_alone = (path / JOURNAL).exists() and not (path / RESULTS_FILE).exists()
    if journal_alone or path.name == JOURNAL:
        run_dir = (path if journal_alone else path.parent).resolve()
        run = read_run(run_dir)
        going = is_going(run)
        results = judge_journal(run_dir, STILL_GOING if going else CUT_SHORT)
        results = replace(results, run_dir=str(run_dir / SO_FAR if going else run_dir))
        labels = Labels(results, run)
    else:
        results = read_results(path)
        if results.open_faults is not None:
            return results
        run_dir, labels = Path(str(results.run_dir)), Labels(results)
    digest, others = digest_of(results, labels).stored(run_dir=str(run_dir)), runs_beside(run_dir)
    earlier = [one for one in others.runs if one.summary.over_at <= digest.summary.over_at]
    return with_repairs(results, digest, earlier, others.damaged)


@contextlib.contextmanager
def _locked(file: Path) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # Not every file system has locks.
            fcntl.flock(held.enter_context(file.open("ab")), fcntl.LOCK_EX)
        yield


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
