"""The words for the settings of hosts, cards and GPUs that preflight remarks on."""

from __future__ import annotations

from collections.abc import Sequence

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.findings import MOST_EVIDENCE, FindingKind
from ..model.fleet import FlowControl
from ..model.gpu_vendors import DATA_DIRECT_NEEDS, VENDORS
from ..preflight.gpus import FewerGpus, HinderedPaths, Hindrance, NoGpu
from ..preflight.lossless import WrongClass
from ..preflight.settings import Costly, CostlySetting, Differs, SkewedSetting
from ..text import listed
from .preflight import problem_and_fix
from .words import Words, words

_USUAL_DSCP = 26
_SAME_EVERYWHERE = "Use the same on every host."
_SKEWS: dict[SkewedSetting, tuple[str, str]] = {
    "mtu": ("The active MTU", "Each pair uses the lower of its two. Set the same MTU on every port."),
    "firmware": ("Firmware for the same board", "Install one version on all of them."),
    "driver": ("The driver", "Install one version on all hosts."),
    "numa": (
        "The NUMA node of one rail",
        "Check the cards' slots, the BIOS's NUMA settings and the order of rdmalab_devices.",
    ),
    "pfc": ("Flow control", "Compare `dcb pfc show` and `dcb app show`, and set all alike."),
    "rdma_core": ("rdma-core", _SAME_EVERYWHERE),
    "kernel": ("The kernel", _SAME_EVERYWHERE),
    "governor": ("The CPU governor", _SAME_EVERYWHERE),
}
_COSTS: dict[CostlySetting, tuple[FindingKind, str, str]] = {
    "small_mtu": (
        "mtu",
        "The active MTU is under {value} on {ports}, which costs bandwidth: 6% at 1024.",
        "On Ethernet, set an MTU of 4200 or more on the interfaces and the switches.",
    ),
    "bond": (
        "bond",
        "A bond is in use on {ports}. One queue pair uses one member.",
        "Give the benchmark several queue_pairs to test them all.",
    ),
    "no_loss_counter": (
        "no_loss_counter",
        "The driver offers no counter of lost packets on {ports}, so loss there shows only if it costs bandwidth.",
        "Read the drop counters of the switches too.",
    ),
    "shared_subnet": (
        "subnet",
        "Ports of one host share a subnet on {hosts}, so they may answer each other's ARP.",
        "Give each rail its own subnet, or set arp_ignore=1, arp_announce=2 and a routing rule for each port.",
    ),
    "stray_subnet": (
        "subnet",
        "Other hosts have the subnet of {ports} on another rail.",
        "Check the addresses and cables, or list the ports in rail order in rdmalab_devices.",
    ),
    "memlock": (
        "memlock",
        "The memlock limit is as low as {value:,} KiB on {hosts}, so larger benchmarks cannot register their buffers.",
        "Set `memlock unlimited` in /etc/security/limits.conf, LimitMEMLOCK=infinity for a service, or "
        "--ulimit memlock=-1 for a container.",
    ),
}
_NO_REGISTRATION = "GPU memory will probably fail to register on {}: no peer-memory module is loaded, and "
_COMPARE_SLOTS = (
    "Compare the cards' slots with `nvidia-smi topo -m` or `lstopo`, and check `gpus` if it is set."
)
_HINDRANCES: dict[Hindrance, tuple[str, str | None]] = {  # None: the fix is that of the GPU's vendor.
    "card_takes_no_dma_buf": (_NO_REGISTRATION + "the kernel or the card cannot take a dma-buf.", None),
    "gpu_gives_no_dma_buf": (_NO_REGISTRATION + "the GPU's driver cannot export a dma-buf.", None),
    "cpu": (
        "No GPU shares a PCIe switch with {}, so GPU traffic crosses the CPU, which is often slower.",
        _COMPARE_SLOTS,
    ),
    "sockets": (
        "The GPU of {} is on another NUMA node, so its traffic may cross between the CPUs, which is much slower.",
        _COMPARE_SLOTS,
    ),
    "acs": (
        "PCIe ACS redirects the traffic between {} and the GPU through the CPU, which slows or breaks it.",
        "Unless the host runs virtual machines, turn ACS off in the BIOS. `lspci -vvv` shows it as ACSCtl.",
    ),
    "data_direct": (
        "The Data Direct function of {} cannot be used, and any other way to the GPU gives about half the rate.",
        DATA_DIRECT_NEEDS,
    ),
    "iommu": (
        "The IOMMU translates the addresses of {}, which can slow or break access to GPU memory.",
        "Unless the host runs virtual machines, boot it with iommu=pt.",
    ),
}


@words.register
def _differs(evidence: Differs, fault: Fault, locator: Locator) -> Words:
    name, action = _SKEWS[evidence.setting]
    parts = [
        f"{_value(value)} on {listed(where)}, against {_value(usual)} elsewhere"
        for (value, usual), where in evidence.odd.items()
    ]
    return Words(f"{name} differs: {'; '.join(parts[:4])}.", kind=evidence.setting, action=action)


@words.register
def _costly(evidence: Costly, fault: Fault, locator: Locator) -> Words:
    kind, what, action = _COSTS[evidence.setting]
    return Words(
        what.format(value=evidence.value, ports=_ports(fault), hosts=listed(fault.hosts)), (), kind, action
    )


@words.register
def _wrong_class(evidence: WrongClass, fault: Fault, locator: Locator) -> Words:
    what = f"The traffic is not in the lossless class on {_ports(fault)}, so it tests the wrong queue."
    return Words(what, kind="pfc", action=_into_the_class(evidence.setting))


@words.register
def _no_gpu(evidence: NoGpu, fault: Fault, locator: Locator) -> Words:
    problem, fix = problem_and_fix(evidence.problem)
    return Words(f"{_ports(fault)} cannot be tested from GPU memory: {problem}", kind="untested", action=fix)


@words.register
def _hindered_paths(evidence: HinderedPaths, fault: Fault, locator: Locator) -> Words:
    what, action = _HINDRANCES[evidence.hindrance]
    lines = [
        f"{end} with GPU {path.gpu.index} ({path.gpu.pci_address})"
        + (f": at {listed(devices)}" if devices else "")
        for end, (path, devices) in evidence.paths.items()
    ]
    vendor = VENDORS[next(iter(evidence.paths.values()))[0].gpu.vendor]
    return Words(
        what.format(_ports(fault)),
        lines[:MOST_EVIDENCE],
        "pcie" if action else "driver",
        action or vendor.registration_fix,
    )


@words.register
def _fewer_gpus(evidence: FewerGpus, fault: Fault, locator: Locator) -> Words:
    return Words(
        f"{fault.hosts[0]} has {evidence.count} of the {evidence.usual} {VENDORS[evidence.vendor].name} GPUs that "
        "other hosts with as many rails have, so a rail may be using another rail's GPU.",
        kind="pcie",
        action="Look for the missing one with `lspci` and `dmesg`.",
    )


def _ports(fault: Fault) -> str:
    return listed(port.end for port in fault.place.ports)


def _value(value: object) -> str:
    if not isinstance(value, FlowControl):
        return str(value)
    pfc = f"PFC for priority {listed(value.pfc_priorities, 8)}" if value.pfc_priorities else "no PFC"
    dscps = f" (DSCP {_spans(value.lossless_dscps)})" if value.lossless_dscps else ""
    return f"{pfc} {'with' if value.trusts_dscp else 'without'} DSCP trust{dscps}"


def _spans(numbers: Sequence[int]) -> str:
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))


def _into_the_class(setting: FlowControl) -> str:
    priority = setting.pfc_priorities[0]
    if not setting.trusts_dscp:
        return f"PFC is on for priority {priority}: add -e rdmalab_set=service_level={priority}."
    if not setting.lossless_dscps:
        return f"PFC is on for priority {priority}, but no DSCP leads to it. Check `dcb app show`."
    dscp = _USUAL_DSCP if _USUAL_DSCP in setting.lossless_dscps else setting.lossless_dscps[0]
    if setting.forced_traffic_class is not None:
        return f"The driver forces traffic class {setting.forced_traffic_class}: change that to {dscp << 2}."
    return f"PFC protects DSCP {_spans(setting.lossless_dscps)}: add -e rdmalab_set=dscp={dscp}."
