"""The most payload that a link can carry."""

from __future__ import annotations

import math

from ..model.fleet import Port, has_roce_v2_ipv4

# Around each packet's payload. On Ethernet: preamble, gap, header and checksum, then IP, UDP, BTH and ICRC.
_ROCE_IPV4_BYTES = 38 + 20 + 8 + 12 + 4
_ROCE_IPV6_BYTES = _ROCE_IPV4_BYTES + 20
_INFINIBAND_BYTES = 8 + 12 + 4 + 2  # LRH, BTH, ICRC and VCRC.
_GRH_BYTES = 40


def payload_ceiling_gbps(port: Port, mtu: int | None, message_bytes: float) -> float | None:
    """The link's rate less the packets' headers. None where the port has no real link."""
    mtu = mtu or port.mtu
    if not port.link_gbps or not mtu or message_bytes <= 0:
        return None
    packets = math.ceil(message_bytes / mtu)
    return port.link_gbps * message_bytes / (message_bytes + packets * _header_bytes(port))


def _header_bytes(port: Port) -> int:
    if port.link_layer == "infiniband":
        return _INFINIBAND_BYTES + (_GRH_BYTES if port.grh_required else 0)
    return _ROCE_IPV6_BYTES if port.gids and not has_roce_v2_ipv4(port.gids) else _ROCE_IPV4_BYTES
