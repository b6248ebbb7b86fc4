"""The program's own files, as they go to hosts."""

from __future__ import annotations

import compileall
import hashlib
import py_compile
import shutil
from pathlib import Path

PACKAGE_DIR = Path(__file__).resolve().parent.parent


def copy_program(package_dir: Path, folder: Path) -> None:
    """Make `python -m _rdmalab` work with `folder` on the path."""
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(package_dir, folder / package_dir.name, ignore=skipped, copy_function=shutil.copyfile)
    # An installed collection may be read-only, and the copy must be removable.
    for path in folder.rglob("*"):
        if path.is_dir():
            path.chmod(0o700)


def byte_compile(folder: Path) -> None:
    """Spare hosts that run this version of Python the work of a first import."""
    # Archives change time stamps, and a folder that is named by its content never goes stale.
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(folder, quiet=2, stripdir=str(folder), invalidation_mode=unchecked)


def engine_digest(package_dir: Path) -> str:
    """Name the engine by its sources and its compiler options."""
    engine = package_dir / "engine"
    digest = hashlib.sha256()
    for path in [engine / "build.py", *sorted(engine.glob("src/**/*.[ch]"))]:
        digest.update(f"{path.relative_to(engine)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:16]
