"""Says how far the start of the followers has come. Each host's task is a process, so they share three files."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .._rdmalab.text import rough_time

EVERY_S = 10


def progress_line(done: int, hosts: int, spent_s: float) -> str:
    left = (
        f", about {rough_time(math.ceil(spent_s * (hosts - done) / done))} left" if 0 < done < hosts else ""
    )
    return f"{spent_s:4.0f} s  starting followers: {done:,} of {hosts:,} done{left}"


@contextlib.contextmanager
def showing_progress(folder: Path, hosts: int, show: Callable[[str], None]) -> Iterator[None]:
    """For the start of one host. Whichever task first finds that a line is due shows it."""
    began, done, shown = (folder / f".{name}" for name in ("began", "done", "shown"))
    over = threading.Event()

    def show_if_due() -> None:
        with contextlib.suppress(OSError):
            if (now := time.time()) - shown.stat().st_mtime >= EVERY_S:
                shown.touch()
                show(progress_line(min(hosts, done.stat().st_size), hosts, now - began.stat().st_mtime))

    def keep_showing() -> None:
        while not over.wait(1):
            show_if_due()

    with contextlib.suppress(OSError):  # Then there is no leader, or no room, and the start will say so.
        folder.mkdir(exist_ok=True)
        for file in (began, done, shown):
            file.touch(exist_ok=False)
    threading.Thread(target=keep_showing, daemon=True).start()
    try:
        yield
    finally:
        over.set()
        with contextlib.suppress(OSError), done.open("ab") as tally:
            tally.write(b".")
        show_if_due()
