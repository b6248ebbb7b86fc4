"""The files that differ from lab to lab. They join the initramfs at boot, so the image holds no keys."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

from .commands import call, cpio_archive
from .topology import HOSTS, MTU_BYTES, NETWORKS, USER, Port

GUEST_FILES = Path(__file__).parent / "guest"
# The disk's files belong to whoever built it, who must not be the containers' user.
USER_ID = 61000


def write_keys(folder: Path) -> None:
    for name in ("key", "host_key"):
        (folder / name).unlink(missing_ok=True)
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", folder / name)
    (folder / "known_hosts").write_text("lab " + (folder / "host_key.pub").read_text())


def write_ssh_config(folder: Path, ssh_ports: dict[str, int]) -> None:
    hosts = "".join(
        f"Host {name}\n  Port {port}\n  User {USER if name in HOSTS else 'root'}\n"
        for name, port in ssh_ports.items()
    )
    (folder / "ssh_config").write_text(
        f"""{hosts}Host *
  HostName 127.0.0.1
  HostKeyAlias lab
  UserKnownHostsFile "{folder}/known_hosts"
  IdentityFile "{folder}/key"
  IdentitiesOnly yes
  BatchMode yes
  LogLevel ERROR
  # The cheapest choices on an emulated processor.
  KexAlgorithms curve25519-sha256
  Ciphers chacha20-poly1305@openssh.com
"""
    )


def initramfs_addition(folder: Path) -> bytes:
    """The first process, and the files that it lays over the root disk."""
    files = {
        "passwd": "root:*:0:0::/root:/bin/sh\nsshd:*:100:100::/run/sshd:/bin/false\n"
        f"{USER}:*:{USER_ID}:{USER_ID}::/home/{USER}:/bin/sh\n",
        "group": f"root:x:0:\ntty:x:5:\nsshd:x:100:\n{USER}:x:{USER_ID}:\n",
        "hosts": "127.0.0.1 localhost guest\n"
        + "".join(f"{host.ports[0].address} {host.name}\n" for host in HOSTS.values()),
        "resolv.conf": "",
        "ssh/sshd_config": (GUEST_FILES / "sshd_config").read_text(),
        "ssh/host_key": (folder / "host_key").read_text(),
        "ssh/authorized_keys": (folder / "key.pub").read_text(),
        "lab/boot": (GUEST_FILES / "boot").read_text(),
        "lab/start-host": (GUEST_FILES / "start-host").read_text(),
        "lab/network": "\n".join(_network_commands()) + "\n",
    }
    with tempfile.TemporaryDirectory() as name:
        tree = Path(name)
        for relative, text in files.items():
            path = tree / "settings/etc" / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        (tree / "init").write_text((GUEST_FILES / "init").read_text())
        for path in tree.rglob("*"):
            path.chmod(0o755 if path.is_dir() or path.name == "init" else 0o644)
        (tree / "settings/etc/ssh/host_key").chmod(0o600)
        return cpio_archive(tree)


def _network_commands() -> Iterator[str]:
    """Input for `ip -batch`.

    An rxe device inside a network namespace carries no traffic on this kernel, so all the ports share
    one. Each has a routing table that is asked before the table of local addresses.
    """
    yield "link set lo up"
    yield "address add 10.0.2.15/24 dev eth0"  # where QEMU sends forwarded connections
    yield "link set eth0 up"
    yield "rule add pref 1000 lookup local"
    yield "rule del pref 0"
    for bridge in range(len(NETWORKS)):
        # Without snooping, a bridge floods multicast to every port.
        yield f"link add br{bridge} up type bridge mcast_snooping 0"
    for host in HOSTS.values():
        for port in host.ports:
            yield from _port_commands(port)


def _port_commands(port: Port) -> Iterator[str]:
    table = port.routing_table
    yield f"link add {port.switch_port} mtu {MTU_BYTES} type veth peer name {port.link} mtu {MTU_BYTES}"
    yield f"link set {port.switch_port} master br{port.bridge} up"
    yield f"address add {port.address}/24 dev {port.link}"
    yield f"link set {port.link} up"
    yield f"route add local {port.address} dev {port.link} table {table}"
    # The other bridges' networks too: they must be out of reach, not reached over lo.
    for network in [*(f"{prefix}.0/24" for prefix in NETWORKS), "224.0.0.0/4"]:
        yield f"route add {network} dev {port.link} table {table}"
    yield f"rule add pref {table} iif lo from {port.address} lookup {table}"
