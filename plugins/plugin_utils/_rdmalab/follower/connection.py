"""A follower's connection to its leader."""

from __future__ import annotations

import queue
import secrets
import socket
import threading
import time
from typing import Any

import grpc

from ..errors import RdmalabError
from ..launch import Credentials, FollowerSettings
from ..wire import control_pb2 as pb
from ..wire.channel import STREAMS, calls, dial, keepalive
from ..wire.clock import LeaderClock, boot_id

# These codes mean that the connection broke, so the call is repeated. Any other is the leader's answer.
_TRANSIENT_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.INTERNAL)
_KNOCK_S = 1
_IF_BUSY = "If either machine is busy, raise rdmalab_patience."
_IF_CLOSED = "Open that port, or set rdmalab_leader_address, or set rdmalab_tunnel=true."
_CLOCK_SAMPLES = 4
# A leader whose connection still answers pings is only behind, and gets this many times the usual silence.
_PATIENCE_WITH_A_BUSY_LEADER = 30


class LeaderUnreachableError(RdmalabError):
    """The leader's address could not be dialled."""


class ConnectionClosedError(Exception):
    """The leader has dismissed this follower, or the follower is leaving."""


class _Stream:
    """An open stream, on which each request gets one reply."""

    def __init__(self, call: Any) -> None:
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._replies = call(iter(self._requests.get, None), wait_for_ready=True)

    def exchange(self, request: Any) -> Any:
        """None if the leader has ended the stream."""
        self._requests.put(request)
        return next(self._replies, None)

    def close(self) -> None:
        self._requests.put(None)  # Ends gRPC's thread that waits for the next request.
        self._replies.cancel()


class LeaderConnection:
    """Any thread may make calls, but only one at a time may use a stream."""

    def __init__(self, settings: FollowerSettings, credentials: Credentials) -> None:
        """Dial the leader and join it."""
        self.session = secrets.token_hex(16)
        self.clock = LeaderClock()
        self.address = settings.leader
        self._channel = dial(self.address, credentials, keepalive(idle_s=5, answer_s=5))
        self._calls = calls(self._channel, "Following")
        self._streams: dict[str, _Stream] = {}
        self._broken = False  # Since the last reply.
        self.heard_at = time.monotonic()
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
            for _ in range(_CLOCK_SAMPLES):
                reply = self.call("SeekQuorum", join, settings.dial_timeout_s)
        except ConnectionClosedError as error:
            raise RdmalabError(f"cannot join the leader at {self.address}: {error}") from None
        self.silence_s: float = reply.silence_s
        self.asked_patience_s = self.silence_s  # Each heartbeat's reply says what the run wants.
        self.clock.same_kernel = reply.boot_id == boot_id()

    @property
    def patience_s(self) -> float:
        """How long after `heard_at` the leader is given up."""
        return max(
            self.asked_patience_s, 0 if self._broken else self.silence_s * _PATIENCE_WITH_A_BUSY_LEADER
        )

    def is_refused(self) -> bool:
        """Whether the leader's port is closed. That of a paused leader is open, and one that is cut off is silent."""
        host, _, port = self.address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), _KNOCK_S).close()
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
        return False

    def call(self, name: str, request: Any, timeout_s: float | None = None) -> Any:
        """Repeat a call until it is answered, or until `close`. A call on a stream takes no timeout."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while not self._closed.is_set():
            sent_ns = time.monotonic_ns()
            try:
                reply = self._attempt(name, request, deadline)
            except grpc.RpcError as error:
                if error.code() not in _TRANSIENT_CODES:
                    raise ConnectionClosedError(error.details()) from None
                reply = None
            except ValueError:
                # This is how gRPC says that the channel was closed under the call.
                if self._closed.is_set():
                    break
                raise
            self._broken = reply is None
            if reply is None:
                if name in self._streams:
                    self._streams.pop(name).close()
                self._closed.wait(0.05)
                continue
            if isinstance(reply, (pb.JoinReply, pb.HeartbeatReply, pb.BarrierReply)):
                stamps = reply.timestamps
                self.clock.observe(sent_ns, stamps.received_ns, stamps.replied_ns, time.monotonic_ns())
            # A follower that thaws reads an old reply, which shows only that the leader lived after the request.
            self.heard_at = max(self.heard_at, sent_ns / 1e9)
            return reply
        raise ConnectionClosedError("the follower is leaving")

    def close(self) -> None:
        self._closed.set()
        self._channel.close()

    def _attempt(self, name: str, request: Any, deadline: float | None) -> Any:
        if name not in STREAMS:
            left_s = None if deadline is None else max(0.0, deadline - time.monotonic())
            return self._calls[name](request, timeout=left_s, wait_for_ready=True)
        if name not in self._streams:
            self._streams[name] = _Stream(self._calls[name])
        return self._streams[name].exchange(request)

    def _check_reachable(self, settings: FollowerSettings) -> None:
        """Fail quickly if the leader cannot be dialled, so that the deployer can try a tunnel instead."""
        try:
            # Leaving with no session changes nothing, and its refusal proves that the leader is there.
            self._calls["Leave"](pb.LeaveRequest(), timeout=settings.dial_timeout_s)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                return
            self.close()
            timed_out = error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
            problem = f"no answer in {settings.dial_timeout_s:g} s" if timed_out else error.details()
            raise LeaderUnreachableError(
                f"{settings.name} cannot reach the leader at {self.address} ({problem}). "
                + (_IF_BUSY if timed_out else _IF_CLOSED)
            ) from None
