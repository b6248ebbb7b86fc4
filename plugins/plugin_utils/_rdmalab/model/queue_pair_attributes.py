"""What one end of a queue pair must tell the other before the two can be connected."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, Union

MOST_RDMA_CM_KEYS = 7  # The memory regions whose keys fit in the private data of a connection request.


class QueuePairEnd(NamedTuple):
    """Both ends of a connection have the same id, and may be on one host, so `dials` tells them apart."""

    id: int
    dials: bool


@dataclass(frozen=True)
class ConnectedAttributes:
    """An RC or UC queue pair."""

    qp_number: int
    first_psn: int  # The packet sequence number of the first packet that this end will send.
    buffer_address: int
    remote_keys: tuple[int, ...]  # One for each memory region. Empty if the peer may not access the buffer.
    ece: int = 0  # The vendor and the options that it offers, as in transport/ece.py.


@dataclass(frozen=True)
class DatagramAttributes:
    """A UD queue pair."""

    qp_number: int
    qkey: int


@dataclass(frozen=True)
class TcpAttributes:
    """The listening end of a tcp or rdma_cm connection. The end that dials has no attributes."""

    port: int
    secret: bytes = field(repr=False)  # The end that dials must send this first.


Attributes = Union[ConnectedAttributes, DatagramAttributes, TcpAttributes]
