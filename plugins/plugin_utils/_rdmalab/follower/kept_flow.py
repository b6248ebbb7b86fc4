"""One end of a flow that is connected again when it breaks.

Each connection of the flow is a generation: a Work of its own, with fresh memory, queue pairs and a fresh look at
the GID table. It joins the trial's timeline where that stands. The end that posts sees the fault, and so it leads:

    poster                           answerer
    creates generation N
                      -- OFFER  ->   drops what it has, and creates generation N
                      <- ANSWER --
    connects                         connects, and starts
                      <- READY  --
    starts

The messages go through the leader. An answerer that cannot do its part says FAILED. After that, or if a message is
lost, the poster offers generation N + 1. The outage ends when every new queue pair has completed an operation.
"""

from __future__ import annotations

import abc
import contextlib
import dataclasses
import logging
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Callable

from ..engine import readout
from ..engine.worker import Worker
from ..errors import RdmalabError
from ..model.assignment import Assignment
from ..model.fleet import Host
from ..model.plan import traffic_s
from ..model.queue_pair_attributes import Attributes, QueuePairEnd
from ..model.sightings import Break, Sightings
from ..wire import control_pb2 as pb
from ..wire.attributes import decode_attributes, encode_attributes
from .flow_tally import FlowTally
from .outbox import Outbox
from .work import Work

_LOOK_S = 0.1  # How exact an outage's start and end are.
_RETRY_S = 0.5
_ANSWER_TIMEOUT_S = 30
_Step = pb.Reconnection


@dataclass(frozen=True)
class Surroundings:
    """What all the kept flows of one follower share."""

    host: Host
    relay: Callable[[pb.Reconnection], None]
    outbox: Outbox = field(default_factory=Outbox)
    device_turn: threading.Lock = field(default_factory=threading.Lock)


class KeptFlow(abc.ABC):
    """`create`, `connect` and `start` are for the first generation. Its own thread makes the later ones."""

    def __init__(self, assignment: Assignment, around: Surroundings) -> None:
        """`assignment` has one job, which has one flow."""
        (self.job,) = assignment.jobs
        self.flow = self.job.queue_pairs[0].flow
        self.entry = assignment.traffic[self.job.entry]
        self.posts = self.job.role == "sender"
        self.tally = FlowTally(self.flow, self.entry, self.posts)
        self.failure: str | None = None  # Something that reconnecting cannot mend.
        self._assignment = assignment
        self._around = around
        self._peer = assignment.routes[self.job.queue_pairs[0].route].peer
        self._start_ns = 0
        self._thread = threading.Thread(target=self._keep_or_fail, name=f"flow {self.flow}", daemon=True)
        self._changed = threading.Condition()  # Its lock guards all that follows.
        self._work = Work(assignment, around.host)
        self._generation = 0
        self._running = self._stopped = False
        self._inbox: dict[int, pb.Reconnection] = {}  # The latest of each step.

    def create(self) -> dict[QueuePairEnd, Attributes]:
        return self._work.create().get(self._peer, {})

    def connect(self, peers: Mapping[QueuePairEnd, Attributes]) -> None:
        self._work.connect(peers)

    def start(self, at_ns: int) -> None:
        self._start_ns = at_ns
        self.tally.begin(at_ns)
        self._run()
        self._thread.start()

    def deliver(self, message: pb.Reconnection) -> None:
        with self._changed:
            if message.generation < self._inbox.get(message.step, message).generation:
                return
            self._inbox[message.step] = message
            given_up = message.step == _Step.FAILED and message.generation == self._generation
            if given_up or message.generation > self._generation:
                self._work.abort()  # It may be waiting for a connection that will not come.
            self._changed.notify_all()

    def abort(self) -> None:
        with self._changed:
            self._stopped = True
            self._work.abort()
            self._changed.notify_all()

    def finish(self) -> None:
        """Complete the tally. This does not wait for an attempt to connect, which may take seconds."""
        with self._changed:
            complete = self._is_over() and not self._running
            self.abort()
            self._retire()
            self.tally.end(complete)

    def close(self) -> None:
        self.abort()
        if self._thread.is_alive():
            self._thread.join()
        self._work.close()

    @property
    def done(self) -> bool:
        """Whether its own traffic is over."""
        with self._changed:
            return not self.posts or (self._is_over() and not self._running)

    @abc.abstractmethod
    def _keep(self) -> None:
        """Keep the flow up, until it is over or stopped."""

    def _keep_or_fail(self) -> None:
        try:
            self._keep()
        except Exception as error:
            if not self._stopped:
                logging.exception("flow %d cannot be kept up", self.flow)
                self.failure = (
                    f"unexpected {type(error).__name__} while reconnecting to {self._peer}: {error}"
                )

    def _now_s(self) -> float:
        return (time.monotonic_ns() - self._start_ns) / 1e9

    def _is_over(self) -> bool:
        return self._now_s() >= traffic_s([self.entry])

    def _counts_faults(self) -> bool:
        return False

    def _run(self) -> None:
        with self._changed:
            if self._stopped or (self._generation and self._is_over()):
                return
            for worker in self._work.threaded():
                self.tally.follow(worker)
            self._work.start(self._start_ns)
            self._running = True

    def _retire(self) -> None:
        with self._changed:
            if self._running:
                self.tally.retire(self._work.finish(with_seconds=False), self._counts_faults())
                self.failure = self.failure or self._work.failure
                self._running = False

    def _renew(self, generation: int) -> dict[QueuePairEnd, Attributes]:
        with self._changed:
            self._retire()
            old, self._generation = self._work, generation
            self._work = Work(dataclasses.replace(self._assignment, rejoins=True), self._around.host)
            if self._stopped:
                self._work.abort()
        with self._at_the_device():
            old.close()
            return self.create()

    @contextlib.contextmanager
    def _at_the_device(self) -> Iterator[None]:
        """pyverbs holds the GIL while the kernel waits for an ARP answer, which takes a second on a dead path.

        So the flows take turns, and each rests for as long as it took. That leaves time for the heartbeats.
        """
        if self._assignment.transport != "verbs":
            yield
            return
        with self._around.device_turn:
            began = time.monotonic()
            try:
                if self._stopped:
                    raise RdmalabError("the trial was stopped")
                yield
            finally:
                time.sleep(min(time.monotonic() - began, _RETRY_S))

    def _send(self, step: _Step.Step, own: Mapping[QueuePairEnd, Attributes] | None = None) -> None:
        attributes = encode_attributes(own or {})
        self._around.relay(
            _Step(
                to=self._peer, flow=self.flow, generation=self._generation, step=step, attributes=attributes
            )
        )


class Poster(KeptFlow):
    _outage: Break | None = None

    def _counts_faults(self) -> bool:
        return self._outage is None

    def _keep(self) -> None:
        while True:
            self._watch()
            with self._changed:
                if (
                    not self._outage
                    or self._changed.wait_for(lambda: self._stopped, _RETRY_S)
                    or self._is_over()
                ):
                    return
            with contextlib.suppress(RdmalabError):  # The link is still down, as the outage says already.
                self._reconnect()

    def _reconnect(self) -> None:
        self._send(_Step.OFFER, self._renew(self._generation + 1))
        answer = self._await(_Step.ANSWER)
        with self._at_the_device():
            self.connect(decode_attributes([answer.attributes]))
        self._await(_Step.READY)
        self._run()

    def _await(self, step: _Step.Step) -> pb.Reconnection:
        def came(kind: _Step.Step) -> bool:
            return kind in self._inbox and self._inbox[kind].generation == self._generation

        with self._changed:
            self._changed.wait_for(
                lambda: self._stopped or came(step) or came(_Step.FAILED), _ANSWER_TIMEOUT_S
            )
            if not came(step):
                raise RdmalabError(f"{self._peer} did not connect")
            return self._inbox[step]

    def _watch(self) -> None:
        """Return once the running generation has ended, or has lost a queue pair."""
        sent = [0] * len(self.job.queue_pairs)
        looked_at_s = self._now_s()
        moved_at_s = [max(looked_at_s, self.entry.delay_s)] * len(sent)
        with self._changed:
            while self._running and not self._stopped:
                (worker,) = self._work.threaded()
                ended = worker.status.done  # Read first, since all its counts are final by then.
                for place, shared in enumerate(worker.structures.queue_pairs):
                    if shared.sent > sent[place]:
                        # This thread may have been held up, so all that is sure is that it came after the last look.
                        sent[place], moved_at_s[place] = shared.sent, max(looked_at_s, moved_at_s[place])
                looked_at_s = self._now_s()
                if failed := readout.failed_queue_pairs(worker):
                    self._break(worker, min(moved_at_s[place] for place in failed))
                elif self._outage and all(sent):
                    self._tell(
                        dataclasses.replace(self._outage, length_s=self._now_s() - self._outage.start_s)
                    )
                    self._outage = None
                elif ended:
                    self._retire()
                else:
                    self._changed.wait(_LOOK_S)

    def _break(self, worker: Worker, start_s: float) -> None:
        self._retire()
        if self._outage is None:
            self._outage = Break(self.flow, start_s, readout.fault_cause(worker, self._assignment.routes))
            self._tell(self._outage)

    def _tell(self, outage: Break) -> None:
        self._around.outbox.add(Sightings(breaks=(outage,)))


class Answerer(KeptFlow):
    def _keep(self) -> None:
        while offer := self._next_offer():
            try:
                self._send(_Step.ANSWER, self._renew(offer.generation))
                with self._at_the_device():
                    self.connect(decode_attributes([offer.attributes]))
                self._run()
                self._send(_Step.READY)
            except RdmalabError:
                self._send(_Step.FAILED)

    def _next_offer(self) -> pb.Reconnection | None:
        with self._changed:
            while not self._stopped:
                offer = self._inbox.get(_Step.OFFER)
                if offer and offer.generation > self._generation:
                    return offer
                self.failure = self.failure or self._work.failure
                self._changed.wait(1)
            return None
