"""Takes a host back into a burn-in, once its follower has been started again."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from .. import codec
from ..model.fleet import Host, HostDescription
from ..planning.legs import REGROUPING, Attendance
from ..preflight.rails import choose_rails
from .roster import Member, Roster
from .trials import Trials

_LOOK_S = 5
_LOOKS_AT_ITS_PORTS = 24  # After a boot, links take a while to train and to get their addresses.
_LEAST_LEFT_S = 10  # Stopping everyone's traffic is not worth less.


class Rejoining:
    def __init__(
        self, roster: Roster, trials: Trials, attendance: Attendance, on_return: Callable[[str], None]
    ) -> None:
        self._roster, self._trials, self._attendance, self._on_return = roster, trials, attendance, on_return
        self._tasks: set[asyncio.Task[None]] = set()
        self._waiting: dict[Member, Host] = {}

    def begin(self, member: Member, before: Host) -> None:
        task = asyncio.create_task(self._take_back(member, before))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _take_back(self, member: Member, before: Host) -> None:
        for _ in range(_LOOKS_AT_ITS_PORTS):
            host = await self._describe(member, before)
            if host is None:
                return
            if all(was.problem or not now.problem for was, now in zip(before.ports, host.ports)):
                break
            await asyncio.sleep(_LOOK_S)
        assert host
        self._waiting[member] = host
        # The wait also lets the hosts of a rack, which come back together, cost the others only one pause.
        while member in self._waiting:
            await asyncio.sleep(_LOOK_S)
            self._regroup()

    async def _describe(self, member: Member, before: Host) -> Host | None:
        """With the rails that it had. Their LIDs and addresses may be new."""
        roster = self._roster
        member.give()
        await roster.changed.until(
            lambda: member.description or member.lost, roster.settings.setup_s, roster.clock
        )
        if member.lost or member.description is None or member.description.HasField("fault"):
            return None
        rails = tuple(port.name for port in before.ports)
        described = replace(
            codec.loads(HostDescription, member.description.host), name=member.name, devices=rails
        )
        return choose_rails([described])[0]

    def _regroup(self) -> None:
        """Only a leg that is under way without them is stopped, so that the leg which lost them has been counted."""
        self._waiting = {member: host for member, host in self._waiting.items() if not member.lost}
        for team, trial in self._trials.under_way():
            reconnects = all(entry.on_error == "reconnect" for entry in trial.traffic)
            left_s = (team.started_at or 0) + trial.traffic_s - time.time()
            if self._waiting and reconnects and left_s >= _LEAST_LEFT_S:
                for member, host in self._waiting.items():
                    self._trials.take_back(member, host)
                    del self._attendance.last_heard[member.name]
                    self._on_return(member.name)
                self._waiting = {}
                self._attendance.regrouped_at = time.time()
                team.stop(REGROUPING)
