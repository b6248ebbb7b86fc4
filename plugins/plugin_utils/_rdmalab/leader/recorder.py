"""Writes a running run's files, in order, on a thread of its own, so that a slow disk stalls no barrier."""

from __future__ import annotations

import asyncio
import contextlib
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from . import journal
from .journal_format import JournalLine


class Recorder:
    def __init__(self, run_dir: Path, on_error: Callable[[str], None]) -> None:
        self.error: str | None = None
        self.watchers: list[Callable[[JournalLine], None]] = []  # Each sees every line, on the event loop.
        self._run_dir = run_dir
        self._on_error = on_error
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(max_workers=1)

    def write(self, line: JournalLine) -> None:
        self._thread.submit(self._append, line)
        for watcher in self.watchers:
            watcher(line)

    def save_log(self, host: str, text: str) -> None:
        if text:
            self._thread.submit(self._save_log, host, text)

    async def close(self) -> None:
        await self._loop.run_in_executor(self._thread, lambda: None)
        self._thread.shutdown()
        del self._on_error  # It leads back to the owner, and that cycle would keep a whole run in memory.

    def _append(self, line: JournalLine) -> None:
        # A failed write may have torn its line, and only the last line may be torn.
        if self.error is None:
            try:
                journal.append(self._run_dir, [line])
            except Exception as error:
                self.error = str(error)
                self._loop.call_soon_threadsafe(self._on_error, self.error)

    def _save_log(self, host: str, text: str) -> None:
        with contextlib.suppress(OSError):
            (self._run_dir / f"{urllib.parse.quote(host, safe='')}.log").write_text(text, encoding="utf-8")
