"""Something that a person should know about a run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional

from .topology import Link

Status = Literal["passed", "failed", "error", "not_run"]

MOST_EVIDENCE = 8


@dataclass(frozen=True)
class PortRef:
    host: str
    rail: int
    device: Optional[str] = None
    direction: Optional[Literal["send", "receive", "both"]] = None
    pci_address: Optional[str] = None
    guid: Optional[str] = None


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Literal["error", "warning"]
    message: str  # What is wrong, where, and what to do.
    hosts: tuple[str, ...] = ()
    ports: tuple[PortRef, ...] = ()
    evidence: tuple[str, ...] = ()
    reproduce: tuple[str, ...] = ()  # Commands.
    experiment: Optional[int] = None  # Its place in results.json.
    # What an error finding makes of the run: `failed` if measured and found bad, `error` if not measured.
    verdict: Literal["failed", "error"] = "failed"
    also_in: tuple[int, ...] = ()  # Later experiments with the same cause.
    links: tuple[Link, ...] = ()  # The cables that it names, in the direction that is bad.
