"""The daemons of one user and inventory: their leader, and the hold that this playbook has on it."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import multiprocessing
import os
import re
import shutil
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Optional, TypeVar

from ...module_utils._daemon import Daemon, state_root
from ...module_utils._errors import DeploymentError
from ...module_utils._program import Program
from .._rdmalab import codec
from .._rdmalab.launch import DaemonFolder, Holder, LeaderSettings, LeaderStatus, Ready
from .logins import Login

T = TypeVar("T")
OnProgress = Callable[[str], None]
RETRY_S = 2


@dataclasses.dataclass(frozen=True)
class StartNote:
    problem: Optional[str] = None  # Why it did not start.
    unreachable: bool = False
    # To start it again without Ansible: its HostRequest, and the way there.
    order: Optional[dict[str, Any]] = None
    login: Optional[Login] = None
    by_tunnel: bool = False


def this_playbook() -> Holder:
    """Actions run in workers that ansible-playbook forks for each task."""
    return Holder.of(
        (multiprocessing.parent_process() or multiprocessing.current_process()).pid or os.getpid()
    )


def end_with_the_playbook() -> None:
    """A worker has a session of its own, so it would outlive a hang-up and wait for ever to hand in its result."""
    playbook = this_playbook()

    def watch() -> None:
        while playbook.alive():
            time.sleep(1)
        os._exit(1)  # The leader sees the same, cancels the run and writes its results.

    threading.Thread(target=watch, daemon=True).start()


class Daemons:
    def __init__(self, inventory_sources: Iterable[str]) -> None:
        sources = sorted(_canonical(source) for source in inventory_sources)
        # Hosts name their folders by this too, and may serve several control nodes under one login.
        owner = [socket.gethostname(), str(state_root(os.environ))]
        self.name = _digest("\0".join([*owner, *sources]))
        self.daemon = Daemon("leader", f"{self.name}-leader", os.environ)
        self.folder = DaemonFolder(self.daemon.path)
        self.lifeline = self.daemon.path / "tunnels" / "lifeline"
        self.holder = this_playbook()
        # What the tasks of this playbook leave for each other.
        self.notes = self.daemon.path / f"notes-{self.holder.pid}-{self.holder.start_ticks}"

    def follower_folder(self, follower: str) -> str:
        return f"{self.name}-{re.sub(r'[^A-Za-z0-9.-]', '_', follower)[:64]}-{_digest(follower)[:6]}"

    def ready(self) -> Ready | None:
        return self.folder.read(self.folder.ready, Ready) if self.program() else None

    def program(self) -> Program | None:
        """What the running leader runs, which is sure to understand it."""
        started = self.daemon.started_with()
        return Program(**started["program"]) if started else None

    def control(self, action: str, request: object = None) -> LeaderStatus:
        program = self.program()
        if program is None:
            return LeaderStatus()
        return codec.from_plain(LeaderStatus, self.ask(program, action, request or {}))

    def ask(
        self, program: Program, action: str, request: object, on_news: Mapping[str, OnProgress] | None = None
    ) -> Any:
        arguments = ["control", str(self.daemon.path), action]
        return program.ask(arguments, codec.to_plain(request), os.environ, on_news)

    def other_holders(self) -> list[int]:
        return [holder.pid for holder in self.control("status").holders if holder != self.holder]

    def hold(self, program: Program, settings: LeaderSettings, on_progress: OnProgress) -> bool:
        """Hold a leader that suits `settings`, and return whether one had to be started."""
        told = False
        while True:
            with self.daemon.exclusively():
                if self.control("hold", settings).accepted:
                    return False
                if not self.control("shutdown", {"holder": self.holder}).running:
                    self._start(program, settings)
                    return True
            if not told:
                on_progress(
                    "Another run holds the leader, with other code or settings. Waiting for it to end."
                )
                told = True
            time.sleep(RETRY_S)

    def release(self) -> LeaderStatus:
        """Let go of the leader. It ends unless another run holds it, or one has asked to keep it."""
        return self._leave(lambda: self.control("release", self.holder))

    def stop(self, force: bool) -> LeaderStatus:
        """End the leader, or if other runs hold it, only let go of it."""

        def shut_down() -> LeaderStatus:
            try:
                status = self.control("shutdown", {"holder": self.holder, "force": force})
            except DeploymentError as error:
                if force:
                    return LeaderStatus()
                raise DeploymentError(f"{error}\nOr run teardown, with -e rdmalab_force=true.") from None
            return self.control("release", self.holder) if status.running else status

        return self._leave(shut_down)

    def note(self, host: str, value: object) -> None:
        """Keep something about a host for this playbook's later tasks. Each host has one note of each type."""
        # What is being noted may be a full disk, or a leader that was never started.
        with contextlib.suppress(OSError):
            self.notes.mkdir(exist_ok=True)
            self._note_file(host, type(value)).write_bytes(codec.dumps(value))

    def noted(self, host: str, kind: type[T]) -> T | None:
        file = self._note_file(host, kind)
        return codec.loads(kind, file.read_bytes()) if file.exists() else None

    def start_note(self, follower: str) -> StartNote:
        return self.noted(follower, StartNote) or StartNote()

    def _note_file(self, host: str, kind: type) -> Path:
        return self.notes / f"{self.follower_folder(host)}.{kind.__name__}"

    def _leave(self, tell_leader: Callable[[], LeaderStatus]) -> LeaderStatus:
        if not self.daemon.path.exists():
            return LeaderStatus()
        with self.daemon.exclusively():
            shutil.rmtree(self.notes, ignore_errors=True)
            status = tell_leader()
            if not status.running:
                # One that was killed has left its keys, and one that does not answer is still there.
                self.daemon.stop()
            return status

    def _start(self, program: Program, settings: LeaderSettings) -> None:
        self.daemon.stop()
        for stale in (self.lifeline.parent, *self.daemon.path.glob("notes-*")):
            shutil.rmtree(stale, ignore_errors=True)
        with self._new_lifeline() as lifeline:
            notes = {"program": dataclasses.asdict(program)}
            self.daemon.start(program, codec.to_plain(settings), notes, keep_open=[lifeline])

    @contextlib.contextmanager
    def _new_lifeline(self) -> Iterator[int]:
        self.lifeline.parent.mkdir()
        os.mkfifo(self.lifeline, 0o600)
        lifeline = os.open(self.lifeline, os.O_RDWR)
        try:
            yield lifeline
        finally:
            os.close(lifeline)


def _canonical(source: str) -> str:
    """A source is a path, or a list of hosts such as `a,b`."""
    return source if "," in source else str(Path(source).resolve())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
