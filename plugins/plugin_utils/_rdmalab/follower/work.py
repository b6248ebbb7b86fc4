"""One follower's work in one trial, from creating its queue pairs to its measurement."""

from __future__ import annotations

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..engine import binding, readout
from ..engine.handles import Workspace
from ..engine.worker import Worker
from ..errors import RdmalabError
from ..memory.allocate import allocate
from ..model.assignment import Assignment
from ..model.fleet import Host
from ..model.measurement import GpuRegistration, Measurement, Trace
from ..model.queue_pair_attributes import Attributes, QueuePairEnd
from ..planning.layout import lay_out
from ..results.merging import merge_flows
from ..transport.base import Connections
from ..transport.tcp import Sockets
from ..transport.verbs import Resources
from .trace import trace_routes


class Work:
    """Call the steps in order from one thread. `threaded`, `failure` and `abort` are for any thread."""

    def __init__(self, assignment: Assignment, host: Host) -> None:
        self._assignment = assignment
        self._host = host
        self._workers: list[Worker] = []
        self._transport: Connections | None = None
        self._aborted = threading.Event()
        self._changed = threading.Event()
        self._traces: tuple[Trace, ...] = ()
        self._buffers = contextlib.ExitStack()
        self._registrations: set[GpuRegistration] = set()
        self._notes: list[str] = []

    def create(self) -> dict[str, dict[QueuePairEnd, Attributes]]:
        """Make the memory and the queue pairs. Returns what each peer needs to connect to them."""
        assignment, verbs = self._assignment, self._assignment.transport == "verbs"
        if not assignment.rejoins:  # The workers that are running rely on the length of a tick.
            binding.library().rl_calibrate()
        routes = assignment.routes
        self._transport = (
            Resources(self._host, routes, self._aborted) if verbs else Sockets(routes, self._aborted)
        )
        by_peer: dict[str, dict[QueuePairEnd, Attributes]] = defaultdict(dict)
        for number, job in enumerate(assignment.jobs):
            entry = assignment.traffic[job.entry]
            layout = lay_out(entry, job)
            size_bytes = layout.total_bytes(len(job.queue_pairs))
            with _running_on(self._host.ports[job.rail].local_cpus if verbs else ()):
                workspace = Workspace(
                    job, entry, layout, self._buffers.enter_context(allocate(entry, job, size_bytes))
                )
                self._workers.append(Worker(assignment, number, self._host.name, workspace))
                for queue_pair, attributes in self._transport.create(workspace):
                    by_peer[routes[queue_pair.route].peer][queue_pair.end] = attributes
            self._check_aborted()
            if job.group:
                self._attach(self._workers[-1])
                self._workers[-1].prepare()  # Its receives must be there before the root can send a probe.
        return dict(by_peer)

    def connect(self, peers: Mapping[QueuePairEnd, Attributes]) -> None:
        assert self._transport is not None
        self._transport.connect(peers)
        self._check_aborted()
        for worker in self._workers:
            self._attach(worker)
            if not worker.job.group:
                worker.prepare()
        # Every host has its jobs in the same order, so a root and its members probe at the same time.
        for worker in self._workers:
            if worker.job.group:
                worker.probe_multicast()
        for worker in self.threaded():
            worker.spawn(self._changed.set)
        if self._assignment.trace:
            self._traces = trace_routes(self._assignment)

    def start(self, at_ns: int) -> None:
        """Start the traffic at that time, by this host's monotonic clock."""
        for worker in self.threaded():
            worker.start(at_ns)
        if self._aborted.is_set():
            self._stop()

    def wait(self, timeout_s: float) -> bool:
        """Whether its own traffic is over. It goes on answering its peers until `finish`."""
        if not self._is_done():
            self._changed.wait(timeout_s)
            self._changed.clear()
        return self._is_done()

    @property
    def failure(self) -> str | None:
        """The error that should stop the team, if there has been one."""
        for worker in self.threaded():
            if worker.status.failed:
                return readout.error_events(worker, self._assignment.routes)[0].message
        return None

    def abort(self) -> None:
        self._aborted.set()
        self._stop()

    def finish(self, with_seconds: bool = True) -> Measurement:
        """`with_seconds` must be off once some of the workers' seconds have been read and forgotten."""
        self._join()
        workers, routes = self.threaded(), self._assignment.routes
        events = [event for worker in workers for event in readout.error_events(worker, routes)]
        counts = (count for worker in workers for count in readout.flow_counts(worker, with_seconds))
        return Measurement(
            flows=tuple(merge_flows(counts).values()),
            workers=tuple(map(readout.worker_count, workers)),
            events=tuple(sorted(events, key=lambda event: event.at_s)[: binding.MAX_EVENTS]),
            traces=self._traces,
            notes=(*dict.fromkeys(self._notes), *filter(None, (worker.pinning_error for worker in workers))),
            registrations=tuple(sorted(self._registrations)),
            start_late_s=max(
                (worker.status.late_ns / 1e9 for worker in workers if worker.leads), default=None
            ),
        )

    def close(self) -> None:
        self._join()
        if self._transport:
            self._transport.close()
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.close()
        self._buffers.close()

    def _attach(self, worker: Worker) -> None:
        assert self._transport is not None
        handles = self._transport.handles(worker.workspace)
        worker.attach(handles)
        self._notes += handles.notes
        if handles.registration:
            self._registrations.add(
                GpuRegistration(worker.job.rail, str(worker.job.gpu), handles.registration)
            )

    def threaded(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.job.threaded]

    def _is_done(self) -> bool:
        return all(worker.status.done for worker in self._workers if worker.leads)

    def _stop(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _join(self) -> None:
        self._stop()
        for worker in self._workers:
            worker.join()

    def _check_aborted(self) -> None:
        if self._aborted.is_set():
            raise RdmalabError("the trial was stopped")


@contextlib.contextmanager
def _running_on(cpus: tuple[int, ...]) -> Iterator[None]:
    """Memory comes from the NUMA node of the thread that first touches it, for queues as for buffers."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed.intersection(cpus) or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
