"""What results.json says of each cable: what the link reported at each end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional

from .link_limits import Margin

# Only an end that was `watched` can count as clean.
EndState = Literal[
    "watched",  # Its error counters were read before and after the load.
    "totals",  # It was read once, so only its totals are known.
    "unread",  # Nobody asked it, it did not answer, or it has no error counters.
    "reset",  # A counter fell between the readings: it was cleared, or it wrapped.
    "stuck",  # An error counter is at its maximum.
    "stale",  # Its counters did not show the bytes that are known to have crossed it.
    "moved",  # It is no longer plugged into what the topology says.
]


@dataclass(frozen=True)
class CableEnd:
    """Counts are rises during the run or, if the state is `totals`, totals. Errors are those that arrived here."""

    port: str
    switch: Optional[str] = None
    host: Optional[str] = None
    state: EndState = "unread"
    gbps: Optional[float] = None
    supported_gbps: Optional[float] = None
    raw_ber: Optional[float] = None
    effective_ber: Optional[float] = None
    errors: Optional[int] = None  # Symbol errors or damaged packets, whichever are more.
    flaps: Optional[int] = None
    light_dbm: Optional[float] = None  # On its weakest lane.
    sent_bytes: Optional[int] = None
    received_bytes: Optional[int] = None
    watched_s: Optional[float] = None
    serial: Optional[str] = None
    margin: Optional[Margin] = None  # Its thinnest.

    def __str__(self) -> str:
        return f"{self.switch or self.host} port {self.port}"


@dataclass(frozen=True)
class CableResult:
    id: str  # As the `place` of a finding about it.
    ends: tuple[CableEnd, ...]  # One, where no topology says what a host's port is plugged into.
    loaded: Optional[bool] = (
        None  # Whether the switches' counters showed this run's traffic on it, both ways.
    )

    @property
    def is_watched(self) -> bool:
        return len(self.ends) == 2 and all(end.state == "watched" for end in self.ends)
