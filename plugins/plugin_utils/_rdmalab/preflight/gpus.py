"""What stands between a run's ports and their GPUs. A run in host memory has none of these faults."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..benchmark.flow_ends import flow_ends
from ..errors import RdmalabError
from ..fabric.locator import Locator
from ..model.benchmark import Entry, Memory, Placement
from ..model.faults import Fault
from ..model.fleet import Endpoint, Host, PcieLink, Port
from ..model.gpu_vendors import VENDOR_OF, Vendor
from ..model.port_names import port_of
from ..model.record import Run
from ..planning.gpus import GpuPath, gpu_path
from ..planning.reach import UnreachableError
from .ceilings import pcie_faults
from .hops import ports_and_hops

Hindrance = Literal[
    "card_takes_no_dma_buf", "gpu_gives_no_dma_buf", "cpu", "sockets", "acs", "data_direct", "iommu"
]


@dataclass(frozen=True)
class NoGpu:
    problem: str


@dataclass(frozen=True)
class HinderedPaths:
    hindrance: Hindrance
    paths: Mapping[Endpoint, tuple[GpuPath, Sequence[str]]]  # Each with the PCI devices at fault, if any are.


@dataclass(frozen=True)
class FewerGpus:
    vendor: Vendor
    count: int
    usual: int


def gpu_faults(run: Run, locator: Locator) -> Iterator[Fault]:
    """One fault for each cause, however many ports have it."""
    fleet = locator.fleet
    unusable: dict[str, list[Endpoint]] = defaultdict(list)
    hindered: dict[Hindrance, dict[Endpoint, tuple[GpuPath, Sequence[str]]]] = defaultdict(dict)
    hosts: dict[Memory, dict[str, Host]] = defaultdict(dict)
    links: dict[Endpoint, Sequence[PcieLink]] = {}
    for entry, end, memory in _gpu_ends(run, fleet):
        try:
            path = gpu_path(fleet[end.host], end.rail, entry, memory)
        except UnreachableError as error:
            unusable[str(error)].append(end)
            continue
        assert path is not None
        links[end] = path.gpu_links
        hosts[memory][end.host] = fleet[end.host]
        for hindrance, devices in _hindrances(fleet[end.host].ports[end.rail], path):
            hindered[hindrance][end] = path, devices
    for problem, ends in unusable.items():
        yield Fault(locator.among(ends).about(problem), "untested", NoGpu(problem))
    for hindrance, paths in hindered.items():
        yield Fault(
            locator.among(paths).about(hindrance), "misconfigured", HinderedPaths(hindrance, paths), "warning"
        )
    yield from pcie_faults(
        "gpu_path", links, {end: fleet[end.host].ports[end.rail] for end in links}, locator
    )
    for memory, its in hosts.items():
        yield from _missing_gpus(list(its.values()), VENDOR_OF[memory], locator)


def _gpu_ends(run: Run, fleet: Mapping[str, Host]) -> Iterator[tuple[Entry, Endpoint, Memory]]:
    """The working ports that will use a GPU."""
    # A sweep's thousands of points mostly differ in ways that do not matter here.
    distinct = {
        (each.placement, e.pattern, e.from_, e.to, e.flows, e.rails, e.to_rails, e.memories, e.gpus): (
            e,
            each,
        )
        for each in run.benchmark.experiments
        for e in each.traffic
        if e.uses_gpu
    }
    for entry, experiment in distinct.values():
        with contextlib.suppress(RdmalabError):  # The experiment will say why.
            for end, memory in _ends(entry, experiment.placement, fleet):
                if memory != "host" and (port := port_of(fleet, end)) and not port.problem:
                    yield entry, end, memory


def _ends(entry: Entry, placement: Placement, fleet: Mapping[str, Host]) -> list[tuple[Endpoint, Memory]]:
    ports, _ = ports_and_hops(entry, placement, fleet)
    memories = dict.fromkeys(entry.memories)
    if len(memories) == 1 or entry.traits.is_scan or placement.count is not None:
        return [(end, memory) for end in ports for memory in memories]  # Any port may be at either end.
    flows = flow_ends(entry, placement.hosts, max((end.rail + 1 for end in ports), default=1))
    return list(dict.fromkeys(pair for flow in flows for pair in zip((flow.from_, flow.to), entry.memories)))


def _hindrances(port: Port, path: GpuPath) -> Iterator[tuple[Hindrance, Sequence[str]]]:
    gpu = path.gpu
    if not gpu.peer_memory and (port.dma_buf is False or not gpu.dma_buf):
        yield "card_takes_no_dma_buf" if gpu.dma_buf else "gpu_gives_no_dma_buf", ()
    if path.distance == "sockets":
        yield "sockets", ()
    elif path.distance == "cpu" and not gpu.c2c:
        yield "cpu", ()
    switches = (
        *(port.data_direct if path.data_direct and port.data_direct else port).pcie_switches,
        *gpu.pcie_switches,
    )
    if redirecting := [
        each.port for each in switches if each.acs_redirects and each.port in path.switch_ports
    ]:
        yield "acs", redirecting
    if port.data_direct and not port.data_direct.usable:
        yield "data_direct", ()
    if port.iommu_translates:
        yield "iommu", ()


def _missing_gpus(hosts: Sequence[Host], vendor: Vendor, locator: Locator) -> Iterator[Fault]:
    """A GPU that has dropped off the bus is not listed at all, and its rail would quietly use a neighbour's."""
    alike: dict[int, dict[str, int]] = defaultdict(dict)
    for host in hosts:
        alike[len(host.ports)][host.name] = sum(gpu.vendor == vendor for gpu in host.gpus)
    for counts in alike.values():
        _, usual = max((times, count) for count, times in Counter(counts.values()).items())
        for name, count in counts.items():
            if count < usual:
                yield Fault(locator.host(name).about("GPUs"), "missing", FewerGpus(vendor, count, usual))
