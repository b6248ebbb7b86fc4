"""A follower's life: join, beat, obey, and leave when told to or when the leader is gone."""

from __future__ import annotations

import contextlib
import logging
import os
import queue
import signal
import threading
import time
from typing import Callable

from .. import codec
from ..launch import Credentials, DaemonFolder, Failed, FollowerSettings, Ready
from ..model.measurement import Measurement
from ..wire import control_pb2 as pb
from ..wire.progress import since
from .commands import Commands
from .connection import ConnectionClosedError, LeaderConnection, LeaderUnreachableError

_FAREWELL_S = 2
# After this long the process exits anyway, and the kernel destroys whatever it still holds.
_CLEAN_UP_S = 5


def follow(folder: DaemonFolder) -> Failed | None:
    credentials = folder.read(folder.credentials, Credentials)
    # Gone before anything else happens, so that not even SIGKILL leaves a key on the host.
    folder.credentials.unlink()
    settings = folder.read(folder.settings, FollowerSettings)
    try:
        connection = LeaderConnection(settings, credentials)
    except LeaderUnreachableError as error:
        return Failed("unreachable", str(error))

    reasons: queue.SimpleQueue[str] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda got, _: reasons.put(f"it was stopped by {signal.Signals(got).name}"))
    commands = Commands(settings, folder, connection)
    # Before the first beat, which carries the log and may be the only one.
    logging.info("%s joined the leader at %s", settings.name, connection.address)
    _start(lambda: _beat(connection, commands, folder), reasons)
    obeying = _start(commands.obey, reasons)
    port = int(connection.address.rpartition(":")[2])
    folder.write(folder.ready, Ready(os.getpid(), settings.version, port, connection.address))

    reason = _reason_to_leave(connection, reasons)
    logging.info("leaving: %s", reason)
    _start(commands.abort, reasons)
    if time.monotonic() - connection.heard_at < connection.silence_s:
        farewell = pb.Farewell(session=connection.session, reason=reason, log_tail=folder.log_tail())
        with contextlib.suppress(ConnectionClosedError):
            connection.call("Leave", farewell, _FAREWELL_S)
    connection.close()
    obeying.join(_CLEAN_UP_S)
    return None


def _start(job: Callable[[], None], reasons: queue.SimpleQueue[str]) -> threading.Thread:
    """Run a job on a thread of its own, so that nothing it waits for can keep the follower from leaving."""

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
    while (left_s := connection.heard_at + connection.silence_s - time.monotonic()) > 0:
        with contextlib.suppress(queue.Empty):
            return reasons.get(timeout=left_s)
    return f"the leader has been silent for {connection.silence_s:g} s"


def _beat(connection: LeaderConnection, commands: Commands, folder: DaemonFolder) -> None:
    sent_turn, sent_log = pb.Turn(), ""
    sent: Measurement | None = None
    while True:
        turn, measurement = commands.progress()
        beat = pb.Beat(session=connection.session, turn=turn, aborted=commands.aborted)
        if measurement and measurement.flows:
            beat.progress = codec.dumps(since(sent if turn == sent_turn else None, measurement))
            sent_turn, sent = turn, measurement
        failed_turn, failure = commands.failure()
        if failure and failed_turn == turn:
            beat.fault.CopyFrom(pb.Fault(phase="traffic", message=failure))
        if (log := folder.log_tail()) != sent_log:
            beat.log_tail = sent_log = log
        reply = connection.call("Heartbeat", beat)
        if reply.shut_down:
            raise ConnectionClosedError("the leader has shut down")
        if reply.HasField("abort"):
            commands.abort(reply.abort)
