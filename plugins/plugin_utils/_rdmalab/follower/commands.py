"""The follower's command loop: it takes the leader's orders, one after another."""

from __future__ import annotations

import logging
import threading
import time
from typing import Any

from .. import codec
from ..errors import FeatureError, RdmalabError
from ..launch import DaemonFolder, FollowerSettings
from ..model.assignment import Assignment
from ..model.fleet import Host
from ..model.measurement import Measurement
from ..wire import control_pb2 as pb
from .connection import ConnectionClosedError, LeaderConnection
from .probe import describe_host
from .work import Work

# How often a running trial is asked whether it has failed. The end of its traffic is seen at once.
_FAILURE_CHECK_S = 0.1


class _StoppedError(Exception):
    """The team has stopped."""


class Commands:
    """`obey` has a thread to itself. The other public calls may come from any thread."""

    def __init__(
        self, settings: FollowerSettings, folder: DaemonFolder, connection: LeaderConnection
    ) -> None:
        self._settings = settings
        self._folder = folder
        self._connection = connection
        self._host = Host(settings.name)
        self._phase = "ready"
        self._clock_error_ns = 0
        # The lock keeps other threads from a Work that is being closed.
        self._lock = threading.Lock()
        self._turn = pb.Turn()
        self._work: Work | None = None
        self._started = False
        self.aborted = pb.Turn()

    def obey(self) -> None:
        """Run until the connection closes."""
        done = 0
        while True:
            order = self._connection.call(
                "GetReady", pb.OrderRequest(session=self._connection.session, after=done)
            )
            if order.assignment:
                self._take_turn(order)
            else:
                self._describe(order)
            done = order.number

    def abort(self, turn: pb.Turn | None = None) -> None:
        """Stop a turn, even one that has not begun here yet. By default, the present one."""
        with self._lock:
            self.aborted = self._turn if turn is None else turn
            if self._work and self._turn == self.aborted:
                self._work.abort()

    def progress(self) -> tuple[pb.Turn, Measurement | None]:
        with self._lock:
            return self._turn, self._work.progress() if self._work and self._started else None

    def failure(self) -> tuple[pb.Turn, str | None]:
        """Why the team should stop. A member that only receives may find out while it waits at a barrier."""
        with self._lock:
            running = self._work and self._started and self.aborted != self._turn
            return self._turn, self._work.failure if self._work and running else None

    def _describe(self, order: pb.Order) -> None:
        settings = self._settings
        description = pb.Description(session=self._connection.session, order=order.number)
        try:
            self._host = describe_host(settings.name, settings.rack, settings.devices, settings.addresses)
            description.host = codec.dumps(self._host)
        except Exception as error:
            description.fault.CopyFrom(_fault("quorum", error))
        self._connection.call("DescribeHost", description)

    def _take_turn(self, order: pb.Order) -> None:
        with self._lock:
            self._turn = order.turn
        try:
            fault = self._try_trial(order)
            measurement, late_fault = self._measure()
            self._arrive(
                "FinishExperiment",
                fault=None if fault else late_fault,
                measurement=measurement,
                clock_error_ns=self._clock_error_ns,
            )
        finally:
            with self._lock:
                work, self._work, self._started = self._work, None, False
            if work:
                work.close()

    def _try_trial(self, order: pb.Order) -> pb.Fault | None:
        """Go as far as the end of traffic. A fault is reported at once, since measuring may take a while."""
        fault = None
        try:
            self._trial(order)
            return None
        except _StoppedError:
            pass
        except ConnectionClosedError:
            self.abort()
            raise
        except Exception as error:
            # What goes wrong after an abort is only its echo.
            if self.aborted != self._turn:
                fault = _fault(self._phase, error)
        if fault:
            self._arrive("EndTraffic", fault=fault)
        self.abort()
        return fault

    def _trial(self, order: pb.Order) -> None:
        self._phase = "ready"
        work = Work(codec.loads(Assignment, order.assignment), self._host)
        with self._lock:
            self._work = work
            if self.aborted == self._turn:
                raise _StoppedError
        offers = self._pass("GetQueuePairAttributes", offers=work.create()).offers

        self._phase = "exchange"
        work.connect(dict(offers))

        self._phase = "start"
        start_ns = self._pass("StartExperiment", round_trip_ns=self._connection.clock.round_trip_ns).start_ns
        at_ns, self._clock_error_ns = self._connection.clock.to_local(start_ns, time.monotonic_ns())
        work.start(at_ns)
        self._started = True

        self._phase = "traffic"
        sent = False
        while not sent:
            sent = work.wait(_FAILURE_CHECK_S)
            if work.failure:
                raise RdmalabError(work.failure)
            if self.aborted == self._turn:
                raise _StoppedError
        self._pass("EndTraffic")

    def _measure(self) -> tuple[bytes, pb.Fault | None]:
        if not (self._work and self._started):
            return b"", None
        try:
            measurement = codec.dumps(self._work.finish())
        except Exception as error:
            return b"", _fault("finish", error)
        failure = self.failure()[1]
        return measurement, _fault("traffic", RdmalabError(failure)) if failure else None

    def _pass(self, barrier: str, **fields: Any) -> pb.Release:
        release = self._arrive(barrier, **fields)
        if release.stop:
            raise _StoppedError
        return release

    def _arrive(self, barrier: str, fault: pb.Fault | None = None, **fields: Any) -> pb.Release:
        log_tail = self._folder.log_tail() if fault else ""
        arrival = pb.Arrival(
            session=self._connection.session, turn=self._turn, fault=fault, log_tail=log_tail, **fields
        )
        release: pb.Release = self._connection.call(barrier, arrival)
        return release


def _fault(phase: str, error: Exception) -> pb.Fault:
    """Log an error, and put it as the leader wants it. One trial's error must not end a standing follower."""
    expected = isinstance(error, RdmalabError)
    message = str(error) if expected else f"unexpected {type(error).__name__}: {error}"
    message = message.encode(errors="replace").decode()
    logging.error("in phase %s: %s", phase, message, exc_info=None if expected else error)
    feature = error.feature if isinstance(error, FeatureError) else ""
    return pb.Fault(phase=phase, message=message, feature=feature)
