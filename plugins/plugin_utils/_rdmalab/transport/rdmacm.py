"""Connecting RC queue pairs through the RDMA connection manager, as storage and many applications do.

One end listens. The other resolves its address, then the route, and asks to connect. The manager chooses the
first PSNs and the path, and each end's private data carries its buffer's address and keys. The queue pairs
are our own, so everything else about them is the same as with `setup: leader`.

A listener admits only a request that holds the secret which went through the leader.
"""

from __future__ import annotations

import ctypes
import dataclasses
import hmac
import itertools
import os
import secrets
import struct
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from ctypes import byref
from dataclasses import dataclass, field

from ..engine.handles import VerbsHandle
from ..errors import RdmalabError
from ..model.assignment import QueuePair, Route
from ..model.benchmark import Entry
from ..model.queue_pair_attributes import MOST_RDMA_CM_KEYS, Attributes, QueuePairEnd, TcpAttributes
from . import ece, pyverbs_versions
from . import rdmacm_calls as cm
from .card import Card
from .states import Connector

# The queue pair's id, the secret, the area's address, and room for as many keys as a request can carry.
_PRIVATE_DATA = struct.Struct(f"<I16sQ{MOST_RDMA_CM_KEYS}I")
_RESOLVE_MS = 4000
_MOST_DIALLING = 64
_BACKLOG = 1024
_CHECK_S = 0.05
_LEAST_PATIENCE_S = 5  # The manager repeats a lost request after 4.3 s.
_LISTENER_GRACE_S = 3  # The end that dials gives up first, since it knows why.
_REJECTED_FOR_TIMEOUT = 4
_REJECTIONS = {
    8: "nothing listens on that port",
    10: "it still holds an older connection to this queue pair",
    12: "it does not have the GID that the request named",
    26: "it cannot use the path's MTU",
    28: "the listener refused it",
}


@dataclass(eq=False)
class CmConnection:
    """One end. Connecting fills in what `handle` knows of the peer, or else says in `no_path` why it could not."""

    planned: QueuePair
    route: Route
    entry: Entry
    card: Card
    connector: Connector
    handle: VerbsHandle
    area: int
    keys: tuple[int, ...]  # Those that the peer may use.
    may_fail: bool  # Whether the trial goes on if there is no path.
    no_path: str = ""
    secret: bytes = b""
    awaits: str = "its request"
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.ece = ece.offer_of(self.handle.qp, self.card.port)

    @property
    def traffic_class(self) -> int | None:
        """None leaves it to the site's default."""
        entry = self.entry
        return entry.traffic_class if entry.traffic_class or entry.insists_on_class_0 else None

    @property
    def action(self) -> str:
        verb = "connect to" if self.planned.dials else "accept a connection from"
        return f"{verb} {self.route.peer} at {self.route.peer_address} by rdma_cm"

    def socket_address(self, address: str | None, port: int) -> bytes:
        return cm.socket_address(str(address), port, self.route.gid.netdev if self.route.gid else None)


class ConnectionManager:
    def __init__(self, aborted: threading.Event) -> None:
        self._aborted = aborted
        self._channel = cm.Channel()
        self._listeners: dict[tuple[str | None, int | None], int] = {}  # By address and traffic class.
        self._to_dial: deque[CmConnection] = deque()
        self._expected: dict[int, CmConnection] = {}  # By queue pair, until its request comes.
        self._under_way: dict[int, CmConnection] = {}  # By rdma_cm_id.
        self._patience_s: float = _LEAST_PATIENCE_S
        self._dead_routes: dict[Route, str] = {}

    def add(self, connection: CmConnection) -> Attributes | None:
        """What the peer needs in order to dial it, if this end listens."""
        self._patience_s = max(self._patience_s, connection.entry.op_timeout_s)
        if connection.planned.dials:
            self._to_dial.append(connection)
            return None
        connection.secret = secrets.token_bytes(16)
        self._expected[connection.planned.id] = connection
        return TcpAttributes(cm.listening_port(self._listener(connection)), connection.secret)

    def connect(self, peers: Mapping[QueuePairEnd, Attributes]) -> None:
        """Dials and accepts at once, since two hosts may each be waiting for the other."""
        # Each peer in turn, so that no listener hears nothing for long.
        turns: defaultdict[Route, Iterator[int]] = defaultdict(itertools.count)
        self._to_dial = deque(sorted(self._to_dial, key=lambda each: next(turns[each.route])))
        progress_at = time.monotonic()
        while (self._to_dial or self._expected or self._under_way) and not self._aborted.is_set():
            dialling = [cm_id for cm_id, each in self._under_way.items() if each.planned.dials]
            if self._to_dial and len(dialling) < _MOST_DIALLING:
                connection = self._to_dial.popleft()
                self._dial(connection, peers[connection.planned.peer_end])
                continue
            for event in self._channel.events(_CHECK_S):
                if self._handle(event):
                    progress_at = time.monotonic()
            patience_s = self._patience_s + (0 if dialling else _LISTENER_GRACE_S)
            if time.monotonic() > progress_at + patience_s:
                self._time_out(dialling, patience_s)
                progress_at = time.monotonic()
        while self._listeners:
            self._channel.destroy_id(self._listeners.popitem()[1])

    def close(self) -> None:
        self._channel.close()

    def _listener(self, connection: CmConnection) -> int:
        address, traffic_class = key = connection.route.address, connection.traffic_class
        if key not in self._listeners:
            with connection.card.explained(f"listen on {address} by rdma_cm"):
                self._listeners[key] = self._channel.create_id(traffic_class)
                cm.call("rdma_bind_addr", self._listeners[key], connection.socket_address(address, 0))
                cm.call("rdma_listen", self._listeners[key], _BACKLOG)
        return self._listeners[key]

    def _dial(self, connection: CmConnection, peer: Attributes) -> None:
        assert isinstance(peer, TcpAttributes)
        route, connection.secret = connection.route, peer.secret
        if route in self._dead_routes:
            self._give_up(connection, self._dead_routes[route])
            return
        with connection.card.explained(connection.action):
            cm_id = self._channel.create_id(connection.traffic_class)
            cm.call("rdma_bind_addr", cm_id, connection.socket_address(route.address, 0))
            target = connection.socket_address(route.peer_address, peer.port)
        self._under_way[cm_id], connection.awaits = connection, "its address to resolve"
        try:
            cm.call("rdma_resolve_addr", cm_id, None, target, _RESOLVE_MS)
        except OSError as error:
            self._handle(cm.CmEvent(cm_id, cm.RDMA_CM_EVENT_ADDR_ERROR, -(error.errno or 0), b""))

    def _handle(self, event: cm.CmEvent) -> bool:
        """Take the next step with the event's connection. False if it is none of those under way."""
        if event.kind == cm.RDMA_CM_EVENT_CONNECT_REQUEST:
            self._admit(event)
        connection = self._under_way.get(event.id)
        if connection is None:
            return False
        with connection.card.explained(connection.action):
            if event.kind == cm.RDMA_CM_EVENT_ADDR_RESOLVED:
                connection.awaits = "the route to resolve"
                cm.call("rdma_resolve_route", event.id, _RESOLVE_MS)
            elif event.kind == cm.RDMA_CM_EVENT_ROUTE_RESOLVED:
                connection.awaits = "an answer to the request"
                _offer("rdma_connect", event.id, connection)
            elif event.kind == cm.RDMA_CM_EVENT_CONNECT_REQUEST:
                connection.awaits = "the peer's confirmation"
                _make_ready(event, connection)
                _offer("rdma_accept", event.id, connection)
            elif event.kind == cm.RDMA_CM_EVENT_CONNECT_RESPONSE:
                _make_ready(event, connection)
                cm.call("rdma_establish", event.id)
                del self._under_way[event.id]
            elif event.kind == cm.RDMA_CM_EVENT_ESTABLISHED:
                del self._under_way[event.id]
            else:
                self._fail(event)
        return True

    def _admit(self, request: cm.CmEvent) -> None:
        number, secret, *_ = _unpack(request)
        if number in self._expected and hmac.compare_digest(secret, self._expected[number].secret):
            self._under_way[request.id] = self._expected.pop(number)
        else:
            self._channel.destroy_id(request.id)

    def _fail(self, event: cm.CmEvent) -> None:
        connection = self._under_way.pop(event.id)
        codes = f"{event.name}, {os.strerror(-event.status) if event.status < 0 else event.status}"
        if event.kind == cm.RDMA_CM_EVENT_REJECTED and event.status != _REJECTED_FOR_TIMEOUT:
            reason = _REJECTIONS.get(
                event.status, "the reason is in the InfiniBand specification's table of REJ codes"
            )
            raise RdmalabError(_failure(connection, f"the peer rejected the connection: {reason} ({codes})."))
        causes = {
            cm.RDMA_CM_EVENT_REJECTED: "the peer timed out, because our answer did not reach it ({}).",
            cm.RDMA_CM_EVENT_ADDR_ERROR: "the address is unreachable ({}). Check the cable, VLAN and route.",
            cm.RDMA_CM_EVENT_ROUTE_ERROR: "no route was found ({}). On InfiniBand, check the subnet manager.",
            cm.RDMA_CM_EVENT_UNREACHABLE: "the request got no answer ({}). Check the cable and the route.",
        }
        if event.kind not in causes:
            raise RdmalabError(
                _failure(connection, f"it failed while waiting for {connection.awaits} ({codes}).")
            )
        self._give_up(connection, causes[event.kind].format(codes))

    def _time_out(self, dialling: list[int], patience_s: float) -> None:
        waiting = [] if dialling else list(self._expected.values())
        if not dialling:
            self._expected.clear()
        for cm_id in dialling or list(self._under_way):
            waiting.append(self._under_way.pop(cm_id))
            self._channel.destroy_id(cm_id)
        for connection in waiting:
            self._give_up(
                connection,
                f"timed out after {patience_s:g} s of waiting for {connection.awaits}. Check the cable, and "
                "that nothing on the way drops RDMA packets. op_timeout sets this wait.",
            )

    def _give_up(self, connection: CmConnection, cause: str) -> None:
        """There is no path."""
        if not connection.may_fail:
            raise RdmalabError(_failure(connection, cause))
        self._dead_routes[connection.route] = cause
        connection.no_path = _failure(connection, cause)
        connection.handle = dataclasses.replace(connection.handle, unresolved=True)


def _failure(connection: CmConnection, cause: str) -> str:
    return f"{connection.card.port.device} could not {connection.action}: {cause}"


def _unpack(event: cm.CmEvent) -> tuple[int, bytes, int, tuple[int, ...]]:
    number, secret, area, *keys = _PRIVATE_DATA.unpack_from(
        event.private_data.ljust(_PRIVATE_DATA.size, b"\0")
    )
    return number, secret, area, tuple(keys)


def _offer(call: str, cm_id: int, connection: CmConnection) -> None:
    entry, keys = connection.entry, (*connection.keys, *[0] * MOST_RDMA_CM_KEYS)[:MOST_RDMA_CM_KEYS]
    data = ctypes.create_string_buffer(
        _PRIVATE_DATA.pack(connection.planned.id, connection.secret, connection.area, *keys)
    )
    offer = cm.ConnParam(
        private_data=ctypes.addressof(data),
        private_data_len=_PRIVATE_DATA.size,
        responder_resources=entry.read_depth,
        initiator_depth=entry.read_depth,
        retry_count=entry.retries,
        rnr_retry_count=entry.rnr_retries,
        srq=entry.srq,
        qp_num=connection.handle.number,
    )
    if connection.ece:
        cm.call("rdma_set_local_ece", cm_id, byref(ece.RawEce.of(connection.ece)))
    cm.call(call, cm_id, byref(offer))


def _make_ready(event: cm.CmEvent, connection: CmConnection) -> None:
    """Take the queue pair to RTS, with the manager's partition, path and PSNs, and the entry's own settings."""
    entry = connection.entry
    if (device := cm.device_of(event.id)) != connection.card.port.device:
        raise RdmalabError(_failure(connection, f"the host's IP routes lead through {device} instead."))
    for state in (cm.IBV_QPS_INIT, cm.IBV_QPS_RTR, cm.IBV_QPS_RTS):
        attributes, mask = cm.QpAttr(qp_state=state), ctypes.c_int()
        cm.call("rdma_init_qp_attr", event.id, byref(attributes), byref(mask))
        attributes.qp_access_flags = connection.connector.access
        attributes.timeout, attributes.min_rnr_timer = entry.timeout, entry.rnr_timer
        if state == cm.IBV_QPS_RTR:
            _keep_to_plan(attributes, connection)
            if connection.ece:
                cm.call("rdma_get_remote_ece", event.id, byref(peers := ece.RawEce()))
                connection.notes.append(ece.agree(connection.handle.qp, connection.ece, peers.offer))
            _, _, area, keys = _unpack(event)
            connection.handle = dataclasses.replace(
                connection.handle,
                peer_number=attributes.dest_qp_num,
                peer_area=area,
                remote_keys=keys[: entry.mr_count],
            )
        qp = ctypes.c_void_p(connection.handle.qp)
        if code := pyverbs_versions.library().ibv_modify_qp(qp, byref(attributes), mask):
            raise OSError(code, "ibv_modify_qp")


def _keep_to_plan(attributes: cm.QpAttr, connection: CmConnection) -> None:
    """The results give the planned MTU, GID and flow label, so the queue pair must really have them."""
    route, header = connection.route, attributes.ah_attr.grh
    if (found_mtu := 128 << attributes.path_mtu) < route.mtu:
        cause = f"the route's MTU is {found_mtu}, not {route.mtu}. Raise it, or set `mtu: {found_mtu}`."
        raise RdmalabError(_failure(connection, cause))
    attributes.path_mtu = route.mtu.bit_length() - 8
    if route.gid is None or not attributes.ah_attr.is_global:
        return
    if connection.traffic_class is None and header.traffic_class:
        connection.notes.append(
            f"rdma_cm used the site's default traffic class, {header.traffic_class} (DSCP {header.traffic_class >> 2})."
        )
    header.flow_label = connection.planned.flow_label
    if header.sgid_index != (planned := connection.connector.index_of(route.gid)):
        cause = (
            f"it chose GID {header.sgid_index}, not GID {planned} ({route.gid.type}). Change the port's "
            f"default_roce_mode in /sys/kernel/config/rdma_cm, or set `gid_index: {header.sgid_index}`."
        )
        raise RdmalabError(_failure(connection, cause))
