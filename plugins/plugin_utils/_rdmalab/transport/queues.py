"""One job's CQs, SRQ and queue pairs, each as deep as the job needs."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import os
from collections.abc import Iterator
from typing import Any

from ..engine.handles import Handles, VerbsHandle, Workspace
from ..errors import RdmalabError
from ..model.benchmark import ATOMICS
from ..model.connections import Connection
from ..model.ops import max_bytes
from . import pyverbs_versions
from .card import Card, RefusedError, accepts, largest
from .devices import has_proven_wr_calls
from .thread_domain import ThreadDomain

_SCATTER_TO_CQE = "MLX5_SCATTER_TO_CQE"
# These numbers are libibverbs' ABI, and not every pyverbs has names for them.
_HAS_PD, _HAS_SEND_OPS = 1 << 0, 1 << 6
_WITH_WRITES, _WITH_SENDS, _WITH_READ, _WITH_ATOMICS = 0b11, 0b1100, 1 << 4, 0b11 << 5
# Whatever may be posted, by either interface: the driver sizes its requests by this.
_SEND_OPS = {
    "rc": _WITH_WRITES | _WITH_SENDS | _WITH_READ,
    "uc": _WITH_WRITES | _WITH_SENDS,
    "ud": _WITH_SENDS,
}


class Queues:
    def __init__(self, card: Card, context: Any, workspace: Workspace) -> None:
        self._verbs = pyverbs_versions.load()
        self._card = card
        self._workspace = workspace
        self._context = context
        self._thread_domain = ThreadDomain(card, context)
        self._tries_wr_calls = has_proven_wr_calls(context)
        self._extended: set[int] = set()
        self._srq: Any = None
        self._cqs: list[Any] = []
        self.cq_at: list[Any] = []  # For each of Workspace.places.
        if 0 < len(card.port.local_cpus) < (os.cpu_count() or 0):
            _free_unused_heap()
        self._create_cqs(context)

    def create_qp(self, place: int, connection: Connection, pd: Any) -> Any:
        workspace, depth = self._workspace, self._send_depth(place)
        if workspace.entry.srq and workspace.layout.receives.count and self._srq is None:
            room = self._verbs.srq.SrqAttr(max_wr=workspace.layout.receives.count, max_sge=1)
            self._srq = self._card.make("an SRQ", self._verbs.srq.SRQ, pd, self._verbs.srq.SrqInitAttr(room))
        domain = self._thread_domain.around(pd) if workspace.job.threaded else pd
        create = functools.partial(self._new_qp, place, connection, domain)
        what = f"queue pair {place + 1}, with queue_depth {depth} and inline {self._inline_bytes(place)}"
        try:
            with contextlib.nullcontext() if workspace.job.memory == "host" else _no_scatter_to_cqe():
                qp = self._card.make(what, create, depth)
        except RefusedError as error:
            # The depth that a device reports is for its smallest requests. Only a trial shows the real one.
            if error.code == errno.EINVAL and (
                most := largest(lambda less: accepts(create, less), depth - 1)
            ):
                raise self._too_deep(place, most) from None
            raise
        if isinstance(qp, self._verbs.qp.QPEx):
            self._extended.add(pyverbs_versions.qp_pointer(qp))
        return qp

    def handles(self, queue_pairs: tuple[VerbsHandle, ...]) -> Handles:
        return Handles(
            queue_pairs,
            extended=frozenset(self._extended),
            cqs=tuple(map(pyverbs_versions.cq_pointer, self._cqs)),
            srq=pyverbs_versions.sibling_pointer(self._srq, "srq", self._cqs[0]) if self._srq else 0,
            get_cq_event=_function_address("ibv_get_cq_event") if self._workspace.entry.events else 0,
            ack_cq_events=_function_address("ibv_ack_cq_events") if self._workspace.entry.events else 0,
        )

    def _new_qp(self, place: int, connection: Connection, pd: Any, depth: int) -> Any:
        """One with the ibv_wr_* calls if the device gives it, and otherwise a plain one."""
        verbs, cq, srq = self._verbs, self.cq_at[place], self._srq
        cap = verbs.qp.QPCap(
            max_send_wr=depth,
            max_recv_wr=0 if srq else max(1, self._receive_depth(place)),
            max_send_sge=1,
            max_recv_sge=0 if srq else 1,
            max_inline_data=self._inline_bytes(place),
        )
        kind = getattr(verbs.enums, f"IBV_QPT_{connection.upper()}")
        # By default pyverbs would signal every request.
        wanted = {"qp_type": kind, "scq": cq, "rcq": cq, "srq": srq, "cap": cap, "sq_sig_all": 0}
        if self._tries_wr_calls and self._workspace.window(place):
            atomics = _WITH_ATOMICS if any(op.op in ATOMICS for op in self._workspace.entry.ops) else 0
            extended = verbs.qp.QPInitAttrEx(
                **wanted,
                comp_mask=_HAS_PD | _HAS_SEND_OPS,
                pd=pd,
                send_ops_flags=_SEND_OPS[connection] | atomics,
            )
            with contextlib.suppress(Exception):  # pyverbs has several unrelated classes of error.
                return verbs.qp.QPEx(self._context, extended)
        return verbs.qp.QP(pd, verbs.qp.QPInitAttr(**wanted))

    def _too_deep(self, place: int, most: int) -> RdmalabError:
        inline_bytes = self._inline_bytes(place)
        return RdmalabError(
            f"traffic entry '{self._workspace.entry.name}' needs a queue depth of {self._send_depth(place)}, but "
            f"{self._card.name} allows at most {most} with inline {inline_bytes}. Lower outstanding or "
            f"queue_depth, or add queue_pairs.{' A smaller `inline` may allow more.' if inline_bytes else ''}"
        )

    def _create_cqs(self, context: Any) -> None:
        """A CQ has room for all its queue pairs to be flushed, so there may be several."""
        entry, deepest = self._workspace.entry, self._card.port.capabilities.cq_depth
        groups: list[list[int]] = []
        room, from_srq = 0, self._workspace.layout.receives.count if entry.srq else 0
        for place in self._workspace.places:
            need = self._send_depth(place) + (0 if entry.srq else self._receive_depth(place))
            if need > room or entry.cq == "private":
                groups.append([])
                room = deepest - from_srq
            groups[-1].append(need)
            room -= need
        channel = None
        if entry.events:
            channel = self._card.make("a completion channel", self._verbs.cq.CompChannel, context)
        for group in groups:
            depth = min(sum(group) + from_srq, deepest)
            self._cqs.append(self._card.make("a CQ", self._verbs.cq.CQ, context, depth, None, channel))
            self.cq_at += [self._cqs[-1]] * len(group)

    def _send_depth(self, place: int) -> int:
        return (self._workspace.entry.queue_depth or 1) if self._workspace.window(place) else 1

    def _receive_depth(self, place: int) -> int:
        return self._workspace.layout.receives_at(place, len(self._workspace.job.queue_pairs)).count

    def _inline_bytes(self, place: int) -> int:
        """Room for inline data makes every request larger, so this is no more than will be used."""
        entry, limit = self._workspace.entry, self._workspace.entry.inline_bytes or 0
        small_enough = min(op.min_bytes for op in entry.ops) <= limit or self._workspace.job.group
        return min(limit, max_bytes(entry)) if small_enough and self._workspace.window(place) else 0


@contextlib.contextmanager
def _no_scatter_to_cqe() -> Iterator[None]:
    """mlx5 delivers a small message inside its completion, and its library then copies that to the buffer with
    the CPU, which crashes on GPU memory. The library reads this variable for each queue pair that it creates.
    """
    before = os.environ.get(_SCATTER_TO_CQE, "1")
    os.environ[_SCATTER_TO_CQE] = "0"
    try:
        yield
    finally:
        os.environ[_SCATTER_TO_CQE] = before


def _free_unused_heap() -> None:
    """A driver takes its queues from the heap. A page that an earlier trial touched would stay on that trial's
    NUMA node, and a fresh one comes from the node of this thread, which is the card's.
    """
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
        trim(ctypes.c_size_t(0))


def _function_address(name: str) -> int:
    return ctypes.cast(getattr(pyverbs_versions.library(), name), ctypes.c_void_p).value or 0
