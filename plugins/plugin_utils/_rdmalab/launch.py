"""How daemons are started and found: their settings, their private folder, and what operators exchange.

Standard library only. Every value here is stored or sent as codec JSON.

To start a daemon, make a `DaemonFolder`, `write` its settings (and a follower's credentials), remove
`ready` and `failed`, and run `python -m _rdmalab leader|follower DIR` with its output going to `log`.
It then writes `ready`, or writes `failed` and exits. SIGTERM makes it leave in good order.
"""

from __future__ import annotations

import contextlib
import fcntl
import getpass
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Optional, TypeVar

from . import codec
from .errors import RdmalabError
from .model.benchmark import Benchmark, Transport
from .model.link_limits import LinkLimits
from .model.link_readings import Sweep
from .model.open_faults import Location
from .model.record import Failure
from .model.topology import Topology

T = TypeVar("T")
DEFAULT_PORT = 18520
LOG_TAIL_BYTES = 8192


@dataclass(frozen=True)
class Holder:
    """A process on the control node, usually ansible-playbook, that keeps the leader up while it lives."""

    pid: int
    start_ticks: int  # Tells it from a later process with the same pid.

    @classmethod
    def of(cls, pid: int) -> Holder:
        return cls(pid, _start_ticks(pid) or 0)

    def alive(self) -> bool:
        return _start_ticks(self.pid) == self.start_ticks


@dataclass(frozen=True)
class LeaderSettings:
    holder: Holder
    version: str  # `program_digest()`. Followers of any other version are refused.
    port: Optional[int] = None  # None: DEFAULT_PORT, or any free one.
    loopback_only: bool = False
    keep_s: float = 0  # How long the leader stays up once nobody holds it.
    silence_s: float = (
        10  # A follower is lost after this long without a heartbeat, unless a run says otherwise.
    )
    setup_s: float = 300  # For each step of a trial's set-up. Many queue pairs add to it.


@dataclass(frozen=True)
class FollowerSettings:
    name: str
    leader: str  # `host:port` or `[v6]:port`.
    version: str
    rack: Optional[str] = None
    devices: Optional[tuple[str, ...]] = None
    addresses: tuple[str, ...] = ()
    built_gbps: Optional[float] = None
    fingerprint: str = ""  # The deployer's digest of how it was started. It comes back in LeaderStatus.
    dial_timeout_s: float = 30


@dataclass(frozen=True)
class Credentials:
    """One party's PEM texts."""

    authority: str
    certificate: str
    key: str = field(repr=False)


@dataclass(frozen=True)
class Ready:
    """The leader is listening, or the follower has joined it over TLS."""

    pid: int
    version: str
    port: int  # The leader's, as this daemon sees it.
    address: str  # Where this follower, or an operator, reaches the leader.


@dataclass(frozen=True)
class Failed:
    """Why a daemon did not start. `unreachable`: the leader could not be dialled, so a tunnel may help."""

    reason: Literal["unreachable", "error"]
    message: str


@dataclass(frozen=True)
class Submission:
    """One run. Paths are absolute. A benchmark with no experiments is a preflight."""

    holder: Holder
    benchmark: Benchmark
    hosts: tuple[str, ...]  # Every selected follower, in inventory order, deployed or not.
    transports: tuple[Transport, ...]
    results_dir: str
    absent: tuple[Failure, ...] = ()  # Hosts that were not deployed (phase `deploy`). Nobody waits for them.
    version: str = ""  # The collection's, for results.json.
    baseline: Optional[str] = None
    retest: Optional[str] = None
    resume: Optional[str] = None
    tolerance: float = 0.05
    strict: bool = False
    topology: Optional[Topology] = None
    link_limits: LinkLimits = field(default_factory=LinkLimits)
    saved_readings: Sweep = field(default_factory=Sweep)  # What the links said to the discover playbook.
    switch_counters: bool = False  # They will be added to the run's folder when it has ended.
    locations: dict[str, Location] = field(default_factory=dict)
    metrics_file: Optional[str] = None  # A second place for metrics.prom.
    patience_s: Optional[float] = None  # How long any daemon may be silent. None: see leader/patience.py.


@dataclass(frozen=True)
class FollowerStatus:
    name: str
    rack: Optional[str]
    fingerprint: str
    state: str  # `idle`, or the phase of its trial.


@dataclass(frozen=True)
class RunStatus:
    id: str  # The name of its folder.
    run_dir: str
    benchmark: str
    state: Literal["queued", "running"]
    experiments: int
    ended: int
    running: tuple[str, ...] = ()  # Experiments.
    queues: dict[str, int] = field(default_factory=dict)  # Waiting in `host NAME`, `rack NAME` and `cluster`.
    progress: str = ""  # How much is done, of how much, and the time left.


@dataclass(frozen=True)
class LeaderStatus:
    """The answer to every `control` command but `submit`."""

    running: bool = False  # False: there is no leader, or no longer.
    accepted: bool = False  # Whether the hold was granted, the shutdown done, or anything cancelled.
    version: str = ""
    port: int = 0
    keep_s: float = 0
    holders: tuple[Holder, ...] = ()
    followers: tuple[FollowerStatus, ...] = ()
    runs: tuple[RunStatus, ...] = ()
    cancelled: tuple[str, ...] = ()  # The ids of the runs that this command cancelled.


class DaemonFolder:
    """A daemon's private files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = path / "settings.json"  # LeaderSettings or FollowerSettings.
        self.lock = path / "lock"  # Under flock while the daemon lives.
        self.ready = path / "ready.json"  # Ready. Means nothing unless `is_running()`.
        self.failed = path / "failed.json"  # Failed.
        self.log = path / "log"
        self.roll_call = (
            path / "roll-call"
        )  # A follower deletes it on SIGUSR1, to show that it is not frozen.
        self.keys = path / "keys"
        self.credentials = self.keys / "follower.json"  # The follower deletes it as soon as it has read it.
        self.authority = self.keys / "authority.json"  # This and the next are made by the leader.
        self.operator = self.keys / "operator.json"

    def write(self, file: Path, value: object) -> None:
        """Replace one of the files in a single step, readable by its owner only."""
        scratch = file.with_name(f".{file.name}.{os.getpid()}")
        try:
            for folder in (self.path, file.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
                stream.write(codec.dumps(value))
            scratch.replace(file)
        except OSError as error:
            raise RdmalabError(f"cannot write {file}: {error.strerror}") from None

    def read(self, file: Path, kind: type[T]) -> T:
        try:
            return codec.loads(kind, file.read_bytes())
        except OSError as error:
            raise RdmalabError(f"cannot read {file}: {error.strerror}") from None

    def is_running(self) -> bool:
        try:
            with self.lock.open("rb") as stream:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    @contextlib.contextmanager
    def occupied(self) -> Iterator[None]:
        """Hold the folder's lock as its daemon, and delete the keys on the way out."""
        with self.lock.open("ab") as stream:
            # `is_running` holds the lock for an instant, so one refusal proves nothing.
            for _ in range(50):
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.02)
            else:
                raise RdmalabError(f"a daemon is already running in {self.path}")
            self.ready.unlink(missing_ok=True)
            self.failed.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._clear()

    def clear_if_dead(self) -> None:
        """Remove what a killed leader left."""
        with contextlib.suppress(BlockingIOError, FileNotFoundError), self.lock.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            self._clear()

    def answer_roll_call(self) -> None:
        with contextlib.suppress(OSError):
            self.roll_call.unlink()

    def log_tail(self) -> str:
        try:
            with self.log.open("rb") as stream:
                stream.seek(max(0, stream.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
                return stream.read().decode(errors="replace")
        except OSError:
            return ""

    def _clear(self) -> None:
        shutil.rmtree(self.keys, ignore_errors=True)
        self.ready.unlink(missing_ok=True)


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user who has no name.
        return f"uid {os.getuid()}"


def program_digest() -> str:
    """Name this program by its content."""
    root = Path(__file__).parent
    digest = hashlib.sha256()
    for file in sorted(root.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(f"{file.relative_to(root)}\0".encode() + file.read_bytes())
    return digest.hexdigest()[:16]


def _start_ticks(pid: int) -> int | None:
    """When a process started, or None if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] in (b"Z", b"X") else int(fields[19])
