"""One job in the engine, and its thread."""

from __future__ import annotations

import ctypes
import errno
import os
import threading
from collections.abc import Callable

from ..errors import FeatureError, RdmalabError
from ..model.assignment import Assignment
from . import binding
from .config import Structures
from .handles import Handles, Workspace

_PROBE_PATIENCE_NS = 3_000_000_000


class Worker:
    """`attach` its handles before `prepare`."""

    def __init__(self, assignment: Assignment, number: int, host: str, workspace: Workspace) -> None:
        self.job, self.entry, self.workspace = workspace.job, workspace.entry, workspace
        self.structures = Structures(assignment, number, host, self.workspace)
        self.leads = self.job.role in ("sender", "pinger", "sink", "member")  # The others only answer.
        self.status = binding.RawStatus()
        self.cpu: int | None = None
        self.pinning_error: str | None = None
        self.joined = False  # If so, nothing that it counted will change again.

        self._handle: int | None = None
        self._thread: threading.Thread | None = None
        self._start_ns: int | None = None
        self._released = threading.Event()

    def attach(self, handles: Handles) -> None:
        self.structures.attach(handles)

    def prepare(self) -> None:
        """Fill the buffers and post the receives."""
        self._handle = binding.library().rl_create(self.structures.config, self.status)
        if not self._handle:
            code = ctypes.get_errno()
            cause = os.strerror(code)
            if code == errno.EIO and self.workspace.buffers.copies:
                cause = f"the driver failed to copy a payload to the GPU at {self.job.gpu}. See the follower's log."
            raise RdmalabError(f"cannot prepare '{self.entry.name}': {cause}")

    def probe_multicast(self) -> None:
        if not binding.library().rl_probe_multicast(self._handle, _PROBE_PATIENCE_NS):
            raise FeatureError("multicast", f"no packet to the group {self.job.group} got through")

    def spawn(self, on_done: Callable[[], None]) -> None:
        """Make the thread ahead of the start, so that all start on time. It waits for `start`."""
        self._thread = threading.Thread(target=self._work, args=(on_done,), name=self.entry.name, daemon=True)
        self._thread.start()
        if self.job.cpu is None:
            return
        try:
            os.sched_setaffinity(self._thread.native_id or 0, {self.job.cpu})
            self.cpu = self.job.cpu
        except OSError as error:
            self.pinning_error = f"cannot pin '{self.entry.name}' to CPU {self.job.cpu}: {error.strerror}"
            if self.entry.strict_pinning:
                raise RdmalabError(
                    f"{self.pinning_error}. Change `cpus`, or turn strict_pinning off."
                ) from None

    def start(self, at_ns: int) -> None:
        self._start_ns = at_ns
        self._released.set()

    def stop(self) -> None:
        if self._handle:
            binding.library().rl_stop(self._handle)
        self._released.set()

    def join(self) -> None:
        if self._thread:
            self._thread.join()
        self.joined = True

    def close(self) -> None:
        """Call this only after the thread has ended and the transport has released the buffers."""
        handle, self._handle = self._handle, None
        if handle:
            binding.library().rl_destroy(handle)
        self.structures.close()

    def _work(self, on_done: Callable[[], None]) -> None:
        self._released.wait()
        if self._start_ns is None:
            return
        engine = binding.library()
        if self.leads:
            engine.rl_run(self._handle, self._start_ns)
            on_done()
        engine.rl_serve(self._handle, self._start_ns)
