"""One job's CQs, SRQ and queue pairs, each as deep as the job needs."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from typing import Any

from ..engine.handles import Handles, VerbsHandle, Workspace
from ..model.connections import Connection
from ..model.ops import max_bytes
from . import pyverbs_versions
from .card import Card

_SCATTER_TO_CQE = "MLX5_SCATTER_TO_CQE"


class Queues:
    def __init__(self, card: Card, context: Any, workspace: Workspace) -> None:
        self._verbs = pyverbs_versions.load()
        self._card = card
        self._workspace = workspace
        self._srq: Any = None
        self._cqs: list[Any] = []
        self.cq_at: list[Any] = []  # For each of Workspace.places.
        self._create_cqs(context)

    def create_qp(self, place: int, connection: Connection, pd: Any) -> Any:
        workspace, cq = self._workspace, self.cq_at[place]
        if workspace.entry.srq and workspace.layout.receives.count and self._srq is None:
            room = self._verbs.srq.SrqAttr(max_wr=workspace.layout.receives.count, max_sge=1)
            self._srq = self._card.make("an SRQ", self._verbs.srq.SRQ, pd, self._verbs.srq.SrqInitAttr(room))
        srq = self._srq
        cap = self._verbs.qp.QPCap(
            max_send_wr=self._send_depth(place),
            max_recv_wr=0 if srq else max(1, self._receive_depth(place)),
            max_send_sge=1,
            max_recv_sge=0 if srq else 1,
            # Room for inline data makes every request larger, so ask for no more than will be used.
            max_inline_data=self._inline_bytes() if workspace.window(place) else 0,
        )
        kind = getattr(self._verbs.enums, f"IBV_QPT_{connection.upper()}")
        # Devices report a limit for each of these, but may refuse the two together.
        what = f"queue pair {place + 1}, with queue_depth {cap.max_send_wr} and inline {cap.max_inline_data}"
        # By default pyverbs would signal every request.
        wanted = self._verbs.qp.QPInitAttr(qp_type=kind, scq=cq, rcq=cq, srq=srq, cap=cap, sq_sig_all=0)
        with contextlib.nullcontext() if workspace.job.memory == "host" else _no_scatter_to_cqe():
            return self._card.make(what, self._verbs.qp.QP, pd, wanted)

    def handles(self, queue_pairs: tuple[VerbsHandle, ...]) -> Handles:
        return Handles(
            queue_pairs,
            cqs=tuple(map(pyverbs_versions.cq_pointer, self._cqs)),
            srq=pyverbs_versions.sibling_pointer(self._srq, "srq", self._cqs[0]) if self._srq else 0,
            get_cq_event=_function_address("ibv_get_cq_event") if self._workspace.entry.events else 0,
            ack_cq_events=_function_address("ibv_ack_cq_events") if self._workspace.entry.events else 0,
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

    def _inline_bytes(self) -> int:
        entry, limit = self._workspace.entry, self._workspace.entry.inline_bytes or 0
        small_enough = min(op.min_bytes for op in entry.ops) <= limit or self._workspace.job.group
        return min(limit, max_bytes(entry)) if small_enough else 0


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


def _function_address(name: str) -> int:
    return ctypes.cast(getattr(pyverbs_versions.library(), name), ctypes.c_void_p).value or 0
