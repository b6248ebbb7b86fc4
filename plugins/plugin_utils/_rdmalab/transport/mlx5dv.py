"""The two calls of libmlx5 that Data Direct needs. They came with rdma-core 54 and Linux 6.12."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from . import pyverbs_versions

MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT = 1
DECLARATIONS: dict[str, tuple[Any, ...]] = {
    "mlx5dv_get_data_direct_sysfs_path": (c_void_p, c_char_p, c_size_t),
    "mlx5dv_reg_dmabuf_mr": (c_void_p, c_uint64, c_size_t, c_uint64, c_int, c_int, c_int),
}
_PATH_BYTES = 4096


def function(name: str) -> Any:
    """OSError if this host's libmlx5 lacks it."""
    with contextlib.suppress(OSError):
        ctypes.CDLL("libmlx5.so.1", mode=ctypes.RTLD_GLOBAL)
    call = getattr(pyverbs_versions.library(), name, None)
    if call is None:
        raise OSError(errno.EOPNOTSUPP, os.strerror(errno.EOPNOTSUPP))
    call.argtypes = DECLARATIONS[name]
    return call


def data_direct_address(device: str) -> str | None:
    """The PCI address of the device's Data Direct function. None if it has none, or if that cannot be asked."""
    verbs, path = pyverbs_versions.load(), ctypes.create_string_buffer(_PATH_BYTES)
    try:
        ask = function("mlx5dv_get_data_direct_sysfs_path")
        with contextlib.ExitStack() as owned:
            context = owned.enter_context(contextlib.closing(verbs.device.Context(name=device)))
            pd = owned.enter_context(contextlib.closing(verbs.pd.PD(context)))
            # struct ibv_pd begins with its context.
            failed = ask(c_void_p.from_address(pyverbs_versions.pd_pointer(pd)), path, len(path))
    except Exception:  # pyverbs has several unrelated classes of error. A trial will report this one.
        return None
    return None if failed else os.fsdecode(path.value).rpartition("/")[2]
