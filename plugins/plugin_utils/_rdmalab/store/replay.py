"""Reads a journal as a stream, and keeps only the trials that are still running."""

from __future__ import annotations

import base64
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..benchmark.scan_modes import unsettled_scans, with_scan_modes
from ..errors import RdmalabError
from ..model.fleet import Host
from ..model.measurement import Measurement
from ..model.record import (
    Absence,
    ExperimentRecord,
    Failure,
    Outcome,
    Phase,
    Run,
    RunEnd,
    RunEvent,
    TrialRecord,
)
from ..model.sightings import Sightings
from .journal_format import (
    JOURNAL,
    Absent,
    Decoder,
    ExperimentBegan,
    ExperimentEnded,
    JournalLine,
    Measured,
    PhaseBegan,
    Planned,
    RunEnded,
    ScanModes,
    SecondsReported,
    Sighted,
    TrialBegan,
    TrialEnded,
)
from .old_findings import with_ids
from .seconds import JoinedSeconds
from .spill import NoRoomError, Spill

LEADER_GONE = "the leader on the control node ended before the run did"


def replay(run_dir: Path, interruption: str = LEADER_GONE) -> Iterator[RunEvent]:
    """Whatever the journal leaves unfinished gets a failure that says `interruption`."""
    path, state = run_dir / JOURNAL, _Replay(interruption, Spill(run_dir))
    yield read_run(run_dir)
    for number, line in itertools.islice(_read_lines(path), 1, None):
        try:
            events = list(state.take(line))
        except NoRoomError:
            raise
        except (RdmalabError, ValueError) as error:
            raise RdmalabError(f"{path}, line {number} is damaged: {error}") from None
        yield from events
    yield from state.end()


def read_run(run_dir: Path) -> Run:
    """What was asked for, with the mode that the leader chose for each scan."""
    lines = (line for _, line in _read_lines(run_dir / JOURNAL))
    run = next(lines, None)
    if not isinstance(run, Run):
        raise RdmalabError(f"{run_dir / JOURNAL} does not begin as a run's journal does")
    if unsettled_scans(run.benchmark):
        chosen = next((line for line in lines if not isinstance(line, (Host, Absent))), None)
        if isinstance(chosen, ScanModes):
            return replace(run, benchmark=with_scan_modes(run.benchmark, chosen.modes))
    return replace(run, retest=with_ids(run.retest)) if run.retest else run


def _read_lines(path: Path) -> Iterator[tuple[int, JournalLine]]:
    decoder = Decoder()
    try:
        with path.open("rb") as stream:
            for number, text in enumerate(stream, 1):
                # A write that was cut short leaves a line with no end. A crash can leave zeros where the disk
                # had not caught up. What follows those may belong to lost lines, so it is not read either.
                if not text.endswith(b"\n") or b"\0" in text:
                    return
                for line in decoder.decode(text, f"{path}, line {number}"):
                    yield number, line
    except OSError as error:
        raise RdmalabError(f"cannot read {path}: {error.strerror}") from None


class _OpenTrial:
    def __init__(self, began: TrialBegan, spill: Spill) -> None:
        self.began = began
        self.phase = PhaseBegan(began.id, "ready")
        self.measured: dict[str, Measurement] = {}
        self.seconds: dict[str, JoinedSeconds] = defaultdict(lambda: JoinedSeconds(spill))
        self.sightings: dict[str, list[Sightings]] = defaultdict(list)
        self.ended: TrialEnded | None = None

    def record(self, interruption: str) -> TrialRecord:
        began, phase = self.began, self.phase
        ended = self.ended or TrialEnded(began.id, Failure(phase.phase, interruption), phase.started_at, None)
        measured = dict(self.measured)
        for host, seconds in self.seconds.items():
            measured[host] = seconds.measurement(measured.get(host), began.credits)
        for host, parts in self.sightings.items():
            so_far = measured.get(host, Measurement(complete=False))
            measured[host] = replace(so_far, sightings=Sightings.joined(parts))
        in_order = {**{host: measured[host] for host in began.trial.hosts if host in measured}, **measured}
        outcome = Outcome(
            began.trial, began.plan, in_order, ended.failure, ended.started_at, ended.start_spread_s
        )
        return TrialRecord(began.experiment, outcome)


class _Replay:
    def __init__(self, interruption: str, spill: Spill) -> None:
        self._interruption, self._spill = interruption, spill
        self._phase: Phase = "quorum"
        self._experiments: dict[int, ExperimentRecord] = {}  # Those that have begun and not ended.
        self._trials: dict[int, _OpenTrial] = {}
        self._queues: dict[int | None, dict[int, _OpenTrial]] = defaultdict(dict)  # By experiment, in order.
        self._end: RunEnded | None = None

    def take(self, line: JournalLine) -> Iterator[RunEvent]:
        if isinstance(line, TrialBegan):
            self._phase = "ready"
            self._trials[line.id] = self._queues[line.experiment][line.id] = _OpenTrial(line, self._spill)
        elif isinstance(line, (Planned, PhaseBegan, Measured, SecondsReported, Sighted, TrialEnded)):
            yield from self._take_of_trial(line)
        elif isinstance(line, Host):
            yield line
        elif isinstance(line, Absent):
            yield Absence(line.failure)
        elif isinstance(line, ExperimentBegan):
            self._experiments[line.index] = ExperimentRecord(line.index, decisions=line.decisions)
        elif isinstance(line, ExperimentEnded):
            yield from self._release(line.index, unfinished_too=True)
            began = self._experiments.pop(line.index, ExperimentRecord(line.index))
            yield replace(began, failure=line.failure, ended=True)
        elif isinstance(line, RunEnded):
            self._end = line

    def end(self) -> Iterator[RunEvent]:
        failure = self._end.failure if self._end else Failure(self._phase, self._interruption)
        for experiment in list(self._queues):
            yield from self._release(experiment, unfinished_too=True)
        yield from (replace(began, failure=failure) for began in self._experiments.values())
        yield RunEnd(failure, self._end.ended_at if self._end else None)

    def _take_of_trial(
        self,
        line: Planned | PhaseBegan | Measured | SecondsReported | Sighted | TrialEnded,
    ) -> Iterator[TrialRecord]:
        if (trial := self._trials.get(line.id)) is None:
            raise RdmalabError(f"trial {line.id} has no beginning")
        if isinstance(line, Planned):
            trial.began = replace(trial.began, plan=line.plan)
        elif isinstance(line, PhaseBegan):
            self._phase, trial.phase = line.phase, line
        elif isinstance(line, Measured):
            trial.measured[line.host] = line.measurement
        elif isinstance(line, SecondsReported):
            trial.seconds[line.host].add(base64.b64decode(line.packed))
        elif isinstance(line, Sighted):
            trial.sightings[line.host].append(line.sightings)
        else:
            trial.ended = line
            yield from self._release(trial.began.experiment, unfinished_too=False)

    def _release(self, experiment: int | None, unfinished_too: bool) -> Iterator[TrialRecord]:
        """An experiment's oldest trials, up to the first that is still running."""
        queue = self._queues[experiment]
        while queue and (unfinished_too or next(iter(queue.values())).ended):
            trial_id = next(iter(queue))
            del self._trials[trial_id]
            yield queue.pop(trial_id).record(self._interruption)
        if not queue:
            del self._queues[experiment]
