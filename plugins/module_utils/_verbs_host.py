"""What a follower would find on this host: its libibverbs, its Python, and whether pyverbs imports."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import _pyverbs_build
from ._kind import TIMEOUT_S, choose_python, pyverbs_import_error
from ._pyverbs_build import BuildTarget

_FIND_LIBRARY = """
import ctypes
ctypes.CDLL("libibverbs.so.1")
print(next(line.split(None, 5)[5] for line in open("/proc/self/maps") if "/libibverbs.so" in line), end="")
"""
_DESCRIBE_TARGET = """
import json, site, sysconfig
suffix = sysconfig.get_config_var("EXT_SUFFIX")
print(json.dumps([sysconfig.get_config_var("INCLUDEPY"), site.getsitepackages()[0], suffix]))
"""


@dataclass(frozen=True)
class VerbsLibrary:
    """The libibverbs that a follower loads."""

    path: Path

    @property
    def release(self) -> int | None:
        """Of rdma-core, as in libibverbs.so.1.14.58.0. A vendor's package version does not begin with it."""
        match = re.fullmatch(r"libibverbs\.so\.1\.\d+\.(\d+)\..*", self.path.name)
        return int(match[1]) if match else None

    def __str__(self) -> str:
        return f"libibverbs {self.release} ({self.path})" if self.release else str(self.path)


class VerbsHost:
    """Each answer is found afresh, since installing a package changes it."""

    def __init__(self, python: str | None, environment: Mapping[str, str]) -> None:
        self._wanted = python
        self._environment = environment

    def python(self) -> str:
        return choose_python(self._wanted, self._environment)[0]

    def import_error(self) -> str | None:
        return pyverbs_import_error(self.python(), self._environment)

    def library(self) -> VerbsLibrary | None:
        path = self._ask(self.python(), _FIND_LIBRARY)
        return VerbsLibrary(Path(path)) if path else None

    def build_target(self) -> BuildTarget:
        python, kind = choose_python(self._wanted, self._environment)
        include_dir, site_dir, suffix = json.loads(self._ask(python, _DESCRIBE_TARGET))
        return BuildTarget(python, kind.python, Path(include_dir), Path(site_dir), suffix)

    def build(self, sources: Path, target: BuildTarget, library: VerbsLibrary) -> None:
        _pyverbs_build.build(sources, target, library.path, library.release, self._environment)

    def _ask(self, python: str, script: str) -> str:
        done = subprocess.run(
            [python, "-c", script],
            env=self._environment,
            cwd="/",
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
            check=False,
        )
        return "".join(done.stdout.splitlines()[-1:]) if done.returncode == 0 else ""
