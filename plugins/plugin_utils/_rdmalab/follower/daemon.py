"""A follower's life: it joins, sends heartbeats and carries out orders, until it or the leader leaves."""

from __future__ import annotations

import contextlib
import logging
import os
import queue
import signal
import threading
import time
from typing import Callable

from ..launch import Credentials, DaemonFolder, Failed, FollowerSettings, Ready
from ..wire import control_pb2 as pb
from .commands import Commands
from .connection import ConnectionClosedError, LeaderConnection, LeaderUnreachableError

_LEAVE_TIMEOUT_S = 2
_LOOK_S = 0.5  # The patience with the leader shortens when the connection breaks.
# After this long the process exits anyway, and the kernel destroys whatever it still holds.
_CLEAN_UP_S = 5


def follow(folder: DaemonFolder) -> Failed | None:
    credentials = folder.read(folder.credentials, Credentials)
    # Deleted before anything else happens, so that not even SIGKILL leaves a key on the host.
    folder.credentials.unlink()
    settings = folder.read(folder.settings, FollowerSettings)
    try:
        connection = LeaderConnection(settings, credentials)
    except LeaderUnreachableError as error:
        return Failed("unreachable", str(error))

    reasons: queue.SimpleQueue[str] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda got, _: reasons.put(f"it was stopped by {signal.Signals(got).name}"))
    signal.signal(signal.SIGUSR1, lambda *_: folder.answer_roll_call())
    commands = Commands(settings, folder, connection)
    # Before the first heartbeat, which carries the log and may be the only one.
    logging.info("%s joined the leader at %s", settings.name, connection.address)
    _start(lambda: _send_heartbeats(connection, commands, folder), reasons)
    command_loop = _start(commands.run, reasons)
    port = int(connection.address.rpartition(":")[2])
    folder.write(folder.ready, Ready(os.getpid(), settings.version, port, connection.address))

    reason = _reason_to_leave(connection, reasons)
    logging.info("leaving: %s", reason)
    _start(commands.abort, reasons)
    if time.monotonic() - connection.heard_at < connection.silence_s:
        request = pb.LeaveRequest(session=connection.session, reason=reason, log_tail=folder.log_tail())
        with contextlib.suppress(ConnectionClosedError):
            connection.call("Leave", request, _LEAVE_TIMEOUT_S)
    connection.close()
    command_loop.join(_CLEAN_UP_S)
    return None


def _start(job: Callable[[], None], reasons: queue.SimpleQueue[str]) -> threading.Thread:
    """Run a job on its own thread, so that it cannot keep the follower from leaving if it blocks."""

    def run() -> None:
        try:
            job()
        except ConnectionClosedError as error:
            reasons.put(str(error))
        except Exception as error:
            logging.exception("the follower cannot go on")
            reasons.put(f"{type(error).__name__}: {error}")

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def _reason_to_leave(connection: LeaderConnection, reasons: queue.SimpleQueue[str]) -> str:
    knocked_at = 0.0
    while (left_s := connection.heard_at + connection.patience_s - time.monotonic()) > 0:
        with contextlib.suppress(queue.Empty):
            return reasons.get(timeout=min(left_s, _LOOK_S))
        if time.monotonic() - max(connection.heard_at, knocked_at) > connection.silence_s:
            if connection.is_refused():
                return "the leader is gone"
            knocked_at = time.monotonic()
    return f"the leader has been silent for {connection.patience_s:g} s"


def _send_heartbeats(connection: LeaderConnection, commands: Commands, folder: DaemonFolder) -> None:
    sent_log = ""
    while True:
        attempt, news = commands.news()
        heartbeat = pb.HeartbeatRequest(
            session=connection.session,
            attempt=attempt,
            progress=news.progress if news else None,
            aborted=commands.aborted,
        )
        failed_attempt, failure = commands.failure()
        if failure and failed_attempt == attempt:
            heartbeat.fault.CopyFrom(pb.Fault(phase="traffic", message=failure))
        if (log := folder.log_tail()) != sent_log:
            heartbeat.log_tail = sent_log = log
        reply = connection.call("Heartbeat", heartbeat)
        connection.asked_patience_s = reply.patience_s
        if news:
            news.mark_sent()
        if reply.shut_down:
            raise ConnectionClosedError("the leader has shut down")
        for message in reply.reconnections:
            commands.deliver(message)
        if reply.HasField("abort"):
            commands.abort(reply.abort)
