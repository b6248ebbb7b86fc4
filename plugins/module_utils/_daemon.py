"""Starting, finding and stopping a daemon, through its private folder.

The files are those of the program's launch.py, which cannot be imported before the program is deployed.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import shutil
import signal
import stat
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._errors import DeploymentError
from ._program import Program
from ._store import locked, mark_in_use

START_TIMEOUT_S = 300
STOP_TIMEOUT_S = 10
ROLL_CALL_TIMEOUT_S = 5
LOG_TAIL_LINES = 20
_OR_ELSEWHERE = (
    "or name another folder in the environment variable RDMALAB_STATE_DIR "
    "(for a host, through rdmalab_environment)."
)


def state_root(environment: Mapping[str, str]) -> Path:
    """Not in the home directory, which hosts may share, nor in TMPDIR, which differs between logins."""
    root = (
        Path(environment.get("RDMALAB_STATE_DIR") or f"/tmp/rdmalab-{os.geteuid()}").expanduser().absolute()
    )
    with contextlib.suppress(FileNotFoundError):
        found = root.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise DeploymentError(
                f"{root} would hold keys, but it is not a folder of mode 0700 that belongs to this user. "
                f"Remove it, {_OR_ELSEWHERE}"
            )
    return root


class Daemon:
    def __init__(self, role: str, name: str, environment: Mapping[str, str]) -> None:
        self._role = role
        self._environment = environment
        self.path = state_root(environment) / name
        self.settings = self.path / "settings.json"
        self.lock = self.path / "lock"
        self.ready = self.path / "ready.json"
        self.failed = self.path / "failed.json"
        self.log = self.path / "log"
        self.roll_call = self.path / "roll-call"
        self.keys = self.path / "keys"
        self.credentials = self.keys / "follower.json"
        self._started = self.path / "started.json"

    @contextlib.contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keep other runs from starting or stopping this daemon."""
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Another user may have made the folder since it was first checked.
            state_root(self._environment)
            self.path.mkdir(mode=0o700, exist_ok=True)
            with locked(self.path / "deployer.lock"):
                yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
                raise
            raise DeploymentError(
                f"cannot write to {self.path.parent}: {error.strerror}. Make room there, {_OR_ELSEWHERE}"
            ) from None

    def is_running(self) -> bool:
        try:
            with self.lock.open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError) as error:
            return isinstance(error, BlockingIOError)
        return False

    def started_with(self) -> dict[str, Any]:
        """The running daemon's `pid`, and the notes that it was started with. Empty if none runs."""
        return _read(self._started) if self.is_running() else {}

    def answers(self) -> bool:
        """Whether a running follower is awake. One that is frozen holds its lock all the same."""
        self.roll_call.touch()
        with contextlib.suppress(KeyError, ProcessLookupError):
            os.kill(self.started_with()["pid"], signal.SIGUSR1)
            _wait(lambda: not (self.roll_call.exists() and self.is_running()), ROLL_CALL_TIMEOUT_S)
        return not self.roll_call.exists()

    def start(
        self,
        program: Program,
        settings: object,
        notes: Mapping[str, object],
        credentials: object = None,
        keep_open: Sequence[int] = (),
        patience_s: float = 0,
    ) -> None:
        self._clear()
        try:
            _write(self.settings, settings)
            if credentials:
                self.keys.mkdir(mode=0o700)
                _write(self.credentials, credentials)
            process = self._spawn(program, keep_open)
            _write(self._started, {**notes, "pid": process.pid})
            timeout_s = START_TIMEOUT_S + patience_s
            _wait(lambda: self.ready.exists() or process.poll() is not None, timeout_s)
            if not self.ready.exists():
                raise self._why_not_ready(process, timeout_s)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> bool:
        """Return whether there was a daemon to stop."""
        pid = self.started_with().get("pid")
        for signals in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):
            if pid and self.is_running():
                with contextlib.suppress(ProcessLookupError):
                    for number in signals:
                        os.kill(pid, number)
                _wait(lambda: not self.is_running(), STOP_TIMEOUT_S)
        if self.is_running():
            raise DeploymentError(
                f"the {self._role} (pid {pid}) outlived SIGKILL; see dmesg for a hung driver."
            )
        self._clear()
        return pid is not None

    def log_tail(self) -> str:
        with contextlib.suppress(FileNotFoundError):
            return "\n".join(self.log.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:])
        return ""

    def _spawn(self, program: Program, keep_open: Sequence[int]) -> subprocess.Popen[bytes]:
        with contextlib.ExitStack() as files:
            log = files.enter_context(self.log.open("wb"))
            in_use = [files.enter_context(mark_in_use(Path(folder))).fileno() for folder in program.folders]
            return subprocess.Popen(
                program.command(self._role, str(self.path)),
                env=program.environment(self._environment),
                cwd=self.path,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[*keep_open, *in_use],
                start_new_session=True,
            )

    def _why_not_ready(self, process: subprocess.Popen[bytes], timeout_s: float) -> DeploymentError:
        silent = f"it was not ready in {timeout_s:g} s"
        cause = silent if process.poll() is None else f"it ended with status {process.returncode}"
        process.kill()
        process.wait()
        cause = _read(self.failed).get("message", cause)
        return DeploymentError(f"the {self._role} did not start: {cause}", log=self.log_tail())

    def _clear(self) -> None:
        shutil.rmtree(self.keys, ignore_errors=True)
        for file in (self.ready, self.failed, self.roll_call, self._started):
            file.unlink(missing_ok=True)


def _wait(condition: Callable[[], bool], timeout_s: float) -> None:
    began = time.monotonic()
    while not condition() and (waited_s := time.monotonic() - began) < timeout_s:
        # On a slow host, looking often would take its CPU from the daemon.
        time.sleep(min(0.5, 0.01 + waited_s / 20))


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def _write(file: Path, value: object) -> None:
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
        json.dump(value, stream)
