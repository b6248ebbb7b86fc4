"""The clock by which the leader holds followers to their deadlines."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from pathlib import Path

TICK_S = 0.25
_LONGEST_TICK_S = 2 * TICK_S
_BUSY_SHARE = 0.75
_RECENT_TICKS = 8  # A shorter burst of work delays no heartbeat for long.
_PACE_WHEN_BUSY = 1 / 8  # Not 0, or a leader that stays busy would wait for a dead follower for ever.


class ListeningClock:
    """Counts the time in which the leader could have heard a follower, so that its own delays cost nobody.

    The event loop makes it tick. When a tick is late, as after a freeze, the clock waits for it. Messages can
    also pile up in gRPC's threads while the loop keeps time. So the clock slows down whenever the leader's
    threads have been running, or waiting for a CPU, most of the last two seconds.
    """

    def __init__(self) -> None:
        self._ticked_at = self._then = time.monotonic()
        self._busy_s = _busy_s()
        self._pace = 1.0
        self._recent: deque[tuple[float, float]] = deque(
            maxlen=_RECENT_TICKS
        )  # Each one's busy time and length.

    def now(self) -> float:
        return self._then + self._pace * min(time.monotonic() - self._ticked_at, _LONGEST_TICK_S)

    def tick(self) -> float:
        """Return the real time since the last tick."""
        self._then, at, busy_s = self.now(), time.monotonic(), _busy_s()
        more_s = sum(total_s - self._busy_s.get(thread, 0) for thread, total_s in busy_s.items())
        self._recent.append((more_s, at - self._ticked_at))
        recently_busy_s, recent_s = map(sum, zip(*self._recent))
        self._pace = _PACE_WHEN_BUSY if recently_busy_s > _BUSY_SHARE * recent_s else 1
        self._ticked_at, self._busy_s = at, busy_s
        return self._recent[-1][1]


def _busy_s() -> dict[str, float]:
    """How long each thread has run or waited for a CPU. Where the kernel does not say, how long all have run."""
    found = {}
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError, ValueError):
            ran_ns, waited_ns, _ = map(int, path.read_bytes().split())
            found[path.parent.name] = (ran_ns + waited_ns) / 1e9
    return found if any(found.values()) else {"all": time.process_time()}
