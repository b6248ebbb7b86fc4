"""One attempt at one trial: the leader takes its followers, the team, through the barriers."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Callable, cast

from ..model.plan import Decision
from ..model.record import Failure, Phase
from ..wire import control_pb2 as pb
from ..wire import own_planning
from .deadlines import Deadlines
from .roster import Member, Roster
from .shared_start import SharedStart
from .trial_log import TrialLog
from .waiting import Signal

_OTHER_PLAN = pb.Fault(
    phase="ready", message="its plan differs from its peer's", feature=own_planning.FEATURE
)


@dataclass(frozen=True)
class Stage:
    phase: Phase  # A member's phase while it does this stage's work.
    barrier: str  # The call that it makes when that work is done.
    waiting: Phase  # Its phase while it waits at that barrier.
    limit_s: Callable[[Deadlines, float], float | None]


# The stages of a trial. When every member has reached a stage's barrier, the next stage begins. A fault, a lost
# member, a missed limit or a cancellation stops the team, which goes from any stage to the last.
STAGES = (
    Stage("ready",    "GetQueuePairAttributes", "exchange", Deadlines.setup_s),
    Stage("exchange", "StartExperiment",        "start",    Deadlines.setup_s),
    Stage("traffic",  "EndTraffic",             "traffic",  Deadlines.traffic_s),
    Stage("finish",   "FinishExperiment",       "finish",   Deadlines.setup_s),
)  # fmt: skip
_READY, _EXCHANGE, _TRAFFIC, _FINISH = STAGES
_PLACES = {stage.barrier: place for place, stage in enumerate(STAGES)}


class Team:
    def __init__(
        self,
        attempt: pb.Attempt,
        deadlines: Deadlines,
        members: Mapping[str, Member],
        log: TrialLog,
        start: SharedStart,
    ) -> None:
        self.attempt = attempt
        self.stage = _READY
        self.failure: Failure | None = None
        self.dropped: Decision | None = None  # Set when only an optional feature failed.
        self.started_at: float | None = None
        self._deadlines = deadlines
        self._members = members
        self._log = log
        self._start = start
        self._round_trip_ns = 0
        self._starts_s: list[float] = []  # The earliest and the latest that each member may have started.
        self._arrivals: dict[str, set[str]] = {stage.barrier: set() for stage in STAGES}
        self._barrier_open = {stage.barrier: asyncio.Event() for stage in STAGES}
        self._attributes: dict[str, dict[str, pb.QueuePairList]] = {}  # By receiver, then by sender.
        self._lost: set[str] = set()
        self._changed = Signal()

    async def run(self, orders: Mapping[str, pb.Order], roster: Roster) -> None:
        for name, member in self._members.items():
            member.give(orders[name])
        try:
            for stage in STAGES:
                if stage is _FINISH or not self.failure:
                    await self._run_stage(stage, roster)
        finally:
            for barrier_open in self._barrier_open.values():
                barrier_open.set()

    async def arrive(self, member: Member, barrier: str, arrival: pb.BarrierRequest) -> pb.BarrierReply:
        index = _PLACES[barrier]
        if arrival.HasField("fault"):
            self.fault(member, arrival.fault)
        if arrival.plan and not self._log.take_plan(arrival.plan):
            self.fault(member, _OTHER_PLAN)
        if not self.failure:
            member.phase = STAGES[index].waiting
        arrivals = self._arrivals[barrier]
        if member.name not in arrivals:
            self._take(member, STAGES[index], arrival)
            arrivals.add(member.name)
        if self.failure or len(arrivals) == len(self._members):
            self._changed.notify()

        await self._barrier_open[barrier].wait()
        if self.failure or barrier == _FINISH.barrier:
            return pb.BarrierReply(stop=True)
        member.phase = STAGES[index + 1].phase
        attributes = self._attributes.get(member.name) if barrier == _READY.barrier else None
        return pb.BarrierReply(attributes=attributes, start_ns=self._start.at_ns)

    def report(self, member: Member, progress: pb.Progress) -> None:
        # A heartbeat can be overtaken by its follower's last call, which has all that it has.
        if member.name not in self._arrivals[_FINISH.barrier]:
            self._log.progress(member.name, progress)

    def relay(self, member: Member, message: pb.Reconnection) -> None:
        """Only the two ends of a flow may speak of it, and only to each other."""
        if self._log.joins(message.flow, member.name, message.to) and (peer := self._members.get(message.to)):
            peer.mail[message.flow, message.step] = message
            peer.changed.notify()

    def fault(self, member: Member, fault: pb.Fault) -> None:
        self._log.save_log(member.name, member.log_tail)
        if not self.failure:
            self.stop(Failure(cast(Phase, fault.phase), fault.message, member.name))
            if fault.feature:
                self.dropped = Decision(fault.feature, False, fault.message, host=member.name)

    def lose(self, member: Member) -> None:
        if member.name in self._lost or member.name in self._arrivals[_FINISH.barrier]:
            return
        assert member.lost
        # A lost member's peers report errors before its silence is noticed. The loss is the cause, so it wins.
        if not self._lost and not (self.failure and self.failure.cancelled):
            self.failure = self.dropped = None
        self._lost.add(member.name)
        self.stop(member.lost)

    def stop(self, failure: Failure) -> None:
        self.failure = self.failure or failure
        for stage in STAGES[:-1]:
            self._barrier_open[stage.barrier].set()
        for member in self._members.values():
            member.abort = self.attempt
            member.changed.notify()
        self._changed.notify()

    @property
    def start_spread_s(self) -> float | None:
        return max(self._starts_s) - min(self._starts_s) if self._starts_s else None

    def _take(self, member: Member, stage: Stage, arrival: pb.BarrierRequest) -> None:
        if stage is _READY:
            for peer, queue_pairs in arrival.attributes.items():
                self._attributes.setdefault(peer, {})[member.name] = queue_pairs
        elif stage is _EXCHANGE:
            self._round_trip_ns = max(self._round_trip_ns, arrival.round_trip_ns)
        elif stage is _FINISH:
            self._log.finished(member.name, arrival.measurement, arrival.progress)
            if arrival.HasField("start_late_s"):
                error_s = arrival.clock_error_ns / 1e9
                self._starts_s += (arrival.start_late_s - error_s, arrival.start_late_s + error_s)

    async def _run_stage(self, stage: Stage, roster: Roster) -> None:
        self.stage = stage
        if stage is not _READY and not self.failure:
            self._log.phase_began(stage.phase, self.started_at)
        arrivals = self._arrivals[stage.barrier]

        def over() -> bool:
            if stage is _FINISH:
                return len(arrivals | self._lost if self._lost else arrivals) == len(self._members)
            return self.failure is not None or len(arrivals) == len(self._members)

        limit_s = stage.limit_s(self._deadlines, roster.settings.setup_s)
        if stage is _FINISH and self.failure:
            # An abort is quick, and a member that is stuck must not hold up the rest of the run for long.
            limit_s = self._deadlines.setup_s(roster.patience.with_follower_s * 1.2)
        if not await self._changed.until(over, limit_s, roster.clock):
            late = [
                member for name, member in self._members.items() if name not in arrivals and not member.lost
            ]
            self.stop(
                Failure(stage.phase, f"not done after {limit_s:.0f} s, though it is alive", late[0].name)
            )
            if stage is _FINISH:
                self._dismiss_stuck(late, roster)
        elif stage is _EXCHANGE:
            self._attributes.clear()
            await self._await_start_time()
        self._barrier_open[stage.barrier].set()

    def _dismiss_stuck(self, stuck: list[Member], roster: Roster) -> None:
        """Make them exit, since they may still be sending. A follower exits once the leader forgets it."""
        for member in stuck:
            self._lost.add(member.name)  # The team's failure already says what it did not do.
            cause = f"{self.failure.message}. " if self.failure and self.failure.host == member.name else ""
            roster.lose(member, f"{cause}Its follower did not stop when told to, so a driver may be hung.")

    async def _await_start_time(self) -> None:
        start = self._start
        if not self.failure:
            start.ready(self.attempt.trial, len(self._members), self._round_trip_ns, self._changed.notify)
            await self._changed.until(lambda: self.failure or start.at_ns)
        if not self.failure:
            self.started_at = start.unix_time
