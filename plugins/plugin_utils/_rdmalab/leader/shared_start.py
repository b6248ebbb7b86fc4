"""One start time for all the trials of a step, since blame relies on their having run side by side."""

from __future__ import annotations

import asyncio
import statistics
import time
from collections.abc import Collection
from typing import Callable

# The start is set far enough ahead for every member to hear of it before it is due.
_LEAD_NS = 5_000_000
_LEAD_ROUND_TRIPS = 2
_LONGEST_LEAD_NS = 5_000_000_000
# The first members may share a few processors. Each later one costs only the leader's reply.
_FIRST_MEMBERS, _LEAD_NS_PER_FIRST_MEMBER, _LEAD_NS_PER_MEMBER = 128, 700_000, 300_000


class SharedStart:
    def __init__(self, trial_ids: Collection[int]) -> None:
        self.at_ns = 0  # By the monotonic clock, once it has been chosen.
        self.unix_time = 0.0
        self._awaited = set(trial_ids)
        self._members = 0
        self._round_trips_ns: list[int] = []
        self._wakers: list[Callable[[], None]] = []
        self._chosen = asyncio.Event()

    def ready(self, trial_id: int, members: int, round_trip_ns: int, wake: Callable[[], None]) -> None:
        self._members += members
        self._round_trips_ns.append(round_trip_ns)
        self._wakers.append(wake)
        self.do_without(trial_id)

    def do_without(self, trial_id: int) -> None:
        self._awaited.discard(trial_id)
        if self._awaited or self._chosen.is_set():
            return
        lead_ns = min(
            _LONGEST_LEAD_NS,
            _LEAD_NS
            + _LEAD_ROUND_TRIPS * statistics.median_high(self._round_trips_ns or [0])
            + _LEAD_NS_PER_FIRST_MEMBER * min(self._members, _FIRST_MEMBERS)
            + _LEAD_NS_PER_MEMBER * self._members,
        )
        self.at_ns, self.unix_time = time.monotonic_ns() + lead_ns, time.time() + lead_ns / 1e9
        self._chosen.set()
        for wake in self._wakers:
            wake()

    async def passed(self) -> None:
        await self._chosen.wait()
        await asyncio.sleep((self.at_ns - time.monotonic_ns()) / 1e9)
