"""What tells one kind of host from another: hosts of a kind run the same files."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ._errors import DeploymentError

OLDEST_PYTHON = (3, 9)
SYSTEM_BIN = Path("/usr/bin")
TIMEOUT_S = 60

# Any Python must be able to parse this, so that an old one is reported as old.
_DESCRIBE = """
import os, sys
python = "%d.%d" % sys.version_info[:2]
try:
    glibc = os.confstr("CS_GNU_LIBC_VERSION").split()[1]
except (AttributeError, OSError, ValueError):
    glibc = ""
pyverbs = any(os.path.isdir(os.path.join(folder, "pyverbs")) for folder in sys.path if folder)
print('["%s", "%s", "%s", %d]' % (python, os.uname()[4], glibc, pyverbs))
"""


@dataclass(frozen=True)
class HostKind:
    python: str
    machine: str
    glibc: str | None
    pyverbs: bool

    @property
    def platform(self) -> str:
        return f"{self.machine}-{'glibc' + self.glibc if self.glibc else 'musl'}"


@dataclass(frozen=True)
class Digests:
    """The content of each part of a deployment."""

    program: str
    wheels: str
    engine: str

    def names(self, kind: HostKind, verbs: bool = False) -> dict[str, str]:
        """Each part's folder in a cache."""
        return {
            "program": f"program-{self.program}-py{kind.python}",
            "wheels": f"wheels-{self.wheels}-py{kind.python}-{kind.platform}",
            "engine": f"engine-{self.engine}-{kind.platform}-{'verbs' if verbs else 'tcp'}",
        }


def describe(python: str, environment: Mapping[str, str]) -> HostKind:
    try:
        done = subprocess.run(
            [python, "-c", _DESCRIBE], env=environment, capture_output=True, timeout=TIMEOUT_S, check=True
        )
        version, machine, glibc, pyverbs = json.loads(done.stdout.splitlines()[-1])
    except subprocess.CalledProcessError as error:
        raise DeploymentError(f"{python} does not run: {error.stderr.decode()[-300:].strip()}") from None
    except OSError as error:
        raise DeploymentError(f"{python} does not run: {error.strerror}") from None
    except (subprocess.TimeoutExpired, ValueError, IndexError):
        raise DeploymentError(f"{python} does not answer as Python does") from None
    if tuple(map(int, version.split("."))) < OLDEST_PYTHON:
        raise DeploymentError(f"{python} is Python {version}")
    return HostKind(version, machine, glibc or None, bool(pyverbs))


def choose_python(wanted: str | None, environment: Mapping[str, str]) -> tuple[str, HostKind]:
    """Return the user's choice, else a Python that imports pyverbs, else one that has it, else Ansible's own.

    A pyverbs that does not import is better than none, because the follower can then say what is wrong.
    """
    candidates = [wanted] if wanted else list(_candidates(environment))
    usable, problems = {}, []
    for python in candidates:
        try:
            usable[python] = describe(python, environment)
        except DeploymentError as error:
            problems.append(str(error))
            continue
        if usable[python].pyverbs and (len(candidates) == 1 or not pyverbs_import_error(python, environment)):
            return python, usable[python]
    if not usable:
        raise DeploymentError(
            f"{'; '.join(problems)}. A follower needs Python 3.9 or newer: name one in rdmalab_python."
        )
    python = max(usable, key=lambda each: (usable[each].pyverbs, each == sys.executable))
    return python, usable[python]


def pyverbs_import_error(python: str, environment: Mapping[str, str]) -> str | None:
    """These two modules import all the others that a follower uses."""
    try:
        done = subprocess.run(
            [python, "-c", "import pyverbs.addr, pyverbs.device"],
            env=environment,
            cwd="/",
            capture_output=True,
            timeout=TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"the import did not finish in {TIMEOUT_S} s"
    last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (last_line or f"Python ended with status {done.returncode}") if done.returncode else None


def _candidates(environment: Mapping[str, str]) -> Iterator[str]:
    # Distributions install pyverbs for their own Python, which is often not the first on PATH.
    names = sorted(SYSTEM_BIN.glob("python3*"))
    system = [str(python) for python in names if re.fullmatch(r"python3(\.\d+)?", python.name)]
    distinct = {Path(python).resolve(): python for python in reversed(system) if Path(python).exists()}
    on_path = shutil.which("python3", path=environment.get("PATH")) or sys.executable
    yield from dict.fromkeys([*sorted(distinct.values()), sys.executable, on_path])
