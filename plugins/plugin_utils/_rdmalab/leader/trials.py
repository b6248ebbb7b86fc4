"""Runs one run's trials: plans each, takes its team through it, and tries again without a feature that failed.

Planning and reading measurements are slow, so they run on another thread, once for each step.
"""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from .. import codec
from ..errors import RdmalabError
from ..forecast.outlook import Outlook
from ..model.fleet import Host
from ..model.plan import Credits, Decision, Plan, Trial
from ..model.record import Failure, Outcome, Phase
from ..model.steps import Steps, Unawaited
from ..planning.plan import make_plan
from ..store.journal import trial_lines
from ..store.journal_format import TrialBegan, encode, encode_around
from ..wire import control_pb2 as pb
from ..wire.own_planning import PlanningInputs
from .deadlines import Deadlines
from .live_metrics import LiveMetrics
from .recorder import Recorder
from .resuming import EarlierRounds
from .roster import Member, Roster
from .shared_start import SharedStart
from .team import Team
from .trial_log import TrialLog


@dataclass(frozen=True)
class _Asked:
    id: int
    experiment: int | None
    trial: Trial
    dropped: tuple[Decision, ...] = ()  # The features that earlier attempts could not set up.

    @property
    def attempt(self) -> pb.Attempt:
        return pb.Attempt(trial=self.id, number=len(self.dropped))


@dataclass
class _Planned:
    asked: _Asked
    journal_line: bytes
    plan: Plan | None = None
    refusal: Failure | None = None
    orders: dict[str, pb.Order] = field(default_factory=dict)
    credits: Credits = ()
    deadlines: Deadlines | None = None


class Trials:
    def __init__(self, roster: Roster, recorder: Recorder, metrics: LiveMetrics, outlook: Outlook) -> None:
        # Replaced rather than changed, since planning reads it on another thread.
        self.fleet: Mapping[str, Host] = {}
        self.members: dict[str, Member] = {}
        self.stopped: Failure | None = None
        self._roster = roster
        self._recorder = recorder
        self._metrics = metrics
        self._outlook = outlook
        self._inputs = PlanningInputs(self.fleet)
        self._teams: dict[Team, TrialLog] = {}
        self._team_of: dict[Member, Team] = {}

    @property
    def phase(self) -> Phase | None:
        """The phase of the oldest running trial."""
        return next(iter(self._teams)).stage.phase if self._teams else None

    def team_of(self, member: Member) -> Team | None:
        return self._team_of.get(member)

    def lose(self, member: Member) -> None:
        self.fleet = {name: host for name, host in self.fleet.items() if name != member.name}
        if team := self.team_of(member):
            team.lose(member)

    def take_back(self, member: Member, host: Host) -> None:
        self.members[member.name] = member
        self.fleet = {**self.fleet, member.name: host}

    def under_way(self) -> list[tuple[Team, Trial]]:
        """The teams whose traffic is running."""
        teams = self._teams.items()
        return [
            (team, log.trial) for team, log in teams if team.stage.phase == "traffic" and not team.failure
        ]

    def live_gbps(self) -> float:
        return sum(log.gbps for log in self._teams.values())

    def stop(self, failure: Failure) -> None:
        self.stopped = self.stopped or failure
        for team in self._teams:
            team.stop(replace(failure, phase=team.stage.phase))

    async def follow(
        self, steps: Steps, experiment: int | None, alone: bool = True, earlier: EarlierRounds | None = None
    ) -> Failure | None:
        """Run all that `steps` asks for, but for what `earlier` has. Return why not, if it was stopped first."""
        trials = await asyncio.to_thread(_advance, steps, None)
        unsent: list[Outcome | TrialLog] = []
        while trials is not None:
            await self._recorder.catch_up()
            if self.stopped:
                return self.stopped
            is_awaited = not isinstance(trials, Unawaited)
            trials = trials if alone else [replace(trial, alone=False) for trial in trials]
            # Ids are drawn here, so that the journal keeps the order in which the trials were asked for.
            asked = [_Asked(next(self._roster.trial_ids), experiment, trial) for trial in trials]
            if earlier and (outcomes := await asyncio.to_thread(earlier.take, trials, self.fleet)):
                self._recorder.write_encoded(await asyncio.to_thread(_carried_lines, asked, outcomes))
                self._outlook.carry_step(experiment)
                trials = await asyncio.to_thread(_advance, steps, outcomes)
                continue
            earlier, start = None, SharedStart([one.id for one in asked])
            self._outlook.begin_step(experiment, trials)
            running = asyncio.gather(*(self._run(one, start) for one in await self._plan(asked)))
            try:
                if not is_awaited:
                    # The leader has nothing else to do during the traffic, so it reads the step before.
                    await start.passed()
                    trials, unsent = await asyncio.to_thread(_advance, steps, unsent), []
            finally:
                unsent += await running
            self._outlook.end_step(experiment)
            if self.stopped and any(one.failure for one in unsent):
                return self.stopped
            if is_awaited:
                trials, unsent = await asyncio.to_thread(_advance, steps, unsent), []
        return None

    async def _plan(self, asked: Sequence[_Asked]) -> list[_Planned]:
        if self._inputs.fleet is not self.fleet:
            self._inputs = PlanningInputs(self.fleet)
        return await asyncio.to_thread(_plan_all, asked, self._inputs)

    async def _run(self, planned: _Planned, start: SharedStart) -> TrialLog:
        try:
            return await self._attempt(planned, start)
        finally:
            start.do_without(planned.asked.id)

    async def _attempt(self, planned: _Planned, start: SharedStart) -> TrialLog:
        # Nothing is awaited before the first line is written, so the trials begin in the journal in their order.
        while True:
            asked = planned.asked
            self._recorder.write_encoded(planned.journal_line)
            orders, planned.orders, planned.journal_line = planned.orders, {}, b""
            log = TrialLog(
                asked.id, asked.trial, planned.plan, planned.credits, self._recorder, self._metrics
            )
            if self.stopped or not (orders and planned.deadlines):
                return log.end(planned.refusal or self.stopped)
            members = {name: self.members[name] for name in orders}
            if not any(member.lost for member in members.values()):
                team = Team(asked.attempt, planned.deadlines, members, log, start)
                self._teams[team] = log
                self._team_of.update(dict.fromkeys(members.values(), team))
                try:
                    await team.run(orders, self._roster)
                finally:
                    del self._teams[team]
                    for member in members.values():
                        del self._team_of[member]
                # If a feature fails again after it was dropped, the trial cannot do without it.
                if team.dropped is None or team.dropped.feature in (one.feature for one in asked.dropped):
                    return log.end(team.failure, team.started_at, team.start_spread_s)
                asked = replace(asked, dropped=(*asked.dropped, team.dropped))
            (planned,) = await self._plan([asked])


def _plan_all(asked: Sequence[_Asked], inputs: PlanningInputs) -> list[_Planned]:
    """A second attempt comes alone, so it is always the leader's to plan."""
    return [
        _leave_to_members(one, inputs)
        if len(asked) > 1 and inputs.suits(one.trial)
        else _plan(one, inputs.fleet)
        for one in asked
    ]


def _leave_to_members(asked: _Asked, inputs: PlanningInputs) -> _Planned:
    trial, trial_json = asked.trial, codec.dumps(asked.trial)
    its_inputs = inputs.of(trial_json, trial.hosts)
    return _Planned(
        asked,
        encode_around(TrialBegan, "trial", trial_json, id=asked.id, experiment=asked.experiment, plan=None),
        orders={name: pb.Order(attempt=asked.attempt, inputs=its_inputs) for name in trial.hosts},
        deadlines=Deadlines.before_planning(trial),
    )


def _plan(asked: _Asked, fleet: Mapping[str, Host]) -> _Planned:
    try:
        plan, assignments = make_plan(asked.trial, fleet, asked.dropped)
    except RdmalabError as error:
        line = encode(TrialBegan(asked.id, asked.experiment, asked.trial, None))
        return _Planned(asked, line, refusal=Failure("plan", str(error)))
    credits = tuple(job.credits for one in assignments.values() for job in one.jobs if job.credits)
    return _Planned(
        asked,
        encode(TrialBegan(asked.id, asked.experiment, asked.trial, plan, credits)),
        plan,
        orders={
            name: pb.Order(attempt=asked.attempt, assignment=codec.dumps(assignments.pop(name)))
            for name in list(assignments)
        },
        credits=credits,
        deadlines=Deadlines.of(plan),
    )


def _carried_lines(asked: Sequence[_Asked], outcomes: Sequence[Outcome]) -> bytes:
    lines = (
        line for one, outcome in zip(asked, outcomes) for line in trial_lines(one.id, one.experiment, outcome)
    )
    return b"".join(map(encode, lines))


def _advance(steps: Steps, ended: Sequence[Outcome | TrialLog] | None) -> Sequence[Trial] | None:
    try:
        if ended is None:
            return next(steps)
        return steps.send([one.outcome() if isinstance(one, TrialLog) else one for one in ended])
    except StopIteration:
        return None
