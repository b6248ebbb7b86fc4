"""The lab's hosts and switches, and their addresses."""

from __future__ import annotations

from dataclasses import dataclass

from .commands import LabError

GUEST = "guest"
# QEMU forwards connections to its own private network, 10.0.2.0/24.
GUEST_ADDRESS = "10.0.2.15"
SSH_PORT = 22
USER = "lab"
MTU_BYTES = 4200
# These networks are reserved for documentation or for benchmarks, so they are nobody's real addresses.
BRIDGES = {"br0": "192.0.2", "br1": "198.51.100", "br2": "203.0.113"}
FABRIC_PREFIX = "198.19"

# Each leaf, and the network of its hosts. With only two, a spine's two cables would always be crossed together.
LEAVES = {f"leaf{n}": f"{FABRIC_PREFIX}.{n}" for n in (1, 2, 3)}
SPINES = tuple(f"spine{n}" for n in (1, 2, 3, 4))
# Each switch of the routed fabric, and the address of its management port.
SWITCHES = {name: f"10.0.2.{n}" for n, name in enumerate([*LEAVES, *SPINES], 101)}


@dataclass(frozen=True)
class LabPort:
    """An rxe device on one end of a veth pair, whose other end is a port of a bridge or of a leaf."""

    number: int
    switch: str
    switch_port: str
    address: str
    # The leaf's address on this cable. A bridge has none.
    gateway: str | None = None

    @property
    def device(self) -> str:
        return f"rxe{self.number}"

    @property
    def link(self) -> str:
        return f"e{self.number}"

    @property
    def routing_table(self) -> int:
        return 100 + self.number


@dataclass(frozen=True)
class LabHost:
    name: str
    rack: str
    ports: tuple[LabPort, ...]

    @property
    def ssh_port(self) -> int:
        """Where its sshd listens inside the guest, whose network all the containers share."""
        return 2200 + self.ports[0].number


def _rack(number: int) -> str:
    return "rack_a" if number % 2 else "rack_b"


def _bridged(number: int, bridge: str) -> LabPort:
    return LabPort(number, bridge, f"sw{number}", f"{BRIDGES[bridge]}.{number}")


def _routed(number: int, leaf: str, position: int) -> LabPort:
    network = LEAVES[leaf]
    return LabPort(
        number, leaf, f"swp{position}", f"{network}.{2 * position + 1}", f"{network}.{2 * position}"
    )


def _gpu(number: int, leaf: str, first_position: int) -> LabHost:
    ports = (_routed(10 * number + 21 + rail, leaf, first_position + rail) for rail in (0, 1))
    return LabHost(f"gpu{number}", leaf, tuple(ports))


_NODES = [LabHost(f"node{n}", _rack(n), (_bridged(n, "br0"),)) for n in range(1, 9)]
_DUALS = [
    LabHost(f"dual{n}", _rack(n), (_bridged(10 * n + 1, "br1"), _bridged(10 * n + 2, "br2"))) for n in (1, 2)
]
_GPUS = [_gpu(n + 1, f"leaf{n // 2 + 1}", n % 2 * 2 + 1) for n in range(5)]

HOSTS = {host.name: host for host in _NODES + _DUALS + _GPUS}
NODES = tuple(host.name for host in _NODES)
FABRIC_HOSTS = tuple(host.name for host in _GPUS)
DEFAULT_HOSTS = NODES[:4]


def find_host(name: str) -> LabHost:
    if name not in HOSTS:
        raise LabError(f"The lab has no host '{name}'. Choose from {', '.join(HOSTS)}.")
    return HOSTS[name]


def find_port(host: str, rail: int) -> LabPort:
    ports = find_host(host).ports
    if not 0 <= rail < len(ports):
        raise LabError(f"{host} has no rail {rail}. Its last is rail {len(ports) - 1}.")
    return ports[rail]
