"""The seconds in which a flow moved nothing although it had work to do."""

from __future__ import annotations

import itertools
import math

from ..model.benchmark import Entry
from ..model.measurement import FlowCount
from ..model.plan import Flow
from ..model.series import OPS, column

# When this many completions are expected, the odds that chance brings none are e^-20.
SURELY_SOME = 20
# One empty second can be a pause of the host's, such as a busy scheduler.
_LEAST_STALL_S = 2
_CLOCK_SLACK_S = 0.001  # A window of 4.9999 s has five whole seconds.


def whole_seconds(measured_s: float) -> int:
    return math.floor(measured_s + _CLOCK_SLACK_S)


def last_busy_second(count: FlowCount) -> int:
    ops = column(count.seconds, OPS)
    return next((second for second in reversed(range(len(ops))) if ops[second]), 0)


def stalled_seconds(flow: Flow, entry: Entry, count: FlowCount) -> int:
    """0 for a flow that only rested.

    A low rate, a burst's rest and a very large message all leave empty seconds. So a gap counts only if the
    flow, at its own mean pace, would surely have completed something in it.
    """
    whole = whole_seconds(count.measured_s)
    if entry.count is not None:
        whole = min(whole, last_busy_second(count))  # After that it had met its count.
    if whole < _LEAST_STALL_S:
        return 0
    # This many operations can complete at one moment, with nothing between such moments.
    together = flow.queue_pairs * max(entry.signal_every or 1, entry.burst.ops if entry.burst else 1)
    moments_per_s = count.ops / together / count.measured_s
    rest_s = entry.burst.rest_s if entry.burst else 0
    runs = itertools.groupby(column(count.seconds, OPS)[:whole], bool)
    gaps = [len(list(seconds)) for busy, seconds in runs if not busy]
    stalled = sum(gap for gap in gaps if gap > rest_s and gap * moments_per_s >= SURELY_SOME)
    return stalled if stalled >= _LEAST_STALL_S else 0
