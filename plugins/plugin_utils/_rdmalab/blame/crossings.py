"""What a scan's flows cross, one direction at a time. Blame weighs these, and then names the physical place."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from ..fabric.bundles import Bundle
from ..model.fleet import Endpoint
from ..model.topology import Link

# From the narrowest to the widest. The first three are resources, with a capacity:
#   port    one direction of a rail, with its cable and the PCIe links that only it uses
#   link    one direction of a cable between two switches
#   shared  a PCIe link or a cable that several ports of a host use
# The others are groups of flows:
#   path    from one port to another
#   ports   through some ports of a host, when those are slow together but not one by one
#   host    through all the rails of a host
#   uplink  between a rack and the others, or a leaf or a pod and the others
#   spine   between any two racks
#   rail    on one rail
#   fleet   all of them
CrossingKind = Literal["port", "link", "shared", "path", "ports", "host", "uplink", "spine", "rail", "fleet"]
NARROWEST_FIRST: tuple[CrossingKind, ...] = get_args(CrossingKind)


@dataclass(frozen=True, eq=False)
class Crossing:
    """Each is made once, so that it can be compared and hashed by identity."""

    kind: CrossingKind
    sends: bool = True  # Whether the payload leaves its ports or its rack, or arrives there.
    ports: tuple[Endpoint, ...] = ()  # For a path, its two ends.
    link: Link | None = None
    rack: str | None = None
    rail: int | None = None  # For a group that is kept to one rail.
    part: str = ""  # What a shared resource is, such as `PCIe link`.
    bundle: Bundle | None = None  # For the uplinks of a leaf or a pod.
    capacity_gbps: float = math.inf  # The payload that it should carry. Infinite where that is unknown.

    @property
    def is_wide(self) -> bool:
        """Whether it holds many ports, so that a narrower fault can lie within it."""
        return self.kind in ("host", "uplink", "spine", "rail", "fleet")

    @property
    def needs_all_rails(self) -> bool:
        """Whether it may be slow only while its rails run together."""
        return self.kind in ("shared", "ports", "host", "fleet")


class Transfer(NamedTuple):
    """A flow that the scan wants to run, in the direction of the payload."""

    from_: Endpoint
    to: Endpoint
    flow_label: int | None = None  # Given where it selects a route that was traced before.
