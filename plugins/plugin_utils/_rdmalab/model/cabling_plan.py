"""A cabling plan in its own words. fabric/plan/ reads one, and finds what its names mean in a topology."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Optional


@dataclass(frozen=True)
class PlannedCable:
    a_device: str
    a_port: str
    b_device: str
    b_port: str
    row: str = ""  # Where the file has it, such as `sheet Links, row 12`.
    gbps: Optional[float] = None
    label: str = ""


@dataclass(frozen=True)
class CablingPlan:
    file: str
    cables: tuple[PlannedCable, ...]
    racks: dict[str, str] = field(default_factory=dict)  # This and the next are by device.
    units: dict[str, str] = field(default_factory=dict)
    how_read: tuple[str, ...] = ()  # Sentences on the columns that were used, and on what was passed over.
