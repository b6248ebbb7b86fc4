"""A cache of folders that are named by their content.

A folder appears by a rename, whole or not at all, so hosts may share a home directory.
"""

from __future__ import annotations

import contextlib
import fcntl
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO

from ._errors import DeploymentError

_IN_USE = ".in-use"


def cache_root(environment: Mapping[str, str]) -> Path:
    usual = Path(environment.get("XDG_CACHE_HOME") or "~/.cache") / "rdmalab"
    return Path(environment.get("RDMALAB_CACHE_DIR") or usual).expanduser().absolute()


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("a") as lock:
        _flock(lock, fcntl.LOCK_EX)
        yield


def mark_in_use(folder: Path) -> IO[bytes]:
    """Keep one of a store's folders from removal for as long as any process has the returned file open."""
    marker = (folder / _IN_USE).open("rb")
    _flock(marker, fcntl.LOCK_SH)
    return marker


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def has(self, name: str) -> bool:
        return (self.root / name / _IN_USE).exists()

    def make(self, name: str, fill: Callable[[Path], None]) -> Path:
        """Return the folder of that name. If there is none, one caller fills it while the others wait."""
        try:
            if not self.has(name):
                self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
                with locked(self.root / f".{name}.lock"):
                    if not self.has(name):
                        self._add(name, fill)
        except OSError as error:
            raise DeploymentError(
                f"cannot write to the cache {self.root}: {error}. Make room there, or name another folder "
                "in the environment variable RDMALAB_CACHE_DIR (for a host, through rdmalab_environment)."
            ) from None
        return self.root / name

    def unused(self) -> list[str]:
        names = []
        for path in self.root.glob(f"[!.]*/{_IN_USE}"):
            with contextlib.suppress(FileNotFoundError), path.open("ab") as marker:
                if _flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    names.append(path.parent.name)
        return names

    def remove(self, names: list[str]) -> None:
        for name in names:
            with self._scratch() as scratch, contextlib.suppress(FileNotFoundError):
                (self.root / name).rename(scratch / name)
            (self.root / f".{name}.lock").unlink(missing_ok=True)

    def _add(self, name: str, fill: Callable[[Path], None]) -> None:
        with self._scratch() as scratch:
            folder = scratch / name
            folder.mkdir()
            fill(folder)
            (folder / _IN_USE).touch()
            try:
                folder.rename(self.root / name)
            except OSError:
                if not self.has(name):
                    raise

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=self.root))
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _flock(file: IO[str] | IO[bytes], operation: int) -> bool:
    """Return False if another process has the lock. Some cluster file systems have no locks at all."""
    try:
        fcntl.flock(file, operation)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
