"""How the engine is compiled."""

from __future__ import annotations

from pathlib import Path

SOURCE_DIR = Path(__file__).parent / "src"


def compile_command(compiler: str, output: str | Path, verbs: bool) -> list[str]:
    """Without `verbs`, the engine needs no verbs.h and carries only tcp."""
    flags = [
        "-std=gnu11",
        "-O2",
        "-Wall",
        "-Wextra",
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        "-D_GNU_SOURCE",
        f"-I{SOURCE_DIR}",
    ]
    # These would tie the library to the C library of the machine that built it.
    flags += ["-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=0"]
    sources = sorted(str(source) for source in SOURCE_DIR.rglob("*.c"))
    return [compiler, *flags, *(["-DRL_VERBS"] if verbs else []), "-o", str(output), *sources, "-lm"]
