"""The lab's hosts, and how they are cabled."""

from __future__ import annotations

from dataclasses import dataclass

from .commands import LabError

GUEST = "guest"
GUEST_SSH_PORT = 22
USER = "lab"
MTU_BYTES = 4200
# One for each bridge. All three are reserved for documentation, so they are nobody's real addresses.
NETWORKS = ("192.0.2", "198.51.100", "203.0.113")


@dataclass(frozen=True)
class Port:
    """An rxe device on one end of a veth pair, whose other end is a port of a bridge."""

    number: int
    bridge: int

    @property
    def device(self) -> str:
        return f"rxe{self.number}"

    @property
    def link(self) -> str:
        return f"e{self.number}"

    @property
    def switch_port(self) -> str:
        return f"sw{self.number}"

    @property
    def routing_table(self) -> int:
        return 100 + self.number

    @property
    def address(self) -> str:
        return f"{NETWORKS[self.bridge]}.{self.number}"


@dataclass(frozen=True)
class Host:
    name: str
    rack: str
    ports: tuple[Port, ...]

    @property
    def ssh_port(self) -> int:
        """Where its sshd listens inside the guest, whose network all the containers share."""
        return 2200 + self.ports[0].number


def _rack(number: int) -> str:
    return "rack_a" if number % 2 else "rack_b"


_NODES = [Host(f"node{n}", _rack(n), (Port(n, 0),)) for n in range(1, 9)]
_DUALS = [Host(f"dual{n}", _rack(n), (Port(10 * n + 1, 1), Port(10 * n + 2, 2))) for n in (1, 2)]

HOSTS = {host.name: host for host in _NODES + _DUALS}
NODES = tuple(host.name for host in _NODES)
DEFAULT_HOSTS = NODES[:4]


def find_host(name: str) -> Host:
    if name not in HOSTS:
        raise LabError(f"The lab has no host '{name}'. Choose from {', '.join(HOSTS)}.")
    return HOSTS[name]


def find_port(host: str, rail: int) -> Port:
    ports = find_host(host).ports
    if not 0 <= rail < len(ports):
        raise LabError(f"{host} has no rail {rail}. Its last is rail {len(ports) - 1}.")
    return ports[rail]
