"""What stands between a run's ports and their GPUs. A run in host memory has none of these findings."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ..benchmark.flow_ends import flow_ends
from ..errors import RdmalabError
from ..model.benchmark import Entry, Memory, Placement
from ..model.findings import MOST_EVIDENCE, Finding, FindingKind
from ..model.fleet import Endpoint, Host, Port
from ..model.gpu_vendors import VENDOR_OF, VENDORS
from ..model.port_names import hosts_of, port_of, port_ref
from ..model.record import Run
from ..planning.gpus import GpuPath, gpu_path
from ..planning.reach import UnreachableError
from ..text import listed
from .hops import ports_and_hops

_FAR = {
    "cpu": "No GPU shares a PCIe switch with {where}, so GPU traffic crosses the CPU, which is often slower.",
    "sockets": "The GPU of {where} is on another NUMA node, so its traffic may cross between the CPUs, which is "
    "much slower.",
}
_FAR_FIX = " Compare the cards' slots with `nvidia-smi topo -m` or `lstopo`, and check `gpus` if it is set."
_ACS = (
    "PCIe ACS redirects the traffic between {where} and the GPU through the CPU, which slows or breaks it. "
    "Unless the host runs virtual machines, turn ACS off in the BIOS. `lspci -vvv` shows it as ACSCtl."
)
_IOMMU = (
    "The IOMMU translates the addresses of {where}, which can slow or break access to GPU memory. "
    "Unless the host runs virtual machines, boot it with iommu=pt."
)
_NARROW = (
    "A PCIe link on the way to the GPU of {where} has fewer lanes than both of its ends support. "
    "Reseat the GPU or its riser. `lspci -vv` shows the link as LnkSta."
)
_NO_REGISTRATION = (
    "GPU memory will probably fail to register on {where}: no peer-memory module is loaded, and "
)


def gpu_findings(run: Run, fleet: Mapping[str, Host]) -> Iterator[Finding]:
    """One finding for each cause, however many ports have it."""
    unusable: dict[str, dict[Endpoint, None]] = defaultdict(dict)
    warnings: dict[tuple[FindingKind, str], dict[Endpoint, str]] = defaultdict(dict)
    hosts: dict[Memory, dict[str, None]] = defaultdict(dict)
    for entry, end, memory in _gpu_ends(run, fleet):
        try:
            path = gpu_path(fleet[end.host], end.rail, entry, memory)
        except UnreachableError as error:
            unusable[str(error)][end] = None
            continue
        assert path is not None
        hosts[memory][end.host] = None
        for kind, template, detail in _port_warnings(fleet[end.host].ports[end.rail], path):
            warnings[kind, template][end] = (
                f"{end} with GPU {path.gpu.index} ({path.gpu.pci_address}){detail}"
            )
    for problem, ends in unusable.items():
        message = f"{listed(ends)} cannot be tested from GPU memory: {problem}"
        ports = tuple(port_ref(fleet, end) for end in ends)
        yield Finding("untested", "error", message, hosts_of(ends), ports, verdict="error")
    for (kind, template), details in warnings.items():
        ports, evidence = (
            tuple(port_ref(fleet, end) for end in details),
            tuple(details.values())[:MOST_EVIDENCE],
        )
        yield Finding(
            kind, "warning", template.format(where=listed(details)), hosts_of(details), ports, evidence
        )
    for memory, names in hosts.items():
        yield from _missing_gpus([fleet[name] for name in names], memory)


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


def _port_warnings(port: Port, path: GpuPath) -> Iterator[tuple[FindingKind, str, str]]:
    """Each one's kind, its message with a gap for the ports, and what this port adds to the evidence."""
    gpu = path.gpu
    if not gpu.peer_memory and (port.dma_buf is False or not gpu.dma_buf):
        lacks = "the kernel or the card cannot take" if gpu.dma_buf else "the GPU's driver cannot export"
        yield "driver", f"{_NO_REGISTRATION}{lacks} a dma-buf. {VENDORS[gpu.vendor].registration_fix}", ""
    if path.distance in _FAR:
        yield "pcie", _FAR[path.distance] + _FAR_FIX, ""
    switches = (*port.pcie_switches, *gpu.pcie_switches)
    if redirecting := [
        each.port for each in switches if each.acs_redirects and each.port in path.switch_ports
    ]:
        yield "pcie", _ACS, f": ACS is on at {listed(redirecting)}"
    for link in path.gpu_links:
        if link.width < (width := min(link.max_width, link.slot_width or link.max_width)):
            yield "pcie", _NARROW, f": {link.device} is x{link.width}, not x{width}"
    if port.iommu_translates:
        yield "pcie", _IOMMU, ""


def _missing_gpus(hosts: list[Host], memory: Memory) -> Iterator[Finding]:
    """A GPU that has dropped off the bus is not listed at all, and its rail would quietly use a neighbour's."""
    vendor = VENDOR_OF[memory]
    alike: dict[int, dict[str, int]] = defaultdict(dict)
    for host in hosts:
        alike[len(host.ports)][host.name] = sum(gpu.vendor == vendor for gpu in host.gpus)
    for counts in alike.values():
        _, usual = max((times, count) for count, times in Counter(counts.values()).items())
        if short := [name for name, count in counts.items() if count < usual]:
            message = (
                f"Fewer {VENDORS[vendor].name} GPUs were found on {listed(short)} than the {usual} on other hosts "
                "with as many rails, so a rail may be using another rail's GPU. Look for the missing one with "
                "`lspci` and `dmesg`."
            )
            evidence = tuple(f"{name} has {counts[name]}" for name in short[:MOST_EVIDENCE])
            yield Finding("pcie", "warning", message, tuple(short), evidence=evidence)
