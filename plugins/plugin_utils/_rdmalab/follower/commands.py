"""The follower's command loop: it takes the leader's orders, one after another."""

from __future__ import annotations

import functools
import logging
import threading
import time
from typing import Any

from .. import codec
from ..errors import FeatureError, RdmalabError
from ..host.description import describe_host
from ..launch import DaemonFolder, FollowerSettings
from ..model.assignment import Assignment
from ..model.fleet import HostDescription
from ..model.measurement import Measurement
from ..wire import control_pb2 as pb
from ..wire.attributes import decode_attributes, encode_attributes
from ..wire.own_planning import plan_as_member
from .connection import ConnectionClosedError, LeaderConnection
from .progress import News, ProgressReader, final_totals
from .rails import Rails
from .reconnecting import ReconnectingWork
from .work import Work

# How often a running trial is asked whether it has failed. The end of its traffic is seen at once.
_FAILURE_CHECK_S = 0.1


class _StoppedError(Exception):
    """The leader has stopped the trial."""


class Commands:
    """`run` needs a thread of its own. The other public calls may come from any thread."""

    def __init__(
        self, settings: FollowerSettings, folder: DaemonFolder, connection: LeaderConnection
    ) -> None:
        self._settings = settings
        self._folder = folder
        self._connection = connection
        self._rails = Rails(HostDescription(settings.name))
        self._phase = "ready"
        self._clock_error_ns = 0
        self._unsent_plan = b""
        # The lock keeps other threads from using a Work while it is being closed.
        self._lock = threading.Lock()
        self._attempt = pb.Attempt()
        self._work: Work | ReconnectingWork | None = None
        self._started = False
        self._progress: ProgressReader | None = None
        self.aborted = pb.Attempt()

    def run(self) -> None:
        """Run until the connection closes."""
        done = 0
        while True:
            order = self._connection.call(
                "GetReady", pb.OrderRequest(session=self._connection.session, after=done)
            )
            if order.HasField("attempt"):
                self._run_attempt(order)
            else:
                self._describe(order)
            done = order.number

    def abort(self, attempt: pb.Attempt | None = None) -> None:
        """Stop an attempt, by default the current one. It need not have begun on this host yet."""
        with self._lock:
            self.aborted = self._attempt if attempt is None else attempt
            if self._work and self._attempt == self.aborted:
                self._work.abort()

    def news(self) -> tuple[pb.Attempt, News | None]:
        with self._lock:
            return self._attempt, self._progress.news(time.monotonic()) if self._progress else None

    def failure(self) -> tuple[pb.Attempt, str | None]:
        """Why the trial should stop. A follower that only receives may find out while it waits at a barrier."""
        with self._lock:
            running = self._work and self._started and self.aborted != self._attempt
            return self._attempt, self._work.failure if self._work and running else None

    def deliver(self, message: pb.Reconnection) -> None:
        with self._lock:
            if isinstance(self._work, ReconnectingWork) and message.attempt == self._attempt:
                self._work.deliver(message)

    def _relay(self, attempt: pb.Attempt, message: pb.Reconnection) -> None:
        message.attempt.CopyFrom(attempt)
        self._connection.call("Relay", pb.RelayRequest(session=self._connection.session, message=message))

    def _describe(self, order: pb.Order) -> None:
        settings = self._settings
        description = pb.HostDescription(session=self._connection.session, order=order.number)
        try:
            self._rails.close()
            host = describe_host(
                settings.name, settings.rack, settings.devices, settings.addresses, settings.built_gbps
            )
            self._rails = Rails(host)
            description.host = codec.dumps(host)
        except Exception as error:
            description.fault.CopyFrom(_fault("quorum", error))
        self._connection.call("DescribeHost", description)

    def _run_attempt(self, order: pb.Order) -> None:
        with self._lock:
            self._attempt = order.attempt
        try:
            fault = self._run_and_report_fault(order)
            measured, late_fault = self._measure()
            self._call_barrier(
                "FinishExperiment",
                fault=None if fault else late_fault,
                clock_error_ns=self._clock_error_ns,
                **measured,
            )
        finally:
            with self._lock:
                work, self._work, self._started, self._progress = self._work, None, False, None
            if work:
                work.close()

    def _run_and_report_fault(self, order: pb.Order) -> pb.Fault | None:
        """Run until the traffic ends. Report a fault at once, since reading the counts may take a while."""
        fault = None
        try:
            self._run_phases(order)
            return None
        except _StoppedError:
            pass
        except ConnectionClosedError:
            self.abort()
            raise
        except Exception as error:
            # An error after an abort was caused by the abort, so it is not reported.
            if self.aborted != self._attempt:
                fault = _fault(self._phase, error)
        if fault:
            self._call_barrier("EndTraffic", fault=fault)
        self.abort()
        return fault

    def _run_phases(self, order: pb.Order) -> None:
        self._phase = "ready"
        assignment = self._assignment(order)
        work: Work | ReconnectingWork
        if any(entry.on_error == "reconnect" for entry in assignment.traffic):
            work = ReconnectingWork(assignment, self._rails, functools.partial(self._relay, order.attempt))
        else:
            work = Work(assignment, self._rails.assign(assignment))
        with self._lock:
            self._work = work
            if self.aborted == self._attempt:
                raise _StoppedError
        own = {peer: encode_attributes(ends) for peer, ends in work.create().items()}
        reply = self._pass_barrier("GetQueuePairAttributes", attributes=own)

        self._phase = "exchange"
        work.connect(decode_attributes(reply.attributes.values()))
        self._rails.read_counters()

        self._phase = "start"
        start_ns = self._pass_barrier(
            "StartExperiment", round_trip_ns=self._connection.clock.round_trip_ns
        ).start_ns
        at_ns, self._clock_error_ns = self._connection.clock.to_local(start_ns, time.monotonic_ns())
        work.start(at_ns)
        reader = (
            work.progress_reader() if isinstance(work, ReconnectingWork) else ProgressReader(work.threaded())
        )
        self._started, self._progress = True, reader

        self._phase = "traffic"
        sent = False
        while not sent:
            sent = work.wait(_FAILURE_CHECK_S)
            if work.failure:
                raise RdmalabError(work.failure)
            if self.aborted == self._attempt:
                raise _StoppedError
        self._pass_barrier("EndTraffic")

    def _assignment(self, order: pb.Order) -> Assignment:
        if not order.HasField("inputs"):
            return codec.loads(Assignment, order.assignment)
        plan, assignments = plan_as_member(order.inputs)
        self._unsent_plan = codec.dumps(plan)
        return assignments[self._settings.name]

    def _measure(self) -> tuple[dict[str, Any], pb.Fault | None]:
        """The fields of FinishExperiment that say what was measured."""
        progress = self._progress
        if not (self._work and progress):
            # A link that went down may be why the set-up failed.
            events = self._rails.unreported_events()
            return {"measurement": codec.dumps(Measurement(port_events=events))} if events else {}, None
        try:
            # The seconds of a short trial stay in its measurement.
            in_pieces = progress.hold()
            measurement = self._rails.report(self._work.finish(not in_pieces))
            rest = progress.rest() if in_pieces else b""
            fields = {
                "measurement": codec.dumps(measurement),
                "progress": pb.Progress(
                    seconds=rest, totals=final_totals(measurement), sightings=progress.outbox.unsent()
                ),
                "start_late_s": measurement.start_late_s,
            }
        except Exception as error:
            return {}, _fault("finish", error)
        failure = self.failure()[1]
        return fields, _fault("traffic", RdmalabError(failure)) if failure else None

    def _pass_barrier(self, barrier: str, **fields: Any) -> pb.BarrierReply:
        reply = self._call_barrier(barrier, **fields)
        if reply.stop:
            raise _StoppedError
        return reply

    def _call_barrier(self, barrier: str, fault: pb.Fault | None = None, **fields: Any) -> pb.BarrierReply:
        log_tail = self._folder.log_tail() if fault else ""
        request = pb.BarrierRequest(
            session=self._connection.session, attempt=self._attempt, fault=fault, log_tail=log_tail, **fields
        )
        request.plan, self._unsent_plan = self._unsent_plan, b""
        reply: pb.BarrierReply = self._connection.call(barrier, request)
        return reply


def _fault(phase: str, error: Exception) -> pb.Fault:
    """Log an error, and make a message of it for the leader.

    One trial's error must not end the follower, which later trials need.
    """
    expected = isinstance(error, RdmalabError)
    message = str(error) if expected else f"unexpected {type(error).__name__}: {error}"
    message = message.encode(errors="replace").decode()
    logging.error("in phase %s: %s", phase, message, exc_info=None if expected else error)
    feature = error.feature if isinstance(error, FeatureError) else ""
    return pb.Fault(phase=phase, message=message, feature=feature)
