"""apt and dnf, held to one rule: an installed part of the verbs stack is never changed.

The verbs stack is libibverbs, its providers, its headers and the rest of rdma-core. A vendor ships it
under the distribution's package names, so a name does not tell whose it is. The rule therefore holds
for the distribution's stack too, and a missing part is added only at the version of the library.
"""

from __future__ import annotations

import abc
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from ._errors import DeploymentError

PYVERBS = "python3-pyverbs"
_STACK = re.compile(r"ibverbs|rdmacm|rdma-core|libibumad|libibmad|libibnetdisc|libmlx|mlnx|ofed|^doca")

Versions = Mapping[str, "str | None"]  # By package name. None: whichever the repositories prefer.


def in_stack(name: str) -> bool:
    return bool(_STACK.search(name))


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env={**os.environ, "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


class PackageManager(abc.ABC):
    library: ClassVar[str]
    providers: ClassVar[tuple[str, ...]]
    headers: ClassVar[tuple[str, ...]]
    tools: ClassVar[tuple[str, ...]]
    python_headers: ClassVar[str]

    @abc.abstractmethod
    def installed(self) -> dict[str, str]:
        """Each package's version."""

    @abc.abstractmethod
    def files(self, name: str) -> list[Path]: ...

    @abc.abstractmethod
    def refresh(self) -> None:
        """Update the package lists if the repositories answer. The old lists may still serve."""

    @abc.abstractmethod
    def obstacle(self, wanted: Versions, stack_version: str | None) -> str | None:
        """Why `wanted` cannot be installed within the rule, if it cannot. This changes nothing."""

    @abc.abstractmethod
    def _install_command(self, wanted: Versions) -> list[str]: ...

    def install(self, wanted: Versions) -> None:
        """Call this only for what has no obstacle."""
        done = run(*self._install_command(wanted), "-y")
        if done.returncode != 0:
            raise DeploymentError(
                f"Installing {', '.join(wanted)} failed: {_complaint(done)} This needs root and a package "
                "repository. At a site with no internet, give the host a local mirror."
            )


class Apt(PackageManager):
    library = "libibverbs1"
    providers = ("ibverbs-providers", "rdma-core")
    headers = ("libibverbs-dev", "librdmacm-dev")
    tools = ("iproute2", "libstdc++6", "gcc", "libc6-dev")
    python_headers = "libpython{}-dev"

    def installed(self) -> dict[str, str]:
        listing = run(
            "dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Version}\n"
        ).stdout
        rows = (line.split() for line in listing.splitlines())
        return {row[1]: row[2] for row in rows if row[0] not in ("not-installed", "config-files")}

    def files(self, name: str) -> list[Path]:
        native = run("dpkg", "--print-architecture").stdout.strip()
        return [
            Path(line) for line in run("dpkg-query", "--listfiles", f"{name}:{native}").stdout.splitlines()
        ]

    def refresh(self) -> None:
        run("apt-get", "update", "--quiet")

    def obstacle(self, wanted: Versions, stack_version: str | None) -> str | None:
        done = run(*self._install_command(wanted), "--simulate")
        return apt_trespass(done.stdout, stack_version) or (_complaint(done) if done.returncode else None)

    def _install_command(self, wanted: Versions) -> list[str]:
        options = ["--no-install-recommends", "--no-remove", "--option=DPkg::Lock::Timeout=120"]
        names = [f"{name}={version}" if version else name for name, version in wanted.items()]
        return ["apt-get", "install", "--quiet", *options, *names]


def apt_trespass(simulation: str, stack_version: str | None) -> str | None:
    """What breaks the rule in the output of `apt-get install --simulate`."""
    if removal := re.search(
        r"^The following packages will be REMOVED:\n((?: .*\n)+)", simulation, re.MULTILINE
    ):
        return f"apt would remove {', '.join(removal[1].split())}."
    for name, old, new in re.findall(r"^Inst (\S+) (?:\[(\S+)\] )?\((\S+)", simulation, re.MULTILINE):
        if in_stack(name) and old:
            return f"apt would replace {name} {old} with {new}."
        if in_stack(name) and stack_version not in (None, new):
            return f"apt would add {name} {new}, which is not the version of this host's libibverbs."
    return None


class Dnf(PackageManager):
    library = "libibverbs"
    providers = ("rdma-core",)
    headers = ("rdma-core-devel",)
    tools = ("iproute", "libstdc++", "gcc")
    python_headers = "python{}-devel"

    def installed(self) -> dict[str, str]:
        listing = run("rpm", "--query", "--all", "--queryformat=%{NAME} %{VERSION}-%{RELEASE}\n").stdout
        return dict(line.split() for line in listing.splitlines())

    def files(self, name: str) -> list[Path]:
        return [Path(line) for line in run("rpm", "--query", "--list", name).stdout.splitlines()]

    def refresh(self) -> None:
        """dnf renews its own lists when they are old."""

    def obstacle(self, wanted: Versions, stack_version: str | None) -> str | None:
        # The parts of rdma-core require each other's exact version, so dnf itself cannot mix them.
        done = run(*self._install_command(wanted), "--assumeno")
        if replaced := list(filter(in_stack, re.findall(r"^ +replacing +(\S+)", done.stdout, re.MULTILINE))):
            return f"dnf would replace {', '.join(replaced)}."
        solved = done.returncode == 0 or "Operation aborted" in done.stdout + done.stderr
        return None if solved else _complaint(done)

    def _install_command(self, wanted: Versions) -> list[str]:
        """Excluding an installed package hides its other versions."""
        stack = ",".join(sorted(filter(in_stack, self.installed())))
        guards = [f"--exclude={stack}"] if stack else []
        names = [f"{name}-{version}" if version else name for name, version in wanted.items()]
        return ["dnf", "install", "--setopt=install_weak_deps=False", *guards, *names]


def find_package_manager() -> PackageManager:
    if shutil.which("dpkg-query") and shutil.which("apt-get"):
        return Apt()
    if shutil.which("rpm") and shutil.which("dnf"):
        return Dnf()
    names = ", ".join([PYVERBS, *Apt.providers, *Apt.headers, *Apt.tools])
    raise DeploymentError(f"This host has neither apt nor dnf. Install the like of {names} yourself.")


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    unmet = re.findall(r"^ .* (?:Depends|Breaks|Conflicts): .*", done.stdout, re.MULTILINE)
    lines = [*unmet[:3], *(done.stderr or done.stdout).strip().splitlines()[-4:]]
    return " ".join(" ".join(lines).split())[:600].rstrip(".") + "."
