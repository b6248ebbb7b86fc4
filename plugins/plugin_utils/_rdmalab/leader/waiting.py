"""Waiting for a condition, without polling."""

from __future__ import annotations

import asyncio
import time
from typing import Callable

TICK_S = 0.25
_LONGEST_TICK_S = 2 * TICK_S


class ListeningClock:
    """Counts only the time in which the leader could have heard a follower.

    The event loop makes it tick, and each pass of that loop takes in every message that has come. When a pass
    is late, because the leader is behind or was frozen, the clock waits. So that time is held against nobody.
    """

    def __init__(self) -> None:
        self._ticked_at = self._then = time.monotonic()

    def now(self) -> float:
        return self._then + min(time.monotonic() - self._ticked_at, _LONGEST_TICK_S)

    def tick(self) -> None:
        self._then, self._ticked_at = self.now(), time.monotonic()


class Signal:
    """Whoever changes some state calls `notify`, and whoever waits on that state looks at it again."""

    def __init__(self) -> None:
        self._waiters: set[asyncio.Future[None]] = set()

    def notify(self) -> None:
        for waiter in self._waiters:
            _wake(waiter)

    async def until(
        self,
        condition: Callable[[], object],
        timeout_s: float | None = None,
        clock: ListeningClock | None = None,
    ) -> bool:
        """Return whether the condition came true in time. A deadline for followers must give the `clock`."""
        now = clock.now if clock else time.monotonic
        deadline = None if timeout_s is None else now() + timeout_s
        while not condition():
            left_s = None if deadline is None else deadline - now()
            if left_s is not None and left_s <= 0:
                return False
            await self.next(left_s)
        return True

    async def next(self, timeout_s: float | None = None) -> None:
        """Wait for the next `notify`."""
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        timer = None if timeout_s is None else loop.call_later(timeout_s, _wake, waiter)
        self._waiters.add(waiter)
        try:
            await waiter
        finally:
            self._waiters.discard(waiter)
            if timer:
                timer.cancel()


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
