"""What a follower has to tell of a running trial. The work and the size depend only on what is new."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Callable, NamedTuple

from ..engine import readout
from ..engine.worker import Worker
from ..model.measurement import Measurement
from ..model.series import Series
from ..store.seconds import Column, pack
from ..wire import control_pb2 as pb
from .flow_tally import FlowTally
from .outbox import Outbox

# Seconds are sent in batches that grow with the trial's age, which keeps a night's journal small. A follower
# that is lost takes at most one batch with it.
_BATCH_SHARE = 1 / 16
_LONGEST_BATCH_S = 30
# The most seconds in one heartbeat, of all flows together. The rest waits for the next.
_MOST_FLOW_SECONDS = 1 << 16
# A living worker adds a second every second. The rest allows for its being late.
_DEAD_AFTER_S = 1.5
_ALL = 1 << 32


class _Source:
    """One worker or one kept flow, and how far its seconds have been added up and sent."""

    def __init__(self, number: int, counter: Worker | FlowTally) -> None:
        self.number = number
        if isinstance(counter, FlowTally):
            self.blocks, self._seconds_since, self.errors = 1, counter.seconds_since, counter.errors
        else:
            self.blocks = sum(blocks for _, blocks in counter.job.credits) or 1
            self._seconds_since = functools.partial(readout.seconds_since, counter)
            self.errors = functools.partial(readout.flow_errors, counter)
        self.sent = self.added = 0
        self.grew_at = -math.inf
        self.bytes: dict[int, int] = {}  # This and the next are by flow.
        self.last_bytes: dict[int, int] = {}

    def unsent(self, most: int) -> list[Column]:
        columns = self._seconds_since(self.sent, most).items()
        return [Column(self.number, flow, self.sent, Series(*pair)) for flow, pair in columns if pair[0]]

    def add_up(self, columns: Sequence[Column], now: float) -> None:
        known = self.added - self.sent
        if columns and len(columns[0].seconds) > known:
            for _, flow, _, seconds in columns:
                self.bytes[flow] = self.bytes.get(flow, 0) + sum(seconds.sizes[known:])
                self.last_bytes[flow] = seconds.sizes[-1]
            self.added, self.grew_at = self.sent + len(columns[0].seconds), now


class News(NamedTuple):
    progress: pb.Progress
    mark_sent: Callable[[], None]


class ProgressReader:
    def __init__(
        self, workers: Sequence[Worker], kept: Sequence[FlowTally] = (), outbox: Outbox | None = None
    ) -> None:
        self.outbox = outbox or Outbox()
        counters: list[Worker | FlowTally] = [*workers, *kept]
        self._sources = [_Source(number, counter) for number, counter in enumerate(counters)]
        flows = len(kept) + sum(len(worker.structures.flows) for worker in workers)
        self._most_s = max(1, _MOST_FLOW_SECONDS // max(1, flows))
        self._lock = threading.Lock()
        self._held = False

    def hold(self) -> bool:
        """Let the engine forget no more seconds. Return whether it may have forgotten any.

        Heartbeats go on, since a follower can still be lost while it finishes.
        """
        with self._lock:
            self._held = True
            return any(source.sent for source in self._sources)

    def news(self, now: float) -> News:
        """Until its `mark_sent` is called, the next news has the same seconds again."""
        progress, due = pb.Progress(sightings=self.outbox.unsent()), False
        columns: list[Column] = []
        ends = []
        for source in self._sources:
            unsent = source.unsent(self._most_s)
            source.add_up(unsent, now)
            alive = now - source.grew_at <= _DEAD_AFTER_S
            progress.totals.flows.extend(source.bytes)
            progress.totals.bytes.extend(source.bytes.values())
            progress.totals.bytes_per_s.extend(
                source.last_bytes.values() if alive else [0] * len(source.bytes)
            )
            progress.bytes_per_s += sum(source.last_bytes.values()) * source.blocks if alive else 0
            if unsent:
                length = len(unsent[0].seconds)
                due |= length >= min(source.sent * _BATCH_SHARE, _LONGEST_BATCH_S, self._most_s) or not alive
                columns += unsent
                ends.append((source, source.sent + length))
        self._add_errors(progress.totals)
        if due:
            progress.seconds = pack(columns)
        batch = progress.sightings[-1].number if progress.sightings else 0
        return News(progress, functools.partial(self._mark_sent, ends if due else [], batch))

    def rest(self) -> bytes:
        """Once the workers are joined: every second that may not have been sent."""
        return pack(self._rest())

    def _mark_sent(self, ends: Sequence[tuple[_Source, int]], batch: int) -> None:
        self.outbox.mark_sent(batch)
        with self._lock:
            for source, end in () if self._held else ends:
                source.sent = end

    def _add_errors(self, totals: pb.Totals) -> None:
        if errors := [item for source in self._sources for item in source.errors().items()]:
            totals.errors.extend([0] * len(totals.flows) + [count for _, count in errors])
            totals.flows.extend(flow for (flow, _), _ in errors)
            totals.bytes.extend([0] * len(errors))
            totals.bytes_per_s.extend([0] * len(errors))

    def _rest(self) -> Iterator[Column]:
        for source in self._sources:
            yield from source.unsent(_ALL)


def final_totals(measurement: Measurement) -> pb.Totals:
    return pb.Totals(
        flows=[count.flow for count in measurement.flows],
        bytes=[count.bytes for count in measurement.flows],
        errors=[sum(count.errors.values()) for count in measurement.flows],
    )
