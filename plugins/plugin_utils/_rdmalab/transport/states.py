"""Taking a queue pair from RESET to RTS."""

from __future__ import annotations

import functools
import ipaddress
import operator
import secrets
from typing import Any

from ..errors import RdmalabError
from ..model.assignment import Route
from ..model.benchmark import Entry
from ..model.fleet import Gid, Port
from ..model.queue_pair_attributes import ConnectedAttributes
from ..planning.layout import Layout
from ..planning.partitions import own_pkey_index
from . import pyverbs_versions
from .devices import current_gids

_HOP_LIMIT = 64
_PSN_BITS = 24
_MASK_NAMES = {
    "qp_state": "STATE",
    "port_num": "PORT",
    "qp_access_flags": "ACCESS_FLAGS",
    "ah_attr": "AV",
    "dest_qp_num": "DEST_QPN",
    "max_rd_atomic": "MAX_QP_RD_ATOMIC",
}


def draw_psn() -> int:
    """A random first packet sequence number.

    Devices reuse queue pair numbers. If every queue pair started at the same PSN, a late packet from one
    trial could pass for a packet of the next.
    """
    return secrets.randbits(_PSN_BITS)


def access_flags(layout: Layout) -> int:
    """What a peer may do to this end's memory."""
    enums = pyverbs_versions.load().enums
    flags = (
        layout.peer_may_write * enums.IBV_ACCESS_REMOTE_WRITE,
        layout.peer_may_read * enums.IBV_ACCESS_REMOTE_READ,
        layout.peer_may_add * enums.IBV_ACCESS_REMOTE_ATOMIC,
    )
    return int(functools.reduce(operator.or_, flags))


class Connector:
    """Moves one entry's queue pairs on one port through INIT, RTR and RTS."""

    def __init__(self, context: Any, port: Port, entry: Entry, layout: Layout) -> None:
        self._verbs = pyverbs_versions.load()
        self._context = context
        self._port = port
        self._entry = entry
        self.access = access_flags(layout)

    def initialise(self, qp: Any, connection: str, qkey: int, route: Route | None = None) -> None:
        """A multicast group has no route of its own, so its queue pair takes the port's best P_Key."""
        index = route.pkey_index if route else own_pkey_index(self._port, self._entry.pkey)
        guard = {"qkey": qkey} if connection == "ud" else {"qp_access_flags": self.access}
        self._move(qp, "INIT", pkey_index=index, port_num=self._port.number, **guard)

    def address(self, route: Route, flow_label: int) -> Any:
        addr = self._verbs.addr
        where = {"dlid": route.peer_lid, "sl": self._entry.service_level, "port_num": self._port.number}
        if route.gid is None:
            return addr.AHAttr(**where)
        header = addr.GlobalRoute(
            dgid=addr.GID(_exploded(str(route.peer_gid))),
            sgid_index=self.index_of(route.gid),
            flow_label=flow_label,
            hop_limit=_HOP_LIMIT,
            traffic_class=self._entry.traffic_class,
        )
        return addr.AHAttr(is_global=1, gr=header, **where)

    def ready_to_receive(self, qp: Any, address: Any, mtu: int, peer: ConnectedAttributes) -> None:
        """Point an RC or UC queue pair at its peer."""
        entry, values = self._entry, {}
        if entry.connection == "rc":
            values = {"max_dest_rd_atomic": entry.read_depth, "min_rnr_timer": entry.rnr_timer}
        path_mtu = getattr(self._verbs.enums, f"IBV_MTU_{mtu}")
        self._move(
            qp, "RTR", ah_attr=address, path_mtu=path_mtu, dest_qp_num=peer.qp_number, rq_psn=peer.first_psn,
            **values,
        )  # fmt: skip

    def ready_to_send(self, qp: Any, first_psn: int) -> None:
        """For an RC or UC queue pair, after `ready_to_receive`."""
        entry, values = self._entry, {}
        if entry.connection == "rc":
            values = {
                "timeout": entry.timeout,
                "retry_cnt": entry.retries,
                "rnr_retry": entry.rnr_retries,
                "max_rd_atomic": entry.read_depth,
            }
        self._move(qp, "RTS", sq_psn=first_psn, **values)

    def ready_for_datagrams(self, qp: Any) -> None:
        """A UD queue pair has no one peer, and nobody needs to know its PSN."""
        self._move(qp, "RTR")
        self._move(qp, "RTS", sq_psn=draw_psn())

    def _move(self, qp: Any, state: str, **values: Any) -> None:
        enums = self._verbs.enums
        attributes, mask = self._verbs.qp.QPAttr(port_num=self._port.number), 0
        for name, value in {"qp_state": getattr(enums, f"IBV_QPS_{state}"), **values}.items():
            setattr(attributes, name, value)
            mask |= getattr(enums, f"IBV_QP_{_MASK_NAMES.get(name, name.upper())}")
        qp.modify(attributes, mask)

    @functools.cached_property
    def _gids(self) -> tuple[Gid, ...]:
        return current_gids(self._context, self._port.number)

    def index_of(self, planned: Gid) -> int:
        same = [gid.index for gid in self._gids if (gid.address, gid.type) == (planned.address, planned.type)]
        if not same:
            raise RdmalabError(
                f"{self._port.device} no longer has the GID {planned.address}. Is its link down?"
            )
        return planned.index if planned.index in same else same[0]


def _exploded(address: str) -> str:
    """Eight groups of four digits, which is all that pyverbs reads."""
    digits = ipaddress.IPv6Address(address).packed.hex()
    return ":".join(digits[at : at + 4] for at in range(0, 32, 4))
