"""Something that a person should know about a run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Optional

from .fleet import Endpoint
from .topology import Link

Status = Literal["passed", "failed", "error", "not_run"]

FindingKind = Literal[
    # Where blame puts a fault, and what it could not settle.
    "port", "host", "gpu_path", "path", "link", "uplink", "switch", "rail", "fleet", "collisions",
    "oversubscribed", "unclear", "noise",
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

PlaceKind = Literal[
    "port",  # A host's port, with its cable and the switch port at the far end.
    "slot",  # A PCIe link or bridge that one or more cards hang from.
    "gpu_path",  # The way between a card and its GPU.
    "host",
    "path",  # Something between two hosts.
    "cable",  # Between two switches. Where the evidence cannot tell several apart, one of those.
    "uplinks",  # All the cables that lead up from a leaf, a rack or a pod.
    "switch",
    "rail",  # One rail on every host.
    "fleet",  # Many hosts, with nothing narrower in common.
    "run",  # No physical place: the benchmark, its limits or its baseline.
]

Symptom = Literal[
    # What is wrong with the hardware.
    "slow", "lossy", "damaged", "flapping", "stalling", "down", "trained_low", "late", "dim", "miscabled",
    "missing", "misconfigured",
    # What is wrong with the traffic: operations failed, flows got in each other's way, or a CPU set the pace.
    "broken", "congested", "cpu_limited",
    # What is wrong with the run: a process ended, or something was not tested or could not be decided.
    "lost", "untested", "unsettled", "missed_limit", "regressed",
]  # fmt: skip

Severity = Literal["error", "warning"]
Certainty = Literal["confirmed", "suspected"]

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
class PlaceRef:
    kind: PlaceKind
    id: str  # The same in every run.


@dataclass(frozen=True)
class Finding:
    """A fault in words."""

    kind: FindingKind
    severity: Severity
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
    id: str = ""  # The same for the same place and symptom in every run.
    place: PlaceRef = PlaceRef("run", "run")
    symptom: Symptom = "unsettled"
    certainty: Certainty = "confirmed"
    action: str = ""  # The first thing to do. The message ends with it.
    switches: tuple[str, ...] = ()  # Those that it is in, or at the ends of its cables.
    measured_gbps: Optional[float] = None  # This and the next only where a rate fell short.
    expected_gbps: Optional[float] = None
    in_doubt: bool = False  # A warning that the sign-off holds open until somebody accepts it.
