"""The limits that every link is held to, and how far a link is from one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional


@dataclass(frozen=True)
class LinkLimits:
    """The fields are the keys of `rdmalab_link_limits`."""

    # Before FEC. RS(544,514) gives out near 2e-4, and operators draw the line between 1e-7 and 1e-5.
    raw_ber: float = 1e-5
    # After FEC.
    effective_ber: float = 1e-12
    # Symbol errors and damaged packets, for each bit. At 400 Gb/s this is 14 an hour.
    symbol_ber: float = 1e-14
    # Bins 7 to 15 of the FEC histogram. A healthy link has about one a day.
    near_misses_per_hour: float = 60
    # Since boot, beyond the count of a typical link. Any flap during a run is past the limit.
    flaps_per_day: float = 2
    # The weakest lane's light, above the module's own low alarm.
    light_margin_db: float = 2


LinkMeasure = Literal[
    "raw_ber", "effective_ber", "symbol_ber", "damaged_packets", "near_misses", "flaps", "retrains",
    "integrity_errors", "overruns", "light",
]  # fmt: skip


@dataclass(frozen=True)
class Margin:
    """One measure of one end of a link, beside its limit."""

    measure: LinkMeasure
    state: Literal["good", "thin", "past"]  # A thin margin is a warning, and past the limit is an error.
    value: Optional[float]  # In the limit's unit. None for a count whose time or bits are not known.
    limit: float
    count: Optional[int] = None  # The errors or events behind `value`.
    since_boot: bool = False  # It is from a total, and not from a rise during the run.
    typical: Optional[float] = None  # The fleet's median, where this link stands out from it.
    between_s: Optional[tuple[float, float]] = None  # It is of only this stretch of the run.
    before_resuming: bool = False  # It is of a stretch of an earlier run, which this one went on from.

    @property
    def used(self) -> float:
        """How much of the limit is used up, where 1 is all of it. It orders margins of different measures."""
        if self.value is None or (not self.limit and self.measure != "light"):
            return {"good": 0, "thin": 0.5, "past": 1}[self.state]
        return 10 ** min(99, self.limit - self.value) if self.measure == "light" else self.value / self.limit

    @property
    def rank(self) -> tuple[int, float]:
        """The thinnest margin has the highest."""
        return ("good", "thin", "past").index(self.state), self.used
