"""What planning decides for one team."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Optional

from .benchmark import Entry, Transport
from .fleet import Endpoint, Gid
from .gpu_vendors import Vendor

# A scan's trial has a second entry, which times READs. Its name is the scan's with this added.
LATENCY_SUFFIX = "_latency"
# What lies between a card and a GPU: one PCIe switch, several, the CPU, or the link between NUMA nodes.
Distance = Literal["switch", "switches", "cpu", "sockets", "unknown"]
Leaves = dict[str, tuple[Optional[str], ...]]  # By host: the switch of each rail, if the topology gives it.

# A collective's root counts iterations once, under the first flow that it credits. For each root: each of those
# flows, with the number of blocks that one iteration delivers on it.
Credits = tuple[tuple[tuple[int, int], ...], ...]


@dataclass(frozen=True)
class Trial:
    """One team's turn on the fabric: one set-up, one start and one finish.

    Most experiments are one trial. A scan has one for each pair and direction, and a search for each rate.
    """

    traffic: tuple[Entry, ...]
    hosts: tuple[str, ...]  # In inventory order. Patterns choose among them; the rest are idle.
    transport: Transport
    seed: int = 1
    purpose: Literal["traffic", "search", "scan", "recheck", "trace", "probe"] = "traffic"
    alone: bool = True  # False when other trials may run at the same time.
    step: Optional[int] = None  # A scan's trials with the same number ran at the same time.
    trace: bool = False  # Each queue pair's route is traced from the end that posts, before the traffic.
    # A scan's recheck may load the fabric in a way that its rounds do not, and is then judged apart from them.
    load: Optional[Literal["fill", "duplex"]] = None
    # For a recheck: how many suspects its wave has, and how many more steps. They serve only to show progress.
    suspects: int = 0
    steps_after: int = 0
    leaves: Leaves = field(default_factory=dict)  # Only where a collective will follow them.

    @property
    def steers(self) -> bool:
        """Whether what it measures decides the next trials."""
        return self.purpose != "traffic"

    @property
    def traffic_s(self) -> float:
        """How long its traffic is planned to take. An entry that has only a count takes longer."""
        return traffic_s(self.traffic)


def traffic_s(traffic: Iterable[Entry]) -> float:
    return max(
        (one.delay_s + one.warmup_s + (one.duration_s or 0) + one.cooldown_s for one in traffic), default=0
    )


@dataclass(frozen=True)
class Path:
    """How two verbs ports address each other. Without GIDs, they use LIDs alone."""

    mtu: int
    from_gid: Optional[Gid] = None
    to_gid: Optional[Gid] = None
    reason: str = ""  # Why these were chosen.
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class GpuChoice:
    """The GPU that holds the buffers at one end of a flow."""

    vendor: Vendor
    index: int
    pci_address: str
    distance: Distance  # From that end's card.
    data_direct: bool = False  # The card reaches it through its Data Direct function.


@dataclass(frozen=True)
class Flow:
    id: int  # Its place in Plan.flows.
    entry: str
    from_: Endpoint
    to: Endpoint
    queue_pairs: int = 1
    pulled: bool = False  # An incast by READ: `to` posts, and the payload still goes to `to`.
    path: Optional[Path] = None
    flow_labels: tuple[int, ...] = ()  # One for each queue pair, where packets carry a GRH.
    untested: Optional[str] = None  # Why it cannot run, such as a port that is down.
    offered_ops_per_s: Optional[float] = None  # Its share of an open loop's rate.
    offered_gbps: Optional[float] = None
    from_gpu: Optional[GpuChoice] = None  # This and the next are None at an end in host memory.
    to_gpu: Optional[GpuChoice] = None

    @property
    def poster(self) -> Endpoint:
        return self.to if self.pulled else self.from_

    def peer_of(self, host: str) -> str:
        return (self.to if self.from_.host == host else self.from_).host


@dataclass(frozen=True)
class Decision:
    """What the team agreed about one feature or limit."""

    feature: str
    enabled: bool
    reason: str
    entry: Optional[str] = None
    host: Optional[str] = None  # The member that was the reason.


@dataclass(frozen=True)
class Plan:
    traffic: tuple[Entry, ...]  # With every choice filled in: the values used.
    flows: tuple[Flow, ...]
    decisions: tuple[Decision, ...] = ()
    notes: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()
    crowded: tuple[str, ...] = ()  # Hosts with more busy threads than cores, whose engines yield.
