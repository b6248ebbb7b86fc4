"""One follower's work in a trial that has an entry with `on_error: reconnect`."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Callable

from ..engine import binding, readout
from ..model import histogram
from ..model.assignment import Assignment, Job
from ..model.histogram import Histogram
from ..model.measurement import Measurement
from ..model.plan import traffic_s
from ..model.queue_pair_attributes import Attributes, QueuePairEnd
from ..results.merging import merge_flows
from ..wire import control_pb2 as pb
from .kept_flow import Answerer, KeptFlow, Poster, Surroundings
from .progress import ProgressReader
from .rails import Rails
from .watch import Watch
from .work import Work


class ReconnectingWork:
    """It has the steps of Work. Each flow that reconnects is kept apart, and the other entries share one Work."""

    def __init__(
        self, assignment: Assignment, rails: Rails, relay: Callable[[pb.Reconnection], None]
    ) -> None:
        self._assignment = assignment
        self._rails = rails
        self._around = Surroundings(rails.assign(assignment), relay)
        self._watch: Watch | None = None
        self._flows: dict[tuple[int, bool], KeptFlow] = {}  # By flow, and whether this end posts.
        others = []
        for job in assignment.jobs:
            if assignment.traffic[job.entry].on_error == "reconnect":
                kept = self._keep(job)
                self._flows[kept.flow, kept.posts] = kept
            else:
                others.append(job)
        self._others = Work(dataclasses.replace(assignment, jobs=tuple(others)), self._around.host)

    def create(self) -> dict[str, dict[QueuePairEnd, Attributes]]:
        by_peer = defaultdict(dict, self._others.create())
        for kept in self._flows.values():
            by_peer[self._assignment.routes[kept.job.queue_pairs[0].route].peer].update(kept.create())
        return dict(by_peer)

    def connect(self, peers: Mapping[QueuePairEnd, Attributes]) -> None:
        # On tcp, dialling needs only the peer's listener, but accepting waits until the peer has dialled.
        for kept in sorted(self._flows.values(), key=lambda kept: not kept.job.queue_pairs[0].dials):
            kept.connect(peers)
        self._others.connect(peers)
        self._watch = Watch(self._rails, self._around.outbox, self._errors, self._latencies)

    def start(self, at_ns: int) -> None:
        assert self._watch
        self._others.start(at_ns)
        for kept in self._flows.values():
            kept.start(at_ns)
        self._watch.start(at_ns, traffic_s(self._assignment.traffic))

    def progress_reader(self) -> ProgressReader:
        tallies = [kept.tally for kept in self._flows.values()]
        return ProgressReader(self._others.threaded(), tallies, self._around.outbox)

    def deliver(self, message: pb.Reconnection) -> None:
        if kept := self._flows.get((message.flow, message.step != pb.Reconnection.OFFER)):
            kept.deliver(message)

    def wait(self, timeout_s: float) -> bool:
        if all(kept.done for kept in self._flows.values()):
            return self._others.wait(timeout_s)
        time.sleep(timeout_s)
        return False

    @property
    def failure(self) -> str | None:
        parts = (self._others, self._watch, *self._flows.values())
        return next((part.failure for part in parts if part and part.failure), None)

    def abort(self) -> None:
        self._others.abort()
        for kept in self._flows.values():
            kept.abort()

    def finish(self, with_seconds: bool = True) -> Measurement:
        parts = [self._others.finish(with_seconds)]
        for kept in self._flows.values():
            kept.finish()
            parts.append(kept.tally.measurement(with_seconds))
        if self._watch:
            self._watch.stop()
        events = sorted((event for part in parts for event in part.events), key=lambda event: event.at_s)
        return Measurement(
            flows=tuple(merge_flows(count for part in parts for count in part.flows).values()),
            workers=tuple(worker for part in parts for worker in part.workers),
            events=tuple(events[: binding.MAX_EVENTS]),
            notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
            registrations=tuple(sorted({one for part in parts for one in part.registrations})),
            start_late_s=max(
                (one.start_late_s for one in parts if one.start_late_s is not None), default=None
            ),
        )

    def close(self) -> None:
        self.abort()
        with contextlib.ExitStack() as closing:
            closing.callback(self._others.close)
            for kept in self._flows.values():
                closing.callback(kept.close)
            if self._watch:
                self._watch.stop()

    def _keep(self, job: Job) -> KeptFlow:
        # Both ends need the same seed, and each flow needs its own.
        seed = self._assignment.seed + job.queue_pairs[0].flow
        alone = dataclasses.replace(self._assignment, jobs=(job,), seed=seed)
        return (Poster if job.role == "sender" else Answerer)(alone, self._around)

    def _errors(self) -> Counter[tuple[int, str]]:
        """Those that no outage tells of."""
        errors: Counter[tuple[int, str]] = Counter()
        for worker in self._others.threaded():
            errors.update(readout.flow_errors(worker))
        for kept in self._flows.values():
            errors.update(
                {key: count for key, count in kept.tally.errors().items() if key[1] == "corrupt_data"}
            )
        return errors

    def _latencies(self) -> dict[int, Histogram | None]:
        rails = sorted({job.rail for job in self._assignment.jobs})
        return {
            rail: histogram.merge(
                kept.tally.latency() for kept in self._flows.values() if kept.job.rail == rail
            )
            for rail in rails
        }
