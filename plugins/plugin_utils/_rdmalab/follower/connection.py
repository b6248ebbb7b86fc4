"""A follower's connection to its leader."""

from __future__ import annotations

import queue
import secrets
import threading
import time
from typing import Any

import grpc

from ..errors import RdmalabError
from ..launch import Credentials, FollowerSettings
from ..wire import control_pb2 as pb
from ..wire.channel import calls, dial
from ..wire.clock import LeaderClock, boot_id

# What a broken connection looks like. Any other code is the leader's answer.
_PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.INTERNAL)
_JOIN_TIMEOUT_S = 30
_CLOCK_SAMPLES = 3


class LeaderUnreachableError(RdmalabError):
    """None of the leader's addresses could be dialled."""


class ConnectionClosedError(Exception):
    """The leader has dismissed this follower, or the follower is leaving."""


class LeaderConnection:
    def __init__(self, settings: FollowerSettings, credentials: Credentials) -> None:
        """Find the leader and join it."""
        self.session = secrets.token_hex(16)
        self.clock = LeaderClock()
        self.address, self._channel = _first_to_answer(settings, credentials)
        self._calls = calls(self._channel, "Following")
        self._closed = threading.Event()
        join = pb.Join(
            name=settings.name,
            session=self.session,
            version=settings.version,
            rack=settings.rack,
            fingerprint=settings.fingerprint,
        )
        try:
            welcome = self.call("SeekQuorum", join, _JOIN_TIMEOUT_S)
            for _ in range(_CLOCK_SAMPLES):
                self.call("Heartbeat", pb.Beat(session=self.session, hurry=True), _JOIN_TIMEOUT_S)
        except ConnectionClosedError as error:
            raise RdmalabError(f"cannot join the leader at {self.address}: {error}") from None
        self.silence_s: float = welcome.silence_s
        self.clock.same_kernel = bool(welcome.boot_id) and welcome.boot_id == boot_id()
        self.heard_at = time.monotonic()

    def call(self, name: str, request: Any, timeout_s: float | None = None) -> Any:
        """Repeat a call until it is answered. Without a timeout, it lasts at most until `close`."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while not self._closed.is_set():
            left_s = None if deadline is None else max(0.0, deadline - time.monotonic())
            sent_ns = time.monotonic_ns()
            try:
                reply = self._calls[name](request, timeout=left_s, wait_for_ready=True)
            except grpc.RpcError as error:
                if error.code() not in _PASSING:
                    raise ConnectionClosedError(error.details()) from None
                self._closed.wait(0.05)
                continue
            except ValueError:
                # How gRPC says that the channel was closed under the call.
                if self._closed.is_set():
                    break
                raise
            if isinstance(reply, (pb.BeatReply, pb.Release)):
                stamps = reply.stamps
                self.clock.observe(sent_ns, stamps.received_ns, stamps.replied_ns, time.monotonic_ns())
            self.heard_at = time.monotonic()
            return reply
        raise ConnectionClosedError("the follower is leaving")

    def close(self) -> None:
        self._closed.set()
        self._channel.close()


def _first_to_answer(settings: FollowerSettings, credentials: Credentials) -> tuple[str, grpc.Channel]:
    """Try all candidates at once. Only the right leader can pass TLS, so any answer is the right one."""
    channels = {address: dial(address, credentials) for address in settings.leader}
    answers: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    # A beat with no session changes nothing, and its refusal proves that the leader is there.
    knocks = {
        address: calls(channel, "Following")["Heartbeat"].future(pb.Beat(), timeout=settings.dial_timeout_s)
        for address, channel in channels.items()
    }
    for address, knock in knocks.items():
        knock.add_done_callback(lambda done, address=address: answers.put((address, done)))
    problems = []
    try:
        for _ in knocks:
            address, knock = answers.get()
            if knock.code() == grpc.StatusCode.FAILED_PRECONDITION:
                return address, channels.pop(address)
            timed_out = knock.code() == grpc.StatusCode.DEADLINE_EXCEEDED
            problem = f"no answer in {settings.dial_timeout_s:g} s" if timed_out else knock.details()
            problems.append(f"{address} ({problem})")
    finally:
        for channel in channels.values():
            channel.close()
    raise LeaderUnreachableError(
        f"{settings.name} cannot reach the leader at {', '.join(problems) or 'any address'}. "
        "Open that port, or set rdmalab_leader_address, or set rdmalab_tunnel=true."
    )
