"""Compile pyverbs against the libibverbs that a host has.

rdma-core's own build links pyverbs to one private function of libibverbs, and the library renames its
private interface every few releases. That is why a packaged pyverbs does not load over another release.
This build supplies that function itself, from the public interface, and needs only the installed headers.

pyverbs names constants and fields that older headers lack. Over an older libibverbs it is compiled with the public
headers of its own release instead, as any newer program that runs there was: verbs structures only grow at their ends.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ._errors import DeploymentError

RELEASE = "57.0"  # Later releases do not compile against the headers of 57 and 58.
SOURCE_FILE = f"pyverbs-{RELEASE}.tar.gz"
CYTHON_RELEASE = "3.0.12"  # The last series that this pyverbs was written for.
CYTHON_FILE = f"Cython-{CYTHON_RELEASE}-py2.py3-none-any.whl"
MARKER = "built-by-rdmalab"

_SOURCE_FOLDER = PurePosixPath(f"pyverbs-{RELEASE}/rdma-core/pyverbs")
_NEEDS_PRIVATE_HEADERS = "dma_util"  # Only the providers' own bindings import it.
_OLDEST_RELEASE = 32  # The first with ibv_query_gid_ex.
# Each public header's place in the source, and the folder that it is installed in.
_PUBLIC_HEADERS = {
    **{f"libibverbs/{name}.h": "infiniband" for name in ("verbs", "verbs_api", "sa", "tm_types")},
    **{f"librdmacm/{name}.h": "rdma" for name in ("rdma_cma", "rdma_verbs")},
    "kernel-headers/rdma/ib_user_ioctl_verbs.h": "infiniband",
    "kernel-headers/rdma/ib_user_verbs.h": "rdma",
}
# These came in releases 34 to 36. Without this, a module that wraps one would not load over an older library.
_LATER_FUNCTIONS = b"""
#pragma weak ibv_reg_dmabuf_mr
#pragma weak ibv_import_dm
#pragma weak ibv_unimport_dm
#pragma weak ibv_is_fork_initialized
#pragma weak ibv_query_qp_data_in_order
"""
_DRIVER_HEADER = """
#pragma once
#include <errno.h>
#include <infiniband/verbs.h>

/* Older headers lack this structure, and no function that pyverbs calls here takes it. */
#define ibv_fd_arr own_fd_arr
struct own_fd_arr { int *arr; uint32_t count; };

enum ibv_gid_type_sysfs { IBV_GID_TYPE_SYSFS_IB_ROCE_V1, IBV_GID_TYPE_SYSFS_ROCE_V2 };

static inline int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned index,
                                     enum ibv_gid_type_sysfs *type) {
    struct ibv_gid_entry entry;
    int error = ibv_query_gid_ex(context, port, index, &entry, 0);
    int is_v2 = !error && entry.gid_type == IBV_GID_TYPE_ROCE_V2;
    *type = is_v2 ? IBV_GID_TYPE_SYSFS_ROCE_V2 : IBV_GID_TYPE_SYSFS_IB_ROCE_V1;
    return error && error != ENODATA ? -1 : 0;
}
"""


@dataclass(frozen=True)
class BuildTarget:
    """The interpreter that pyverbs is for."""

    python: str
    version: str
    include_dir: Path
    site_dir: Path  # Searched before the distribution's packages.
    suffix: str

    @property
    def folder(self) -> Path:
        return self.site_dir / "pyverbs"


def build(
    sources: Path, target: BuildTarget, library: Path, release: int | None, environment: Mapping[str, str]
) -> None:
    """Make `target.folder` from SOURCE_FILE and CYTHON_FILE, which are in `sources`. `release` is the library's."""
    if release and release < _OLDEST_RELEASE:
        raise DeploymentError(f"building one needs rdma-core {_OLDEST_RELEASE} or later.")
    with tempfile.TemporaryDirectory(prefix="rdmalab-pyverbs-") as name:
        scratch = Path(name)
        _unpack(sources, scratch, own_headers=release is not None and release < float(RELEASE))
        cython = [target.python, "cython/cython.py", "-3"]
        # pyverbs is not on the data path, and optimising it would only lengthen the build.
        gcc = ["gcc", "-shared", "-fPIC", "-O0", "-w", "-Werror=implicit-function-declaration", "-s"]
        includes = [f"-I{path}" for path in ("include", target.include_dir, library.parents[1] / "include")]
        libraries = [f"-L{library.parent}", "-Wl,--as-needed", "-l:libibverbs.so.1", "-l:librdmacm.so.1"]

        def compile_module(source: Path) -> None:
            stub = ["pyverbs/dmabuf_alloc_stub.c"] if source.stem == "dmabuf" else []
            output = f"pyverbs/{source.stem}{target.suffix}"
            _run([*cython, str(source)], scratch, environment)
            files = [str(source.with_suffix(".c")), *stub]
            _run([*gcc, *includes, *files, "-o", output, *libraries], scratch, environment)

        modules = [path for path in scratch.glob("pyverbs/*.pyx") if path.stem != _NEEDS_PRIVATE_HEADERS]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(compile_module, sorted(modules, key=lambda path: -path.stat().st_size)))
        _install([*scratch.glob("pyverbs/*.py"), *scratch.glob("pyverbs/*.so")], target.folder)


def _unpack(sources: Path, scratch: Path, *, own_headers: bool) -> None:
    with zipfile.ZipFile(sources / CYTHON_FILE) as wheel:
        wheel.extractall(scratch / "cython")
    for folder in ("pyverbs", "include/infiniband", "include/rdma"):
        (scratch / folder).mkdir(parents=True)
    headers = {
        _SOURCE_FOLDER.parent / name: folder for name, folder in _PUBLIC_HEADERS.items() if own_headers
    }
    with tarfile.open(sources / SOURCE_FILE) as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            if path.parent == _SOURCE_FOLDER and (content := archive.extractfile(member)):
                (scratch / "pyverbs" / path.name).write_bytes(content.read())
            elif path in headers and (content := archive.extractfile(member)):
                weak = _LATER_FUNCTIONS if path.name == "verbs.h" else b""
                (scratch / "include" / headers[path] / path.name).write_bytes(content.read() + weak)
    (scratch / "include/infiniband/driver.h").write_text(_DRIVER_HEADER)


def _run(command: list[str], scratch: Path, environment: Mapping[str, str]) -> None:
    done = subprocess.run(
        command, cwd=scratch, env=environment, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode != 0:
        lines = done.stderr.strip().splitlines()
        errors = [line for line in lines if "error:" in line or "ld:" in line][:3] or lines[-3:]
        raise DeploymentError(f"pyverbs {RELEASE} does not compile here: {' '.join(errors)[:600]}.")


def _install(files: list[Path], folder: Path) -> None:
    """The folder appears whole, and every user can read it whatever root's umask."""
    staging = folder.with_name(".pyverbs-partial")
    umask = os.umask(0o022)
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, staging / file.name)
        (staging / MARKER).write_text(
            f"rdmalab.bench built this from rdma-core {RELEASE}. It can be deleted.\n"
        )
    finally:
        os.umask(umask)
    if (folder / MARKER).exists():
        shutil.rmtree(folder)
    staging.rename(folder)
