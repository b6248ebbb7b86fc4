"""One attempt at one trial: the leader takes its followers, the team, through the barriers."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Callable, cast

from .. import codec
from ..model.benchmark import Entry
from ..model.measurement import Measurement
from ..model.plan import Decision, Plan
from ..model.record import Failure, Phase
from ..planning.schedules import ALGORITHMS
from ..wire import control_pb2 as pb
from ..wire.progress import Progress, extend
from .journal_format import PhaseBegan, ProgressReported
from .journal_format import Progress as Stored
from .recorder import Recorder
from .roster import Member, Roster
from .waiting import Signal

_SETUP_S_PER_QUEUE_PAIR = 0.1
# A living flow adds to its series every second. The rest allows for a late heartbeat.
_SERIES_GAP_S = 1.5
# The start time is set far enough ahead for every member to hear of it before it is due.
_LEAD_NS = 5_000_000
_LEAD_NS_PER_MEMBER = 1_000_000
_LEAD_ROUND_TRIPS = 2
_LONGEST_LEAD_NS = 5_000_000_000


def _setup_s(plan: Plan, base_s: float) -> float:
    return base_s + _SETUP_S_PER_QUEUE_PAIR * sum(flow.queue_pairs for flow in plan.flows)


def _traffic_s(plan: Plan, base_s: float) -> float | None:
    """None when an entry ends only at its count: then each of its operations has a deadline instead."""
    if any(entry.duration_s is None for entry in plan.traffic):
        return None
    return base_s / 10 + max(
        entry.delay_s + entry.warmup_s + (entry.duration_s or 0) + entry.cooldown_s + _overrun_s(entry, plan)
        for entry in plan.traffic
    )


def _overrun_s(entry: Entry, plan: Plan) -> float:
    """How long a healthy entry may go on after its time is up, to finish what it has begun.

    A round of bursts is never cut short: each sink in turn has its burst, and then its whole rest. Nor is
    a collective's iteration, in which each round of messages may take as long as one operation.
    """
    if entry.traits.is_collective and entry.algorithm:
        ends = (end for flow in plan.flows if flow.entry == entry.name for end in (flow.from_, flow.to))
        rounds = ALGORITHMS[entry.pattern, entry.algorithm[0]].rounds(len({end.host for end in ends}))
        return (rounds + 1) * entry.op_timeout_s
    if entry.burst is None:
        return entry.op_timeout_s
    sinks = {flow.to for flow in plan.flows if flow.entry == entry.name}
    return len(sinks) * (entry.op_timeout_s + entry.burst.rest_s)


@dataclass(frozen=True)
class Stage:
    phase: Phase  # A member's phase while it does this stage's work.
    barrier: str  # The call that it makes when that work is done.
    waiting: Phase  # Its phase while it waits at that barrier.
    limit_s: Callable[[Plan, float], float | None]


# The stages of a trial. When every member has reached a stage's barrier, the next stage begins. A fault, a lost
# member, a missed limit or a cancellation stops the team, which goes from any stage to the last.
STAGES = (
    Stage("ready",    "GetQueuePairAttributes", "exchange", _setup_s),
    Stage("exchange", "StartExperiment",        "start",    _setup_s),
    Stage("traffic",  "EndTraffic",             "traffic",  _traffic_s),
    Stage("finish",   "FinishExperiment",       "finish",   _setup_s),
)  # fmt: skip
_READY, _EXCHANGE, _TRAFFIC, _FINISH = STAGES


class Team:
    def __init__(
        self, attempt: pb.Attempt, plan: Plan, members: Mapping[str, Member], recorder: Recorder
    ) -> None:
        self.attempt = attempt
        self.stage = _READY
        self.failure: Failure | None = None
        self.dropped: Decision | None = None  # Set when only an optional feature failed.
        self.started_at: float | None = None
        self._plan = plan
        self._members = members
        self._recorder = recorder
        self._start_ns = 0
        self._arrivals: dict[str, dict[str, pb.BarrierRequest]] = {stage.barrier: {} for stage in STAGES}
        self._barrier_open = {stage.barrier: asyncio.Event() for stage in STAGES}
        self._attributes: dict[str, dict[str, pb.QueuePairList]] = {}  # By receiver, then by sender.
        self._progress: dict[str, Measurement] = {}
        self._series_grew_at: dict[tuple[str, int], float] = {}  # By member and flow.
        self._lost: set[str] = set()
        self._changed = Signal()

    async def run(self, assignments: Mapping[str, bytes], roster: Roster) -> None:
        for name, member in self._members.items():
            member.team = self
            member.give(self.attempt, assignments[name])
        try:
            for stage in STAGES:
                if stage is _FINISH or not self.failure:
                    await self._run_stage(stage, roster)
        finally:
            for barrier_open in self._barrier_open.values():
                barrier_open.set()
            for member in self._members.values():
                member.team = None

    async def arrive(self, member: Member, barrier: str, arrival: pb.BarrierRequest) -> pb.BarrierReply:
        index = next(index for index, stage in enumerate(STAGES) if stage.barrier == barrier)
        if arrival.HasField("fault"):
            self.fault(member, arrival.fault)
        if not self.failure:
            member.phase = STAGES[index].waiting
        self._arrivals[barrier].setdefault(member.name, arrival)
        for peer, queue_pairs in arrival.attributes.items():
            self._attributes.setdefault(peer, {})[member.name] = queue_pairs
        self._changed.notify()

        await self._barrier_open[barrier].wait()
        if self.failure or barrier == _FINISH.barrier:
            return pb.BarrierReply(stop=True)
        member.phase = STAGES[index + 1].phase
        attributes = self._attributes.get(member.name) if barrier == _READY.barrier else None
        return pb.BarrierReply(attributes=attributes, start_ns=self._start_ns)

    def live_gbps(self, heartbeat_interval_s: float) -> float:
        """The sum of each flow's last whole second. A flow whose series has stopped has died or ended."""
        recently = time.monotonic() - heartbeat_interval_s - _SERIES_GAP_S
        last_bytes = (
            count.seconds[-1][1]
            for name, measurement in self._progress.items()
            for count in measurement.flows
            if count.seconds and self._series_grew_at[name, count.flow] >= recently
        )
        return sum(last_bytes) * 8 / 1e9

    def report(self, member: Member, progress: Progress) -> None:
        earlier = self._progress.get(member.name, Measurement())
        self._progress[member.name] = extend(earlier, progress)
        lengths = {count.flow: len(count.seconds) for count in earlier.flows}
        for count in self._progress[member.name].flows:
            if len(count.seconds) > lengths.get(count.flow, 0):
                self._series_grew_at[member.name, count.flow] = time.monotonic()
        self._recorder.write(
            ProgressReported(self.attempt.trial, member.name, Stored(progress.measurement, progress.skipped))
        )

    def fault(self, member: Member, fault: pb.Fault) -> None:
        self._recorder.save_log(member.name, member.log_tail)
        if not self.failure:
            self.stop(Failure(cast(Phase, fault.phase), fault.message, member.name))
            if fault.feature:
                self.dropped = Decision(fault.feature, False, fault.message, host=member.name)

    def lose(self, member: Member) -> None:
        if member.name in self._arrivals[_FINISH.barrier]:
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

    def measurements(self) -> dict[str, Measurement]:
        """Each member's final measurement, or else its last progress. This is slow for a large team."""
        found = dict(self._progress)
        for name, arrival in self._arrivals[_FINISH.barrier].items():
            if arrival.measurement:
                found[name] = codec.loads(Measurement, arrival.measurement)
        return {name: found[name] for name in self._members if name in found}

    def start_spread_s(self, measurements: Mapping[str, Measurement]) -> float | None:
        starts = [
            (late_s, arrival.clock_error_ns / 1e9)
            for name, arrival in self._arrivals[_FINISH.barrier].items()
            if name in measurements and (late_s := measurements[name].start_late_s) is not None
        ]
        if not starts:
            return None
        return max(late + error for late, error in starts) - min(late - error for late, error in starts)

    async def _run_stage(self, stage: Stage, roster: Roster) -> None:
        self.stage = stage
        if stage is not _READY and not self.failure:
            self._recorder.write(PhaseBegan(self.attempt.trial, stage.phase, self.started_at))
        arrivals = self._arrivals[stage.barrier]

        def over() -> bool:
            if stage is _FINISH:
                return len(arrivals.keys() | self._lost if self._lost else arrivals) == len(self._members)
            return self.failure is not None or len(arrivals) == len(self._members)

        limit_s = stage.limit_s(self._plan, roster.settings.setup_s)
        if stage is _FINISH and self.failure:
            # An abort is quick, and a member that is stuck must not hold up the rest of the run for long.
            limit_s = _setup_s(self._plan, roster.settings.silence_s * 1.2)
        if not await self._changed.until(over, limit_s):
            late = [
                member for name, member in self._members.items() if name not in arrivals and not member.lost
            ]
            self.stop(
                Failure(stage.phase, f"not done after {limit_s:.0f} s, though it is alive", late[0].name)
            )
            if stage is _FINISH:
                self._dismiss_stuck(late, roster)
        elif stage is _EXCHANGE:
            self._choose_start_time(
                max(arrival.round_trip_ns for arrival in arrivals.values()) if arrivals else 0
            )
        self._barrier_open[stage.barrier].set()

    def _dismiss_stuck(self, stuck: list[Member], roster: Roster) -> None:
        """Make them exit, since they may still be sending. A follower exits once the leader forgets it."""
        for member in stuck:
            member.team = None
            cause = f"{self.failure.message}. " if self.failure and self.failure.host == member.name else ""
            roster.lose(member, f"{cause}Its follower did not stop when told to, so a driver may be hung.")

    def _choose_start_time(self, round_trip_ns: int) -> None:
        if self.failure:
            return
        lead_ns = _LEAD_NS + _LEAD_ROUND_TRIPS * round_trip_ns + _LEAD_NS_PER_MEMBER * len(self._members)
        lead_ns = min(lead_ns, _LONGEST_LEAD_NS)
        self._start_ns = time.monotonic_ns() + lead_ns
        self.started_at = time.time() + lead_ns / 1e9
