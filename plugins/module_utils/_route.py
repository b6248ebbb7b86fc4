"""Where a follower dials the leader. Only the control node's own addresses are ever tried."""

from __future__ import annotations

import os
import socket
from collections.abc import Sequence
from pathlib import Path

LOOPBACK = "127.0.0.1"
DIAL_TIMEOUT_S = 3


def network_identity() -> str:
    """Equal for processes that share a loopback interface."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot} {Path('/proc/self/ns/net').stat().st_ino}"


def leader_address(control_network: str, control_addresses: Sequence[str]) -> str | None:
    if network_identity() == control_network:
        return LOOPBACK
    # Behind a jump host or NAT, the SSH client that this host sees is some other machine.
    clients = (
        os.environ.get(name, "").partition(" ")[0] for name in ("SLURM_LAUNCH_NODE_IPADDR", "SSH_CONNECTION")
    )
    return next((client for client in clients if client in control_addresses), None)


def answers(address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), DIAL_TIMEOUT_S).close()
    except OSError:
        return False
    return True
