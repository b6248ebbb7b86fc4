"""Which GPU each rail uses, and the PCIe links between the two."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model.assignment import Job
from ..model.benchmark import Entry, Memory
from ..model.fleet import DataDirect, Endpoint, Gpu, Host, PcieLink, Port
from ..model.gpu_vendors import VENDOR_OF, VENDORS
from ..model.ops import is_pulled
from ..model.plan import Distance, Flow, GpuChoice
from .reach import UnreachableError

_NEAREST_FIRST: tuple[Distance, ...] = ("switch", "switches", "cpu", "unknown", "sockets")


@dataclass(frozen=True)
class GpuPath:
    """The way between a port and its GPU. It goes up from one, to where the two meet, and down to the other.

    So what the port sends goes up `gpu_links` and down `port_links`. Each starts with the device's own link.
    """

    gpu: Gpu
    distance: Distance
    port_links: tuple[PcieLink, ...]
    gpu_links: tuple[PcieLink, ...]
    switch_ports: tuple[
        str, ...
    ] = ()  # The PCI addresses of the switches' ports on the way, if it avoids the CPU.
    data_direct: bool = False  # Then `port_links` are those of the card's Data Direct function.


def gpu_path(host: Host, rail: int, entry: Entry, memory: Memory) -> GpuPath | None:
    """For the end of `entry` that has `memory`. None for host memory, and UnreachableError if it has no GPU."""
    if memory == "host":
        return None
    vendor = VENDOR_OF[memory]
    gpus = [gpu for gpu in host.gpus if gpu.vendor == vendor]
    if not gpus:
        raise UnreachableError(
            f"the host has no {VENDORS[vendor].name} GPU, which memory: {memory} needs. Look for one with `lspci`."
        )
    if entry.gpus is None:
        gpu = gpus[
            _nearest(
                tuple(_Place.of(port.data_direct or port) for port in host.ports), tuple(map(_Place.of, gpus))
            )[rail]
        ]
    else:
        gpu = _listed(entry.gpus, rail, gpus)
    if gpu.problem:
        raise UnreachableError(gpu.problem)
    return path_between(host.ports[rail], gpu)


def path_between(port: Port, gpu: Gpu) -> GpuPath:
    theirs, direct = _Place.of(gpu), port.data_direct
    near: Port | DataDirect = port
    if direct and direct.usable and _Place.of(direct).distance(theirs) in ("switch", "switches"):
        near = direct
    ours = _Place.of(near)
    shared = [switch for switch in ours.switches if switch in theirs.switches]
    entered = [
        switch.port
        for device, place in ((near, ours), (gpu, theirs))
        for switch in (device.pcie_switches[: place.switches.index(shared[0]) + 1] if shared else ())
    ]
    # Between a Grace and its GPU the traffic takes C2C, whatever PCIe link the GPU shows.
    # A link that has only one lane by design is the token one, wherever it is.
    gpu_links = tuple(link for link in _links(gpu, shared) if not gpu.c2c or (shared and link.max_width > 1))
    return GpuPath(
        gpu, ours.distance(theirs), _links(near, shared), gpu_links, tuple(entered), near is direct
    )


class _Place(NamedTuple):
    switches: tuple[str, ...]  # From the nearest. A switch has the name of the link above it.
    numa_node: int | None

    @classmethod
    def of(cls, device: Port | DataDirect | Gpu) -> _Place:
        above = device.pcie_switches or device.pcie_upstream
        return cls(tuple(each.device for each in above if each.device), device.numa_node)

    def distance(self, other: _Place) -> Distance:
        if not set(self.switches).isdisjoint(other.switches):
            return "switch" if self.switches[0] == other.switches[0] else "switches"
        if self.numa_node is None or other.numa_node is None:
            return "unknown"
        return "cpu" if self.numa_node == other.numa_node else "sockets"


def _links(device: Port | DataDirect | Gpu, shared_switches: Sequence[str]) -> tuple[PcieLink, ...]:
    links = (device.pcie, *device.pcie_upstream)
    return tuple(link for link in links if link and link.device not in shared_switches)


# A scan asks for each end of every pair, and a fleet has only a few kinds of server.
@functools.lru_cache(maxsize=1024)
def _nearest(ports: tuple[_Place, ...], gpus: tuple[_Place, ...]) -> tuple[int, ...]:
    """Each port's place in `gpus`. Ports that have the same nearest GPUs take them in turn."""
    turns: Counter[tuple[int, ...]] = Counter()
    chosen = []
    for port in ports:
        ranks = [_NEAREST_FIRST.index(port.distance(gpu)) for gpu in gpus]
        nearest = tuple(place for place, rank in enumerate(ranks) if rank == min(ranks))
        chosen.append(nearest[turns[nearest] % len(nearest)])
        turns[nearest] += 1
    return tuple(chosen)


def _listed(indexes: Sequence[int], rail: int, gpus: Sequence[Gpu]) -> Gpu:
    if rail >= len(indexes):
        raise UnreachableError(
            f"`gpus` names no GPU for rail {rail}. List one for each rail, from rail 0 on."
        )
    for gpu in gpus:
        if gpu.index == indexes[rail]:
            return gpu
    raise UnreachableError(
        f"`gpus` names GPU {indexes[rail]}, but the host has only {len(gpus)}, counted from 0."
    )


class EntryGpus:
    """The GPUs of one entry's flows and jobs."""

    def __init__(self, entry: Entry, fleet: Mapping[str, Host]) -> None:
        self._entry = entry
        self._fleet = fleet
        self._choices: dict[tuple[Endpoint, Memory], GpuChoice | None] = {}

    def for_flow(self, flow: Flow) -> Flow:
        """The flow with each end's GPU, or UnreachableError. Both of its ports must exist."""
        if not self._entry.uses_gpu:
            return flow
        near, far = map(self._choice, (flow.from_, flow.to), self._entry.memories)
        return dataclasses.replace(flow, from_gpu=near, to_gpu=far)

    def for_job(self, host: str, job: Job) -> Job:
        if not self._entry.uses_gpu:
            return job
        at_to = job.role in ("sink", "ponger", "sender" if is_pulled(self._entry) else "receiver")
        memory = self._entry.memories[at_to]
        choice = self._choice(Endpoint(host, job.rail), memory)
        if choice is None:
            return job
        return dataclasses.replace(job, memory=memory, gpu=choice.pci_address, data_direct=choice.data_direct)

    def _choice(self, end: Endpoint, memory: Memory) -> GpuChoice | None:
        if (end, memory) not in self._choices:
            try:
                path = gpu_path(self._fleet[end.host], end.rail, self._entry, memory)
            except UnreachableError as error:
                raise UnreachableError(f"{end}: {error}") from None
            self._choices[end, memory] = (
                GpuChoice(
                    path.gpu.vendor, path.gpu.index, path.gpu.pci_address, path.distance, path.data_direct
                )
                if path
                else None
            )
        return self._choices[end, memory]
