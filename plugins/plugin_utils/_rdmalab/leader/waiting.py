"""Waiting for a condition, without polling."""

from __future__ import annotations

import asyncio
from typing import Callable


class Signal:
    """Whoever changes some state calls `notify`, and whoever waits on that state looks at it again."""

    def __init__(self) -> None:
        self._waiters: set[asyncio.Future[None]] = set()

    def notify(self) -> None:
        for waiter in self._waiters:
            _wake(waiter)

    async def until(self, condition: Callable[[], object], timeout_s: float | None = None) -> bool:
        """Return whether the condition came true in time."""
        loop = asyncio.get_running_loop()
        deadline = None if timeout_s is None else loop.time() + timeout_s
        while not condition():
            if deadline is not None and loop.time() >= deadline:
                return False
            await self.next(deadline)
        return True

    async def next(self, deadline: float | None = None) -> None:
        """Wait for the next `notify`, or for a time on the event loop's clock."""
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        timer = None if deadline is None else loop.call_at(deadline, _wake, waiter)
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
