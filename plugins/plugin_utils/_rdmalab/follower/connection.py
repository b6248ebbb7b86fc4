"""A follower's connection to its leader."""

from __future__ import annotations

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

# These codes mean that the connection broke, so the call is repeated. Any other is the leader's answer.
_TRANSIENT_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.INTERNAL)
_JOIN_TIMEOUT_S = 30
_CLOCK_SAMPLES = 3


class LeaderUnreachableError(RdmalabError):
    """The leader's address could not be dialled."""


class ConnectionClosedError(Exception):
    """The leader has dismissed this follower, or the follower is leaving."""


class LeaderConnection:
    def __init__(self, settings: FollowerSettings, credentials: Credentials) -> None:
        """Dial the leader and join it."""
        self.session = secrets.token_hex(16)
        self.clock = LeaderClock()
        self.address = settings.leader
        self._channel = dial(self.address, credentials)
        self._calls = calls(self._channel, "Following")
        self._closed = threading.Event()
        self._check_reachable(settings)
        join = pb.JoinRequest(
            name=settings.name,
            session=self.session,
            version=settings.version,
            rack=settings.rack,
            fingerprint=settings.fingerprint,
        )
        try:
            reply = self.call("SeekQuorum", join, _JOIN_TIMEOUT_S)
            for _ in range(_CLOCK_SAMPLES):
                self.call(
                    "Heartbeat",
                    pb.HeartbeatRequest(session=self.session, reply_at_once=True),
                    _JOIN_TIMEOUT_S,
                )
        except ConnectionClosedError as error:
            raise RdmalabError(f"cannot join the leader at {self.address}: {error}") from None
        self.silence_s: float = reply.silence_s
        self.clock.same_kernel = bool(reply.boot_id) and reply.boot_id == boot_id()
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
                if error.code() not in _TRANSIENT_CODES:
                    raise ConnectionClosedError(error.details()) from None
                self._closed.wait(0.05)
                continue
            except ValueError:
                # This is how gRPC says that the channel was closed under the call.
                if self._closed.is_set():
                    break
                raise
            if isinstance(reply, (pb.HeartbeatReply, pb.BarrierReply)):
                stamps = reply.timestamps
                self.clock.observe(sent_ns, stamps.received_ns, stamps.replied_ns, time.monotonic_ns())
            self.heard_at = time.monotonic()
            return reply
        raise ConnectionClosedError("the follower is leaving")

    def close(self) -> None:
        self._closed.set()
        self._channel.close()

    def _check_reachable(self, settings: FollowerSettings) -> None:
        """Fail quickly if the leader cannot be dialled, so that the deployer can try a tunnel instead."""
        try:
            # A heartbeat with no session changes nothing, and its refusal proves that the leader is there.
            self._calls["Heartbeat"](pb.HeartbeatRequest(), timeout=settings.dial_timeout_s)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                return
            self.close()
            timed_out = error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
            problem = f"no answer in {settings.dial_timeout_s:g} s" if timed_out else error.details()
            raise LeaderUnreachableError(
                f"{settings.name} cannot reach the leader at {self.address} ({problem}). "
                "Open that port, or set rdmalab_leader_address, or set rdmalab_tunnel=true."
            ) from None
