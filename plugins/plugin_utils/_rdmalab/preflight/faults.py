"""What is wrong before any benchmark runs. findings/preflight.py has the words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.fleet import Endpoint, Host
from ..model.port_names import hosts_of, port_of
from ..model.record import RunRecord
from ..planning.link_standards import link_standards
from .ceilings import ceiling_faults
from .gpus import gpu_faults
from .left_out import left_out_faults
from .lossless import lossless_faults
from .paths import path_faults
from .settings import host_skews, port_settings, verbs_host_settings
from .usage import ports_in_use, verbs_uses


@dataclass(frozen=True)
class NoVerbs:
    problem: str


@dataclass(frozen=True)
class UnusablePort:
    works_elsewhere: bool  # Some host has its rail in working order.


@dataclass(frozen=True)
class BrokenBond:
    members_down: tuple[str, ...]


def preflight_faults(record: RunRecord, locator: Locator) -> list[Fault]:
    fleet = record.fleet
    uses = verbs_uses(record.run, fleet)
    ends = ports_in_use(record.run, uses)
    hosts = [fleet[host] for host in hosts_of(ends)]
    standards = link_standards(fleet, locator.fabric.planned_gbps if locator.fabric else {})
    working = {end: port for end in ends if (port := port_of(fleet, end)) and not port.problem}
    return [
        *_without_verbs(hosts, ends, locator),
        *_unusable_ports([end for end in ends if fleet[end.host].ports], locator),
        *left_out_faults(
            hosts, locator, for_a_scan=any(one.is_scan for one in record.run.benchmark.experiments)
        ),
        *ceiling_faults(working, standards, locator),
        *path_faults(record, uses, locator),
        *gpu_faults(record.run, locator),
        *port_settings(working, uses, locator),
        *lossless_faults(working, uses, locator),
        *verbs_host_settings([fleet[host] for host in hosts_of(working)], locator),
        *host_skews([fleet[host] for host in record.run.hosts if host in fleet], locator),
    ]


def _without_verbs(hosts: Sequence[Host], ends: Sequence[Endpoint], locator: Locator) -> Iterator[Fault]:
    problems = {host.name: host.no_verbs or "it has no RDMA port." for host in hosts if not host.ports}
    alike = defaultdict(list)
    for end in ends:
        if end.host in problems:
            alike[problems[end.host]].append(end)
    for problem, same in alike.items():
        yield Fault(locator.among(same).about(problem), "untested", NoVerbs(problem))


def _unusable_ports(ends: Sequence[Endpoint], locator: Locator) -> Iterator[Fault]:
    fleet = locator.fleet
    live_rails = {rail for host in fleet.values() for rail, port in enumerate(host.ports) if not port.problem}
    for end in ends:
        port = port_of(fleet, end)
        if port is None or port.problem:
            is_missing = port is None or port.missing
            yield Fault(
                locator.port(end), "missing" if is_missing else "down", UnusablePort(end.rail in live_rails)
            )
        elif port.bond_members_down:
            yield Fault(locator.port(end).about("bond"), "down", BrokenBond(port.bond_members_down))
