"""The verbs resources of one trial. pyverbs owns them, and the engine borrows their pointers."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..benchmark.units import format_size
from ..engine.readout import UNRESOLVED
from ..engine.worker import Worker
from ..errors import FeatureError, RdmalabError
from ..model.assignment import QueuePair, Route
from ..model.fleet import Host
from ..model.ops import max_bytes
from ..model.queue_pair_attributes import Attributes, ConnectedAttributes, DatagramAttributes, QueuePairEnd
from . import multicast, pyverbs_versions
from .states import Connector, access_flags, draw_psn

_RELAXED_ORDERING = 1 << 20  # Older pyverbs has no name for it, and a device without it ignores it.
# On RoCE, giving the device a peer's address makes the kernel look up the next hop's MAC address. These are
# its errors when nobody answers. From any other call, or on InfiniBand, they say nothing about the path.
_UNRESOLVED_ERRORS = (errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ENETUNREACH)


class _UnresolvedError(RdmalabError):
    pass


class _Unconnected(NamedTuple):
    """A queue pair in the INIT state, with what is needed to connect it."""

    worker: Worker
    connector: Connector
    place: int  # In worker.queue_pairs.
    qp: Any
    pd: Any
    cq: Any
    first_psn: int


class Resources:
    def __init__(self, host: Host, routes: Sequence[Route], aborted: threading.Event) -> None:
        self._verbs = pyverbs_versions.load()
        self._host = host
        self._routes = routes
        self._aborted = aborted
        # Closed in reverse, so each goes before what it was made from.
        self._open = contextlib.ExitStack()
        self._contexts: dict[str, Any] = {}
        self._pds: dict[tuple[str, int | None], Any] = {}
        self._to_connect: list[_Unconnected] = []

    def create(self, worker: Worker) -> Iterator[tuple[QueuePair, Attributes]]:
        entry, port = worker.entry, self._host.ports[worker.job.rail]
        if port.device not in self._contexts:
            self._contexts[port.device] = self._make(
                worker, "a context", self._verbs.device.Context, name=port.device
            )
        connector = Connector(self._contexts[port.device], port, entry, worker.layout)
        cqs = self._create_cqs(worker)
        pd = keys = srq = None
        for place, queue_pair in enumerate(worker.job.queue_pairs):
            if self._aborted.is_set():
                return
            shared = worker.queue_pairs[place]
            pd = self._pd(worker)
            if entry.pd == "queue_pair" or entry.mr == "dedicated":
                keys = self._register(worker, pd, shared.local, worker.layout.area_bytes)
            keys = keys or self._register(worker, pd, worker.buffers.address, worker.buffers.size_bytes)
            if entry.srq and worker.layout.receives.count:
                srq = srq or self._create_srq(worker, pd, cqs[0])
            worker.set_keys(place, keys[0], None)
            qp = self._create_qp(worker, place, entry.connection, pd, cqs[place], srq)
            shared.qkey = secrets.randbits(31)
            with self._explained(worker, "prepare a queue pair"):
                connector.initialise(qp, entry.connection, shared.qkey)
            first_psn = draw_psn()
            self._to_connect.append(_Unconnected(worker, connector, place, qp, pd, cqs[place], first_psn))
            if entry.connection == "ud":
                yield queue_pair, DatagramAttributes(qp.qp_num, shared.qkey)
            else:
                yield queue_pair, ConnectedAttributes(qp.qp_num, first_psn, shared.local, keys[1])
        if worker.job.group and keys:
            worker.set_keys(len(cqs) - 1, keys[0], None)
            self._join_group(worker, connector, pd, cqs[-1])

    def connect(self, peers: Mapping[QueuePairEnd, Attributes]) -> None:
        unresolved: set[int] = set()  # Routes. Each further attempt at one would take another second.
        for local in self._to_connect:
            if self._aborted.is_set():
                return
            worker = local.worker
            queue_pair, shared = worker.job.queue_pairs[local.place], worker.queue_pairs[local.place]
            peer = peers[queue_pair.peer_end]
            if isinstance(peer, DatagramAttributes):
                self._connect_datagrams(local, queue_pair, peer)
                continue
            assert isinstance(peer, ConnectedAttributes)
            if queue_pair.route in unresolved and _outlives_a_dead_path(worker):
                shared.unresolved = True
                continue
            try:
                self._connect_to_peer(local, queue_pair, peer)
            except _UnresolvedError:
                if not _outlives_a_dead_path(worker):
                    raise
                unresolved.add(queue_pair.route)
                shared.unresolved = True

    def close(self) -> None:
        self._to_connect.clear()
        self._open.close()

    def _connect_to_peer(self, local: _Unconnected, queue_pair: QueuePair, peer: ConnectedAttributes) -> None:
        worker, connector, route = local.worker, local.connector, self._routes[queue_pair.route]
        shared = worker.queue_pairs[local.place]
        shared.remote, shared.remote_qp_num = peer.buffer_address, peer.qp_number
        worker.set_keys(local.place, None, peer.remote_keys or None)
        action = f"connect a queue pair to {route.peer}"
        with self._explained(worker, action):
            address = connector.address(route, queue_pair.flow_label)
            with self._explained(worker, action, resolves_peer=True):
                connector.ready_to_receive(local.qp, address, route.mtu, peer)
            connector.ready_to_send(local.qp, local.first_psn)

    def _connect_datagrams(
        self, local: _Unconnected, queue_pair: QueuePair, peer: DatagramAttributes
    ) -> None:
        worker, route = local.worker, self._routes[queue_pair.route]
        shared = worker.queue_pairs[local.place]
        shared.remote_qp_num, shared.qkey = peer.qp_number, peer.qkey
        with self._explained(worker, f"prepare a queue pair for {route.peer}"):
            address = local.connector.address(route, queue_pair.flow_label)
            local.connector.ready_for_datagrams(local.qp)
        with self._explained(worker, f"create an address handle for {route.peer}", resolves_peer=True):
            ah = self._verbs.addr.AH(local.pd, attr=address)
        self._open.callback(ah.close)
        shared.ah = pyverbs_versions.sibling_pointer(ah, "ah", local.cq)

    def _pd(self, worker: Worker) -> Any:
        device = self._host.ports[worker.job.rail].device
        scope = (device, None if worker.entry.pd == "follower" else worker.job.entry)
        if worker.entry.pd == "queue_pair" or scope not in self._pds:
            self._pds[scope] = self._make(worker, "a PD", self._verbs.pd.PD, self._contexts[device])
        return self._pds[scope]

    def _register(
        self, worker: Worker, pd: Any, address: int, size_bytes: int
    ) -> tuple[tuple[int, ...], ...]:
        """Return the local keys, and the remote keys if a peer may access this memory."""
        remote = access_flags(worker.layout)
        access = remote | (self._verbs.enums.IBV_ACCESS_LOCAL_WRITE if worker.layout.device_writes else 0)
        access |= _RELAXED_ORDERING if worker.entry.relaxed_ordering else 0
        what = f"a memory region of {format_size(size_bytes)}"
        mrs = [
            self._make(worker, what, self._verbs.mr.MR, pd, size_bytes, access, address=address)
            for _ in range(worker.entry.mr_count)
        ]
        return tuple(mr.lkey for mr in mrs), tuple(mr.rkey for mr in mrs if remote)

    def _create_cqs(self, worker: Worker) -> list[Any]:
        """Each queue pair's CQ. A CQ has room for all its queue pairs to be flushed, so there may be several."""
        entry, port = worker.entry, self._host.ports[worker.job.rail]
        groups: list[list[int]] = []
        room, from_srq = 0, worker.layout.receives.count if entry.srq else 0
        for shared in worker.queue_pairs:
            need = _send_depth(worker, shared.window) + (0 if entry.srq else shared.receives)
            if need > room or entry.cq == "private":
                groups.append([])
                room = port.capabilities.cq_depth - from_srq
            groups[-1].append(need)
            room -= need
        context, channel = self._contexts[port.device], None
        if entry.events:
            channel = self._make(worker, "a completion channel", self._verbs.cq.CompChannel, context)
            for name in ("get_cq_event", "ack_cq_events"):
                function = getattr(pyverbs_versions.library(), f"ibv_{name}")
                setattr(worker.config, name, ctypes.cast(function, ctypes.c_void_p).value)
        depths = [min(sum(group) + from_srq, port.capabilities.cq_depth) for group in groups]
        cqs = [
            self._make(worker, "a CQ", self._verbs.cq.CQ, context, depth, None, channel) for depth in depths
        ]
        worker.set_cqs([pyverbs_versions.cq_pointer(cq) for cq in cqs])
        return [cq for cq, group in zip(cqs, groups) for _ in group]

    def _create_srq(self, worker: Worker, pd: Any, cq: Any) -> Any:
        wanted = self._verbs.srq.SrqInitAttr(
            self._verbs.srq.SrqAttr(max_wr=worker.layout.receives.count, max_sge=1)
        )
        srq = self._make(worker, "an SRQ", self._verbs.srq.SRQ, pd, wanted)
        worker.config.srq = pyverbs_versions.sibling_pointer(srq, "srq", cq)
        return srq

    def _create_qp(self, worker: Worker, place: int, connection: str, pd: Any, cq: Any, srq: Any) -> Any:
        shared = worker.queue_pairs[place]
        cap = self._verbs.qp.QPCap(
            max_send_wr=_send_depth(worker, shared.window),
            max_recv_wr=0 if srq else max(1, shared.receives),
            max_send_sge=1,
            max_recv_sge=0 if srq else 1,
            # Room for inline data makes every request larger, so ask for no more than will be used.
            max_inline_data=_inline_bytes(worker) if shared.window else 0,
        )
        kind = getattr(self._verbs.enums, f"IBV_QPT_{connection.upper()}")
        # Devices report a limit for each of these, but may refuse the two together.
        what = f"queue pair {place + 1}, with queue_depth {cap.max_send_wr} and inline {cap.max_inline_data}"
        # By default pyverbs would signal every request.
        wanted = self._verbs.qp.QPInitAttr(qp_type=kind, scq=cq, rcq=cq, srq=srq, cap=cap, sq_sig_all=0)
        qp = self._make(worker, what, self._verbs.qp.QP, pd, wanted)
        shared.qp, shared.qp_num = pyverbs_versions.qp_pointer(qp), qp.qp_num
        return qp

    def _join_group(self, worker: Worker, connector: Connector, pd: Any, cq: Any) -> None:
        place, group = len(worker.queue_pairs) - 1, str(worker.job.group)
        shared, route = worker.queue_pairs[place], self._routes[worker.job.queue_pairs[0].route]
        try:
            with self._explained(worker, f"join the multicast group {group}"):
                qp = self._create_qp(worker, place, "ud", pd, cq, None)
                shared.qkey, shared.remote_qp_num = multicast.qkey(group), multicast.QP_NUMBER
                address = connector.address(multicast.route_to(group, route), 0)
                connector.initialise(qp, "ud", shared.qkey)
                connector.ready_for_datagrams(qp)
                ah = self._make(worker, "an address handle", self._verbs.addr.AH, pd, attr=address)
                shared.ah = pyverbs_versions.sibling_pointer(ah, "ah", cq)
                if worker.job.rank:
                    self._open.enter_context(multicast.membership(shared.qp, group, route))
        except RdmalabError as error:
            raise FeatureError("multicast", str(error)) from None

    def _make(self, worker: Worker, what: str, kind: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with self._explained(worker, f"create {what}"):
            made = kind(*args, **kwargs)
        self._open.callback(made.close)
        return made

    @contextlib.contextmanager
    def _explained(self, worker: Worker, action: str, resolves_peer: bool = False) -> Iterator[None]:
        """Turn an error of pyverbs into one that says what failed, on which device, and why."""
        try:
            yield
        except RdmalabError:
            raise
        except Exception as error:  # pyverbs has several unrelated classes of error.
            code = getattr(error, "error_code", None) or getattr(error, "errno", None)
            cause = os.strerror(code) if isinstance(code, int) and code > 0 else str(error)
            fix = ""
            if code == errno.ENOMEM and self._host.memlock_bytes is not None:
                fix = (
                    f" The follower may lock only {format_size(self._host.memlock_bytes)}, and this worker's "
                    f"buffers alone take {format_size(worker.buffers.size_bytes)}: raise its memlock limit."
                )
            port = self._host.ports[worker.job.rail]
            device = port.device
            if resolves_peer and port.link_layer == "ethernet" and code in _UNRESOLVED_ERRORS:
                raise _UnresolvedError(f"{device} could not {action}: {UNRESOLVED} ({cause}).") from None
            raise RdmalabError(f"{device} could not {action}: {cause}.{fix}") from None


def _outlives_a_dead_path(worker: Worker) -> bool:
    """Whether the trial goes on when a queue pair cannot be connected, so that only its flow fails.

    If only the receiving end is unconnected, the sender finds that out when its retries run out.
    """
    entry = worker.entry
    return (
        entry.on_error == "continue"
        and entry.connection == "rc"
        and worker.job.role in ("sender", "receiver")
    )


def _send_depth(worker: Worker, window: int) -> int:
    return (worker.entry.queue_depth or 1) if window else 1


def _inline_bytes(worker: Worker) -> int:
    entry = worker.entry
    small_enough = min(op.min_bytes for op in entry.ops) <= (entry.inline_bytes or 0) or worker.job.group
    return min(entry.inline_bytes or 0, max_bytes(entry)) if small_enough else 0
