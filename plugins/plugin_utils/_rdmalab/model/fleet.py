"""What a follower says about its host."""

from __future__ import annotations

import functools
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Optional

from .gpu_vendors import Vendor


@dataclass(frozen=True, order=True)
class Endpoint:
    host: str
    rail: int

    def __str__(self) -> str:
        return f"{self.host} rail {self.rail}"


@dataclass(frozen=True)
class Gid:
    index: int
    address: str  # As an IPv6 address.
    type: Literal["ib", "roce_v1", "roce_v2"]
    netdev: Optional[str] = None


@dataclass(frozen=True)
class Capabilities:
    """What a device can do. A team gets the minimum over its members."""

    connections: tuple[str, ...] = ()
    atomics: bool = False
    multicast: bool = False
    srq: bool = False
    inline_bytes: int = 0  # As probed, since devices do not report it.
    read_depth: int = 0  # The lower of its limits as initiator and as responder.
    queue_depth: int = 0
    srq_depth: int = 0
    cq_depth: int = 0
    message_bytes: int = 0
    queue_pairs: int = 0
    cqs: int = 0
    pds: int = 0
    mrs: int = 0


@dataclass(frozen=True)
class PcieLink:
    """The link from a card, or from a PCIe switch, up to the port that it is plugged into."""

    gt_per_s: float
    width: int
    max_gt_per_s: float  # This and the next are the most that its lower end supports.
    max_width: int
    device: Optional[str] = (
        None  # Its lower end's PCI address, less the function. It names the link on its host.
    )
    slot_gt_per_s: Optional[float] = None  # This and the next are the most that its upper end supports.
    slot_width: Optional[int] = None

    @property
    def best(self) -> tuple[float, int]:
        """The speed and width that both of its ends support. An unknown upper end is taken to limit nothing."""
        return (
            min(self.max_gt_per_s, self.slot_gt_per_s or self.max_gt_per_s),
            min(self.max_width, self.slot_width or self.max_width),
        )

    @property
    def is_narrow(self) -> bool:
        return self.gt_per_s < self.max_gt_per_s or self.width < self.max_width

    def __str__(self) -> str:
        return f"{self.gt_per_s:g} GT/s x{self.width} (of the card's {self.max_gt_per_s:g} GT/s x{self.max_width})"


@dataclass(frozen=True)
class PcieSwitch:
    """A PCIe switch above a card or a GPU."""

    device: str  # As PcieLink.device of the link above it.
    port: str  # The PCI address of its port that leads down to the card or the GPU.
    acs_redirects: Optional[bool] = None  # That port sends peer traffic up to the CPU. None: unreadable.


@dataclass(frozen=True)
class Gpu:
    vendor: Vendor
    index: int  # Among its vendor's on this host, in the order of their PCI addresses.
    pci_address: str
    pcie: Optional[PcieLink] = None  # This and the next three are as a Port's.
    pcie_upstream: tuple[PcieLink, ...] = ()
    pcie_switches: tuple[PcieSwitch, ...] = ()
    numa_node: Optional[int] = None
    problem: Optional[str] = None  # Why it cannot be used, and the fix.
    dma_buf: bool = True  # Its driver looks able to export one.
    peer_memory: bool = False  # The kernel has its vendor's peer-memory client.
    c2c: bool = (
        False  # It reaches a Grace CPU by NVLink-C2C, so traffic through the CPU avoids its PCIe link.
    )


@dataclass(frozen=True)
class DataDirect:
    """A card's second PCI function, which only does DMA, and shares a PCIe switch with one GPU."""

    pci_address: str
    usable: bool  # libmlx5 and the kernel can register memory through it.
    pcie: Optional[PcieLink] = None  # This and the next three are as a Port's.
    pcie_upstream: tuple[PcieLink, ...] = ()
    pcie_switches: tuple[PcieSwitch, ...] = ()
    numa_node: Optional[int] = None


@dataclass(frozen=True)
class FlowControl:
    """Which of an Ethernet port's traffic PFC protects from being dropped."""

    pfc_priorities: tuple[int, ...] = ()
    trusts_dscp: bool = False  # A packet's DSCP chooses its priority. Otherwise its service level does.
    lossless_dscps: tuple[int, ...] = ()  # Those that lead to one of `pfc_priorities`.
    forced_traffic_class: Optional[int] = None  # The driver gives every queue pair this one.


@dataclass(frozen=True)
class Port:
    device: str
    number: int = 1
    problem: Optional[str] = None  # Why it cannot carry traffic (missing, down, unsupported), and the fix.
    link_layer: Literal["infiniband", "ethernet"] = "ethernet"
    mtu: int = 0  # Active, in bytes.
    link_gbps: Optional[float] = None  # None where the device has no real link, as with Soft-RoCE.
    lid: int = 0
    grh_required: bool = False
    gids: tuple[Gid, ...] = ()
    pkeys: tuple[int, ...] = ()
    capabilities: Capabilities = Capabilities()
    guid: Optional[str] = None
    firmware: Optional[str] = None
    board: Optional[str] = None
    driver: Optional[str] = None
    netdev: Optional[str] = None
    pci_address: Optional[str] = None
    pcie: Optional[PcieLink] = None
    numa_node: Optional[int] = None
    local_cpus: tuple[int, ...] = ()
    subnet: Optional[str] = None  # Of its IP address, on Ethernet.
    bonded: bool = False
    bond_members: int = 1  # `link_gbps` is their sum, and one queue pair uses one of them.
    pcie_upstream: tuple[PcieLink, ...] = ()  # The links above `pcie`, in order towards the CPU.
    cable: Optional[str] = None  # Equal for the ports of one host that are views of the same cable.
    port_guid: Optional[str] = None  # InfiniBand only. `guid` is the device's.
    counters: tuple[str, ...] = ()  # The known counters that it offers.
    counters_known: bool = False  # sysfs shows the port, so `counters` is all that it has.
    bond_members_down: tuple[str, ...] = ()  # Their interfaces. They count in no other field.
    flow_control: Optional[FlowControl] = None  # None where the driver does not say.
    missing: bool = False  # It only holds the rail of a card that other hosts have, and this one lacks.
    ipoib_address: Optional[str] = None  # InfiniBand only. rdma_cm needs it.
    no_link: bool = (
        False  # Its `problem` is that no link has come up, for which a cable or a switch may be to blame.
    )
    chip: Optional[int] = None  # The vendor's number for it.
    virtual: bool = False  # It is a virtual function.
    # Each counter of the link's health that was not zero when the host was described, with its value.
    counted: tuple[tuple[str, int], ...] = ()
    # The rest matter only to GPU memory, and are read only on a host with a GPU.
    pcie_switches: tuple[PcieSwitch, ...] = ()  # From the nearest.
    iommu_translates: bool = False
    dma_buf: Optional[bool] = None  # Whether it can register one.
    data_direct: Optional[DataDirect] = None

    @property
    def name(self) -> str:
        """As rdmalab_devices takes it."""
        return device_port_name(self.device, self.number)


@dataclass(frozen=True)
class LeftOutPort:
    """A port that is not one of its host's rails, and so is never tested."""

    device: str
    number: int
    reason: str  # To follow the port's name, as in "is an idle virtual function".
    link_gbps: Optional[float] = None
    cabled: bool = False  # Its link is up, and it may lead to other hosts.
    like_rails: bool = False  # It may well have been meant as a rail, so leaving it out gets a warning.
    dark_everywhere: bool = (
        False  # A card like the rails that is down on every host, as when its switch is off.
    )


@dataclass(frozen=True)
class Host:
    name: str
    rack: Optional[str] = None
    machine: str = ""  # Equal for followers that share a kernel, and so its cores.
    network: str = ""  # Equal for followers that share a network namespace, and so loopback.
    cpus: tuple[int, ...] = ()  # Those the follower may use, each core's first thread first.
    ports: tuple[Port, ...] = ()  # In rail order.
    no_verbs: Optional[str] = None  # Why it has no ports.
    addresses: tuple[str, ...] = ()  # The user's IP address for each `tcp` rail.
    default_address: Optional[str] = None  # Its only `tcp` rail, when the user names none.
    memlock_bytes: Optional[int] = None  # None: unlimited.
    kernel: Optional[str] = None
    rdma_core: Optional[str] = None
    governor: Optional[str] = None
    left_out: tuple[LeftOutPort, ...] = ()
    rails_named: bool = False  # The user chose `ports`, with rdmalab_devices.
    gpus: tuple[Gpu, ...] = ()
    built_gbps: Optional[float] = None  # The user's rdmalab_link_rate.
    uptime_s: Optional[float] = None


@dataclass(frozen=True)
class FoundPort:
    """A port, with what tells a fabric port from the others."""

    port: Port
    usable: bool = True  # False for a kind of device that we cannot drive.
    opens: bool = True  # If not, only sysfs has described it.
    cabled: bool = False
    # An `unlisted` one is in sysfs, but libibverbs does not offer it to this process.
    role: Literal["physical", "virtual_function", "representor", "nvswitch_bridge", "unlisted"] = "physical"
    has_default_route: bool = False


@dataclass(frozen=True)
class HostDescription(Host):
    """A host as its follower sees it: with every port, and before the leader has chosen its `ports`."""

    found: tuple[FoundPort, ...] = ()
    devices: tuple[str, ...] = ()  # The user's rdmalab_devices.


def device_port_name(device: str, number: int) -> str:
    return device if number == 1 else f"{device}:{number}"


def ip_address(gid: Gid) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return parse_gid(gid.address)


def has_roce_v2_ipv4(gids: Sequence[Gid]) -> bool:
    return any(gid.type == "roce_v2" and ip_address(gid).version == 4 for gid in gids)


# A scan of a large fleet asks about the same few thousand addresses for every flow.
@functools.lru_cache(maxsize=1 << 15)
def parse_gid(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    parsed = ipaddress.IPv6Address(address)
    return parsed.ipv4_mapped or parsed
