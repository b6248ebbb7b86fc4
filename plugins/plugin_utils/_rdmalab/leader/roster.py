"""The followers of a leader: who has joined, what each has been told, and who has been lost."""

from __future__ import annotations

import itertools
import logging
from typing import Callable

from ..errors import RdmalabError
from ..launch import LeaderSettings
from ..model.record import Failure, Phase
from ..wire import control_pb2 as pb
from .listening import ListeningClock
from .patience import Patience
from .waiting import Signal

# Heartbeats slow down when there are many followers, so that all of them together stay near this rate.
_HEARTBEATS_PER_S = 200


class Member:
    """One follower process."""

    def __init__(self, join: pb.JoinRequest, joined_at: float) -> None:
        self.join = join
        self.name = join.name
        self.heard_at = joined_at  # By the roster's clock.
        self.log_tail = ""
        self.phase: Phase = "quorum"
        self.order = pb.Order()
        self.description: pb.HostDescription | None = None  # Its answer to the current order.
        self.abort: pb.Attempt | None = None
        self.mail: dict[tuple[int, int], pb.Reconnection] = {}  # By flow and step, until its next heartbeat.
        self.dismissed = False
        self.lost: Failure | None = None
        self.changed = Signal()

    def give(self, order: pb.Order | None = None) -> None:
        """Give the next order, by default to describe the host. This numbers it."""
        number, self.order = self.order.number + 1, order or pb.Order()
        self.order.number = number
        self.description = self.abort = None
        self.phase = "ready" if self.order.HasField("attempt") else "quorum"
        self.changed.notify()


class Roster:
    def __init__(self, settings: LeaderSettings) -> None:
        self.settings = settings
        self.patience = Patience.between_runs(settings)
        self.clock = ListeningClock()
        self.living: dict[str, Member] = {}
        self.departed: dict[str, Member] = {}  # Lost followers, until another joins under the same name.
        self.changed = Signal()
        self.on_loss: Callable[[Member], None] | None = None
        self.on_join: Callable[[Member], None] | None = None
        self.trial_ids = itertools.count(1)
        self._sessions: dict[str, Member] = {}
        self._closed = False

    @property
    def heartbeat_interval_s(self) -> float:
        silence_s = self.settings.silence_s
        return min(max(silence_s / 10, len(self.living) / _HEARTBEATS_PER_S), silence_s * 0.4)

    def of_session(self, session: str) -> Member | None:
        return self._sessions.get(session)

    async def admit(self, join: pb.JoinRequest) -> None:
        if join.version != self.settings.version:
            raise RdmalabError(
                f"{join.name} runs version {join.version} and the leader {self.settings.version}. "
                "Run the teardown playbook, and then run again."
            )
        namesake = self.living.get(join.name)
        if namesake and namesake.join.session == join.session:
            return
        if namesake:
            await self._lose_if_silent(namesake)
        if self._closed:
            raise RdmalabError("the leader is shutting down")
        if join.name in self.living or join.session in self._sessions:
            raise RdmalabError(
                f"a follower named {join.name} is already with this leader. Give each host its own name."
            )
        self.living[join.name] = self._sessions[join.session] = Member(join, self.clock.now())
        self.departed.pop(join.name, None)
        if self.on_join:
            self.on_join(self.living[join.name])
        self.changed.notify()

    def lose(self, member: Member, reason: str) -> None:
        if member.lost:
            return
        member.lost = Failure(member.phase, reason, member.name)
        if not member.dismissed:
            logging.warning("lost %s", member.lost)
        del self.living[member.name], self._sessions[member.join.session]
        self.departed[member.name] = member
        if self.on_loss:
            self.on_loss(member)
        member.changed.notify()
        self.changed.notify()

    def lose_the_silent(self) -> None:
        now, silence_s = self.clock.now(), self.patience.with_follower_s
        for member in list(self.living.values()):
            if now - member.heard_at > silence_s:
                self.lose(
                    member,
                    f"no heartbeat for {silence_s:g} s. Its follower was killed or frozen, "
                    "or the control network to it is down.",
                )

    async def dismiss_all(self, timeout_s: float) -> None:
        self._closed = True
        for member in self.living.values():
            member.dismissed = True
            member.changed.notify()
        if not await self.changed.until(lambda: not self.living, timeout_s):
            logging.warning("left without an answer from %s", ", ".join(self.living))

    async def _lose_if_silent(self, namesake: Member) -> None:
        """Wait for a heartbeat from the follower that has this name, since it may have just been killed."""
        arrived_at = self.clock.now()
        patience_s = self.heartbeat_interval_s * 2.5
        if not await namesake.changed.until(
            lambda: namesake.lost or namesake.heard_at > arrived_at, patience_s, self.clock
        ):
            self.lose(namesake, "its follower went silent, and another was started in its place")
