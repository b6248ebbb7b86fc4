"""The one place that imports pyverbs, and that knows how its versions differ."""

from __future__ import annotations

import ctypes
import functools
import importlib
import sys
from types import SimpleNamespace
from typing import Any

from ..errors import RdmalabError

_MODULES = ("addr", "base", "cq", "device", "mr", "pd", "qp", "srq")
# Where a C structure holds a value that pyverbs also tells us, on the 64-bit hosts that we support.
_QP_NUM_OFFSET, _CQE_OFFSET = 52, 28
# struct ibv_srq and struct ibv_ah have nothing of the kind, but both begin with the device's context.
_CONTEXT_OFFSET = 0


@functools.cache
def load() -> Any:
    """pyverbs' modules, as attributes. Its constants are in `enums`."""
    try:
        modules = {name: importlib.import_module(f"pyverbs.{name}") for name in _MODULES}
        return SimpleNamespace(enums=_enums(), **modules)
    except ImportError as error:
        raise RdmalabError(
            f"{sys.executable} cannot import pyverbs ({error}). Install python3-pyverbs, "
            "or set rdmalab_python to an interpreter that has it."
        ) from None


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


def sibling_pointer(resource: Any, name: str, cq: Any) -> int:
    """The pointer of an SRQ or an AH on the same device as `cq`."""
    pointer = _pointer(resource, name)
    contexts = {ctypes.c_void_p.from_address(at + _CONTEXT_OFFSET).value for at in (pointer, cq_pointer(cq))}
    return _checked(pointer, name.upper(), len(contexts) == 1)


def _pointer(resource: Any, name: str) -> int:
    """From version 61 most classes give it. Before that, it is the object's first field of its own."""
    given = getattr(resource, name, None)
    if isinstance(given, int):
        return given
    pointer = ctypes.c_void_p.from_address(id(resource) + load().base.PyverbsCM.__basicsize__).value
    return _checked(pointer or 0, name.upper(), pointer is not None)


def _checked(pointer: int, kind: str, agrees: bool) -> int:
    if not agrees:
        raise RdmalabError(
            f"this version of pyverbs keeps its {kind} in a way that rdmalab.bench does not know"
        )
    return pointer
