"""The installed node check: a script in PREFIX/bin, and everything that it needs in PREFIX/lib."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ._program import Program

NAME = "rdmalab-node-check"
# The working directory may hold anything, and Python's own status for an exception would read as a bad host.
_START = """import sys
sys.path.pop(0)
try:
    from _rdmalab.node.command import main
    status = main(sys.argv.pop(1))
except Exception as error:
    print("%s failed: %r" % ({name!r}, error))
    status = 2
sys.exit(status)"""


class Installation:
    """Hosts may share the prefix. Then they write the same script, and each its own accepted state."""

    def __init__(self, prefix: str, host: str) -> None:
        root = Path(prefix).expanduser().absolute()
        self.script = root / "bin" / NAME
        self.library = root / "lib" / NAME
        self._accepted = self.library / "accepted" / f"{host}.json"

    def outdated(self, program: Program, environment: Mapping[str, str], accepted: str) -> dict[Path, str]:
        """The files that are not as they should be, with their right text."""
        variables = [f"{name}={value}" for name, value in program.environment(environment).items()]
        command = [
            "env",
            *variables,
            program.python,
            "-c",
            _START.format(name=NAME),
            str(self._accepted.parent),
        ]
        script = f'#!/bin/sh\n# Installed by the playbook rdmalab.bench.node_check.\nexec {shlex.join(command)} "$@"\n'
        files = {self._accepted: accepted, self.script: script}
        return {path: text for path, text in files.items() if not path.is_file() or path.read_text() != text}

    def write(self, program: Program, files: Mapping[Path, str]) -> None:
        """Each file is replaced whole, since a check may be running."""
        for folder in map(Path, program.folders):
            for path in (folder, *folder.rglob("*")):  # They were unpacked for their owner alone.
                path.chmod(0o755 if path.is_dir() else 0o644)
        self.library.chmod(0o755)
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
            with os.fdopen(descriptor, "w") as stream:
                os.fchmod(descriptor, 0o755 if path == self.script else 0o644)
                stream.write(text)
            Path(partial).replace(path)
        # A part is named by its kind, its content and then its platform. Other platforms' hosts may share this folder.
        current = tuple("-".join(Path(folder).name.split("-")[:2]) for folder in program.folders)
        for part in self.library.glob("[!.]*-*"):
            if not part.name.startswith(current):
                shutil.rmtree(part, ignore_errors=True)

    def exists(self) -> bool:
        return self._accepted.exists()

    def remove(self) -> None:
        """The last of the hosts that share it takes the program with it."""
        self._accepted.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._accepted.parent.rmdir()
            self.script.unlink(missing_ok=True)
            shutil.rmtree(self.library)
