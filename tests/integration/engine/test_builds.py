"""The engine builds everywhere that it must, and its tcp parser withstands a fuzzer."""

import shutil
import subprocess
from pathlib import Path

import pytest
from _rdmalab.engine.build import SOURCE_DIR, compile_command
from support.engine import NATIVE_DIR, SANITIZERS, engine_path

ELF_AARCH64 = 183


@pytest.mark.parametrize("verbs", [True, False])
def test_it_builds_for_aarch64(tmp_path, verbs):
    # verbs.h and the headers that it includes are the same on every architecture.
    (tmp_path / "infiniband").symlink_to("/usr/include/infiniband")
    command = compile_command("aarch64-linux-gnu-gcc", tmp_path / "engine.so", verbs)
    subprocess.run([*command, "-Werror", f"-I{tmp_path}"], check=True)
    assert (tmp_path / "engine.so").read_bytes()[18] == ELF_AARCH64


def test_it_needs_neither_libibverbs_nor_a_recent_c_library():
    symbols = subprocess.check_output(["objdump", "-T", engine_path()], text=True)
    assert "ibv_" not in symbols
    versions = {word.strip("()") for word in symbols.split() if "GLIBC_" in word}
    assert max(int(version.split(".")[1]) for version in versions) <= 17


def fuzz(folder, sources, connections):
    files = [NATIVE_DIR / "fuzz_tcp.c", *sources.glob("tcp/*.c")]
    flags = ["-O1", "-Wall", "-Werror", "-D_GNU_SOURCE", *SANITIZERS, f"-I{sources}"]
    subprocess.run(["gcc", *flags, "-o", folder / "fuzz", *files], check=True)
    return subprocess.run(
        [folder / "fuzz", "1", str(connections)], capture_output=True, text=True, check=False
    )


def test_no_frame_reaches_outside_the_buffers(tmp_path):
    done = fuzz(tmp_path, SOURCE_DIR, 20_000)
    assert done.returncode == 0, done.stderr
    accepted, refused = map(int, done.stdout.split())
    assert min(accepted, refused) > 10_000


def test_the_fuzzer_notices_a_missing_bounds_check(tmp_path):
    sources = Path(shutil.copytree(SOURCE_DIR, tmp_path / "src"))
    parser, check = sources / "tcp/input.c", "frame->length <= buffer->length"
    assert check in parser.read_text()
    parser.write_text(parser.read_text().replace(check, check + " + 1"))
    assert "heap-buffer-overflow" in fuzz(tmp_path, sources, 20_000).stderr
