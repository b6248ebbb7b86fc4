"""Compile the engine for the machine that this runs on."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..engine.build import compile_command
from ..errors import RdmalabError

TIMEOUT_S = 600


def compile_engine(output: Path, verbs: bool, flags: Sequence[str] = ()) -> None:
    names = [os.environ["CC"]] if os.environ.get("CC") else ["cc", "gcc", "clang"]
    compiler = next(filter(None, map(shutil.which, names)), None)
    if compiler is None:
        raise RdmalabError(f"there is no C compiler (looked for {', '.join(names)}): install gcc")
    command = [*compile_command(compiler, output, verbs), *flags]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
    except subprocess.TimeoutExpired:
        raise RdmalabError(f"{compiler} did not finish in {TIMEOUT_S} s") from None
    if done.returncode == 0:
        return
    if re.search(r"fatal error: '?infiniband/verbs\.h", done.stderr):
        raise RdmalabError("infiniband/verbs.h is missing: install libibverbs-dev or rdma-core-devel")
    raise RdmalabError(f"{compiler} failed:\n{done.stderr[-2000:].strip()}")


def loads_with(library: bytes, glibc: str) -> bool:
    """Whether that version of glibc has every symbol version that the library asks for."""
    available = tuple(map(int, glibc.split(".")[:2]))
    needed = re.findall(rb"GLIBC_(\d+)\.(\d+)", library)
    return all((int(major), int(minor)) <= available for major, minor in needed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("flags", nargs="*", help="more options for the compiler, after --")
    parser.add_argument("--verbs", action="store_true", help="carry verbs as well as tcp")
    arguments = parser.parse_args()
    try:
        compile_engine(arguments.output, arguments.verbs, arguments.flags)
    except RdmalabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
