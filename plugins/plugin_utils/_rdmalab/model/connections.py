"""What each type of connection can do. All carry SENDs and immediate data. A tcp socket stands in for RC."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Connection = Literal["rc", "uc", "ud"]


@dataclass(frozen=True)
class ConnectionTraits:
    writes: bool = False  # It carries WRITEs, as well as SENDs.
    fetches: bool = False  # It carries READs and atomics.
    reliable: bool = False  # Every message is acknowledged and arrives in order, or its sender gets an error.
    addressed: bool = False  # Each message names its peer, and must fit one packet.
    header_bytes: int = 0  # What the device puts before each message that it receives.
    shares_receives: bool = True  # It can take its receives from an SRQ.


CONNECTION_TRAITS: dict[Connection, ConnectionTraits] = {
    "rc": ConnectionTraits(writes=True, fetches=True, reliable=True),
    "uc": ConnectionTraits(writes=True, shares_receives=False),
    "ud": ConnectionTraits(addressed=True, header_bytes=40),
}
