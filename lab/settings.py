"""The files that differ from lab to lab. They join the initramfs at boot, so the image holds no keys."""

from __future__ import annotations

import tempfile
from pathlib import Path

from . import network
from .commands import call, cpio_archive
from .topology import GUEST, HOSTS, USER

GUEST_FILES = Path(__file__).parent / "guest"
SCRIPTS = ("boot", "start-host", "start-switch", "start-lldpd", "start-snmpd", "meet-neighbours")
# The disk's files belong to whoever built it, who must not be the containers' user.
USER_ID = 61000


def write_keys(folder: Path) -> None:
    for name in ("key", "host_key"):
        (folder / name).unlink(missing_ok=True)
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", folder / name)
    (folder / "known_hosts").write_text("lab " + (folder / "host_key.pub").read_text())


def write_ssh_config(folder: Path, ssh_ports: dict[str, int]) -> None:
    hosts = "".join(
        f"Host {name}\n  Port {port}\n  User {'root' if name == GUEST else USER}\n"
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
        "_lldpd:*:101:101::/run/lldpd:/bin/false\n"
        f"{USER}:*:{USER_ID}:{USER_ID}::/home/{USER}:/bin/sh\n",
        # Members of the group _lldpd may use lldpctl.
        "group": f"root:x:0:\ntty:x:5:\nsshd:x:100:\n_lldpd:x:101:{USER}\n{USER}:x:{USER_ID}:\n",
        "hosts": "127.0.0.1 localhost guest\n"
        + "".join(f"{host.ports[0].address} {host.name}\n" for host in HOSTS.values()),
        "resolv.conf": "",
        "ssh/sshd_config": (GUEST_FILES / "sshd_config").read_text(),
        "ssh/host_key": (folder / "host_key").read_text(),
        "ssh/authorized_keys": (folder / "key.pub").read_text(),
        **{f"lab/{name}": (GUEST_FILES / name).read_text() for name in SCRIPTS},
        "lab/network": "\n".join(network.boot_commands()) + "\n",
        "lab/start-fabric": "\n".join(network.fabric_script()) + "\n",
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
