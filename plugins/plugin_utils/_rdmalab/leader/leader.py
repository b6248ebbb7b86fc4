"""The leader: who holds it, its queue of runs, and when it ends."""

from __future__ import annotations

import asyncio
import gc
import json
import logging
import os
import sys
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import Callable, Literal

from ..errors import RdmalabError
from ..launch import FollowerStatus, Holder, LeaderSettings, LeaderStatus, RunStatus
from ..store.journal import read_outline
from ..wire import control_pb2 as pb
from .conductor import Conductor
from .listening import TICK_S
from .patience import Patience
from .roster import Member, Roster
from .team import Team
from .waiting import Signal

SHUTDOWN_S = 10
_PROGRESS_S = 1
_REMINDER_S = 10
_PAUSE_SHARE = 0.02  # Of the time so far.
_LONGEST_PAUSE_S = 60
_INTERRUPTED = "cancelled because the playbook that submitted it was interrupted"


class QueuedRun:
    def __init__(self, run_dir: Path, holder: Holder, conductor: Conductor) -> None:
        self.run_dir = run_dir
        self.holder = holder
        self.conductor = conductor
        self.state: Literal["queued", "measuring", "writing"] = "queued"
        self.last_event: pb.RunEvent | None = None

    def status(self) -> RunStatus:
        conductor = self.conductor
        return RunStatus(
            id=self.run_dir.name,
            run_dir=str(self.run_dir),
            benchmark=conductor.run.benchmark.name,
            state="queued" if self.state == "queued" else "running",
            experiments=len(conductor.run.benchmark.experiments),
            ended=len(conductor.ended),
            running=tuple(map(conductor.label, conductor.running)),
            queues=conductor.scheduler.queue_lengths(),
            progress="" if self.state == "queued" else conductor.activity(),
        )


class Leader:
    def __init__(self, settings: LeaderSettings) -> None:
        self.settings = settings
        self.roster = Roster(settings)
        self.port = 0
        self._holders = [settings.holder]
        self._keep_s = settings.keep_s
        self._needed_at = time.monotonic()
        self._runs: list[QueuedRun] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = False
        self._changed = Signal()

    async def serve(self) -> None:
        """Return after a shutdown, once the results are written and the followers have been told to leave."""
        watch = asyncio.create_task(self._watch())
        await self._changed.until(lambda: self._closing)
        deadline = time.monotonic() + SHUTDOWN_S
        # Running trials get a moment to hand in what they have measured.
        await self._changed.until(
            lambda: not any(run.state == "measuring" for run in self._runs), SHUTDOWN_S / 2
        )
        await self.roster.dismiss_all(deadline - time.monotonic())
        for member in list(self.roster.living.values()):
            self.roster.lose(member, "its follower did not answer when the leader was shut down")
        await self._changed.until(lambda: not self._runs)
        watch.cancel()

    def team_of(self, member: Member) -> Team | None:
        """Only the run at the head of the queue has teams."""
        return self._runs[0].conductor.trials.team_of(member) if self._runs else None

    def status(self, accepted: bool = False, cancelled: tuple[str, ...] = ()) -> LeaderStatus:
        followers = tuple(
            FollowerStatus(
                name,
                member.join.rack or None,
                member.join.fingerprint,
                member.phase if self.team_of(member) else "idle",
            )
            for name, member in sorted(self.roster.living.items())
        )
        return LeaderStatus(
            running=not self._closing,
            accepted=accepted,
            version=self.settings.version,
            port=self.port,
            keep_s=self._keep_s,
            holders=tuple(self._holders),
            followers=followers,
            runs=tuple(run.status() for run in self._runs),
            cancelled=cancelled,
        )

    def hold(self, holder: Holder, request: pb.HoldRequest) -> LeaderStatus:
        suits = (
            not self._closing
            and request.version == self.settings.version
            and request.port in (0, self.port)
            and (request.loopback_only or not self.settings.loopback_only)
        )
        if suits:
            # The daemons stay up if any overlapping run asked to keep them. A later run decides afresh.
            self._keep_s = max(self._keep_s if self._holders else 0, request.keep_s)
            if holder not in self._holders:
                self._holders.append(holder)
        return self.status(accepted=suits)

    def release(self, holder: Holder) -> LeaderStatus:
        held = holder in self._holders
        if held:
            self._holders.remove(holder)
        self._close_if_unneeded()
        return self.status(accepted=held)

    def cancel(self, wanted: str, reason: str = "cancelled by the cancel playbook") -> LeaderStatus:
        runs = [
            run
            for run in self._runs
            if wanted in ("", run.run_dir.name, str(run.run_dir)) and self._cancel(run, reason)
        ]
        return self.status(accepted=bool(runs), cancelled=tuple(run.run_dir.name for run in runs))

    def shut_down(self, force: bool = True, asker: Holder | None = None) -> LeaderStatus:
        holders = [*self._holders, *(run.holder for run in self._runs)]
        if not force and any(holder != asker and holder.alive() for holder in holders):
            return self.status()
        cancelled = self.cancel("", "cancelled because the leader was shut down").cancelled
        self._closing = True
        self._changed.notify()
        return self.status(accepted=True, cancelled=cancelled)

    async def submit(
        self,
        run_dir: Path,
        holder: Holder,
        patience_s: float,
        send_event: Callable[[pb.RunEvent], Awaitable[None]],
    ) -> None:
        record = await asyncio.to_thread(read_outline, run_dir)
        if self._closing:
            raise RdmalabError("the leader was shutting down, and took no new work")
        patience = Patience.of_run(self.settings, record.run.benchmark, patience_s)
        run = QueuedRun(run_dir, holder, Conductor(run_dir, record, self.roster, patience))
        self._runs.append(run)
        task = asyncio.create_task(self._carry_out(run))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            said, said_at, began = "", 0.0, time.monotonic()
            while not await self._changed.until(lambda: run.last_event, _PROGRESS_S if said else 0.1):
                await _send_incidents(run, send_event)
                has_notice, now = bool(run.conductor.notices), time.monotonic()
                text = self._activity(run)
                # A night's run would otherwise print a line each second.
                pause_s = min((now - began) * _PAUSE_SHARE, _LONGEST_PAUSE_S)
                if has_notice or now - said_at >= (pause_s if text != said else max(pause_s, _REMINDER_S)):
                    await send_event(pb.RunEvent(progress=f"{now - began:4.0f} s  {text}"))
                    said, said_at = text, now
            assert run.last_event
            await _send_incidents(run, send_event)
            await send_event(run.last_event)
        finally:
            self._cancel(run, _INTERRUPTED)

    def _activity(self, run: QueuedRun) -> str:
        notices, run.conductor.notices = run.conductor.notices, []
        if run.state == "queued":
            return f"queued behind {self._runs[0].run_dir.name}"
        if not notices:
            return run.conductor.activity()
        return f"going on without {notices[0]}" + (f" (and {len(notices) - 1} more)" if notices[1:] else "")

    def _cancel(self, run: QueuedRun, reason: str) -> bool:
        if run.state == "writing" or run.conductor.stopped:
            return False
        run.conductor.stop(reason, cancelled=True)
        self._changed.notify()
        return True

    async def _carry_out(self, run: QueuedRun) -> None:
        conductor = run.conductor
        try:
            await self._changed.until(lambda: self._runs[0] is run or conductor.stopped)
            if not conductor.stopped:
                run.state = "measuring"
                await conductor.conduct()
            run.state = "writing"
            self._changed.notify()
            await conductor.close()
            gc.collect()  # A scan's readings are in cycles, and the results are about to need that memory.
            event = await _conclude(run.run_dir)
            run.last_event = (
                pb.RunEvent(error=conductor.recorder.error) if conductor.recorder.error else event
            )
        finally:
            run.last_event = run.last_event or pb.RunEvent(error="the leader failed; its log says why")
            self._runs.remove(run)
            self._needed_at = time.monotonic()
            self._changed.notify()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(TICK_S)
            paused_s = self.roster.clock.tick()
            for run in self._runs:
                if run.state == "measuring":
                    run.conductor.note_pause(paused_s)
            self.roster.lose_the_silent()
            self._holders = [holder for holder in self._holders if holder.alive()]
            for run in self._runs:
                if not run.holder.alive():
                    self._cancel(run, _INTERRUPTED)
            self._close_if_unneeded()

    def _close_if_unneeded(self) -> None:
        now = time.monotonic()
        if self._holders or self._runs:
            self._needed_at = now
        elif now - self._needed_at >= self._keep_s and not self._closing:
            logging.info("nobody has held the leader for %g s", self._keep_s)
            self.shut_down()


async def _send_incidents(run: QueuedRun, send_event: Callable[[pb.RunEvent], Awaitable[None]]) -> None:
    for line in run.conductor.incidents.take_lines():
        await send_event(pb.RunEvent(progress=line))
    while run.conductor.news:
        await send_event(run.conductor.news.pop(0))


async def _conclude(run_dir: Path) -> pb.RunEvent:
    """Write the results in a separate process, which does not stall the leader and survives if it dies."""
    package = Path(__file__).parent.parent
    python_path = os.pathsep.join(filter(None, [str(package.parent), os.environ.get("PYTHONPATH")]))
    try:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", package.name, "conclude", str(run_dir)),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            cwd=run_dir,
            env={**os.environ, "PYTHONPATH": python_path},
        )
        answer = json.loads((await process.communicate())[0])
    except (OSError, ValueError) as error:
        return pb.RunEvent(
            error=f"the results in {run_dir} could not be written ({error}); see the leader's log"
        )
    return (
        pb.RunEvent(error=answer["error"])
        if "error" in answer
        else pb.RunEvent(status=answer["result"]["status"])
    )
