"""Running the programs that build and drive the lab."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path


class LabError(Exception):
    """A failure that the command line reports without a traceback."""


def find_program(name: str) -> str:
    # An ordinary user's PATH lacks the folder of mkfs.ext4.
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if found is None:
        raise LabError(f"The lab needs {name}. Install the Debian packages in tests/packages.txt.")
    return found


def call(
    program: str | Path,
    *arguments: str | Path,
    stdin: bytes = b"",
    cwd: Path | None = None,
    environment: dict[str, str] | None = None,
) -> bytes:
    """Run a program on this machine and return its output."""
    command = [find_program(str(program)), *map(str, arguments)]
    done = subprocess.run(
        command,
        input=stdin,
        cwd=cwd,
        env={**os.environ, **(environment or {})},
        capture_output=True,
        check=False,
    )
    if done.returncode != 0:
        complaint = done.stderr.decode(errors="replace").strip()
        raise LabError(f"`{shlex.join(command)}` exited with {done.returncode}:\n{complaint}")
    return done.stdout


def cpio_archive(folder: Path) -> bytes:
    """A folder in the format of an initramfs. The kernel accepts several of these, end to end."""
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    return call("cpio", "--create", "--format=newc", "--owner=0:0", stdin=names.encode(), cwd=folder)
