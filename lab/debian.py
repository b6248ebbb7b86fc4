"""Fetching and unpacking Debian packages, without root and without touching this machine's apt state."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from .commands import LabError, call

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def find_mirror(label: str) -> str:
    """The address from which this machine's apt gets the Debian archive with that label."""
    found = call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Label: {label}")
    if not found.strip():
        raise LabError(
            f"This machine's apt knows no '{label}' archive, and the lab's image is built from it. "
            "Use a Debian machine that has it in its sources, and run `apt-get update`."
        )
    return found.decode().split()[0]


def sources_list(suite: str) -> str:
    archives = [(find_mirror("Debian"), suite)]
    if suite != "sid":
        archives.append((find_mirror("Debian-Security"), f"{suite}-security"))
    return "".join(f"deb [signed-by={KEYRING}] {mirror} {name} main\n" for mirror, name in archives)


class Archive:
    """One Debian suite, as apt sees it on a system with nothing installed."""

    def __init__(self, suite: str, folder: Path) -> None:
        self._folder = folder
        for name in ("lists/partial", "archives/partial", "empty"):
            (folder / name).mkdir(parents=True)
        (folder / "sources.list").write_text(sources_list(suite))
        (folder / "status").touch()
        (folder / "apt.conf").write_text(
            f"""
            // The machine's proxy settings apply, but its hooks would act on the machine.
            #clear APT::Update::Pre-Invoke;
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
            #clear APT::Architectures;
            Dir::Etc {{ SourceList "{folder}/sources.list"; SourceParts "{folder}/empty"; }};
            Dir::Etc {{ Preferences "{folder}/none"; PreferencesParts "{folder}/empty"; }};
            Dir::State "{folder}";
            Dir::State::status "{folder}/status";
            Dir::Cache "{folder}";
            Dir::Cache::pkgcache "pkgcache.bin";
            APT {{ Architecture "amd64"; Default-Release ""; Install-Recommends "false"; }};
            Acquire {{ Languages "none"; Retries "3"; }};
            """
        )
        self._apt("apt-get", "update", "--error-on=any")

    def download_with_dependencies(self, packages: Sequence[str]) -> list[Path]:
        self._apt("apt-get", "install", "--download-only", "--yes", *packages)
        return sorted((self._folder / "archives").glob("*.deb"))

    def download(self, package: str) -> Path:
        self._apt("apt-get", "download", package)
        return next(self._folder.glob(f"{package}_*.deb"))

    def package_behind(self, metapackage: str) -> str:
        return str(re.findall(r"Depends: (\S+)", self._apt("apt-cache", "depends", metapackage))[0])

    def _apt(self, program: str, *arguments: str) -> str:
        settings = self._folder / "apt.conf"
        return call(
            program, "-c", settings, *arguments, cwd=self._folder, environment={"LC_ALL": "C"}
        ).decode()


def unpack(package: Path, root: Path, *tar_arguments: str) -> None:
    """Put a package's files under root. Its scripts, which are slow and need root, do not run."""
    content = call("dpkg-deb", "--fsys-tarfile", package)
    call(
        "tar",
        "-x",
        "--keep-directory-symlink",
        "--preserve-permissions",
        *tar_arguments,
        stdin=content,
        cwd=root,
    )
