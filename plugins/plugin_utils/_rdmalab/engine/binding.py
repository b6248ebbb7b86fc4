"""The engine's C interface, as src/engine.h declares it. ctypes releases the GIL during each call."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, Structure, c_double, c_uint64, c_void_p
from typing import Any, get_args

from ..errors import RdmalabError
from ..model.histogram import BUCKETS, SUB_BUCKET_BITS
from ..model.measurement import ErrorClass
from .abi import check_layout

# In the order of the header's enums.
ROLES = ("sender", "receiver", "pinger", "ponger", "sink", "source", "member")
CONNECTIONS = ("rc", "uc", "ud", "tcp")
ARRIVALS = ("fixed", "uniform", "poisson")
ACTIONS = ("send", "receive", "confirm", "add", "multicast", "fill", "check")
OPCODES = ("write", "write_imm", "read", "send", "send_imm", "fetch_add", "compare_swap")
ERROR_CLASSES: tuple[ErrorClass, ...] = get_args(ErrorClass)
MAX_EVENTS = 8

# For Config.copy_in and copy_out, which hold their addresses. Each takes a context, where to, where from,
# and a length.
CopyCallback = ctypes.CFUNCTYPE(ctypes.c_int, c_void_p, c_uint64, c_uint64, c_uint64)


def _words(names: str) -> list[tuple[str, Any]]:
    """Unsigned integers and pointers."""
    return [(name, c_uint64) for name in names.split()]


class RawOp(Structure):
    _fields_ = (*_words("opcode min_bytes max_bytes"), ("weight", c_double))


class RawHistogram(Structure):
    _fields_ = (*_words("inverse_min_ns max_ns sum_ns"), ("buckets", c_uint64 * BUCKETS))


class RawAmount(Structure):
    _fields_ = tuple(_words("ops bytes"))


class Cell(Structure):
    _anonymous_ = ("amount",)
    _fields_ = (("amount", RawAmount), ("latency", RawHistogram), ("post_latency", RawHistogram))


class RawStep(Structure):
    _fields_ = tuple(_words("action queue_pair source target blocks block factor"))


class RawHop(Structure):
    _fields_ = tuple(_words("messages sum_ns min_ns max_ns"))


class RawQueuePair(Structure):
    _anonymous_ = ("amount",)
    _fields_ = (
        *_words(
            "qp ah qp_ex qp_num remote_qp_num qkey socket flow peer seed local remote pointer lkeys rkeys"
        ),
        *_words("window quota receives receive_bytes receive_stride unresolved"),
        ("amount", RawAmount),
        *_words("sent arrived"),
        ("errors", c_uint64 * len(ERROR_CLASSES)),
        ("hop", RawHop),
    )


class RawEvent(Structure):
    _fields_ = tuple(_words("queue_pair error at_ns status vendor_error had_worked copy_error"))


class Config(Structure):
    _fields_ = (
        *_words("role connection seed ops op_count queue_pairs queue_pair_count cqs cq_count srq"),
        *_words("get_cq_event ack_cq_events"),
        *_words("incoming_offset receive_offset atomic_offset area_bytes slots stride key_count"),
        *_words("peer_may_write peer_may_read copy_in copy_out memory_context"),
        *_words("delay_ns warmup_ns duration_ns cooldown_ns timeout_ns counted count"),
        ("gap_ns", c_double),
        *_words("arrivals window batch signal_every inline_bytes pick_at_random"),
        *_words("validate stop_on_error events crowded rejoins"),
        *_words(
            "rank members sources degree burst_ops rest_ns steps step_count packet_bytes rounds root_times"
        ),
        *_words("cells seconds flow_count second_count completion"),
    )


class RawStatus(Structure):
    _fields_ = (
        *_words("done failed whole_seconds"),
        *_words("began_ns measured_ns late_ns idle_ns unsent_ops retransmitted event_count"),
        ("events", RawEvent * MAX_EVENTS),
    )


_STRUCTURES: dict[str, type[Structure]] = {
    "rl_op": RawOp,
    "rl_histogram": RawHistogram,
    "rl_amount": RawAmount,
    "rl_cell": Cell,
    "rl_step": RawStep,
    "rl_hop": RawHop,
    "rl_queue_pair": RawQueuePair,
    "rl_event": RawEvent,
    "rl_config": Config,
    "rl_status": RawStatus,
}

_CONSTANTS = {
    "RL_SUB_BUCKET_BITS": SUB_BUCKET_BITS,
    "RL_BUCKETS": BUCKETS,
    "RL_MAX_EVENTS": MAX_EVENTS,
    "RL_ERRORS": len(ERROR_CLASSES),
    **{f"RL_STEP_{name.upper()}": value for value, name in enumerate(ACTIONS)},
    **{
        f"RL_{name.upper()}": value
        for names in (ROLES, CONNECTIONS, ARRIVALS, OPCODES, ERROR_CLASSES)
        for value, name in enumerate(names)
    },
}

_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "rl_has_verbs": (ctypes.c_int,),
    "rl_calibrate": (None,),
    "rl_create_thread_domain": (c_void_p, c_void_p),
    "rl_destroy_thread_domain": (None, c_void_p),
    "rl_create": (c_void_p, POINTER(Config), POINTER(RawStatus)),
    "rl_probe_multicast": (ctypes.c_int, c_void_p, c_uint64),
    "rl_run": (None, c_void_p, c_uint64),
    "rl_serve": (None, c_void_p, c_uint64),
    "rl_stop": (None, c_void_p),
    "rl_destroy": (None, c_void_p),
}


@functools.cache
def library() -> ctypes.CDLL:
    path = os.environ.get("RDMALAB_ENGINE")
    if not path:
        raise RdmalabError("the engine was not deployed: RDMALAB_ENGINE is not set")
    try:
        engine = ctypes.CDLL(path, use_errno=True)
    except OSError as error:
        raise RdmalabError(f"cannot load the engine: {error}. Is its file system mounted noexec?") from None
    check_layout(engine, path, _STRUCTURES, _CONSTANTS)
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(engine, name)
        function.restype, function.argtypes = result, arguments
    return engine


def has_verbs() -> bool:
    return bool(library().rl_has_verbs())
