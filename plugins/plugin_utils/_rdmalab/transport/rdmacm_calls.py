"""librdmacm, as <rdma/rdma_cma.h> declares it.

pyverbs wraps it too, but waits for each event while holding the GIL, and cannot wait with a deadline.
"""

from __future__ import annotations

import ctypes
import functools
import ipaddress
import os
import select
import socket
import struct
from collections.abc import Iterator
from ctypes import POINTER, Structure, byref, c_int, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

from ..errors import RdmalabError
from .ece import RawEce

RDMA_PS_TCP = 0x106
RDMA_OPTION_ID = 0
RDMA_OPTION_ID_TOS = 0
RDMA_CM_EVENT_ADDR_RESOLVED = 0
RDMA_CM_EVENT_ADDR_ERROR = 1
RDMA_CM_EVENT_ROUTE_RESOLVED = 2
RDMA_CM_EVENT_ROUTE_ERROR = 3
RDMA_CM_EVENT_CONNECT_REQUEST = 4
RDMA_CM_EVENT_CONNECT_RESPONSE = 5
RDMA_CM_EVENT_UNREACHABLE = 7
RDMA_CM_EVENT_REJECTED = 8
RDMA_CM_EVENT_ESTABLISHED = 9
IBV_QPS_INIT = 1
IBV_QPS_RTR = 2
IBV_QPS_RTS = 3


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class ConnParam(Structure):
    _fields_ = (
        ("private_data", c_void_p),
        *_fields(c_uint8, "private_data_len responder_resources initiator_depth flow_control"),
        *_fields(c_uint8, "retry_count rnr_retry_count srq"),
        ("qp_num", c_uint32),
    )


class RawCmEvent(Structure):
    """The start of struct rdma_cm_event."""

    _fields_ = (*_fields(c_void_p, "id listen_id"), *_fields(c_int, "event status"), ("param", ConnParam))


class GlobalRoute(Structure):
    _fields_ = (
        ("dgid", c_uint64 * 2),
        ("flow_label", c_uint32),
        *_fields(c_uint8, "sgid_index hop_limit traffic_class"),
    )


class AhAttr(Structure):
    _fields_ = (
        ("grh", GlobalRoute),
        ("dlid", c_uint16),
        *_fields(c_uint8, "sl src_path_bits static_rate is_global port_num"),
    )


class QpAttr(Structure):
    _fields_ = (
        *_fields(c_int, "qp_state cur_qp_state path_mtu path_mig_state"),
        *_fields(c_uint32, "qkey rq_psn sq_psn dest_qp_num qp_access_flags"),
        ("cap", c_uint32 * 5),
        *_fields(AhAttr, "ah_attr alt_ah_attr"),
        *_fields(c_uint16, "pkey_index alt_pkey_index"),
        *_fields(c_uint8, "en_sqd_async_notify sq_draining max_rd_atomic max_dest_rd_atomic min_rnr_timer"),
        *_fields(c_uint8, "port_num timeout retry_cnt rnr_retry alt_port_num alt_timeout"),
        ("rate_limit", c_uint32),
    )


DECLARATIONS: dict[str, tuple[Any, ...]] = {
    "rdma_create_event_channel": (),
    "rdma_destroy_event_channel": (c_void_p,),
    "rdma_get_cm_event": (c_void_p, POINTER(POINTER(RawCmEvent))),
    "rdma_ack_cm_event": (POINTER(RawCmEvent),),
    "rdma_event_str": (c_int,),
    "rdma_create_id": (c_void_p, POINTER(c_void_p), c_void_p, c_int),
    "rdma_destroy_id": (c_void_p,),
    "rdma_set_option": (c_void_p, c_int, c_int, c_void_p, c_size_t),
    "rdma_bind_addr": (c_void_p, c_void_p),
    "rdma_get_src_port": (c_void_p,),
    "rdma_listen": (c_void_p, c_int),
    "rdma_resolve_addr": (c_void_p, c_void_p, c_void_p, c_int),
    "rdma_resolve_route": (c_void_p, c_int),
    "rdma_init_qp_attr": (c_void_p, POINTER(QpAttr), POINTER(c_int)),
    "rdma_connect": (c_void_p, POINTER(ConnParam)),
    "rdma_accept": (c_void_p, POINTER(ConnParam)),
    "rdma_reject": (c_void_p, c_void_p, c_uint8),
    "rdma_establish": (c_void_p,),
    "rdma_set_local_ece": (c_void_p, POINTER(RawEce)),
    "rdma_get_remote_ece": (c_void_p, POINTER(RawEce)),
}
_SINCE_RELEASE_31 = ("rdma_set_local_ece", "rdma_get_remote_ece")  # Called only where libibverbs has ECE too.
_RESULTS = {
    "rdma_create_event_channel": c_void_p,
    "rdma_event_str": ctypes.c_char_p,
    "rdma_get_src_port": c_uint16,
}


class CmEvent(NamedTuple):
    id: int
    kind: int
    status: int  # A negative errno, or the reason for a rejection.
    private_data: bytes

    @property
    def name(self) -> str:
        return str(_library().rdma_event_str(self.kind).decode())


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        ctypes.CDLL("librdmacm.so.1", mode=ctypes.RTLD_GLOBAL)
        library = ctypes.CDLL(None, use_errno=True)  # So that a preloaded library is honoured.
        for name, arguments in DECLARATIONS.items():
            if name in _SINCE_RELEASE_31 and not hasattr(library, name):
                continue
            function = getattr(library, name)
            function.argtypes, function.restype = arguments, _RESULTS.get(name, c_int)
    except (OSError, AttributeError) as error:
        raise RdmalabError(
            f"setup: rdma_cm needs librdmacm from rdma-core 23 or later ({error}). "
            "Install librdmacm1 (Debian) or librdmacm (Red Hat)."
        ) from None
    return library


def call(name: str, *arguments: Any) -> None:
    if getattr(_library(), name)(*arguments):
        raise OSError(ctypes.get_errno(), name)


def listening_port(cm_id: int) -> int:
    return socket.ntohs(_library().rdma_get_src_port(cm_id))


def device_of(cm_id: int) -> str:
    """An id begins with its context, and a context with its device, whose name follows two pointers and two ints."""
    device = c_void_p.from_address(c_void_p.from_address(cm_id).value or 0).value or 0
    return ctypes.string_at(device + 24).decode()


def socket_address(address: str, port: int, netdev: str | None) -> bytes:
    ip = ipaddress.ip_address(address)
    if ip.version == 4:
        return struct.pack("=HH4s8x", socket.AF_INET, socket.htons(port), ip.packed)
    scope = socket.if_nametoindex(netdev) if netdev and ip.is_link_local else 0
    return struct.pack("=HHI16sI", socket.AF_INET6, socket.htons(port), 0, ip.packed, scope)


class Channel:
    """An event channel, and the ids whose events come to it."""

    def __init__(self) -> None:
        self._ids: list[int] = []
        self._pointer = _library().rdma_create_event_channel()
        if not self._pointer:
            raise RdmalabError(
                f"cannot open the RDMA connection manager: {os.strerror(ctypes.get_errno())}. Run `modprobe "
                "rdma_ucm`, and check that this user may open /dev/infiniband/rdma_cm."
            )
        descriptor = c_int.from_address(self._pointer).value
        os.set_blocking(descriptor, False)
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)

    def create_id(self, traffic_class: int | None) -> int:
        """With no class, the kernel uses the port's default_roce_tos."""
        pointer = c_void_p()
        call("rdma_create_id", self._pointer, byref(pointer), None, RDMA_PS_TCP)
        self._ids.append(pointer.value or 0)
        if traffic_class is not None:
            call(
                "rdma_set_option",
                pointer,
                RDMA_OPTION_ID,
                RDMA_OPTION_ID_TOS,
                byref(c_uint8(traffic_class)),
                1,
            )
        return self._ids[-1]

    def events(self, wait_s: float) -> Iterator[CmEvent]:
        self._poll.poll(wait_s * 1000)
        raw = POINTER(RawCmEvent)()
        while _library().rdma_get_cm_event(self._pointer, byref(raw)) == 0:
            seen = raw.contents
            data = ctypes.string_at(seen.param.private_data, seen.param.private_data_len)
            event = CmEvent(seen.id, seen.event, seen.status, data)
            call("rdma_ack_cm_event", raw)  # Destroying an id waits for this.
            if event.kind == RDMA_CM_EVENT_CONNECT_REQUEST:
                self._ids.append(event.id)
            yield event

    def destroy_id(self, cm_id: int) -> None:
        """This disconnects it, or rejects its request."""
        self._ids.remove(cm_id)
        _library().rdma_destroy_id(cm_id)

    def close(self) -> None:
        while self._ids:
            _library().rdma_destroy_id(self._ids.pop())
        _library().rdma_destroy_event_channel(self._pointer)
