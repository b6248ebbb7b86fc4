"""The leader's end of protos/control.proto: who may make each call, and where it goes."""

from __future__ import annotations

import functools
import time
from collections.abc import Awaitable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Callable

import grpc

from ..errors import RdmalabError
from ..launch import LOG_TAIL_BYTES, Holder, LeaderStatus
from ..wire import control_pb2 as pb
from ..wire import roles
from ..wire.channel import STREAMS, handlers
from ..wire.clock import boot_id
from ..wire.values import from_message
from .leader import Leader
from .roster import Member
from .team import STAGES, Team

_Handler = Callable[[Any, Any], Awaitable[Any]]

_UNKNOWN = "the leader does not know this follower, or has given it up for lost"


def services(leader: Leader) -> list[grpc.GenericRpcHandler]:
    return [
        handlers("Following", _Following(leader).handler),
        handlers("Operating", _Operating(leader).handler),
    ]


async def _require(role: str, context: Any) -> None:
    if list(context.auth_context().get("x509_common_name", ())) != [role.encode()]:
        await context.abort(grpc.StatusCode.PERMISSION_DENIED, "this certificate does not allow that call")


class _Following:
    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        self._roster = leader.roster
        self._calls: dict[str, Callable[[Member, Any], Awaitable[Any]]] = {
            "Heartbeat": self._heartbeat,
            "GetReady": self._get_ready,
            "DescribeHost": self._describe_host,
            "Relay": self._relay,
            "Leave": self._leave,
            **{stage.barrier: functools.partial(self._arrive, stage.barrier) for stage in STAGES},
        }

    def handler(self, name: str) -> _Handler:
        serve = self._join if name == "SeekQuorum" else self._stream if name in STREAMS else self._single

        async def handle(request: Any, context: Any) -> Any:
            try:
                return await serve(name, request, context)
            except RdmalabError as error:
                await context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))

        return handle

    async def _join(self, _name: str, join: pb.JoinRequest, context: Any) -> pb.JoinReply:
        received_ns = time.monotonic_ns()
        await _require(roles.follower(join.name), context)
        await self._roster.admit(join)
        stamps = pb.Timestamps(received_ns=received_ns, replied_ns=time.monotonic_ns())
        return pb.JoinReply(silence_s=self._roster.settings.silence_s, boot_id=boot_id(), timestamps=stamps)

    async def _single(self, name: str, request: Any, context: Any) -> Any:
        return await self._answer(name, await self._caller(request, context), request)

    async def _stream(self, name: str, _requests: Any, context: Any) -> None:
        member = None
        while (request := await context.read()) is not grpc.aio.EOF:
            # The first request says whose stream it is.
            member = member or await self._caller(request, context)
            reply = await self._answer(name, member, request)
            del request  # Either may be large, and the next request may not come for hours.
            await context.write(reply)
            del reply

    async def _caller(self, request: Any, context: Any) -> Member:
        member = self._roster.of_session(request.session)
        if member is None:
            raise RdmalabError(_UNKNOWN)
        await _require(roles.follower(member.name), context)
        return member

    async def _answer(self, name: str, member: Member, request: Any) -> Any:
        received_ns = time.monotonic_ns()
        _refuse_if_lost(member)
        if log_tail := getattr(request, "log_tail", ""):
            member.log_tail = log_tail[-LOG_TAIL_BYTES:]
        reply = await self._calls[name](member, request)
        if isinstance(reply, (pb.HeartbeatReply, pb.BarrierReply)):
            stamps = reply.timestamps
            stamps.received_ns, stamps.replied_ns = received_ns, time.monotonic_ns()
        return reply

    def _team(self, member: Member, attempt: pb.Attempt) -> Team | None:
        """Its team, unless the call is about an attempt that is over."""
        team = self._leader.team_of(member)
        return team if team and team.attempt == attempt else None

    async def _heartbeat(self, member: Member, heartbeat: pb.HeartbeatRequest) -> pb.HeartbeatReply:
        member.heard_at = self._roster.clock.now()
        member.changed.notify()
        if team := self._team(member, heartbeat.attempt):
            if heartbeat.HasField("progress"):
                team.report(member, heartbeat.progress)
            if heartbeat.HasField("fault"):
                team.fault(member, heartbeat.fault)

        def new_abort() -> pb.Attempt | None:
            return member.abort if member.abort != heartbeat.aborted else None

        hold_s = self._roster.heartbeat_interval_s
        await member.changed.until(
            lambda: member.dismissed or member.lost or member.mail or new_abort(), hold_s
        )
        _refuse_if_lost(member)
        mail, member.mail = member.mail, {}
        # A follower counts from the last reply, which can come a whole hold before a pause begins.
        patience_s = self._roster.patience.with_leader_s + 2 * hold_s
        return pb.HeartbeatReply(
            abort=new_abort(),
            shut_down=member.dismissed,
            reconnections=mail.values(),
            patience_s=patience_s,
        )

    async def _relay(self, member: Member, request: pb.RelayRequest) -> pb.Empty:
        if team := self._team(member, request.message.attempt):
            team.relay(member, request.message)
        return pb.Empty()

    async def _get_ready(self, member: Member, request: pb.OrderRequest) -> pb.Order:
        await member.changed.until(lambda: member.lost or member.order.number > request.after)
        _refuse_if_lost(member)
        return member.order

    async def _describe_host(self, member: Member, description: pb.HostDescription) -> pb.Empty:
        if description.order == member.order.number:
            member.description = description
            self._roster.changed.notify()
        return pb.Empty()

    async def _arrive(self, barrier: str, member: Member, request: pb.BarrierRequest) -> pb.BarrierReply:
        if (team := self._team(member, request.attempt)) is None:
            # The trial is over, and the follower is repeating a call whose reply was lost.
            return pb.BarrierReply(stop=True)
        return await team.arrive(member, barrier, request)

    async def _leave(self, member: Member, request: pb.LeaveRequest) -> pb.Empty:
        self._roster.lose(member, f"its follower left: {request.reason}")
        return pb.Empty()


def _refuse_if_lost(member: Member) -> None:
    if member.lost:
        raise RdmalabError(_UNKNOWN)


class _Operating:
    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        self._calls: dict[str, Callable[[Any], LeaderStatus]] = {
            "Status": lambda _: leader.status(),
            "Hold": lambda request: leader.hold(from_message(Holder, request.holder), request),
            "Release": lambda holder: leader.release(from_message(Holder, holder)),
            "Cancel": lambda request: leader.cancel(request.run),
            "Shutdown": lambda request: leader.shut_down(request.force, from_message(Holder, request.holder)),
        }

    def handler(self, name: str) -> _Handler:
        async def handle(request: Any, context: Any) -> pb.LeaderStatus | None:
            await _require(roles.OPERATOR, context)
            if name != "Submit":
                return pb.LeaderStatus(**asdict(self._calls[name](request)))
            try:
                await self._leader.submit(
                    Path(request.run_dir),
                    from_message(Holder, request.holder),
                    request.patience_s,
                    context.write,
                )
            except RdmalabError as error:
                await context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
            return None

        return handle
