"""gRPC over mutual TLS: the settings of both ends, and calls made from the protocol's descriptor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import grpc

from ..launch import Credentials
from . import control_pb2 as pb
from . import roles

STREAMS = frozenset(
    method.name for method in pb.DESCRIPTOR.services_by_name["Following"].methods if method.client_streaming
)
_MESSAGE_BYTES = 1 << 30
_BOTH_ENDS = (
    ("grpc.max_receive_message_length", _MESSAGE_BYTES),
    ("grpc.max_send_message_length", _MESSAGE_BYTES),
    # gRPC would follow each message with a ping, to tune its window. That nearly doubles the cost of a barrier.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 1 << 20),
)
_CLIENT = (
    *_BOTH_ENDS,
    ("grpc.enable_http_proxy", 0),
    ("grpc.ssl_target_name_override", roles.LEADER),
    ("grpc.use_local_subchannel_pool", 1),
    # The default back-off would turn a short gap into a long one.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
)
SERVER_OPTIONS = (
    *_BOTH_ENDS,
    # Otherwise a second leader would quietly share the port.
    ("grpc.so_reuseport", 0),
    # A barrier brings one call from every follower at once, and gRPC cancels those past its limit.
    ("grpc.server.max_pending_requests", 1 << 16),
    ("grpc.server.max_pending_requests_hard_limit", 1 << 17),
    ("grpc.server_max_unrequested_time_in_server", 300),  # In seconds. Nor may it cancel those that wait.
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.server_handshake_timeout_ms", 30_000),
)


def keepalive(idle_s: float, answer_s: float) -> tuple[tuple[str, int], ...]:
    """Options that break the connection to a leader that is frozen or cut off.

    gRPC's own threads answer the pings, so a leader that is only busy keeps its connections.
    """
    return (
        ("grpc.keepalive_time_ms", round(idle_s * 1000)),
        ("grpc.keepalive_timeout_ms", round(answer_s * 1000)),
        ("grpc.http2.ping_timeout_ms", round(answer_s * 1000)),
        ("grpc.http2.max_pings_without_data", 0),
    )


def dial(
    address: str,
    credentials: Credentials,
    options: Sequence[tuple[str, int]] = (),
    connect: Callable[..., grpc.Channel] = grpc.secure_channel,
) -> grpc.Channel:
    tls = grpc.ssl_channel_credentials(
        credentials.authority.encode(), credentials.key.encode(), credentials.certificate.encode()
    )
    # The scheme is spelt out, or a host named `unix` would be taken for one.
    return connect(f"dns:///{address}", tls, options=(*_CLIENT, *options))


def server_credentials(credentials: Credentials) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials(
        [(credentials.key.encode(), credentials.certificate.encode())],
        root_certificates=credentials.authority.encode(),
        require_client_auth=True,
    )


def calls(channel: grpc.Channel, service: str) -> dict[str, Any]:
    """Return a service's calls, by name."""
    descriptor = pb.DESCRIPTOR.services_by_name[service]
    return {
        method.name: getattr(channel, _shape(method))(
            f"/{descriptor.full_name}/{method.name}",
            request_serializer=getattr(pb, method.input_type.name).SerializeToString,
            response_deserializer=getattr(pb, method.output_type.name).FromString,
        )
        for method in descriptor.methods
    }


def handlers(service: str, behaviour_of: Callable[[str], Any]) -> grpc.GenericRpcHandler:
    """Serve each of a service's calls with `behaviour_of(its name)`."""
    descriptor = pb.DESCRIPTOR.services_by_name[service]
    methods = {}
    for method in descriptor.methods:
        methods[method.name] = getattr(grpc, f"{_shape(method)}_rpc_method_handler")(
            behaviour_of(method.name),
            request_deserializer=getattr(pb, method.input_type.name).FromString,
            response_serializer=getattr(pb, method.output_type.name).SerializeToString,
        )
    return grpc.method_handlers_generic_handler(descriptor.full_name, methods)


def _shape(method: Any) -> str:
    """As gRPC names it, such as `unary_stream`."""
    return "_".join(
        "stream" if end else "unary" for end in (method.client_streaming, method.server_streaming)
    )
