"""Something that a person should know about a run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional

from .fleet import Endpoint
from .topology import Link

Status = Literal["passed", "failed", "error", "not_run"]

FindingKind = Literal[
    # Where blame puts a fault, and what it could not settle.
    "port", "host", "gpu_path", "path", "link", "uplink", "rail", "fleet", "collisions", "oversubscribed",
    "unclear", "noise",
    # What the ports and the traffic showed.
    "port_event", "counters", "no_loss_counter", "receives", "operations", "stall", "loss", "shortfall",
    # What was not tested.
    "coverage", "untested", "failure", "cancelled", "unfinished", "retest",
    # What the numbers were held to.
    "expectation", "search", "regression", "comparison", "strict",
    # How the run was set up.
    "benchmark", "cpu_limited", "crowded",
    # What preflight found on the ports and paths.
    "no_verbs", "port_missing", "port_unusable", "rails", "addressing", "subnet", "probe", "no_path", "path_mtu",
    "mtu", "link_rate", "pcie", "bond", "pfc", "topology", "cabling",
    # What preflight found on the hosts.
    "firmware", "driver", "numa", "memlock", "rdma_core", "kernel", "governor",
]  # fmt: skip

MOST_EVIDENCE = 8


@dataclass(frozen=True)
class PortRef:
    host: str
    rail: int
    device: Optional[str] = None
    direction: Optional[Literal["send", "receive", "both"]] = None
    pci_address: Optional[str] = None
    guid: Optional[str] = None

    @property
    def end(self) -> Endpoint:
        return Endpoint(self.host, self.rail)


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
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
