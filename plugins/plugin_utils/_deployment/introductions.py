"""What a follower's order says of its leader."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from ...module_utils import _route
from ...module_utils._host import HostRequest
from .._rdmalab.errors import RdmalabError
from .._rdmalab.host.interfaces import interface_addresses
from .._rdmalab.wire.authority import Authority
from .daemons import Daemons
from .supply import Supply


class Introductions:
    """For the leader that is running."""

    def __init__(self, daemons: Daemons, wheels_dir: str | None) -> None:
        program, ready = daemons.program(), daemons.ready()
        if program is None or ready is None:
            raise RdmalabError("There is no leader to follow. Run the role rdmalab.bench.leader first.")
        self.port = ready.port
        # Followers get the leader's copy of the program, in case the collection has been updated since.
        self.supply = Supply(wheels_dir, Path(program.path[0], "_rdmalab"), ready.version)
        self._daemons, self._authority = daemons, Authority.of_leader(daemons.folder)
        addresses = (address.ip for listed in interface_addresses().values() for address in listed)
        self._addresses = sorted({str(address) for address in addresses if not address.is_loopback})

    def introduce(self, order: HostRequest, address: str | None, patience_s: float | None) -> str:
        """Complete the order, and return the follower's key."""
        credentials = self._authority.issue_follower(order.settings["name"])
        order.folder = self._daemons.follower_folder(order.settings["name"])
        order.digests = dataclasses.asdict(self.supply.digests)
        order.settings["version"] = self.supply.digests.program
        if patience_s:
            order.settings["dial_timeout_s"] = patience_s
        order.leader = {
            "address": address or None,
            "port": self.port,
            "network": _route.network_identity(),
            "addresses": self._addresses,
            "authority": credentials.authority,
            "certificate": credentials.certificate,
        }
        return credentials.key


def no_route(order: HostRequest) -> str:
    return (
        f"the host cannot reach the leader's port {order.leader['port']} at "
        f"{order.leader['address'] or 'any address that it knows for the control node'}. "
        "Set rdmalab_leader_address and open that port"
    )
