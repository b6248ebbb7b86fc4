"""Queue pair attributes, to and from their protocol messages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..model.queue_pair_attributes import (
    Attributes,
    ConnectedAttributes,
    DatagramAttributes,
    QueuePairEnd,
    TcpAttributes,
)
from . import control_pb2 as pb


def encode_attributes(ends: Mapping[QueuePairEnd, Attributes]) -> pb.QueuePairList:
    return pb.QueuePairList(queue_pairs=[_encode(end, attributes) for end, attributes in ends.items()])


def decode_attributes(messages: Iterable[pb.QueuePairList]) -> dict[QueuePairEnd, Attributes]:
    """Merge what all peers sent. A queue pair's id is unique within its trial."""
    return {
        QueuePairEnd(item.id, item.dials): _decode(item)
        for message in messages
        for item in message.queue_pairs
    }


def _encode(end: QueuePairEnd, attributes: Attributes) -> pb.QueuePairAttributes:
    message = pb.QueuePairAttributes(id=end.id, dials=end.dials)
    if isinstance(attributes, ConnectedAttributes):
        message.connected.CopyFrom(pb.ConnectedAttributes(**vars(attributes)))
    elif isinstance(attributes, DatagramAttributes):
        message.datagram.CopyFrom(pb.DatagramAttributes(**vars(attributes)))
    else:
        message.tcp.CopyFrom(pb.TcpAttributes(**vars(attributes)))
    return message


def _decode(message: pb.QueuePairAttributes) -> Attributes:
    if message.HasField("connected"):
        connected = message.connected
        return ConnectedAttributes(
            connected.qp_number,
            connected.first_psn,
            connected.buffer_address,
            tuple(connected.remote_keys),
            connected.ece,
        )
    if message.HasField("datagram"):
        return DatagramAttributes(message.datagram.qp_number, message.datagram.qkey)
    return TcpAttributes(message.tcp.port, message.tcp.secret)
