"""A real leader and real followers on loopback, without Ansible.

with Cluster(tmp_path, 2) as cluster:          # node1 and node2; or a list of Follower
    results = cluster.run({"traffic": [{"op": "write", "count": 10}]})     # results.json, as a dict
"""

import json
import os
import signal
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass, field
from pathlib import Path

from _rdmalab import codec
from _rdmalab.errors import RdmalabError
from _rdmalab.launch import (
    DaemonFolder,
    Failed,
    FollowerSettings,
    Holder,
    LeaderSettings,
    LeaderStatus,
    Ready,
    Submission,
)
from _rdmalab.leader import operator
from _rdmalab.loading import Request, load_benchmark
from _rdmalab.model.benchmark import Benchmark
from _rdmalab.wire.authority import Authority
from support.engine import engine_path

ROOT = Path(__file__).parents[2]
VERSION = "test"
PATIENCE_S = 120


@dataclass(frozen=True)
class Follower:
    name: str
    rack: str | None = None  # Also the name of a group, for benchmarks to use.
    environment: dict[str, str] = field(default_factory=dict)
    python: str = sys.executable  # Another one borrows this one's gRPC, so it must be the same version.
    module: str = "_rdmalab"
    devices: tuple[str, ...] | None = None
    addresses: tuple[str, ...] = ("127.0.0.1",)  # One for each `tcp` rail.
    leader: str | None = None  # Where it dials, if not straight to the leader.


def wait_for(condition, what, timeout_s=PATIENCE_S):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {what}"
        time.sleep(0.02)
    return value


class Command:
    """A running `control` command."""

    def __init__(self, process, request):
        self.process = process
        self.progress = []
        with process.stdin:
            process.stdin.write(codec.dumps(request))

    def answer(self):
        """Wait for its result. Its error is raised."""
        with self.process:
            lines = [json.loads(line) for line in self.process.stdout]
        assert lines, "the command printed nothing"
        self.progress = [line["progress"] for line in lines[:-1] if "progress" in line]
        self.burn_ins_s = [float(line["burn_in_s"]) for line in lines if "burn_in_s" in line]
        if "error" in lines[-1]:
            raise RdmalabError(lines[-1]["error"])
        return lines[-1]["result"]

    def results(self):
        """Wait for a submitted run, and return its results.json."""
        return json.loads(Path(self.answer()["run_dir"], "results.json").read_bytes())


class Cluster:
    def __init__(self, path, followers=2, *, environment=None, **leader_settings):
        """`environment` is every process's. `leader_settings` are fields of LeaderSettings."""
        if isinstance(followers, int):
            followers = [Follower(f"node{number + 1}") for number in range(followers)]
        self.path = Path(path)
        self.results_dir = self.path / "results"
        self.followers = {follower.name: follower for follower in followers}
        self.settings = LeaderSettings(
            **{"holder": Holder.of(os.getpid()), "version": VERSION, "loopback_only": True, **leader_settings}
        )
        self.folder = DaemonFolder(self.path / "leader")
        self.processes = {}  # The followers', by name.
        self.leader = self.ready = None
        self._environment = environment or {}
        self._started = []

    def __enter__(self):
        try:
            self.folder.write(self.folder.settings, self.settings)
            self.leader = self._start_daemon("leader", self.folder)
            self.ready = self._await_ready(self.folder, self.leader)
            self.join(*self.followers.values())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in self._started:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def join(self, *followers):
        """Start followers, or start them again, and wait until the leader has them."""
        starts = [(follower, *self.start_follower(follower)) for follower in followers]
        for follower, folder, process in starts:
            self._await_ready(folder, process)
            self.followers[follower.name], self.processes[follower.name] = follower, process

    def start_follower(self, follower, version=VERSION):
        """Return its folder and its process, without waiting."""
        folder = DaemonFolder(self.path / f"follower-{len(self._started)}")
        leader = follower.leader or self.ready.address
        folder.write(
            folder.settings,
            FollowerSettings(
                follower.name, leader, version, follower.rack, follower.devices, follower.addresses
            ),
        )
        folder.write(folder.credentials, Authority.of_leader(self.folder).issue_follower(follower.name))
        environment = {"RDMALAB_ENGINE": str(engine_path()), **follower.environment}
        return folder, self._start_daemon("follower", folder, environment, follower.python, follower.module)

    def run(self, benchmark, **options):
        """Run a benchmark to its end, and return its results.json. A `control` command would take longer to load."""
        conclusion = operator.submit(self.folder, self._submission(benchmark, **options), lambda *_: None)
        return json.loads(Path(conclusion.run_dir, "results.json").read_bytes())

    def submit(self, benchmark, **options):
        """Start a run through the `control` command, as the playbook does."""
        return self._command("submit", self._submission(benchmark, **options))

    def control(self, action, request=None):
        return codec.from_plain(LeaderStatus, self._command(action, request or {}).answer())

    def _submission(self, benchmark, *, transports=("tcp",), hosts=None, overrides=None, **submission):
        """`benchmark` is whatever rdmalab_benchmark takes, or a Benchmark. The rest is for Submission."""
        hosts = tuple(hosts or self.followers)
        if not isinstance(benchmark, Benchmark):
            benchmark = self._load(benchmark, hosts, tuple(transports), overrides)
        fields = {"holder": self.settings.holder, "results_dir": str(self.results_dir), **submission}
        return Submission(benchmark=benchmark, hosts=hosts, transports=tuple(transports), **fields)

    def _load(self, source, hosts, transports, overrides):
        racks = {name: self.followers[name].rack if name in self.followers else None for name in hosts}
        groups = {
            rack: tuple(name for name in hosts if racks[name] == rack) for rack in racks.values() if rack
        }
        shipped_dir = str(ROOT / "playbooks" / "benchmarks")
        return load_benchmark(
            Request(
                source, hosts, {"all": hosts, **groups}, racks, transports, shipped_dir, str(ROOT), overrides
            )
        )

    def _command(self, action, request):
        arguments = [sys.executable, "-m", "_rdmalab", "control", str(self.folder.path), action]
        return Command(self._start(arguments, {}, stdin=subprocess.PIPE, stdout=subprocess.PIPE), request)

    def _start_daemon(self, role, folder, environment=None, python=sys.executable, module="_rdmalab"):
        with folder.log.open("ab") as log:
            arguments = [python, "-m", module, role, str(folder.path)]
            return self._start(arguments, environment or {}, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _start(self, arguments, environment, **streams):
        environment = {**os.environ, **self._environment, **environment}
        # Otherwise each of many short processes compiles the whole program again.
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        paths = [ROOT / "plugins" / "plugin_utils", ROOT / "tests", environment.get("PYTHONPATH")]
        if arguments[0] != sys.executable:
            paths.append(sysconfig.get_path("platlib"))
        environment["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
        self._started.append(subprocess.Popen(arguments, env=environment, cwd=self.path, **streams))
        return self._started[-1]

    @staticmethod
    def _await_ready(folder, process):
        wait_for(lambda: folder.ready.exists() or process.poll() is not None, f"the daemon in {folder.path}")
        if not folder.ready.exists():
            raise RdmalabError(
                folder.read(folder.failed, Failed).message if folder.failed.exists() else folder.log_tail()
            )
        return folder.read(folder.ready, Ready)
