"""Writes a running run's files, in order, on a thread of its own, so that a slow disk stalls no barrier."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO, Callable

from ..store.journal import unwritable
from ..store.journal_format import JOURNAL, JournalLine, encode

_GATHER_S = 0.005  # Lines are written together, since handing each to the thread costs more than writing it.
_SYNC_S = 10  # A crash of the control node loses no more than this, in a run that is writing.


class Recorder:
    def __init__(self, run_dir: Path, on_error: Callable[[str], None]) -> None:
        self.error: str | None = None
        self.watchers: list[
            Callable[[JournalLine], None]
        ] = []  # Each sees what `write` gets, on the event loop.
        self._run_dir = run_dir
        self._on_error = on_error
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._waiting: list[bytes] = []
        self._journal: BinaryIO | None = None
        self._synced_at = time.monotonic()

    def write(self, line: JournalLine) -> None:
        self.write_encoded(encode(line))
        for watcher in self.watchers:
            watcher(line)

    def write_encoded(self, lines: bytes) -> None:
        if not self._waiting:
            self._loop.call_later(_GATHER_S, self._hand_over)
        self._waiting.append(lines)

    def save_log(self, host: str, text: str) -> None:
        if text:
            self._thread.submit(self._save_log, host, text)

    async def catch_up(self) -> None:
        """Wait until all that came before is written, so that lines do not pile up before a slow disk."""
        self._hand_over()
        await self._loop.run_in_executor(self._thread, lambda: None)

    async def close(self) -> None:
        self._hand_over()
        await self._loop.run_in_executor(self._thread, self._close)
        self._thread.shutdown()
        del self._on_error  # It leads back to the owner, and that cycle would keep a whole run in memory.

    def _hand_over(self) -> None:
        if self._waiting:
            lines, self._waiting = self._waiting, []
            self._thread.submit(self._append, lines)

    def _append(self, lines: list[bytes]) -> None:
        # A failed write may have torn its line, and only the last line may be torn.
        if self.error is not None:
            return
        try:
            self._journal = self._journal or (self._run_dir / JOURNAL).open("ab")
            self._journal.write(b"".join(lines))
            self._journal.flush()
            if time.monotonic() - self._synced_at > _SYNC_S:
                os.fsync(self._journal.fileno())
                self._synced_at = time.monotonic()
        except OSError as error:
            self.error = str(unwritable(self._run_dir / JOURNAL, error))
            self._loop.call_soon_threadsafe(self._on_error, self.error)

    def _close(self) -> None:
        if self._journal:
            with contextlib.suppress(OSError):  # Only after a write that failed, and was reported.
                self._journal.close()

    def _save_log(self, host: str, text: str) -> None:
        with contextlib.suppress(OSError):
            (self._run_dir / f"{urllib.parse.quote(host, safe='')}.log").write_text(text, encoding="utf-8")
