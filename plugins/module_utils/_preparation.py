"""Bring a host to a pyverbs that imports, by the least that will do it.

In order, it tries the pyverbs that is there, the package of the same version as libibverbs, any other
package that can load over that library, and a build from source. Only an import counts as success.
"""

from __future__ import annotations

import functools
from pathlib import Path

from ._errors import DeploymentError
from ._package_managers import PYVERBS, PackageManager, Versions
from ._pyverbs_build import MARKER, RELEASE
from ._verbs_host import VerbsHost, VerbsLibrary

# From release 34 up to this one, libibverbs kept its private interface, so any pyverbs of those years loads.
LAST_INTERCHANGEABLE_RELEASE = 56
_UNPACKAGED = "unpackaged"  # As a stack's version, it matches that of no package.
_ADVICE = (
    "Its libibverbs was left as it is. If that is a vendor's, such as DOCA-OFED or MLNX_OFED, "
    f"install the vendor's {PYVERBS}, or enable the vendor's repository and run prepare_hosts again. "
    "If it is the distribution's, upgrade libibverbs first."
)


class Preparation:
    def __init__(self, host: VerbsHost, packages: PackageManager, check_mode: bool) -> None:
        self._host = host
        self._packages = packages
        self._check_mode = check_mode
        self.changes: list[str] = []
        self.warnings: list[str] = []
        self.needs_sources = False

    def run(self, sources: Path | None) -> None:
        """If pyverbs must be built and there are no `sources`, it sets `needs_sources` and stops."""
        packages = self._packages
        if self._host.library() is None:
            self._require(dict.fromkeys([packages.library]))
            if self._check_mode:
                self._record(
                    dict.fromkeys([*packages.providers, *packages.headers, *packages.tools, PYVERBS])
                )
                return
        library = self._host.library()
        if library is None:
            raise DeploymentError(
                f"{packages.library} is installed, but libibverbs.so.1 does not load. Run `ldconfig`, "
                "or install that package again."
            )
        version = self._stack_version(library)
        self._require(dict.fromkeys(packages.tools), version)
        gaps = self._complete_stack(version)
        if self._host.import_error() and not self._install_pyverbs(library, version):
            python, error = self._host.python(), self._host.import_error()
            try:
                self._build(library, version, gaps, sources)
            except DeploymentError as problem:
                raise DeploymentError(
                    f"{python} cannot import pyverbs over {library}: {error}. No repository offers a "
                    f"{PYVERBS} that loads, and {problem} {_ADVICE}"
                ) from None
        self.warnings += [
            f"{name} {version}, which goes with this host's libibverbs, cannot be installed: {obstacle}"
            for name, obstacle in gaps.items()
        ]

    def _stack_version(self, library: VerbsLibrary) -> str:
        name = self._packages.library
        owned = any(file.resolve() == library.path for file in self._packages.files(name))
        return self._packages.installed()[name] if owned else _UNPACKAGED

    def _complete_stack(self, version: str) -> dict[str, str]:
        """Return each part that could not be added, and why. A host that compiles nothing needs no headers."""
        names = () if version == _UNPACKAGED else (*self._packages.providers, *self._packages.headers)
        obstacles = {name: self._install(self._missing({name: version}), version) for name in names}
        return {name: obstacle for name, obstacle in obstacles.items() if obstacle}

    def _install_pyverbs(self, library: VerbsLibrary, version: str) -> bool:
        choices: list[str | None] = [] if version == _UNPACKAGED else [version]
        present = self._packages.installed().get(PYVERBS)
        if present is None and (library.release or 0) <= LAST_INTERCHANGEABLE_RELEASE:
            choices.append(None)
        for choice in choices:
            if present is not None and choice == present:
                return False
            if self._install({PYVERBS: choice}, version) is None:
                return self._check_mode or self._host.import_error() is None
        return False

    def _build(self, library: VerbsLibrary, version: str, gaps: dict[str, str], sources: Path | None) -> None:
        for name in self._packages.headers:
            if name in gaps and not self._check_mode:
                raise DeploymentError(
                    f"building one needs {name} {version}, which cannot be installed: {gaps[name]}"
                )
        target = self._host.build_target()
        if target.folder.exists() and not (target.folder / MARKER).exists():
            raise DeploymentError(f"a new build would overwrite {target.folder}. Remove that pyverbs first.")
        if not (target.include_dir / "Python.h").exists():
            headers = self._packages.python_headers.format(target.version)
            if obstacle := self._install({headers: None}, version):
                raise DeploymentError(f"building one needs {headers}, which cannot be installed: {obstacle}")
        if not self._check_mode:
            if sources is None:
                self.needs_sources = True
                return
            self._host.build(sources, target, library)
        self.changes.append(f"build pyverbs {RELEASE} for {library} in {target.folder}")
        if not self._check_mode and (error := self._host.import_error()):
            raise DeploymentError(f"the one built in {target.folder} does not import either: {error}.")

    def _require(self, wanted: Versions, stack_version: str | None = None) -> None:
        missing = self._missing(wanted)
        if obstacle := self._install(missing, stack_version):
            problem = (
                f"{', '.join(missing)} cannot be installed: {obstacle} Check the host's package repositories. "
                "At a site with no internet, give it a local mirror."
            )
            if not self._check_mode:
                raise DeploymentError(problem)
            self._record(missing)
            self.warnings.append(f"By package lists that check mode does not refresh, {problem}")

    def _missing(self, wanted: Versions) -> Versions:
        installed = self._packages.installed()
        return {name: version for name, version in wanted.items() if name not in installed}

    def _install(self, wanted: Versions, stack_version: str | None) -> str | None:
        """Return the obstacle, if there is one."""
        if not wanted:
            return None
        obstacle = self._refreshed_packages.obstacle(wanted, stack_version)
        if obstacle is None:
            if not self._check_mode:
                self._packages.install(wanted)
            self._record(wanted)
        return obstacle

    @functools.cached_property
    def _refreshed_packages(self) -> PackageManager:
        if not self._check_mode:
            self._packages.refresh()
        return self._packages

    def _record(self, wanted: Versions) -> None:
        self.changes += [f"install {name} {version or ''}".strip() for name, version in wanted.items()]
