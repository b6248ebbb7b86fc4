"""What the variables that name an earlier run mean, above all when they name it as `latest`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..campaign.digest import RunSummary
from ..campaign.ledger import Episode, follow, in_order
from ..errors import RdmalabError
from ..model.benchmark import Benchmark
from .replay import read_run
from .results_file import RESULTS_FILE
from .runs import LATEST, LATEST_PASSED, StoredRuns, run_dirs_in, runs_around, stored_runs


class ChosenBaseline(NamedTuple):
    path: Path
    passed_over: str | None = None  # The run that regressed against it, where that is why it was chosen.


def resolved(path: Path, variable: str) -> Path:
    try:
        return path.resolve(strict=True)
    except (OSError, RuntimeError):
        raise RdmalabError(f"{variable}: there is no run at {path}. Name an earlier run's folder.") from None


def choose_baseline(given: Path, benchmark: str) -> ChosenBaseline:
    """The run to compare with. A retry must not turn green by comparing itself with a run that has regressed.

    So when `given` goes through a link that moves, and the last comparison of this benchmark failed, that comparison's
    baseline is used again, whatever has run since. A run that is named by its own folder is always taken at its word.
    """
    path, link = resolved(given, "rdmalab_baseline"), _folder(given)
    path = path.parent if path.name == RESULTS_FILE else path
    if link.name not in (LATEST, LATEST_PASSED):
        return ChosenBaseline(path)
    runs = [one.summary for one in in_order(runs_around(link).runs)]
    named = next((one for one in runs if one.run_dir == str(_folder(path))), None)
    if named is None:
        return ChosenBaseline(path)
    runs = [one for one in runs if one.over_at <= named.over_at]
    if not named.has_traffic:  # A preflight has no numbers.
        named = next((one for one in reversed(runs) if one.has_traffic and not one.is_comparison), named)
        path = Path(named.run_dir)
    failed = _failed_comparison(runs, named, benchmark)
    if failed is None or failed.baseline is None:
        return ChosenBaseline(path)
    if not Path(failed.baseline).exists():
        raise RdmalabError(
            f"rdmalab_baseline: {failed.run_dir} did not pass, so its own baseline is needed, and there is no "
            f"{failed.baseline}. Name the baseline by its folder."
        )
    return ChosenBaseline(
        Path(failed.baseline), str(Path(failed.run_dir).parent) if failed.is_comparison else failed.run_dir
    )


def _failed_comparison(runs: Sequence[RunSummary], named: RunSummary, benchmark: str) -> RunSummary | None:
    """A run whose only error is that it could not be compared begins a new series."""
    if named.baseline and (
        named.left_gaps or any(one.finding.severity == "error" for one in named.sightings)
    ):
        return named
    compared = [one for one in runs if one.benchmark == benchmark and (one.was_compared or one.regressed)]
    return compared[-1] if compared and compared[-1].regressed else None


def latest_passed(stored: StoredRuns) -> Path | None:
    """The last run with numbers that passed, and that `compare` has not failed since."""
    failed = {str(Path(one.summary.run_dir).parent) for one in stored.runs if one.summary.is_comparison}
    for run in (one.summary for one in reversed(in_order(stored.runs))):
        if run.status == "passed" and run.has_traffic and not run.problem and run.run_dir not in failed:
            return Path(run.run_dir)
    return None


def faults_to_retest(given: Path) -> list[Episode]:
    """For `latest`, all that is open in its results folder. For another run, what that run left open."""
    run_dir = _folder(resolved(given, "rdmalab_retest"))
    is_latest = _folder(given).name == LATEST
    stored = stored_runs(run_dirs_in(_folder(given).parent)) if is_latest else runs_around(run_dir)
    for one in stored.unread:
        if one.run_dir == str(run_dir) or (is_latest and not one.is_going):
            raise RdmalabError(
                f"rdmalab_retest: the faults of {one.run_dir} are not known, because {one.problem.rstrip('.')}. "
                + (
                    "Wait for its end."
                    if one.is_going
                    else "Restore that run, or move it out of its results folder."
                )
            )
    if is_latest:
        return list(follow(stored.runs).open.values())
    named = next(one.summary for one in stored.runs if one.summary.run_dir == str(run_dir))
    episodes = follow(one for one in stored.runs if one.summary.over_at <= named.over_at).open.values()
    return [one for one in episodes if named.retest_of or any(run is named for run in one.seen_in)]


def benchmark_that_found(episodes: Sequence[Episode], hosts: Sequence[str]) -> Benchmark | None:
    """The experiments of the runs that set these faults' standards. None unless they can run on `hosts` as they did."""
    benchmarks: list[Benchmark] = []
    for run_dir in dict.fromkeys(run_dir for one in episodes for run_dir in one.set_by):
        try:
            benchmarks.append(read_run(Path(run_dir)).benchmark)
        except RdmalabError:
            return None
    experiments = []
    for experiment in (one for benchmark in benchmarks for one in benchmark.experiments):
        if experiment not in experiments:
            experiments.append(experiment)
    if not experiments or not {host for one in experiments for host in one.placement.hosts} <= set(hosts):
        return None
    return Benchmark(
        "+".join(dict.fromkeys(one.name for one in benchmarks if one.experiments)), tuple(experiments)
    )


def _folder(path: Path) -> Path:
    return path.parent if path.name == RESULTS_FILE or path.is_file() else path
