"""The control node's stock of what hosts need, each part made once for each kind of host."""

from __future__ import annotations

import functools
import os
import shutil
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from ...module_utils._errors import DeploymentError
from ...module_utils._kind import Digests, HostKind, describe
from ...module_utils._program import ENGINE_FILE, Program
from ...module_utils._store import Store, cache_root
from .._rdmalab.deploy import bundle, compiler, wheels
from .._rdmalab.launch import program_digest


class NoEngineError(DeploymentError):
    """Neither the control node nor this host can compile the engine."""


class Supply:
    """`program`, `wheels` and `engine` return a folder of the control node's cache."""

    def __init__(
        self, wheels_dir: str | None, package_dir: Path = bundle.PACKAGE_DIR, version: str = ""
    ) -> None:
        self._store = Store(cache_root(os.environ) / "control")
        self._wheels_dir = Path(wheels_dir).absolute() if wheels_dir else None
        self._package_dir = package_dir
        self.digests = Digests(
            version or program_digest(), wheels.digest(self._wheels_dir), bundle.engine_digest(package_dir)
        )

    def own_program(self) -> Program:
        """The program for the control node. It runs in Ansible's Python, which has yaml and jinja2."""
        return Program(sys.executable, [str(self.program(self._own_kind)), str(self.wheels(self._own_kind))])

    def program(self, kind: HostKind) -> Path:
        return self._python_part("program", kind, functools.partial(bundle.copy_program, self._package_dir))

    def wheels(self, kind: HostKind) -> Path:
        def fetch(folder: Path) -> None:
            wheels.fetch(folder, kind.python, kind.machine, kind.glibc, self._wheels_dir)

        return self._python_part("wheels", kind, fetch)

    def engine(self, kind: HostKind, verbs: bool, compile_on_host: Callable[[bool], bytes]) -> Path:
        def build(folder: Path) -> None:
            try:
                library = self._compile_here(kind, verbs)
            except DeploymentError as here:
                try:
                    library = compile_on_host(verbs)
                except DeploymentError as there:
                    raise NoEngineError(
                        f"the engine cannot be compiled. On the control node, {here}. On this host, {there}. "
                        "One of the two is enough."
                    ) from None
            (folder / ENGINE_FILE).write_bytes(library)

        return self._store.make(self.digests.names(kind, verbs)["engine"], build)

    def parts(
        self, kind: HostKind, lacks: Collection[str], compile_on_host: Callable[[bool], bytes], last_try: bool
    ) -> tuple[list[Path], str | None]:
        """What a host lacks, and why its engine has only tcp although it has pyverbs."""
        parts = [
            make(kind) for name, make in (("program", self.program), ("wheels", self.wheels)) if name in lacks
        ]
        if "engine" not in lacks:
            return parts, None
        try:
            return [*parts, self.engine(kind, kind.pyverbs, compile_on_host)], None
        except NoEngineError as error:
            if not (kind.pyverbs and last_try):
                raise
            why = f"Only tcp will work on hosts of this kind ({kind.platform}): {error}"
            return [*parts, self.engine(kind, False, compile_on_host)], why

    def archive(self, part: Path) -> Path:
        def pack(folder: Path) -> None:
            shutil.make_archive(str(folder / "part"), "zip", part)

        return self._store.make(f"{part.name}-archive", pack) / "part.zip"

    @functools.cached_property
    def _own_kind(self) -> HostKind:
        return describe(sys.executable, os.environ)

    def _python_part(self, part: str, kind: HostKind, fill: Callable[[Path], None]) -> Path:
        def fill_and_compile(folder: Path) -> None:
            fill(folder)
            if kind.python == self._own_kind.python:
                bundle.byte_compile(folder)

        return self._store.make(self.digests.names(kind)[part], fill_and_compile)

    def _compile_here(self, kind: HostKind, verbs: bool) -> bytes:
        own = self._own_kind
        if own.machine != kind.machine or bool(own.glibc) != bool(kind.glibc):
            raise DeploymentError(f"the platform is {own.platform}, not {kind.platform}")
        library = Program(sys.executable, [str(self.program(own))]).compile_engine(verbs, os.environ)
        if kind.glibc and not compiler.loads_with(library, kind.glibc):
            raise DeploymentError(f"glibc {own.glibc} is too new for a host with {kind.glibc}")
        return library
