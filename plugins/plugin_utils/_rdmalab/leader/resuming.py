"""What a resumed run takes over from the earlier one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .. import codec
from ..benchmark.scan_modes import unsettled_scans, with_scan_modes
from ..errors import RdmalabError
from ..model.fleet import Host
from ..model.plan import Trial
from ..model.record import ExperimentRecord, Outcome, Run, RunEnd, TrialRecord
from ..planning.plan import make_plan
from ..store.journal import trial_lines
from ..store.journal_format import JOURNAL, ExperimentBegan, ExperimentEnded, JournalLine
from ..store.replay import read_run, replay


def resumed_run(earlier_dir: Path, run: Run) -> Run:
    """`run`, with the scan modes that the earlier run chose. A run that differs in any other way is refused."""
    earlier = read_run(earlier_dir)
    chosen = {
        index: one.traffic[0].mode for index, one in enumerate(earlier.benchmark.experiments) if one.is_scan
    }
    modes = {index: chosen[index] for index in unsettled_scans(run.benchmark) if index in chosen}
    run = replace(run, benchmark=with_scan_modes(run.benchmark, modes))
    for what, old, new in (
        ("on other hosts", earlier.hosts, run.hosts),
        ("with other transports", earlier.transports, run.transports),
        ("a different benchmark", earlier.benchmark.experiments, run.benchmark.experiments),
    ):
        if codec.to_plain(old) != codec.to_plain(new):
            raise RdmalabError(
                f"rdmalab_resume: {earlier_dir} ran {what}. "
                "Give the same benchmark, overrides, hosts and transports, or run without rdmalab_resume."
            )
    return run


def finished_lines(earlier_dir: Path) -> Iterator[JournalLine]:
    """The earlier run's hosts, and its experiments that finished whole."""
    hosts: dict[str, Host] = {}
    broken: set[int | None] = set()
    finished: dict[int, ExperimentRecord] = {}
    for event in replay(earlier_dir):
        if isinstance(event, Host):
            hosts[event.name] = event
        elif isinstance(event, TrialRecord) and not _is_whole(event.outcome):
            broken.add(event.experiment)
        elif (
            isinstance(event, ExperimentRecord)
            and event.ended
            and not (event.failure or event.index in broken)
        ):
            finished[event.index] = event
        elif (
            isinstance(event, RunEnd)
            and not event.failure
            and len(finished) == len(read_run(earlier_dir).benchmark.experiments)
        ):
            raise RdmalabError(
                f"rdmalab_resume: {earlier_dir} has finished, so resuming it would measure nothing. "
                "To test again, run without rdmalab_resume."
            )
    return itertools.chain(hosts.values(), _lines_of(earlier_dir, finished) if finished else ())


class EarlierRounds:
    """The steps of one scan's rounds that an earlier run finished, for as long as this run asks for the same.

    A step is taken whole or not at all, since blame relies on which flows ran side by side. Rechecks are never
    taken, so that whatever is blamed has been seen in this run.
    """

    def __init__(self, earlier_dir: Path, experiment: int) -> None:
        self._steps = _round_steps(earlier_dir, experiment)

    def take(self, trials: Sequence[Trial], fleet: Mapping[str, Host]) -> list[Outcome] | None:
        """The outcomes of the next step. After the first None, the rest must run too."""
        outcomes = next(self._steps, [])
        same = [outcome.trial for outcome in outcomes] == list(trials)
        return outcomes if same and not any(_could_do_better(one, fleet) for one in outcomes) else None


def _round_steps(run_dir: Path, experiment: int) -> Iterator[list[Outcome]]:
    """A resumed run that was itself stopped early may lack steps that the run before it has."""
    next_step = 0
    earlier: str | None = str(run_dir)
    while earlier and (Path(earlier) / JOURNAL).exists():
        events = replay(Path(earlier))
        outcomes = (
            one.outcome for one in events if isinstance(one, TrialRecord) and one.experiment == experiment
        )
        for number, step in itertools.groupby(outcomes, lambda outcome: outcome.trial.step):
            if number != next_step:
                continue
            together = list(step)
            if together[0].trial.purpose == "recheck":
                return
            next_step += 1
            yield together
        earlier = read_run(Path(earlier)).resumed_from


def _could_do_better(outcome: Outcome, fleet: Mapping[str, Host]) -> bool:
    """Whether a flow that it lacks can be tested now. A host that is still absent does not undo a night's rounds."""
    if outcome.plan is None:
        return True
    if outcome.failure:
        return outcome.failure.host is None or outcome.failure.host in fleet
    untested = {flow.id for flow in outcome.plan.flows if flow.untested}
    return bool(untested) and any(
        flow.id in untested and not flow.untested for flow in make_plan(outcome.trial, fleet)[0].flows
    )


def _lines_of(earlier_dir: Path, experiments: dict[int, ExperimentRecord]) -> Iterator[JournalLine]:
    yield from (ExperimentBegan(index, experiment.decisions) for index, experiment in experiments.items())
    trial_ids = itertools.count(-1, -1)  # Out of the way of the leader's own.
    for event in replay(earlier_dir):
        if isinstance(event, TrialRecord) and event.experiment in experiments:
            yield from trial_lines(next(trial_ids), event.experiment, event.outcome)
        elif isinstance(event, ExperimentRecord) and event.index in experiments:
            yield ExperimentEnded(event.index)


def _is_whole(outcome: Outcome) -> bool:
    return bool(
        outcome.plan and not outcome.failure and not any(flow.untested for flow in outcome.plan.flows)
    )
