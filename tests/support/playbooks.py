"""Run our playbooks as a user does, with a cache and a lab that belong to the test."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
DEADLINE_S = 240
TABLE_HEADING = "received Gb/s"
TINY = {"rdmalab_benchmark": {"name": "tiny", "traffic": [{"size": 64, "count": 100}]}}


def copy_of_the_clone(folder):
    """The working tree as a git repository, so that edits made meanwhile change no test."""
    skipped = shutil.ignore_patterns(".*", "__pycache__", "*.tar.gz")
    shutil.copytree(
        ROOT,
        folder,
        symlinks=True,
        ignore=lambda at, names: skipped(at, names) | ({"results"} if Path(at) == ROOT else set()),
    )
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


def wait_until(condition, what):
    deadline = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return value


@dataclass
class Play:
    """One command, usually ansible-playbook."""

    process: subprocess.Popen
    log: Path

    @property
    def output(self):
        return self.log.read_text()

    @property
    def words(self):
        """The output, whatever Ansible's line breaks."""
        return " ".join(self.output.split())

    def passes(self):
        assert self.process.wait(DEADLINE_S) == 0, self.output
        return self

    def fails(self):
        assert self.process.wait(DEADLINE_S) != 0, self.output
        assert "Traceback" not in self.output, self.output
        return self

    def says(self, text):
        wait_until(lambda: text in self.words or self.process.poll() is not None, f"it says {text!r}")
        assert text in self.words, self.output
        return self


class User:
    def __init__(self, folder, clone, cache, bin_dir=BIN):
        self.folder, self.cwd, self.bin_dir = folder, clone, bin_dir
        self.state, self.results_dir = folder / "state", folder / "results"
        self.own_folders = {"RDMALAB_STATE_DIR": str(self.state), "RDMALAB_CACHE_DIR": str(cache)}
        self.environment = {
            **{
                name: value
                for name, value in os.environ.items()
                if not name.startswith(("ANSIBLE_", "PYTHONUNBUFFERED"))
            },
            **self.own_folders,
            "ANSIBLE_HOME": str(folder / "ansible"),
            "ANSIBLE_REMOTE_TMP": str(folder / "remote"),
            "ANSIBLE_NOCOLOR": "1",
        }
        self._plays = []

    def play(self, playbook, *arguments, **variables):
        variables = {"rdmalab_results_dir": str(self.results_dir), **variables}
        return self._start(
            [self.bin_dir / "ansible-playbook", playbook, *arguments, "-e", json.dumps(variables)]
        )

    def type(self, line):
        """Start a command as it would be typed at a shell, with Ansible on the PATH."""
        return self._start(["env", f"PATH={self.bin_dir}:{os.environ['PATH']}", "bash", "-c", line])

    def _start(self, command):
        log = self.folder / f"play-{len(self._plays)}.log"
        with log.open("w") as stream:
            process = subprocess.Popen(
                command,
                cwd=self.cwd,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
            )
        self._plays.append(Play(process, log))
        return self._plays[-1]

    def run(self, *arguments, **variables):
        return self.play("run_benchmark.yml", *arguments, **{**TINY, **variables})

    def write(self, name, content):
        """JSON is YAML too."""
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def inventory(self, hosts, **variables):
        local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
        group = {"hosts": hosts, "vars": {**local, "rdmalab_transport": "tcp", **variables}}
        return self.write("hosts.yml", {"followers": group})

    def results(self, run="latest"):
        return json.loads((self.results_dir / run / "results.json").read_text())

    def processes(self):
        """This user's daemons and tunnels, by pid. Each writes its log in the state folder."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (log := (process / "fd" / "2").readlink()).is_relative_to(self.state):
                    found[int(process.name)] = str(log.relative_to(self.state))
        return found

    def key_files(self):
        files = [path for path in self.state.rglob("*") if path.is_file()]
        return [path for path in files if path.parent.name == "keys"]

    def leaves_nothing(self):
        wait_until(lambda: not self.processes(), f"nothing is left of {self.processes()}")
        assert not self.key_files()

    def clean_up(self):
        for play in self._plays:
            play.process.kill()
            play.process.wait()
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
