"""A run's journal: one JSON line for each thing that happened, from which its RunRecord is read back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..errors import RdmalabError
from ..model.fleet import Host
from ..model.record import (
    Absence,
    ExperimentRecord,
    Failure,
    Outcome,
    Run,
    RunEnd,
    RunEvent,
    RunRecord,
    TrialRecord,
)
from ..model.series import Series
from .journal_format import JOURNAL, JournalLine, Measured, SecondsReported, TrialBegan, TrialEnded, encode
from .replay import replay
from .seconds import Column, pack


def append(run_dir: Path, lines: Iterable[JournalLine]) -> None:
    path = run_dir / JOURNAL
    try:
        with path.open("ab") as stream:
            for line in lines:
                stream.write(encode(line))
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> RdmalabError:
    return RdmalabError(
        f"cannot write {path}: {error.strerror}. Make room there, or set rdmalab_results_dir."
    )


def read_outline(run_dir: Path) -> RunRecord:
    """A journal without its trials."""
    return collect(event for event in replay(run_dir) if not isinstance(event, TrialRecord))


def trial_lines(trial_id: int, experiment: int | None, outcome: Outcome) -> Iterator[JournalLine]:
    """The lines that carry an earlier run's trial into a new journal."""
    yield TrialBegan(trial_id, experiment, outcome.trial, outcome.plan)
    for host, measured in outcome.measurements.items():
        long = {count.flow: count.seconds for count in measured.flows if isinstance(count.seconds, Series)}
        if long:
            yield SecondsReported.of(trial_id, host, pack(Column(0, flow, 0, long[flow]) for flow in long))
        flows = tuple(replace(count, seconds=()) if count.flow in long else count for count in measured.flows)
        yield Measured(trial_id, host, replace(measured, flows=flows))
    yield TrialEnded(trial_id, outcome.failure, outcome.started_at, outcome.start_spread_s)


def collect(events: Iterator[RunEvent]) -> RunRecord:
    run, end = next(events), None
    assert isinstance(run, Run)
    hosts: dict[str, Host] = {}
    absent: list[Failure] = []
    outcomes: dict[int | None, list[Outcome]] = defaultdict(list)
    experiments: dict[int, ExperimentRecord] = {}
    for event in events:
        if isinstance(event, TrialRecord):
            outcomes[event.experiment].append(event.outcome)
        elif isinstance(event, Host):
            hosts[event.name] = event
        elif isinstance(event, Absence):
            absent.append(event.failure)
        elif isinstance(event, ExperimentRecord):
            experiments[event.index] = replace(event, outcomes=tuple(outcomes.pop(event.index, ())))
        elif isinstance(event, RunEnd):
            end = event
    assert end
    return RunRecord(
        run,
        {name: hosts[name] for name in run.hosts if name in hosts},
        tuple(absent),
        tuple(outcomes[None]),
        tuple(experiments[index] for index in sorted(experiments)),
        end.failure,
        end.ended_at,
    )
