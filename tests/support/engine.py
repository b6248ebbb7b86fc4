"""The C libraries that tests load, built once for each version of their sources."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

from _rdmalab.engine.build import SOURCE_DIR, compile_command

NATIVE_DIR = Path(__file__).parents[1] / "native"


def build(name, command, sources):
    """`command` maps an output path to the compiler's arguments."""
    digest = hashlib.sha256(repr(command("")).encode())
    for source in sorted(sources):
        digest.update(source.read_bytes())
    folder = Path(tempfile.gettempdir(), f"rdmalab-tests-{os.getuid()}", digest.hexdigest()[:16])
    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = folder / f"{name}.{os.getpid()}"
        subprocess.run([*command(partial), "-Werror"], check=True)
        partial.rename(folder / name)
    return folder / name


def engine_path(verbs=True, flags=()):
    sources = SOURCE_DIR.rglob("*.[ch]")
    return build("engine.so", lambda out: [*compile_command("gcc", out, verbs), *flags], sources)


def preload_path(name):
    source = NATIVE_DIR / f"{name}.c"
    return build(
        f"{name}.so", lambda out: ["gcc", "-O2", "-Wall", "-shared", "-fPIC", "-o", out, source], [source]
    )


def refnic_path():
    return preload_path("refnic")


SANITIZERS = ("-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def sanitized_environment(*preloads):
    """For a follower whose engine runs under the address and undefined-behaviour sanitizers."""
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    # The runtime must find C++'s exception functions when it loads, or gRPC's first throw aborts.
    libraries = [runtime, "libstdc++.so.6", *map(str, preloads)]
    return {
        "RDMALAB_ENGINE": str(engine_path(flags=SANITIZERS)),
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit.
    }
