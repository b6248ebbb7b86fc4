"""Runs one run's trials: plans each, takes its team through it, and tries again without a feature that failed."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .. import codec
from ..errors import RdmalabError
from ..model.fleet import Host
from ..model.plan import Decision, Plan, Trial
from ..model.record import Failure, Outcome, Phase
from ..model.steps import Steps
from ..planning.plan import make_plan
from ..wire import control_pb2 as pb
from .journal_format import TrialBegan, TrialEnded
from .recorder import Recorder
from .roster import Member, Roster
from .team import Team


class Trials:
    def __init__(self, roster: Roster, recorder: Recorder) -> None:
        # Replaced rather than changed, since planning reads it on another thread.
        self.fleet: Mapping[str, Host] = {}
        self.members: dict[str, Member] = {}
        self.stopped: Failure | None = None
        self.ended: Counter[int | None] = Counter()  # By experiment.
        self._roster = roster
        self._recorder = recorder
        self._teams: list[Team] = []

    @property
    def phase(self) -> Phase | None:
        """The phase of the oldest running trial."""
        return self._teams[0].stage.phase if self._teams else None

    def live_gbps(self) -> float:
        return sum(team.live_gbps(self._roster.heartbeat_interval_s) for team in self._teams)

    def stop(self, failure: Failure) -> None:
        self.stopped = self.stopped or failure
        for team in self._teams:
            team.stop(replace(failure, phase=team.stage.phase))

    async def follow(self, steps: Steps, experiment: int | None, alone: bool = True) -> Failure | None:
        """Run all that `steps` asks for. Return why not, if it was stopped first."""
        outcomes: Sequence[Outcome] | None = None
        while (trials := await asyncio.to_thread(_advance, steps, outcomes)) is not None:
            if self.stopped:
                return self.stopped
            # Ids are drawn here, so that the journal keeps the order in which the trials were asked for.
            running = [
                self._run(
                    next(self._roster.trial_ids), trial if alone else replace(trial, alone=False), experiment
                )
                for trial in trials
            ]
            outcomes = await asyncio.gather(*running)
            if self.stopped and any(outcome.failure for outcome in outcomes):
                return self.stopped
        return None

    async def _run(self, trial_id: int, trial: Trial, experiment: int | None) -> Outcome:
        dropped: list[Decision] = []
        while True:
            fleet = self.fleet
            try:
                plan, assignments = await asyncio.to_thread(_plan, trial, fleet, dropped)
            except RdmalabError as error:
                self._recorder.write(TrialBegan(trial_id, experiment, trial, None))
                outcome = Outcome(trial, failure=Failure("plan", str(error)))
                break
            if fleet is not self.fleet:
                continue
            self._recorder.write(TrialBegan(trial_id, experiment, trial, plan))
            if self.stopped or not assignments:
                outcome = Outcome(trial, plan, failure=self.stopped)
                break
            team = await self._run_attempt(pb.Attempt(trial=trial_id, number=len(dropped)), plan, assignments)
            # If a feature fails again after it was dropped, the trial cannot do without it.
            if team.dropped is None or team.dropped.feature in (decision.feature for decision in dropped):
                measurements = await asyncio.to_thread(team.measurements)
                spread_s = team.start_spread_s(measurements)
                outcome = Outcome(trial, plan, measurements, team.failure, team.started_at, spread_s)
                break
            dropped.append(team.dropped)
        self._recorder.write(TrialEnded.of(trial_id, outcome))
        self.ended[experiment] += 1
        return outcome

    async def _run_attempt(self, attempt: pb.Attempt, plan: Plan, assignments: Mapping[str, bytes]) -> Team:
        team = Team(attempt, plan, {name: self.members[name] for name in assignments}, self._recorder)
        self._teams.append(team)
        try:
            await team.run(assignments, self._roster)
        finally:
            self._teams.remove(team)
        return team


def _plan(
    trial: Trial, fleet: Mapping[str, Host], dropped: Sequence[Decision]
) -> tuple[Plan, dict[str, bytes]]:
    plan, assignments = make_plan(trial, fleet, dropped)
    return plan, {name: codec.dumps(assignment) for name, assignment in assignments.items()}


def _advance(steps: Steps, outcomes: Sequence[Outcome] | None) -> Sequence[Trial] | None:
    try:
        return next(steps) if outcomes is None else steps.send(outcomes)
    except StopIteration:
        return None
