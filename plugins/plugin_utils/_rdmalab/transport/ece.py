"""Enhanced connection establishment, by which two cards agree on options such as adaptive routing on RoCE.

A new queue pair offers the options that its card supports, and uses none until it is told to. NCCL and rdma_cm reduce
two different offers in a second exchange, since only the vendor knows what the bits mean. Here both ends connect at
once, so they take the options only if their offers are the same, which is what that exchange would then end with.
"""

from __future__ import annotations

import ctypes

from ..model.fleet import Port
from . import pyverbs_versions


class RawEce(ctypes.Structure):
    _fields_ = (("vendor_id", ctypes.c_uint32), ("options", ctypes.c_uint32), ("comp_mask", ctypes.c_uint32))

    @classmethod
    def of(cls, offer: int) -> RawEce:
        return cls(vendor_id=offer >> 32, options=offer & 0xFFFFFFFF)

    @property
    def offer(self) -> int:
        """The vendor and the options in one number, which is 0 if there are no options."""
        return int(self.vendor_id << 32 | self.options) if self.options else 0


def offer_of(qp: int, port: Port) -> int:
    """Ask before the queue pair is connected. Most drivers, and rdma-core before 31, have nothing to offer."""
    if port.driver is None:  # A preloaded library made it, and libibverbs would take it for one of its own.
        return 0
    ece, query = RawEce(), getattr(pyverbs_versions.library(), "ibv_query_ece", None)
    return ece.offer if query and query(ctypes.c_void_p(qp), ctypes.byref(ece)) == 0 else 0


def agree(qp: int, own: int, peers: int) -> str:
    """Call just before the move to RTR, which applies the options. Returns a note if they cannot be used."""
    if own != peers:
        return (
            "The two ends offer different ECE options, so neither uses any. Compare their cards and firmware."
        )
    if own and (
        code := pyverbs_versions.library().ibv_set_ece(ctypes.c_void_p(qp), ctypes.byref(RawEce.of(own)))
    ):
        raise OSError(code, "ibv_set_ece")
    return ""
