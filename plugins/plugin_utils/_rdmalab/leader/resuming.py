"""What a resumed run takes over from the earlier one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

from .. import codec
from ..errors import RdmalabError
from ..model.fleet import Host
from ..model.record import ExperimentRecord, Outcome, Run, TrialRecord
from .journal import trial_lines
from .journal_format import ExperimentBegan, ExperimentEnded, JournalLine
from .replay import replay


def finished_lines(earlier_dir: Path, run: Run) -> Iterator[JournalLine]:
    """The earlier run's hosts, and its experiments that finished whole. A run that differs is refused at once."""
    events = replay(earlier_dir)
    earlier = next(events)
    assert isinstance(earlier, Run)
    _refuse_another_run(earlier_dir, earlier, run)
    hosts: dict[str, Host] = {}
    broken: set[int | None] = set()
    finished: dict[int, ExperimentRecord] = {}
    for event in events:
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
    return itertools.chain(hosts.values(), _lines_of(earlier_dir, finished) if finished else ())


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


def _refuse_another_run(earlier_dir: Path, earlier: Run, run: Run) -> None:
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
