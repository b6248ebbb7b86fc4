"""AMD GPUs, through ROCm's HSA runtime. A host needs neither HIP nor a compiler."""

from __future__ import annotations

import contextlib
import functools
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

from ..engine.handles import DmaBuf
from .driver import Declarations, Driver, DriverError, Library

HSA_AGENT_INFO_DEVICE = 17
HSA_DEVICE_TYPE_GPU = 1
HSA_AMD_AGENT_INFO_BDFID = 0xA006
HSA_AMD_AGENT_INFO_DOMAIN = 0xA00F
HSA_AMD_MEMORY_POOL_INFO_SEGMENT = 0
HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS = 1
HSA_AMD_SEGMENT_GLOBAL = 0
HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED = 4

_Handle = c_uint64  # An agent or a pool: a structure of one such number, which is passed as the number is.
_Visitor = CFUNCTYPE(c_int, _Handle, c_void_p)

DECLARATIONS: Declarations = {
    "hsa_status_string": (c_int, POINTER(c_char_p)),
    "hsa_init": (),
    "hsa_shut_down": (),
    "hsa_iterate_agents": (_Visitor, c_void_p),
    "hsa_agent_get_info": (_Handle, c_int, c_void_p),
    "hsa_amd_agent_iterate_memory_pools": (_Handle, _Visitor, c_void_p),
    "hsa_amd_memory_pool_get_info": (_Handle, c_int, c_void_p),
    "hsa_amd_memory_pool_allocate": (_Handle, c_size_t, c_uint32, POINTER(c_void_p)),
    "hsa_amd_memory_pool_free": (c_void_p,),
    "hsa_amd_memory_fill": (c_void_p, c_uint32, c_size_t),
    "hsa_amd_portable_export_dmabuf": (c_void_p, c_size_t, POINTER(c_int), POINTER(c_uint64)),
    "hsa_memory_copy": (c_void_p, c_void_p, c_size_t),
}


@functools.cache
def _library() -> Library:
    names = ["libhsa-runtime64.so.1", "/opt/rocm/lib/libhsa-runtime64.so.1"]
    fix = "Install ROCm's runtime (hsa-rocr), or add its folder to LD_LIBRARY_PATH in rdmalab_environment."
    return Library(names, DECLARATIONS, "hsa_status_string", fix)


class _RocmGpu:
    def __init__(self, pci_address: str) -> None:
        self._call = _library().call
        try:
            with contextlib.ExitStack() as unless_found:
                self._call("hsa_init")  # The runtime counts these, and stops at the last hsa_shut_down.
                unless_found.callback(self.close)
                self._pool = self._own_pool(self._agent_at(pci_address))
                unless_found.pop_all()
        except DriverError as error:
            raise DriverError(
                f"{error}. Check that `rocminfo` lists it for this user, who must be able to open /dev/kfd, and "
                "that neither ROCR_VISIBLE_DEVICES nor the Slurm job hides it"
            ) from None

    def allocate(self, size_bytes: int) -> int:
        address = c_void_p()
        with contextlib.ExitStack() as unless_ready:
            self._call("hsa_amd_memory_pool_allocate", self._pool, size_bytes, 0, byref(address))
            unless_ready.callback(self._call, "hsa_amd_memory_pool_free", address)
            self._call("hsa_amd_memory_fill", address, 0, size_bytes // 4)
            unless_ready.pop_all()
        return address.value or 0

    def free(self, address: int) -> None:
        self._call("hsa_amd_memory_pool_free", address)

    def export(self, address: int, size_bytes: int, over_pcie: bool) -> DmaBuf:
        descriptor, offset = c_int(), c_uint64()
        self._call(DRIVER.export_function, address, size_bytes, byref(descriptor), byref(offset))
        return DmaBuf(descriptor.value, offset.value)

    def copy_in(self, address: int, host_address: int, size_bytes: int) -> None:
        self._call("hsa_memory_copy", address, host_address, size_bytes)

    def copy_out(self, host_address: int, address: int, size_bytes: int) -> None:
        self._call("hsa_memory_copy", host_address, address, size_bytes)

    def close(self) -> None:
        self._call("hsa_shut_down")

    def _agent_at(self, pci_address: str) -> int:
        ask = functools.partial(self._number, "hsa_agent_get_info")
        for agent in self._listed("hsa_iterate_agents"):
            if ask(agent, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU:
                domain, place = ask(agent, HSA_AMD_AGENT_INFO_DOMAIN), ask(agent, HSA_AMD_AGENT_INFO_BDFID)
                if pci_address == f"{domain:04x}:{place >> 8 & 0xFF:02x}:{place >> 3 & 0x1F:02x}.{place & 7}":
                    return agent
        raise DriverError("ROCm does not list it")

    def _own_pool(self, agent: int) -> int:
        """The GPU's ordinary memory, where hipMalloc would allocate."""
        ask = functools.partial(self._number, "hsa_amd_memory_pool_get_info")
        for pool in self._listed("hsa_amd_agent_iterate_memory_pools", agent):
            if (
                ask(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GLOBAL
                and ask(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)
                & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED
            ):
                return pool
        raise DriverError("ROCm lists no memory of its own for it")

    def _listed(self, function: str, *owner: int) -> list[int]:
        handles: list[int] = []

        def visit(handle: int, _: object) -> int:
            handles.append(handle)
            return 0

        self._call(function, *owner, _Visitor(visit), None)
        return handles

    def _number(self, function: str, handle: int, attribute: int) -> int:
        value = c_uint32()
        self._call(function, handle, attribute, byref(value))
        return value.value


DRIVER = Driver(_library, _RocmGpu, "hsa_amd_portable_export_dmabuf")
