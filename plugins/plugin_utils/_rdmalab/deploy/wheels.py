"""The Python packages that daemons need, fetched by pip for any kind of host."""

from __future__ import annotations

import hashlib
import importlib.util
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from ..errors import RdmalabError

REQUIREMENTS = ("grpcio>=1.60", "protobuf>=4.25")
TIMEOUT_S = 600


def digest(source: Path | None) -> str:
    """A short name for what `fetch` would be asked for, and would find in `source`."""
    offered = [] if source is None else sorted(path.name for path in source.glob("*.whl"))
    if source is not None and not offered:
        raise RdmalabError(
            f"rdmalab_wheels: {source} is not a folder with .whl files in it. Fill it with: "
            f"pip download --dest {shlex.quote(str(source))} {shlex.join(REQUIREMENTS)}"
        )
    return hashlib.sha256(" ".join([*REQUIREMENTS, *offered]).encode()).hexdigest()[:8]


def platform_tags(machine: str, glibc: str | None) -> list[str]:
    """Every platform whose wheels load on such a host. A Linux without glibc is taken to have musl."""
    if glibc is None:
        return [f"musllinux_1_{minor}_{machine}" for minor in (2, 1)]
    newest = int(glibc.split(".")[1])
    tags = [f"manylinux_2_{minor}_{machine}" for minor in range(newest, 16, -1)]
    return [*tags, f"manylinux2014_{machine}"]


def fetch(folder: Path, python: str, machine: str, glibc: str | None, source: Path | None) -> None:
    """Unpack the packages into `folder`, from pip's index or else only from the wheels in `source`."""
    wanted = ["download", "--only-binary=:all:", "--python-version", python]
    platforms = [f"--platform={tag}" for tag in platform_tags(machine, glibc)]
    origin = [] if source is None else ["--isolated", "--no-index", "--find-links", str(source)]
    with tempfile.TemporaryDirectory() as downloads:
        options = ["--quiet", "--no-input", "--disable-pip-version-check", "--retries=2", "--dest", downloads]
        problem = problem_running([*pip_command(), *wanted, *platforms, *origin, *options, *REQUIREMENTS])
        if problem:
            command = shlex.join(["pip", *wanted, platforms[-1], "--dest", "wheels", *REQUIREMENTS])
            raise RdmalabError(
                f"pip found no gRPC and protobuf for Python {python} on {machine} in "
                f"{source or 'its index'}:\n{problem}\nOn a machine with internet, run `{command}`. "
                "Then copy that folder here, and add -e rdmalab_wheels=wheels."
            )
        for wheel in Path(downloads).glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)


def pip_command() -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    on_path = shutil.which("pip3") or shutil.which("pip")
    if on_path is None:
        raise RdmalabError(
            f"The control node needs pip to collect the daemons' packages, and neither {sys.executable} "
            "nor PATH has it. Install python3-pip."
        )
    return [on_path]


def problem_running(command: list[str]) -> str | None:
    """Return what went wrong, if anything did."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT_S, check=False
        )
    except subprocess.TimeoutExpired:
        return f"it did not finish in {TIMEOUT_S} s"
    if done.returncode == 0:
        return None
    return "\n".join(line[:200] for line in done.stderr.splitlines()[-3:]) or f"exit status {done.returncode}"
