"""Watches a host's ports and flows while a trial runs: it tells of trouble at once, and takes samples."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import Callable, Generic, TypeVar

from ..model.counter_names import counter_kind
from ..model.histogram import Histogram
from ..model.sightings import FlowErrors, PortRise, PortSample, Sightings, sample_step_s
from .outbox import Outbox
from .rails import Rails

K = TypeVar("K", bound=Hashable)

_LOOK_S = 0.25
_COUNTERS_S = 2  # Reading a counter may cost a firmware command.
_TOLD_AT_ONCE = 10


class Rises(Generic[K]):
    """Turns running totals into news of bounded size.

    The first few rises of each total are told at once. Later ones add up, and are told with the next sample.
    """

    def __init__(self, totals: Mapping[K, int]) -> None:
        self._told = Counter(totals)
        self._times: Counter[K] = Counter()

    def take(self, totals: Mapping[K, int], sampling: bool) -> Iterator[tuple[K, int]]:
        for key, total in totals.items():
            if total > self._told[key] and (sampling or self._times[key] < _TOLD_AT_ONCE):
                yield key, total - self._told[key]
                self._told[key] = total
                self._times[key] += 1


class Watch:
    def __init__(
        self,
        rails: Rails,
        outbox: Outbox,
        errors: Callable[[], Mapping[tuple[int, str], int]],
        latencies: Callable[[], Mapping[int, Histogram | None]],
    ) -> None:
        """The two functions give all that there has been so far: errors by flow and class, and latency by rail."""
        self._rails, self._outbox, self._errors, self._latencies = rails, outbox, errors, latencies
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None
        self._readings = rails.counters_now()
        self._risen: Counter[tuple[int, str]] = Counter()
        self._sampled: Counter[tuple[int, str]] = Counter()
        self._sampled_latencies: Mapping[int, Histogram | None] = {}
        self._port_news = Rises(self._events())
        self._error_news: Rises[tuple[int, str]] = Rises({})
        self.failure: str | None = None

    def start(self, start_ns: int, length_s: float) -> None:
        self._thread = threading.Thread(target=self._run, args=(start_ns / 1e9, length_s), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """It takes a last sample first."""
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def _run(self, start_s: float, length_s: float) -> None:
        step_s = sample_step_s(length_s)
        sample_at_s, counters_at_s, last = float(step_s), 0.0, False
        try:
            while not last:
                last = self._stopped.wait(_LOOK_S)
                now_s = time.monotonic() - start_s
                # The last interval takes in what is left, so that it is never a sliver.
                sampling = last or sample_at_s <= now_s < length_s - step_s / 2
                if sampling or now_s >= counters_at_s:
                    self._read_counters()
                    counters_at_s = now_s + _COUNTERS_S
                if sampling:
                    sample_at_s = (now_s // step_s + 1) * step_s
                self._look(round(now_s, 3), sampling)
        except Exception as error:
            logging.exception("the ports cannot be watched")
            self.failure = f"unexpected {type(error).__name__} while watching the ports: {error}"

    def _look(self, now_s: float, sampling: bool) -> None:
        faults = {key: rise for key, rise in self._risen.items() if _points_to(key[1]) in ("cable", "loss")}
        rises = self._port_news.take({**self._events(), **faults}, sampling)
        errors = self._error_news.take(self._errors(), sampling)
        seen = Sightings(
            errors=tuple(FlowErrors(flow, now_s, error, count) for (flow, error), count in errors),
            rises=tuple(PortRise(rail, now_s, name, count) for (rail, name), count in rises),
            samples=tuple(self._samples(now_s)) if sampling else (),
        )
        if seen != Sightings():
            self._outbox.add(seen)

    def _events(self) -> dict[tuple[int, str], int]:
        return {(event.rail, event.name): event.count for event in self._rails.unreported_events()}

    def _read_counters(self) -> None:
        for key, value in self._rails.counters_now().items():
            # A counter that fell was reset, and counts on from there.
            if value > self._readings.get(key, value) and _points_to(key[1]) != "traffic":
                self._risen[key] += value - self._readings[key]
            self._readings[key] = value

    def _samples(self, now_s: float) -> Iterator[PortSample]:
        rises, self._sampled = self._risen - self._sampled, self._risen.copy()
        earlier, self._sampled_latencies = self._sampled_latencies, self._latencies()
        for rail, so_far in self._sampled_latencies.items():
            new = since(earlier.get(rail), so_far)
            p50, p99 = (round(ns / 1000, 2) for ns in new.percentiles_ns((50, 99))) if new else (None, None)
            counters = {name: rise for (its_rail, name), rise in rises.items() if its_rail == rail}
            yield PortSample(rail, now_s, p50, p99, counters)


def since(earlier: Histogram | None, later: Histogram | None) -> Histogram | None:
    """The samples that `later` has gained. Its minimum and maximum are only bounds."""
    if not (earlier and later):
        return later
    gained = Counter(dict(zip(later.buckets, later.counts))) - Counter(
        dict(zip(earlier.buckets, earlier.counts))
    )
    if not gained:
        return None
    buckets, counts = zip(*sorted(gained.items()))
    return Histogram(buckets, counts, later.min_ns, later.max_ns, later.sum_ns - earlier.sum_ns)


def _points_to(counter: str) -> str:
    kind = counter_kind(counter)
    return kind.points_to if kind else "traffic"
