"""A run's journal: one JSON line for each thing that happened, from which its RunRecord is read back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..errors import RdmalabError
from ..model.fleet import Host
from ..model.record import ExperimentRecord, Failure, Outcome, Phase, Run, RunRecord
from ..wire.progress import extend
from .journal_format import (
    Absent,
    Decoder,
    ExperimentBegan,
    ExperimentEnded,
    JournalLine,
    PhaseBegan,
    ProgressReported,
    RunEnded,
    TrialBegan,
    TrialEnded,
    encode,
)

JOURNAL = "journal.jsonl"
LEADER_GONE = "the leader on the control node ended before the run did"


def append(run_dir: Path, lines: Iterable[JournalLine]) -> None:
    path = run_dir / JOURNAL
    try:
        with path.open("ab") as stream:
            for line in lines:
                stream.write(encode(line))
    except OSError as error:
        raise RdmalabError(
            f"cannot write {path}: {error.strerror}. Make room there, or set rdmalab_results_dir."
        ) from None


def read_record(run_dir: Path, interruption: str = LEADER_GONE) -> RunRecord:
    """Replay a journal. Whatever it leaves unfinished gets a failure that says `interruption`."""
    lines = _read_lines(run_dir / JOURNAL)
    run = next(lines, None)
    if not isinstance(run, Run):
        raise RdmalabError(f"{run_dir / JOURNAL} does not begin as a run's journal does")
    replay = _Replay(interruption)
    for line in lines:
        if not isinstance(line, (TrialBegan, PhaseBegan, ProgressReported, TrialEnded)):
            replay.take(line)
            continue
        try:
            replay.take_of_trial(line)
        except KeyError:
            raise RdmalabError(f"{run_dir / JOURNAL} is damaged: trial {line.id} has no beginning") from None
    return replay.record(run)


def lines_of(experiments: Iterable[ExperimentRecord]) -> list[JournalLine]:
    """Return the lines that carry ended experiments into a new journal."""
    experiments = list(experiments)
    lines: list[JournalLine] = []
    # Below zero, out of the way of the leader's own trials.
    trial_id = -sum(len(experiment.outcomes) for experiment in experiments)
    for experiment in experiments:
        lines.append(ExperimentBegan(experiment.index, experiment.decisions))
        for outcome in experiment.outcomes:
            lines.append(TrialBegan(trial_id, experiment.index, outcome.trial, outcome.plan))
            lines.append(TrialEnded.of(trial_id, outcome))
            trial_id += 1
        lines.append(ExperimentEnded(experiment.index, experiment.failure))
    return lines


def _read_lines(path: Path) -> Iterator[JournalLine]:
    decoder = Decoder()
    try:
        with path.open("rb") as stream:
            for number, text in enumerate(stream, 1):
                # Only a write that was cut short leaves a line with no end.
                if text.endswith(b"\n"):
                    yield decoder.decode(text, f"{path}, line {number}")
    except OSError as error:
        raise RdmalabError(f"cannot read {path}: {error.strerror}") from None


class _Replay:
    def __init__(self, interruption: str) -> None:
        self._interruption = interruption
        self._phase: Phase = "quorum"
        self._fleet: dict[str, Host] = {}
        self._absent: list[Failure] = []
        self._experiments: dict[int, ExperimentRecord] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._owners: dict[int, int | None] = {}
        self._end: RunEnded | None = None

    def take(self, line: JournalLine) -> None:
        if isinstance(line, Host):
            self._fleet[line.name] = line
        elif isinstance(line, Absent):
            self._absent.append(line.failure)
        elif isinstance(line, ExperimentBegan):
            self._experiments[line.index] = ExperimentRecord(line.index, decisions=line.decisions)
        elif isinstance(line, ExperimentEnded):
            began = self._experiments.get(line.index, ExperimentRecord(line.index))
            self._experiments[line.index] = replace(began, failure=line.failure, ended=True)
        elif isinstance(line, RunEnded):
            self._end = line

    def take_of_trial(self, line: TrialBegan | PhaseBegan | ProgressReported | TrialEnded) -> None:
        if isinstance(line, TrialBegan):
            self._phase = "ready"
            self._owners[line.id] = line.experiment
            self._outcomes[line.id] = Outcome(line.trial, line.plan, failure=self._interrupted())
            return
        outcome = self._outcomes[line.id]
        if isinstance(line, PhaseBegan):
            self._phase = line.phase
            self._outcomes[line.id] = replace(
                outcome, failure=self._interrupted(), started_at=line.started_at
            )
        elif isinstance(line, ProgressReported):
            outcome.measurements[line.host] = extend(outcome.measurements.get(line.host), line.progress)
        else:
            self._outcomes[line.id] = Outcome(
                outcome.trial,
                outcome.plan,
                line.measurements,
                line.failure,
                line.started_at,
                line.start_spread_s,
            )

    def record(self, run: Run) -> RunRecord:
        failure = self._end.failure if self._end else self._interrupted()
        outcomes: dict[int | None, list[Outcome]] = {}
        for trial_id in sorted(self._outcomes):
            outcomes.setdefault(self._owners[trial_id], []).append(self._outcomes[trial_id])
        experiments = tuple(
            replace(
                experiment,
                outcomes=tuple(outcomes.get(index, ())),
                failure=experiment.failure if experiment.ended else failure,
            )
            for index, experiment in sorted(self._experiments.items())
        )
        fleet = {name: self._fleet[name] for name in run.hosts if name in self._fleet}
        probes, ended_at = tuple(outcomes.get(None, ())), self._end.ended_at if self._end else None
        return RunRecord(run, fleet, tuple(self._absent), probes, experiments, failure, ended_at)

    def _interrupted(self) -> Failure:
        return Failure(self._phase, self._interruption)
