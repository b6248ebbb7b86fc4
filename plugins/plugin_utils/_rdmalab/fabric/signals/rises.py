"""What one source counted at one end of a link, from its first reading of a run to its last."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ...model.cables import EndState
from ...model.link_readings import EndReading
from ...model.link_signals import LinkSignal, LinkTally, signal_of, signals_of

ERROR_SIGNALS: frozenset[LinkSignal] = frozenset(
    ("raw_errors", "effective_errors", "symbol_errors", "damaged_packets")
)
_BYTES: tuple[LinkSignal, ...] = ("sent_bytes", "received_bytes")


class Rise:
    """It adds up the stretches between readings, so a counter that is cleared loses only one of them."""

    def __init__(self, first: EndReading, at_s: float, gbps: float | None) -> None:
        self.last = first
        self.last_at_s = at_s  # Into the run.
        self.tally: LinkTally | None = None
        self.state: EndState = "unread"
        self._gbps = gbps

    def can_follow(self, reading: EndReading) -> bool:
        return reading.counters.keys() >= self.last.counters.keys()

    def add(self, reading: EndReading, at_s: float | None) -> LinkTally:
        """Return what the stretch since the last reading counted. `at_s` serves for readings that have no times."""
        stretch, state = _stretch(self.last, reading, at_s and at_s - self.last_at_s, self._gbps)
        self.tally = stretch if self.tally is None else _sum(self.tally, stretch)
        self.last, self.last_at_s = reading, at_s or 0
        if self.state not in ("reset", "stuck"):
            self.state = state
        return stretch

    def mark_partial(self) -> None:
        """It was not read both before and after the load. What was counted can accuse, but not clear or compare."""
        if self.tally:
            counts = {signal: count for signal, count in self.tally.counts.items() if signal not in _BYTES}
            self.tally = replace(self.tally, counts=counts)
        if self.state == "watched":
            self.state = "unread"


def _sum(earlier: LinkTally, later: LinkTally) -> LinkTally:
    counts = Counter(earlier.counts)
    counts.update(later.counts)
    # Bytes are compared with those of the whole run, so a part of them is of no use.
    for signal in (one for one in _BYTES if one not in earlier.counts or one not in later.counts):
        del counts[signal]
    seconds = (earlier.seconds or 0) + (later.seconds or 0)
    return LinkTally(dict(counts), seconds or None, later.gbps or earlier.gbps)


def _stretch(
    first: EndReading, last: EndReading, stretch_s: float | None, gbps: float | None
) -> tuple[LinkTally, EndState]:
    earlier = first.counters
    rises = {name: value - earlier[name] for name, value in last.counters.items() if name in earlier}
    seconds = last.clock_s - first.clock_s if last.clock_s and first.clock_s else stretch_s
    fallen = {signal_of(name) for name, rise in rises.items() if rise < 0}
    restarted = bool(first.age_s and last.age_s and last.age_s < first.age_s)
    if restarted or fallen & {*_BYTES, "bits"}:
        return LinkTally(), "reset"
    # One that has reached its maximum rose by at least so much. That can accuse, but not clear or compare.
    stuck = {signal_of(name) for name in last.stuck}
    counts = signals_of(
        {name: rise for name, rise in rises.items() if rise > 0 or not (rise or name in last.stuck)}
    )
    for signal in (one for one in _BYTES if one in stuck):
        counts.pop(signal, None)
    if last.changed_s is not None and first.age_s and first.is_up:
        counts["flaps"] = int(last.changed_s > first.age_s)
    state: EndState = "watched"
    if fallen & {*ERROR_SIGNALS, "flaps"}:
        state = "reset"
    elif stuck & {*ERROR_SIGNALS, "flaps", "integrity_errors", "overruns"}:
        state = "stuck"
    elif ERROR_SIGNALS.isdisjoint(counts):
        state = "unread"
    return LinkTally(counts, seconds if seconds and seconds > 0 else None, last.gbps or gbps), state
