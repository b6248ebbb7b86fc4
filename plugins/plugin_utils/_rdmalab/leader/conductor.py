"""One run, from its quorum to its last experiment."""

from __future__ import annotations

import asyncio
import functools
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Callable

from .. import codec
from ..benchmark.scan_modes import with_scan_modes
from ..errors import RdmalabError
from ..forecast.experiments import Forecast, Forecaster
from ..forecast.needs import needs_of
from ..forecast.outlook import Outlook
from ..forecast.room import refuse_past_limits
from ..model.benchmark import Experiment
from ..model.fleet import Host, HostDescription
from ..model.plan import Trial, traffic_s
from ..model.record import Failure, Phase, RunRecord
from ..model.steps import Steps
from ..planning.legs import Attendance, can_run_in_legs, leg_steps
from ..planning.scheduler import Refused, Scheduler
from ..preflight.rails import choose_rails
from ..store.journal_format import Absent, ExperimentBegan, ExperimentEnded, RunEnded, ScanModes
from ..text import rate
from ..wire import control_pb2 as pb
from .agenda import begin_experiment, begin_preflight, bookings
from .live_metrics import LiveMetrics
from .patience import Patience, too_long_a_silence
from .recorder import Recorder
from .rejoining import Rejoining
from .resumed_legs import legs_in
from .resuming import EarlierRounds
from .roster import Member, Roster
from .trials import Trials
from .waiting import Signal


class Conductor:
    def __init__(self, run_dir: Path, record: RunRecord, roster: Roster, patience: Patience) -> None:
        """`record` is the journal so far: what is asked for, who was not deployed, and what is done."""
        self.run = record.run
        self._run_dir = run_dir
        self.recorder = Recorder(run_dir, on_error=self.stop)
        self._metrics = LiveMetrics(run_dir, self.run.metrics_file, record)
        self.incidents = self._metrics.incidents
        self.recorder.watchers.append(self._metrics.note)
        self.scheduler = Scheduler(())
        self.ended = {experiment.index for experiment in record.experiments}
        self.running: dict[int, asyncio.Task[None]] = {}
        # The operator takes these two away.
        self.notices: list[str] = []
        self.news: list[pb.RunEvent] = []
        self._roster = roster
        self._patience = patience
        self._was_given_up = False  # Then the followers have left through no fault of theirs.
        self._forecasts: list[Forecast] = []
        self._outlook = Outlook(self.run.benchmark.experiments)
        self.trials = Trials(roster, self.recorder, self._metrics, self._outlook)
        self._earlier_fleet = record.fleet
        self._absent = {str(failure.host): 0.0 for failure in record.absent}
        self._attendance = Attendance(self._absent)
        self._described: dict[str, Host] = {}
        self._rejoining = Rejoining(roster, self.trials, self._attendance, self._on_return)
        self._activity = "waiting for the followers"
        self._phase: Phase = "quorum"
        self._changed = Signal()

    @property
    def stopped(self) -> bool:
        return self.trials.stopped is not None

    def stop(self, reason: str, cancelled: bool = False) -> None:
        self.trials.stop(Failure(self.trials.phase or self._phase, reason, cancelled=cancelled))
        self._changed.notify()
        self._roster.changed.notify()

    def note_pause(self, paused_s: float) -> None:
        """The leader did not run for this long."""
        if paused_s > self._patience.with_leader_s:
            self._was_given_up = True
            self.stop(too_long_a_silence(self._patience.with_leader_s), cancelled=True)

    async def conduct(self) -> None:
        self._roster.on_loss, self._roster.on_join = self._on_loss, self._on_join
        self._roster.patience = self._patience
        try:
            async with self._metrics.published(self._outlook.share_done):
                await self._gather_quorum()
                await self._preflight()
                await self._run_experiments()
        except Exception as error:
            self.stop(_explain(error))
            await asyncio.gather(*self.running.values())
        finally:
            self._rejoining.close()
            self._roster.on_loss = self._roster.on_join = None
            self._roster.patience = Patience.between_runs(self._roster.settings)

    async def close(self) -> None:
        self._activity = "writing the results"
        self.recorder.write(RunEnded(self.trials.stopped))
        await self.recorder.close()

    def label(self, index: int) -> str:
        experiment = self.run.benchmark.experiments[index]
        point = ", ".join(f"{key}={value}" for key, value in experiment.point.items())
        return f"{experiment.name} ({point})" if point else experiment.name

    def activity(self) -> str:
        if not self.running:
            return self._activity
        index = min(self.running)
        text = f"experiment {index + 1} of {len(self.run.benchmark.experiments)}: {self.label(index)}"
        parts = [text, self._outlook.step_text(index)]
        if len(self.running) > 1:
            parts.append(f"and {len(self.running) - 1} more")
        if gbps := self.trials.live_gbps():
            parts.append(f"{rate(gbps)}")
        return ", ".join(filter(None, [*parts, self.incidents.summary(), self._outlook.text()]))

    async def _gather_quorum(self) -> None:
        roster, members = self._roster, self.trials.members
        expected = [name for name in self.run.hosts if name not in self._absent]
        # Followers have joined before they are called deployed, so this wait is short or in vain.
        await roster.changed.until(
            lambda: (
                self.stopped or all(name in roster.living or name in roster.departed for name in expected)
            ),
            roster.patience.with_follower_s,
            roster.clock,
        )
        for name in expected:
            if name in roster.living:
                members[name] = roster.living[name]
                members[name].give()
            elif gone := roster.departed.get(name):
                assert gone.lost
                self._mark_absent(replace(gone.lost, phase="quorum"), gone)
            elif not self.stopped:
                self._mark_absent(Failure("quorum", "its follower did not join the leader", name))
        await roster.changed.until(
            lambda: self.stopped or all(member.description or member.lost for member in members.values()),
            roster.settings.setup_s,
            roster.clock,
        )
        if not self.stopped:
            hosts = await asyncio.to_thread(choose_rails, list(self._described_hosts()))
            for host in hosts:
                self.recorder.write(host)
            self._described = {host.name: host for host in hosts}
            self.trials.fleet = {host.name: host for host in hosts if not members[host.name].lost}
            if not self.trials.fleet:
                raise RdmalabError("no follower is available. Each host's own finding says why.")

    def _described_hosts(self) -> Iterator[HostDescription]:
        for name, member in self.trials.members.items():
            if member.lost:
                continue
            if member.description is None:
                self._roster.lose(
                    member, "its follower did not describe its host. A device or driver may be hung."
                )
            elif member.description.HasField("fault"):
                self._mark_absent(Failure("quorum", member.description.fault.message, name), member)
            else:
                # The name is the certificate's, whatever the description says.
                yield replace(codec.loads(HostDescription, member.description.host), name=name)

    def _on_loss(self, member: Member) -> None:
        if self.trials.members.get(member.name) is member:
            assert member.lost
            self.trials.lose(member)
            self.scheduler.lose(member.name)
            if not self._was_given_up:
                self._mark_absent(member.lost, member)
            if self._awaits(member.name):
                self.news.append(pb.RunEvent(awaited=member.name))
            self._changed.notify()

    def _awaits(self, name: str) -> bool:
        experiments = enumerate(self.run.benchmark.experiments)
        has_burn_in = any(can_run_in_legs(one) for index, one in experiments if index not in self.ended)
        return has_burn_in and name in self._absent and name in self._described and not self.stopped

    def _on_join(self, member: Member) -> None:
        if self._awaits(member.name):
            self._rejoining.begin(member, self._described[member.name])

    def _on_return(self, name: str) -> None:
        self._metrics.note_return(name)
        self.incidents.say(f"{name} is back, and rejoins the burn-in")

    def _mark_absent(self, failure: Failure, member: Member | None = None) -> None:
        if failure.host not in self._absent:
            silent_s = self._roster.clock.now() - member.heard_at if member else math.inf
            self._absent[str(failure.host)] = max(0, time.time() - silent_s)
            self.recorder.write(Absent(failure))
            self.notices.append(str(failure))
        if member:
            self.recorder.save_log(member.name, member.log_tail)

    async def _preflight(self) -> None:
        if self.stopped:
            return
        self._phase, self._activity = "plan", "preflight"
        await self._forecast()
        await self.trials.follow(begin_preflight(self.run, self.trials.fleet), experiment=None)

    async def _forecast(self) -> None:
        """Ansible has made this forecast too, but could only guess at the hosts' ports."""
        run = self.run
        forecaster = Forecaster(self.trials.fleet, run.transports, is_retest=run.retest is not None)
        if modes := await asyncio.to_thread(forecaster.scan_modes, run.benchmark):
            self.recorder.write(ScanModes(modes))
            self.run = replace(run, benchmark=with_scan_modes(run.benchmark, modes))
        self._forecasts = await asyncio.to_thread(forecaster.forecasts, self.run.benchmark)
        await asyncio.to_thread(refuse_past_limits, needs_of(self._forecasts), self._run_dir.parent)

    async def _run_experiments(self) -> None:
        if self.stopped:
            return
        self._activity = "planning"
        jobs = await asyncio.to_thread(bookings, self.run, self.ended)
        self._outlook.expect({job.id: self._forecasts[job.id].known_steps for job in jobs})
        self.scheduler = Scheduler(list(self.trials.fleet.values()))
        for job in jobs:
            self.scheduler.submit(job)
        while self.running or not (self.stopped or self.scheduler.done):
            for event in [] if self.stopped else self.scheduler.poll():
                if isinstance(event, Refused):
                    self._end(event.job, Failure("plan", event.reason))
                else:
                    self.running[event.job] = asyncio.create_task(
                        self._run_experiment(event.job, event.hosts)
                    )
            if self.running:
                await self._changed.next()

    async def _run_experiment(self, index: int, team: tuple[str, ...]) -> None:
        experiment = self.run.benchmark.experiments[index]
        try:
            fleet, earlier = self.trials.fleet, None
            if experiment.is_scan and self.run.resumed_from:
                # A host that has gone since keeps its place in the rounds, so that they stay the same rounds.
                fleet = {**self._earlier_fleet, **fleet}
                earlier = EarlierRounds(Path(self.run.resumed_from), index)
            in_legs = await self._in_legs(index) if can_run_in_legs(experiment) else None
            decisions, steps = begin_experiment(self.run, experiment, team, fleet, in_legs)
            self.recorder.write(ExperimentBegan(index, decisions))
            self._tell_of_burn_ins(experiment)
            failure = await self.trials.follow(steps, index, not experiment.overlap, earlier)
        except RdmalabError as error:
            failure = Failure("plan", str(error))
        except Exception as error:
            # Its other trials may still hold their hosts, so nothing more can be scheduled.
            self.stop(_explain(error))
            failure = self.trials.stopped
        self._end(index, failure)
        self.scheduler.finish(index)
        del self.running[index]
        self._tell_of_burn_ins(experiment)
        self._changed.notify()

    def _tell_of_burn_ins(self, changed: Experiment) -> None:
        """The operator reads the switches only while one runs, so that no test of latency is disturbed."""
        if can_run_in_legs(changed):
            running = filter(can_run_in_legs, map(self.run.benchmark.experiments.__getitem__, self.running))
            self.news.append(
                pb.RunEvent(burn_in_s=max((traffic_s(one.traffic) for one in running), default=0))
            )

    async def _in_legs(self, index: int) -> Callable[[Trial], Steps]:
        carried = await asyncio.to_thread(legs_in, self._run_dir) if self.run.resumed_from else {}
        interrupted = carried[index][-1] if index in carried else None
        return functools.partial(leg_steps, attendance=self._attendance, interrupted=interrupted)

    def _end(self, index: int, failure: Failure | None) -> None:
        self.recorder.write(ExperimentEnded(index, failure))
        self.ended.add(index)
        self._outlook.end(index)


def _explain(error: Exception) -> str:
    if isinstance(error, RdmalabError):
        return str(error)
    logging.error("the run cannot go on", exc_info=error)
    return f"unexpected {type(error).__name__} in the leader: {error}. Its log has the traceback."
