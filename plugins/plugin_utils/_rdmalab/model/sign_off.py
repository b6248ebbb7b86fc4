"""What a person needs before signing a run: what a pass meant, what was tested, and each host's verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional

from .findings import FindingKind, PortRef
from .link_limits import LinkLimits
from .topology import Link

Verdict = Literal["good", "bad", "suspect", "not_tested"]
RetestOutcome = Literal["fixed", "still_bad", "not_tested"]


@dataclass(frozen=True)
class HostVerdict:
    """What the whole run says about one host. Only `bad` is a reason to drain it."""

    host: str
    verdict: Verdict
    reason: str


@dataclass(frozen=True)
class UnusedPort:
    """A port that a host has, and that is not one of its rails."""

    host: str
    device: str
    number: int
    reason: str
    link_gbps: Optional[float] = None


@dataclass(frozen=True)
class Coverage:
    """How much of the fabric the run tested. A port was tested if it moved traffic."""

    ports_planned: int
    ports_tested: int
    untested_ports: tuple[PortRef, ...] = ()
    left_out: tuple[UnusedPort, ...] = ()
    # Each direction of a cable between two switches is one link. Only a scan with a topology knows them.
    switch_links_planned: int = 0
    switch_links_tested: int = 0
    untested_links: tuple[Link, ...] = ()
    # The smallest loss of rate that every scan of the run would have reported.
    smallest_fault_percent: Optional[float] = None
    switch_links_counted: int = 0  # Those whose switches' counters showed this run's load.
    cables_known: int = 0  # Those in `cables`.
    cables_watched: int = 0  # Those whose error counters were read at both ends, before and after the load.


@dataclass(frozen=True)
class ScanCriteria:
    """What the scan of one experiment held its flows to."""

    experiment: str
    floor_percent: Optional[float]
    floor_gbps: Optional[float]
    sensitivity_percent: Optional[float]


@dataclass(frozen=True)
class LinkRateCriteria:
    """The rate that some of the tested ports had to have trained at."""

    gbps: float
    ports: int
    standard: Literal[
        "variable", "plan", "like"
    ]  # rdmalab_link_rate, the cabling plan, or the best of like cards.


@dataclass(frozen=True)
class PlanCriteria:
    file: str
    cables: int  # Those of the fabric that are where the plan has them.
    how_read: tuple[str, ...] = ()  # Sentences on the columns that were used.
    unlisted_at: tuple[str, ...] = ()  # The devices that have cables of which it says nothing.
    has_rates: bool = False


@dataclass(frozen=True)
class Criteria:
    """What a pass meant, beyond every planned port moving traffic without an error."""

    scans: tuple[ScanCriteria, ...] = ()
    expectations: tuple[str, ...] = ()
    baseline: Optional[str] = None
    tolerance_percent: Optional[float] = None
    strict: bool = False
    link_rates: tuple[LinkRateCriteria, ...] = ()  # The highest first.
    link_limits: Optional[LinkLimits] = None
    # Every end of a link that was watched, and that counted no error, has a bit error rate under this.
    provable_ber: Optional[float] = None
    plan: Optional[PlanCriteria] = None


@dataclass(frozen=True)
class RetestedFinding:
    """A finding of the earlier run, and what became of it."""

    kind: FindingKind
    hosts: tuple[str, ...]
    ports: tuple[PortRef, ...]
    outcome: RetestOutcome
    before: str
    after: str
    id: str = ""


@dataclass(frozen=True)
class RetestOf:
    """The earlier run that this one retested."""

    run: Optional[str]
    findings: tuple[RetestedFinding, ...]
