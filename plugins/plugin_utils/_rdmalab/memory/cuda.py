"""NVIDIA GPUs, through the driver API in libcuda. It comes with the driver, so a host needs no toolkit."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p

from ..engine.handles import DmaBuf
from .driver import Declarations, Driver, DriverError, Library

CU_POINTER_ATTRIBUTE_SYNC_MEMOPS = 6
CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD = 1
CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE = 1

DECLARATIONS: Declarations = {
    "cuGetErrorName": (c_int, POINTER(c_char_p)),
    "cuInit": (c_uint,),
    "cuDeviceGetByPCIBusId": (POINTER(c_int), c_char_p),
    "cuDevicePrimaryCtxRetain": (POINTER(c_void_p), c_int),
    "cuDevicePrimaryCtxRelease_v2": (c_int,),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (POINTER(c_void_p),),
    "cuCtxSynchronize": (),
    "cuMemAlloc_v2": (POINTER(c_uint64), c_size_t),
    "cuMemFree_v2": (c_uint64,),
    "cuMemsetD8_v2": (c_uint64, c_ubyte, c_size_t),
    "cuPointerSetAttribute": (c_void_p, c_int, c_uint64),
    "cuMemGetHandleForAddressRange": (c_void_p, c_uint64, c_size_t, c_int, c_uint64),
    "cuMemcpyHtoD_v2": (c_uint64, c_void_p, c_size_t),
    "cuMemcpyDtoH_v2": (c_void_p, c_uint64, c_size_t),
}


@functools.cache
def _library() -> Library:
    fix = "Install NVIDIA's driver, which includes libcuda.so.1. A container needs the NVIDIA runtime."
    return Library(["libcuda.so.1"], DECLARATIONS, "cuGetErrorName", fix)


class _CudaGpu:
    def __init__(self, pci_address: str) -> None:
        self._call = _library().call
        self._device, self._context = c_int(), c_void_p()
        try:
            self._call("cuInit", 0)
            self._call("cuDeviceGetByPCIBusId", byref(self._device), pci_address.encode())
            self._call("cuDevicePrimaryCtxRetain", byref(self._context), self._device)
        except DriverError as error:
            raise DriverError(
                f"{error}. Check that `nvidia-smi` lists it for this user, and that neither CUDA_VISIBLE_DEVICES "
                "nor the Slurm job hides it"
            ) from None

    def allocate(self, size_bytes: int) -> int:
        address = c_uint64()
        with self._current(), contextlib.ExitStack() as unless_ready:
            self._call("cuMemAlloc_v2", byref(address), size_bytes)
            unless_ready.callback(self._call, "cuMemFree_v2", address)
            # Without this a copy may return before its bytes are there, and the card would send the old ones.
            self._call("cuPointerSetAttribute", byref(c_uint(1)), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address)
            self._call("cuMemsetD8_v2", address, 0, size_bytes)
            self._call("cuCtxSynchronize")
            unless_ready.pop_all()
        return address.value

    def free(self, address: int) -> None:
        with self._current():
            self._call("cuMemFree_v2", address)

    def export(self, address: int, size_bytes: int, over_pcie: bool) -> DmaBuf:
        descriptor, kind = c_int(), CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD
        flags = CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE if over_pcie else 0
        with self._current():
            self._call(DRIVER.export_function, byref(descriptor), address, size_bytes, kind, flags)
        return DmaBuf(descriptor.value, 0)

    def copy_in(self, address: int, host_address: int, size_bytes: int) -> None:
        with self._current():
            self._call("cuMemcpyHtoD_v2", address, host_address, size_bytes)

    def copy_out(self, host_address: int, address: int, size_bytes: int) -> None:
        with self._current():
            self._call("cuMemcpyDtoH_v2", host_address, address, size_bytes)

    def close(self) -> None:
        self._call("cuDevicePrimaryCtxRelease_v2", self._device)

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        """Each thread has its own current context, and most calls act on that one."""
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self._call("cuCtxPopCurrent_v2", byref(c_void_p()))


DRIVER = Driver(_library, _CudaGpu, "cuMemGetHandleForAddressRange")
