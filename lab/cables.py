"""The lab's cables, and the names by which people choose one."""

from __future__ import annotations

from dataclasses import dataclass

from .commands import LabError
from .topology import FABRIC_PREFIX, HOSTS, LEAVES, SPINES, SWITCHES, LabPort, find_port

HOST_PORTS_PER_LEAF = 4


@dataclass(frozen=True)
class LabCableEnd:
    owner: str
    link: str
    address: str | None
    # The RDMA device, at a host's end.
    device: str | None = None

    def __str__(self) -> str:
        return f"{self.owner} {self.link}"

    def command(self, program: str) -> str:
        """`ip` or `tc`, acting in the network namespace that has this end."""
        return f"{program} -n {self.owner}" if self.owner in SWITCHES else program


@dataclass(frozen=True)
class LabCable:
    """A veth pair. Its lower end is in a host or a leaf, and its upper end is in the switch above that."""

    name: str
    lower: LabCableEnd
    upper: LabCableEnd

    @property
    def ends(self) -> tuple[LabCableEnd, LabCableEnd]:
        return self.lower, self.upper

    @property
    def directions(self) -> list[tuple[LabCableEnd, LabCableEnd]]:
        """The sender and the receiver, each way."""
        return [(self.lower, self.upper), (self.upper, self.lower)]

    def sender(self, towards: str) -> LabCableEnd:
        owners = [end.owner for end in self.ends]
        if towards not in owners:
            raise LabError(f"The cable {self.name} leads towards {' or '.join(owners)}, not '{towards}'.")
        return self.ends[1 - owners.index(towards)]

    @property
    def switch_ends(self) -> list[LabCableEnd]:
        return [end for end in self.ends if end.device is None]

    @property
    def is_routed(self) -> bool:
        return self.upper.owner in SWITCHES


def _host_cable(host: str, rail: int, port: LabPort) -> LabCable:
    return LabCable(
        f"{host}:{rail}",
        LabCableEnd(host, port.link, port.address, port.device),
        LabCableEnd(port.switch, port.switch_port, port.gateway),
    )


def _uplink(leaf: str, leaf_number: int, spine: str, spine_number: int) -> LabCable:
    network = f"{FABRIC_PREFIX}.{100 + leaf_number}"
    return LabCable(
        f"{leaf}:{spine}",
        LabCableEnd(leaf, f"swp{HOST_PORTS_PER_LEAF + spine_number}", f"{network}.{2 * spine_number + 1}"),
        LabCableEnd(spine, f"swp{leaf_number}", f"{network}.{2 * spine_number}"),
    )


UPLINKS = {
    (leaf, spine): _uplink(leaf, leaf_number, spine, spine_number)
    for leaf_number, leaf in enumerate(LEAVES, 1)
    for spine_number, spine in enumerate(SPINES, 1)
}
_HOST_CABLES = [
    _host_cable(host.name, rail, port) for host in HOSTS.values() for rail, port in enumerate(host.ports)
]
CABLES = {cable.name: cable for cable in [*_HOST_CABLES, *UPLINKS.values()]}


def find_cable(name: str) -> LabCable:
    """The cable "HOST:RAIL", or "SWITCH:SWITCH" in either order. A host with one rail needs no number."""
    first, colon, second = name.partition(":")
    if first in HOSTS:
        if not colon and len(HOSTS[first].ports) == 1:
            second = "0"
        if not second.isdecimal():
            choices = " or ".join(f"{first}:{rail}" for rail in range(len(HOSTS[first].ports)))
            raise LabError(f"'{name}' does not say which rail of {first} is meant. Write {choices}.")
        find_port(first, int(second))
        return CABLES[f"{first}:{int(second)}"]
    if first not in SWITCHES:
        raise LabError(
            f"The lab has no host or switch '{first}'. Name a cable as gpu1:0 or as leaf1:spine2. "
            f"The hosts are {', '.join(HOSTS)}. The switches are {', '.join(SWITCHES)}."
        )
    cable = UPLINKS.get((first, second)) or UPLINKS.get((second, first))
    if cable is None:
        own = [each.name for each in CABLES.values() if first in (each.lower.owner, each.upper.owner)]
        raise LabError(f"The lab has no cable '{name}'. The cables of {first} are {', '.join(own)}.")
    return cable
