"""The one place that imports pyverbs, and that knows how its versions differ."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..errors import RdmalabError

_MODULES = ("addr", "base", "cq", "device", "mr", "pd", "qp", "srq")
# Where a C structure holds a value that pyverbs also tells us, on the 64-bit hosts that we support.
_QP_NUM_OFFSET, _CQE_OFFSET, _PD_HANDLE_OFFSET = 52, 28, 8
# struct ibv_srq and struct ibv_ah have nothing of the kind, but both begin with the device's context.
_CONTEXT_OFFSET = 0
# What the dynamic loader says when a library is of another release than its user was linked to.
_MISMATCH = re.compile(
    r"(?P<library>/.*/lib(?:ibverbs|rdmacm)\.so[\d.]*): "
    r"version `(?P<interface>\w[\w.]*)' not found \(required by (?P<user>.+)\)"
)
_PACKAGED = Path("/usr")


@functools.cache
def load() -> Any:
    """pyverbs' modules, as attributes. Its constants are in `enums`."""
    try:
        modules = {name: importlib.import_module(f"pyverbs.{name}") for name in _MODULES}
        return SimpleNamespace(enums=_enums(), **modules)
    except ImportError as error:
        raise RdmalabError(f"{sys.executable} cannot import pyverbs{_diagnosis(error)}") from None


def _diagnosis(error: ImportError) -> str:
    """The cause and the fix, as the rest of a sentence."""
    if isinstance(error, ModuleNotFoundError) and error.name == "pyverbs":
        return (
            ", because it is not installed. Run the playbook rdmalab.bench.prepare_hosts, which installs one "
            "that suits this host's libibverbs, or set rdmalab_python to an interpreter that has it."
        )
    mismatch = _MISMATCH.match(str(error))
    if mismatch is None:
        return f" ({error}). Run the playbook rdmalab.bench.prepare_hosts, which installs one that loads."
    library, interface, user = (
        Path(mismatch["library"]).resolve(),
        mismatch["interface"],
        Path(mismatch["user"]),
    )
    name = library.name.partition(".")[0]
    release = re.fullmatch(r"\w+\.so\.\d+\.\d+\.(.+)", library.name)
    found = f"{name} {release[1]} ({library})" if release else str(library)
    if user.parent.name != "pyverbs":
        return (
            f", because {user} needs {interface}, which this host's {found} lacks. The two come from "
            "different releases of rdma-core. Install both from the same vendor and release."
        )
    return (
        f", because pyverbs {_version(user, interface)} was built for another {name} than this host's {found}, "
        f"which lacks {interface}. This is usual with a vendor's stack, such as DOCA-OFED. Keep that stack, and "
        "run the playbook rdmalab.bench.prepare_hosts, which installs or builds a pyverbs that matches it."
    )


def _version(file: Path, interface: str) -> str:
    """pyverbs does not hold its own version. Its package does, and the interface that it needs is a clue."""
    queries = (
        ["dpkg-query", "--show", "--showformat=${Version}", "python3-pyverbs"],
        ["rpm", "--query", "--queryformat=%{VERSION}-%{RELEASE}", "python3-pyverbs"],
    )
    for query in queries if file.is_relative_to(_PACKAGED) and "local" not in file.parts else ():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            if version := subprocess.run(query, capture_output=True, text=True, timeout=5, check=True).stdout:
                return version
    first = interface.partition("_PRIVATE_")[2]
    return f"{first} or later (in {file.parent})" if first else f"in {file.parent}"


def _enums() -> Any:
    try:
        module = importlib.import_module("pyverbs.libibverbs_enums")
    except ImportError:
        module = importlib.import_module("pyverbs.enums")
    # Newer versions keep each constant only inside its enum class.
    found = dict(vars(module))
    for value in vars(module).values():
        found.update(getattr(value, "__members__", {}))
    return SimpleNamespace(**{name: int(value) for name, value in found.items() if name.startswith("IBV_")})


@functools.cache
def library() -> ctypes.CDLL:
    """libibverbs itself, for the few calls that pyverbs lacks or would make while holding the GIL."""
    ctypes.CDLL("libibverbs.so.1", mode=ctypes.RTLD_GLOBAL)
    # Through the process's own namespace, so that a preloaded library is honoured as it is by pyverbs.
    return ctypes.CDLL(None, use_errno=True)


def qp_pointer(qp: Any) -> int:
    pointer = _pointer(qp, "qp")
    return _checked(pointer, "QP", ctypes.c_uint32.from_address(pointer + _QP_NUM_OFFSET).value == qp.qp_num)


def cq_pointer(cq: Any) -> int:
    pointer = _pointer(cq, "cq")
    return _checked(pointer, "CQ", ctypes.c_int.from_address(pointer + _CQE_OFFSET).value == cq.cqe)


def pd_pointer(pd: Any) -> int:
    pointer = _pointer(pd, "pd")
    return _checked(
        pointer, "PD", ctypes.c_uint32.from_address(pointer + _PD_HANDLE_OFFSET).value == pd.handle
    )


def sibling_pointer(resource: Any, name: str, cq: Any) -> int:
    """The pointer of an SRQ or an AH on the same device as `cq`."""
    pointer = _pointer(resource, name)
    contexts = {ctypes.c_void_p.from_address(at + _CONTEXT_OFFSET).value for at in (pointer, cq_pointer(cq))}
    return _checked(pointer, name.upper(), len(contexts) == 1)


def _pointer(resource: Any, name: str) -> int:
    """It is the object's first field of its own.

    Never read the attribute of that name. In pyverbs 54 to 60, `CQ.cq` passes the C structure off as a
    Python object, and reading it corrupts the structure and crashes the process.
    """
    pointer = ctypes.c_void_p.from_address(id(resource) + load().base.PyverbsCM.__basicsize__).value
    return _checked(pointer or 0, name.upper(), pointer is not None)


def _checked(pointer: int, kind: str, agrees: bool) -> int:
    if not agrees:
        raise RdmalabError(
            f"this version of pyverbs keeps its {kind} in a way that rdmalab.bench does not know"
        )
    return pointer
