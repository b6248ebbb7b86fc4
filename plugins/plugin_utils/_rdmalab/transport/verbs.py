"""The verbs resources of one trial. pyverbs owns them, and the engine borrows their pointers."""

from __future__ import annotations

import contextlib
import dataclasses
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..engine.handles import Handles, VerbsHandle, Workspace
from ..errors import FeatureError, RdmalabError
from ..model.assignment import QueuePair, Route
from ..model.fleet import Host
from ..model.gpu_vendors import Registration
from ..model.queue_pair_attributes import Attributes, ConnectedAttributes, DatagramAttributes, QueuePairEnd
from . import ece, multicast, pyverbs_versions, rdmacm
from .card import Card, UnresolvedError
from .queues import Queues
from .regions import Keys, register
from .states import Connector, draw_psn


@dataclass
class _JobResources:
    workspace: Workspace
    card: Card
    queues: Queues
    connector: Connector
    handles: list[VerbsHandle]  # For each of Workspace.places. Connecting adds what they know of the peer.
    registration: Registration | None = None
    by_manager: list[rdmacm.CmConnection] = field(
        default_factory=list
    )  # With rdma_cm, in place of `handles`.
    notes: set[str] = field(default_factory=set)

    def update(self, place: int, **changes: Any) -> None:
        self.handles[place] = dataclasses.replace(self.handles[place], **changes)


@dataclass(frozen=True)
class _Unconnected:
    """A queue pair in the INIT state, with what is needed to connect it."""

    job: _JobResources
    place: int
    planned: QueuePair
    qp: Any
    pd: Any
    first_psn: int
    ece: int


class Resources:
    def __init__(self, host: Host, routes: Sequence[Route], aborted: threading.Event) -> None:
        self._verbs = pyverbs_versions.load()
        self._host = host
        self._routes = routes
        self._aborted = aborted
        self._owned = contextlib.ExitStack()
        self._contexts: dict[str, Any] = {}
        self._pds: dict[tuple[str, int | None], Any] = {}
        self._jobs: dict[Workspace, _JobResources] = {}
        self._to_connect: list[_Unconnected] = []
        self._manager: rdmacm.ConnectionManager | None = None

    def create(self, workspace: Workspace) -> Iterator[tuple[QueuePair, Attributes]]:
        entry, buffers = workspace.entry, workspace.buffers
        job = self._jobs[workspace] = self._open(workspace)
        pd = keys = None
        for place, planned in enumerate(workspace.job.queue_pairs):
            if self._aborted.is_set():
                return
            pd, area = self._pd(job), workspace.area_address(place)
            if entry.pd == "queue_pair" or entry.mr == "dedicated":
                keys = register(job.card, workspace, pd, area, workspace.layout.area_bytes)
            keys = keys or register(job.card, workspace, pd, buffers.address, buffers.size_bytes)
            job.registration = keys.registration
            qp, qkey = job.queues.create_qp(place, entry.connection, pd), secrets.randbits(31)
            handle = VerbsHandle(pyverbs_versions.qp_pointer(qp), qp.qp_num, keys.local)
            if entry.setup == "rdma_cm":
                if listening := self._hand_to_manager(job, planned, handle, area, keys):
                    yield planned, listening
                continue
            job.handles.append(handle)
            with job.card.explained("prepare a queue pair"):
                job.connector.initialise(qp, entry.connection, qkey, self._routes[planned.route])
            local = _Unconnected(
                job, place, planned, qp, pd, draw_psn(), ece.offer_of(handle.qp, job.card.port)
            )
            self._to_connect.append(local)
            if entry.connection_traits.addressed:
                yield planned, DatagramAttributes(qp.qp_num, qkey)
            else:
                yield planned, ConnectedAttributes(qp.qp_num, local.first_psn, area, keys.remote, local.ece)
        if workspace.job.group:
            self._join_group(job, pd)

    def connect(self, peers: Mapping[QueuePairEnd, Attributes]) -> None:
        if self._manager:
            self._manager.connect(peers)
        unresolved: set[int] = set()  # Routes. Each further attempt at one would take another second.
        for local in self._to_connect:
            if self._aborted.is_set():
                return
            peer, route = peers[local.planned.peer_end], local.planned.route
            if isinstance(peer, DatagramAttributes):
                self._connect_datagrams(local, peer)
                continue
            assert isinstance(peer, ConnectedAttributes)
            goes_on = _outlives_a_dead_path(local.job.workspace)
            local.job.update(
                local.place,
                peer_number=peer.qp_number,
                peer_area=peer.buffer_address,
                remote_keys=peer.remote_keys,
            )
            if route in unresolved and goes_on:
                local.job.update(local.place, unresolved=True)
                continue
            try:
                self._connect_to_peer(local, peer)
            except UnresolvedError:
                if not goes_on:
                    raise
                unresolved.add(route)
                local.job.update(local.place, unresolved=True)

    def handles(self, workspace: Workspace) -> Handles:
        job = self._jobs[workspace]
        handles = job.queues.handles((*job.handles, *(each.handle for each in job.by_manager)))
        said = job.notes.union(*((each.no_path, *each.notes) for each in job.by_manager))
        notes = tuple(sorted(said - {""}))
        return dataclasses.replace(handles, registration=job.registration, notes=notes)

    def close(self) -> None:
        self._to_connect.clear()
        self._jobs.clear()
        if self._manager:
            self._manager.close()
            self._manager = None
        self._owned.close()

    def _open(self, workspace: Workspace) -> _JobResources:
        card = Card(self._host, workspace, self._owned)
        device = card.port.device
        if device not in self._contexts:
            self._contexts[device] = card.make("a context", self._verbs.device.Context, name=device)
        context = self._contexts[device]
        connector = Connector(context, card.port, workspace.entry, workspace.layout)
        return _JobResources(workspace, card, Queues(card, context, workspace), connector, [])

    def _pd(self, job: _JobResources) -> Any:
        device, sharing = job.card.port.device, job.workspace.entry.pd
        scope = (device, None if sharing == "follower" else job.workspace.job.entry)
        if sharing == "queue_pair" or scope not in self._pds:
            self._pds[scope] = job.card.make("a PD", self._verbs.pd.PD, self._contexts[device])
        return self._pds[scope]

    def _hand_to_manager(
        self, job: _JobResources, planned: QueuePair, handle: VerbsHandle, area: int, keys: Keys
    ) -> Attributes | None:
        """Leave a queue pair for rdma_cm to connect. Returns what its peer needs, if this end listens."""
        self._manager = self._manager or rdmacm.ConnectionManager(self._aborted)
        connection = rdmacm.CmConnection(
            planned, self._routes[planned.route], job.workspace.entry, job.card, job.connector, handle, area,
            keys.remote, may_fail=_outlives_a_dead_path(job.workspace),
        )  # fmt: skip
        job.by_manager.append(connection)
        return self._manager.add(connection)

    def _connect_to_peer(self, local: _Unconnected, peer: ConnectedAttributes) -> None:
        card, connector, route = local.job.card, local.job.connector, self._routes[local.planned.route]
        action = f"connect a queue pair to {route.peer}"
        with card.explained(action):
            address = connector.address(route, local.planned.flow_label)
            local.job.notes.add(ece.agree(local.job.handles[local.place].qp, local.ece, peer.ece))
            with card.explained(action, resolves_peer=True):
                connector.ready_to_receive(local.qp, address, route.mtu, peer)
            connector.ready_to_send(local.qp, local.first_psn)

    def _connect_datagrams(self, local: _Unconnected, peer: DatagramAttributes) -> None:
        job, route = local.job, self._routes[local.planned.route]
        with job.card.explained(f"prepare a queue pair for {route.peer}"):
            address = job.connector.address(route, local.planned.flow_label)
            job.connector.ready_for_datagrams(local.qp)
        with job.card.explained(f"create an address handle for {route.peer}", resolves_peer=True):
            ah = self._verbs.addr.AH(local.pd, attr=address)
        self._owned.callback(ah.close)
        pointer = pyverbs_versions.sibling_pointer(ah, "ah", job.queues.cq_at[local.place])
        job.update(local.place, ah=pointer, peer_number=peer.qp_number, qkey=peer.qkey)

    def _join_group(self, job: _JobResources, pd: Any) -> None:
        planned, place = job.workspace.job, len(job.handles)
        group, route = str(planned.group), self._routes[planned.queue_pairs[0].route]
        try:
            with job.card.explained(f"join the multicast group {group}"):
                qp, qkey = job.queues.create_qp(place, "ud", pd), multicast.qkey(group)
                address = job.connector.address(multicast.route_to(group, route), 0)
                job.connector.initialise(qp, "ud", qkey)
                job.connector.ready_for_datagrams(qp)
                ah = job.card.make("an address handle", self._verbs.addr.AH, pd, attr=address)
                handle = VerbsHandle(
                    pyverbs_versions.qp_pointer(qp),
                    qp.qp_num,
                    job.handles[0].local_keys,
                    peer_number=multicast.QP_NUMBER,
                    ah=pyverbs_versions.sibling_pointer(ah, "ah", job.queues.cq_at[place]),
                    qkey=qkey,
                )
                job.handles.append(handle)
                if planned.rank:
                    self._owned.enter_context(multicast.membership(handle.qp, group, route))
        except RdmalabError as error:
            raise FeatureError("multicast", str(error)) from None


def _outlives_a_dead_path(workspace: Workspace) -> bool:
    """Whether the trial goes on when a queue pair cannot be connected, so that only its flow fails.

    If only the receiving end is unconnected, the sender finds that out when its retries run out.
    """
    entry = workspace.entry
    streams = workspace.job.role in ("sender", "receiver")
    return entry.on_error != "stop" and entry.connection_traits.reliable and streams
