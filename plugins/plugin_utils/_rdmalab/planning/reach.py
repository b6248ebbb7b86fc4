"""Whether, and how, two endpoints can reach each other."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping

from ..errors import RdmalabError
from ..model.assignment import Route
from ..model.benchmark import Entry
from ..model.fleet import Endpoint, Gid, Host, Port, ip_address
from ..model.plan import Path, Trial
from .addressing import choose_path
from .partitions import PARTITION_BITS, choose_pkeys, partitions

_LOOPBACK = "127.0.0.1"


class UnreachableError(RdmalabError):
    """A flow cannot be tested. The others still run."""


class Reach:
    """The fleet as one entry sees it."""

    def __init__(self, entry: Entry, fleet: Mapping[str, Host], trial: Trial) -> None:
        self._entry = entry
        self._fleet = fleet
        self._leaves = trial.leaves
        self.verbs = trial.transport == "verbs"

    def rail_count(self, name: str) -> int:
        host = self._fleet.get(name)
        return max(1, 0 if host is None else len(host.ports if self.verbs else host.addresses))

    def rack(self, name: str) -> str | None:
        return self._fleet[name].rack if name in self._fleet else None

    def leaf(self, end: Endpoint) -> str | None:
        """The switch that the port is plugged into. A rail of tcp is an address, and need not be that port."""
        leaves = self._leaves.get(end.host, ())
        return leaves[end.rail] if self.verbs and end.rail < len(leaves) else None

    def port(self, end: Endpoint) -> Port:
        host = self._host(end)
        if not host.ports:
            raise UnreachableError(f"{end.host} has no RDMA: {host.no_verbs}")
        port = host.ports[end.rail]
        if port.problem:
            raise UnreachableError(f"{end}: {port.problem}")
        return port

    def path(self, a: Endpoint, b: Endpoint) -> Path | None:
        """None on tcp."""
        if not self.verbs:
            self._addresses(a, b)
            return None
        entry, ports = self._entry, (self.port(a), self.port(b))
        try:
            path = choose_path(
                *ports, mtu=entry.mtu, gid_index=entry.gid_index, gid_subnet=entry.gid_subnet, pkey=entry.pkey
            )
        except RdmalabError as error:
            raise UnreachableError(f"{a} to {b}: {error}") from None
        self._cm_address(a, path.from_gid)
        self._cm_address(b, path.to_gid)
        return path

    def routes(self, a: Endpoint, b: Endpoint, path: Path | None) -> tuple[Route, Route]:
        """From each end to the other."""
        if path is None:
            near, far = self._addresses(a, b)
            return (
                Route(b.host, b.rail, address=near, peer_address=far),
                Route(a.host, a.rail, address=far, peer_address=near),
            )
        near_gid, far_gid = path.from_gid, path.to_gid
        ours, theirs = self.port(a), self.port(b)
        near_key, far_key = choose_pkeys(ours, theirs, self._entry.pkey)
        near_address, far_address = (gid.address if gid else None for gid in (near_gid, far_gid))
        near_ip, far_ip = self._cm_address(a, near_gid), self._cm_address(b, far_gid)
        return (
            Route(b.host, b.rail, path.mtu, near_gid, far_address, theirs.lid, near_ip, far_ip, near_key),
            Route(a.host, a.rail, path.mtu, far_gid, near_address, ours.lid, far_ip, near_ip, far_key),
        )

    def _cm_address(self, end: Endpoint, gid: Gid | None) -> str | None:
        """The IP address by which rdma_cm knows that port. None if the entry does not use rdma_cm."""
        if self._entry.setup != "rdma_cm":
            return None
        port = self.port(end)
        address = str(ip_address(gid)) if gid and port.link_layer == "ethernet" else port.ipoib_address
        if address is None:
            raise UnreachableError(
                f"{end} has no IP address, which setup: rdma_cm needs. Load ib_ipoib, and give the IPoIB "
                f"interface of {port.device} an address."
            )
        return address

    def _host(self, end: Endpoint) -> Host:
        if end.host not in self._fleet:
            raise UnreachableError(f"{end.host} is not in the quorum")
        if end.rail >= self.rail_count(end.host):
            variable = "rdmalab_devices" if self.verbs else "rdmalab_addresses"
            raise UnreachableError(f"{end.host} has no rail {end.rail}. Check its ports, and its {variable}.")
        return self._fleet[end.host]

    def _addresses(self, a: Endpoint, b: Endpoint) -> tuple[str, str]:
        hosts = self._host(a), self._host(b)
        neighbours = (hosts[0].machine, hosts[0].network) == (hosts[1].machine, hosts[1].network)
        if neighbours and not any(host.addresses for host in hosts):
            return _LOOPBACK, _LOOPBACK
        near, far = _address(hosts[0], a.rail), _address(hosts[1], b.rail)
        if ipaddress.ip_address(near).version != ipaddress.ip_address(far).version:
            raise UnreachableError(f"{a} has {near} and {b} has {far}. Set rdmalab_addresses to one family.")
        return near, far


def _address(host: Host, rail: int) -> str:
    address = host.addresses[rail] if host.addresses else host.default_address
    if address is None:
        raise UnreachableError(f"{host.name} has no address for tcp. Set its rdmalab_addresses.")
    return address


def pkey_index(port: Port, pkey: int) -> int | None:
    return partitions(port).get(pkey & PARTITION_BITS)
