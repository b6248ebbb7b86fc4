"""The offset between the leader's monotonic clock and a follower's. Wall clocks play no part."""

from __future__ import annotations

import collections
import threading
from pathlib import Path

# How fast two quartz clocks may drift apart.
_DRIFT = 100e-6


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class LeaderClock:
    """Keeps a lower and an upper bound on the offset, which is the leader's time minus ours.

    No message arrives before it was sent, so each request gives an upper bound and each reply a lower one.
    The quickest trip in each direction gives the tightest, and drift loosens a bound as it ages.
    """

    def __init__(self) -> None:
        self.same_kernel = False
        self._lock = threading.Lock()
        self._bounds: tuple[int, int] | None = None
        self._bounds_at_ns = 0
        self._round_trips_ns: collections.deque[int] = collections.deque(maxlen=9)

    def observe(self, sent_ns: int, received_ns: int, replied_ns: int, returned_ns: int) -> None:
        """Record one call. The first and last times are ours, and the two between are the leader's."""
        low, high = replied_ns - returned_ns, received_ns - sent_ns + _drift_ns(returned_ns - sent_ns)
        with self._lock:
            self._round_trips_ns.append((returned_ns - sent_ns) - (replied_ns - received_ns))
            if self._bounds:
                old_low, old_high = self._aged(returned_ns)
                # Bounds that do not overlap mean that a clock jumped, as when a machine is suspended.
                if old_low <= high and low <= old_high:
                    low, high = max(low, old_low), min(high, old_high)
            self._bounds, self._bounds_at_ns = (low, high), returned_ns

    def to_local(self, leader_ns: int, now_ns: int) -> tuple[int, int]:
        """Return our time for one of the leader's, and the most that it can be off by."""
        with self._lock:
            low, high = self._aged(now_ns)
        # One kernel has one clock, unless a time namespace shifts it.
        if self.same_kernel and low <= 0 <= high:
            return leader_ns, 0
        return leader_ns - (low + high) // 2, abs(high - low + 1) // 2

    @property
    def round_trip_ns(self) -> int:
        """The slowest of the last few, since the start time has to arrive before it is due."""
        with self._lock:
            return max(0, *self._round_trips_ns)

    def _aged(self, now_ns: int) -> tuple[int, int]:
        assert self._bounds is not None
        slack_ns = _drift_ns(now_ns - self._bounds_at_ns)
        return self._bounds[0] - slack_ns, self._bounds[1] + slack_ns


def _drift_ns(age_ns: int) -> int:
    return round(abs(age_ns) * _DRIFT)
