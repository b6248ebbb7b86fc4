"""A device's asynchronous events, such as a link going down.

The kernel queues them for each open context. So a context that stays open misses none, and needs no thread
to wait on it. pyverbs can only wait for an event while holding the GIL, so this calls libibverbs itself.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator

from . import pyverbs_versions

_ASYNC_FD_OFFSET = 268  # In struct ibv_context, on the 64-bit hosts that we support.
_DEVICE_FATAL = 8
_NAMES = {
    _DEVICE_FATAL: "IBV_EVENT_DEVICE_FATAL",
    9: "IBV_EVENT_PORT_ACTIVE",
    10: "IBV_EVENT_PORT_ERR",
    11: "IBV_EVENT_LID_CHANGE",
    12: "IBV_EVENT_PKEY_CHANGE",
    13: "IBV_EVENT_SM_CHANGE",
    17: "IBV_EVENT_CLIENT_REREGISTER",
    18: "IBV_EVENT_GID_CHANGE",
}


class _Event(ctypes.Structure):
    """struct ibv_async_event, whose first member is a union of a port number and pointers."""

    _fields_ = (
        ("port_number", ctypes.c_int),
        ("_union", ctypes.c_int),
        ("type", ctypes.c_int),
        ("_end", ctypes.c_int),
    )


class EventQueue:
    def __init__(self, device: str) -> None:
        """OSError if the device cannot be opened."""
        self._library = pyverbs_versions.library()
        self._context = self._open(device)
        os.set_blocking(ctypes.c_int.from_address(self._context + _ASYNC_FD_OFFSET).value, False)

    def take(self) -> Iterator[tuple[int | None, str]]:
        """Each event since the last call, after its port's number. None stands for all the device's ports."""
        event = _Event()
        while self._library.ibv_get_async_event(ctypes.c_void_p(self._context), ctypes.byref(event)) == 0:
            kind, number = event.type, event.port_number
            self._library.ibv_ack_async_event(ctypes.byref(event))
            if kind in _NAMES:
                yield None if kind == _DEVICE_FATAL else number, _NAMES[kind]

    def close(self) -> None:
        self._library.ibv_close_device(ctypes.c_void_p(self._context))

    def _open(self, name: str) -> int:
        library, count = self._library, ctypes.c_int()
        library.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_void_p)
        library.ibv_get_device_name.restype = ctypes.c_char_p
        library.ibv_open_device.restype = ctypes.c_void_p
        listed = library.ibv_get_device_list(ctypes.byref(count))
        context = None
        if listed:
            for device in map(ctypes.c_void_p, listed[: count.value]):
                if library.ibv_get_device_name(device) == name.encode():
                    context = library.ibv_open_device(device)
            library.ibv_free_device_list(listed)
        if not context:
            raise OSError(f"{name} could not be opened")
        return int(context)
