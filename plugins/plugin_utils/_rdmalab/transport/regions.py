"""Registering a worker's buffers with its device: host memory by address, and a GPU's by dma-buf if it can be."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import mmap
import os
from ctypes import POINTER, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

from ..benchmark.units import format_size
from ..engine.handles import Workspace
from ..errors import RdmalabError
from ..model.gpu_vendors import DATA_DIRECT_NEEDS, VENDOR_OF, VENDORS, Registration
from . import mlx5dv, pyverbs_versions
from .card import Card, RefusedError
from .states import access_flags

_RELAXED_ORDERING = 1 << 20  # Older pyverbs has no name for it, and a device without it ignores it.


class Keys(NamedTuple):
    """One of each for each of the entry's `mr_count` regions."""

    local: tuple[int, ...]
    remote: tuple[int, ...]  # Empty if no peer may access this memory.
    registration: Registration | None = None  # None for host memory.


class RawMr(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("context", "pd", "addr")),
        ("length", c_size_t),
        *((name, c_uint32) for name in ("handle", "lkey", "rkey")),
    )


DECLARATIONS = {"ibv_reg_dmabuf_mr": (c_void_p, c_uint64, c_size_t, c_uint64, c_int, c_int)}


class _DmaBufMr:
    """pyverbs has one too, but it cannot give the region the buffer's own address, as NCCL and perftest do."""

    def __init__(
        self,
        pd: Any,
        size_bytes: int,
        access: int,
        address: int,
        descriptor: int,
        offset: int,
        data_direct: bool = False,
    ) -> None:
        arguments = [pyverbs_versions.pd_pointer(pd), offset, size_bytes, address, descriptor, access]
        if data_direct:
            register = mlx5dv.function("mlx5dv_reg_dmabuf_mr")
            arguments.append(mlx5dv.MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT)
        else:
            register = getattr(pyverbs_versions.library(), "ibv_reg_dmabuf_mr", None)
            if register is None:  # Before rdma-core 34.
                raise OSError(errno.EOPNOTSUPP, os.strerror(errno.EOPNOTSUPP))
            register.argtypes = DECLARATIONS["ibv_reg_dmabuf_mr"]
        register.restype = POINTER(RawMr)
        self._mr = register(*arguments)
        if not self._mr:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.lkey, self.rkey = self._mr.contents.lkey, self._mr.contents.rkey

    def close(self) -> None:
        pyverbs_versions.library().ibv_dereg_mr(self._mr)


def takes_dma_buf(device: str) -> bool | None:
    """Whether the kernel and the card's driver can register one. None if the device cannot be asked.

    If they can, then what they refuse here is the descriptor, and not the call.
    """
    verbs = pyverbs_versions.load()
    with contextlib.ExitStack() as owned:
        try:
            context = owned.enter_context(contextlib.closing(verbs.device.Context(name=device)))
            pd = owned.enter_context(contextlib.closing(verbs.pd.PD(context)))
        except Exception:  # pyverbs has several unrelated classes of error. A trial will report this one.
            return None
        try:
            _DmaBufMr(pd, 0, 0, 0, descriptor=-1, offset=0).close()
        except OSError as error:
            return error.errno not in (errno.EOPNOTSUPP, errno.EPROTONOSUPPORT)
    return True


def register(card: Card, workspace: Workspace, pd: Any, address: int, size_bytes: int) -> Keys:
    verbs, buffers = pyverbs_versions.load(), workspace.buffers
    remote = access_flags(workspace.layout)
    access = remote | (verbs.enums.IBV_ACCESS_LOCAL_WRITE if workspace.layout.device_writes else 0)
    access |= _RELAXED_ORDERING if workspace.entry.relaxed_ordering else 0

    def regions(registration: Registration | None, kind: Any, **where: int) -> Keys:
        what = f"a memory region of {format_size(size_bytes)}"
        # Data Direct maps whole pages only. A GPU's buffers begin on a page, so the region stays within them.
        lead = address % mmap.PAGESIZE if registration == "data_direct" else 0
        if buffers.dma_buf and kind is _DmaBufMr:
            descriptor, offset = buffers.dma_buf
            where.update(descriptor=descriptor, offset=offset + address - lead - buffers.address)
        mrs = [
            card.make(what, kind, pd, size_bytes + lead, access, address=address - lead, **where)
            for _ in range(workspace.entry.mr_count)
        ]
        return Keys(tuple(mr.lkey for mr in mrs), tuple(mr.rkey for mr in mrs if remote), registration)

    if workspace.job.memory == "host":
        return regions(None, verbs.mr.MR)
    failure = (
        f"{card.port.device} could not register {format_size(size_bytes)} on the GPU at {workspace.job.gpu}"
    )
    no_dma_buf, data_direct = buffers.no_dma_buf, workspace.job.data_direct
    if buffers.dma_buf:
        try:
            return regions("data_direct" if data_direct else "dma_buf", _DmaBufMr, data_direct=data_direct)
        except RefusedError as error:
            no_dma_buf = error.cause
    if data_direct:  # Another way would work at half the rate, and the cause would be lost.
        raise RdmalabError(f"{failure} by Data Direct ({no_dma_buf}). {DATA_DIRECT_NEEDS}")
    try:
        return regions("peer_memory", verbs.mr.MR)  # The kernel asks the GPU's driver for the pages.
    except RefusedError as error:
        raise RdmalabError(
            f"{failure}, either by dma-buf ({no_dma_buf}) or by peer memory ({error.cause}). "
            f"{VENDORS[VENDOR_OF[workspace.job.memory]].registration_fix}"
        ) from None
