"""What one end of a flow has counted, over all the workers that have carried it in turn."""

from __future__ import annotations

import dataclasses
import math
import threading
import time
from array import array
from collections import Counter

from ..engine import binding, readout
from ..engine.worker import Worker
from ..model import histogram
from ..model.benchmark import Entry
from ..model.histogram import Histogram
from ..model.measurement import FlowCount, Measurement
from ..results.merging import merge_flows, without_faults

_ALL = 1 << 32
# A worker's clock may be a little behind this one, and a second that has been sent cannot be added to.
_SETTLING_S = 1


class FlowTally:
    """All the workers keep to one timeline, so their counts and seconds add up. Any thread may call it."""

    def __init__(self, flow: int, entry: Entry, posts: bool) -> None:
        self.flow = flow
        self._entry = entry
        self._posts = posts
        self._lock = threading.Lock()
        self._window_start_s = math.inf  # By the monotonic clock.
        self._final_s: float | None = None
        self._worker: Worker | None = None
        self._count = FlowCount(flow)
        self._first: Measurement | None = None  # It says how the flow was set up.
        self._events = Measurement().events
        self._seconds: dict[int, tuple[int, int]] = {}  # Of retired workers, until they are sent.
        self._kept_from = 0

    def begin(self, start_ns: int) -> None:
        self._window_start_s = start_ns / 1e9 + self._entry.delay_s + self._entry.warmup_s

    def follow(self, worker: Worker) -> None:
        with self._lock:
            self._worker = worker

    def retire(self, measured: Measurement, with_faults: bool) -> None:
        """Add the last of a worker that has been joined.

        A fault counts once: not at the end that only answers, and not for each attempt to come back from it.
        """
        with self._lock:
            worker, self._worker = self._worker, None
            if worker:
                for columns in readout.seconds_since(worker, self._kept_from, _ALL).values():
                    for second, (ops, size) in enumerate(zip(*columns), self._kept_from):
                        earlier = self._seconds.get(second, (0, 0))
                        self._seconds[second] = earlier[0] + ops, earlier[1] + size
            counts = measured.flows if with_faults else map(without_faults, measured.flows)
            self._count = merge_flows([self._count, *counts])[self.flow]
            events = (one for one in measured.events if with_faults or one.error == "corrupt_data")
            self._events = (*self._events, *events)[: binding.MAX_EVENTS]
            self._first = self._first or measured

    def end(self, complete: bool) -> None:
        """`complete`: the flow was kept up to the end of its window."""
        duration_s = self._entry.duration_s or 0
        self._final_s = duration_s if complete else self._elapsed_s(0)

    def seconds_since(self, first: int, most: int) -> dict[int, tuple[array[int], array[int]]]:
        """As readout.seconds_since. The seconds of an outage are empty."""
        if not self._posts:
            return {}
        with self._lock:
            self._kept_from = first
            self._seconds = {second: pair for second, pair in self._seconds.items() if second >= first}
            if self._worker:
                ops, sizes = readout.seconds_since(self._worker, first, most)[self.flow]
            else:
                known = (
                    int(self._elapsed_s(_SETTLING_S)) if self._final_s is None else math.ceil(self._final_s)
                )
                ops, sizes = (array("Q", [0] * min(most, known - first)) for _ in range(2))
            for second, (more_ops, more_bytes) in self._seconds.items():
                if second - first < len(ops):
                    ops[second - first] += more_ops
                    sizes[second - first] += more_bytes
            return {self.flow: (ops, sizes)}

    def errors(self) -> Counter[tuple[int, str]]:
        """As readout.flow_errors. A running worker's faults are added when it is retired."""
        with self._lock:
            errors = Counter({(self.flow, error): count for error, count in self._count.errors.items()})
            if self._worker:
                live = readout.flow_errors(self._worker).items()
                errors.update({key: count for key, count in live if key[1] == "corrupt_data"})
            return errors

    def latency(self) -> Histogram | None:
        with self._lock:
            live = readout.flow_counts(self._worker, False) if self._worker else []
            return histogram.merge(op.latency for count in (self._count, *live) for op in count.by_op)

    def measurement(self, with_seconds: bool) -> Measurement:
        """After `end`."""
        columns = self.seconds_since(0, _ALL).get(self.flow, ()) if with_seconds else ()
        count = dataclasses.replace(
            self._count, measured_s=(self._final_s or 0) if self._posts else 0, seconds=tuple(zip(*columns))
        )
        return dataclasses.replace(self._first or Measurement(), flows=(count,), events=self._events)

    def _elapsed_s(self, less_s: float) -> float:
        return min(max(0, time.monotonic() - self._window_start_s - less_s), self._entry.duration_s or 0)
