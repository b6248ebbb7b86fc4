"""Waiting for a condition, without polling."""

from __future__ import annotations

import asyncio
import time
from typing import Callable

from .listening import ListeningClock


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
