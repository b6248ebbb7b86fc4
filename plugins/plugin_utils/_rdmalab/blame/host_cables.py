"""The faults of hosts' cables that a topology shows when no host is asked. In a run, preflight finds them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.fleet import Endpoint
from ..planning.link_standards import link_standards


@dataclass(frozen=True)
class SlowHostCable:
    gbps: float
    standard_gbps: float


@dataclass(frozen=True)
class NoHostCable:
    may_be_by_design: bool  # The host has only half the usual ports.


def host_cable_faults(locator: Locator) -> Iterator[Fault]:
    """What a plan covers is left to it."""
    standards, plan = link_standards(locator.fleet), locator.fabric and locator.fabric.cabling
    for name, host in locator.fleet.items():
        is_half = 2 * sum(port.missing for port in host.ports) >= len(host.ports)
        for rail, port in enumerate(host.ports):
            end = Endpoint(name, rail)
            if plan and (plan.planned_ends(name) if port.missing else plan.planned_gbps(end)):
                continue
            if port.missing:
                yield Fault(
                    locator.port(end), "down", NoHostCable(is_half), "warning" if is_half else "error"
                )
            elif port.link_gbps and port.link_gbps < standards[end].gbps:
                evidence = SlowHostCable(port.link_gbps, standards[end].gbps)
                yield Fault(locator.port(end, "both"), "trained_low", evidence)
