"""The QEMU process. Everything about a running one is in its lab's state folder."""

from __future__ import annotations

import fcntl
import json
import os
import signal
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from . import settings
from .commands import call
from .faults import RECORD
from .image import ensure_image
from .topology import GUEST, GUEST_ADDRESS, HOSTS, SSH_PORT, SWITCHES

# Enough for 10,000 queue pairs on each end of a flow.
MEMORY_MIB = 6144
HUGE_PAGES = 128
KERNEL_ARGUMENTS = (
    f"console=ttyS0 quiet panic=-1 mitigations=off hugepages={HUGE_PAGES} "
    # A booting kernel patches its own code, and QEMU can let another processor run a stale copy, which
    # ends in "Oops: int3". So guest/boot starts the second processor last.
    "maxcpus=1 noreplace-smp "
    # On a busy machine, the kernel would mistake QEMU's pauses for broken timers.
    "no_timer_check tsc=reliable"
)


def launch(folder: Path, suite: str) -> None:
    """Start the guest, detached, and return while it boots."""
    image = ensure_image(suite)
    settings.write_keys(folder)
    initramfs = folder / "initramfs"
    initramfs.write_bytes((image / "initramfs").read_bytes() + settings.initramfs_addition(folder))
    (folder / RECORD).unlink(missing_ok=True)

    inside = {
        GUEST: f"{GUEST_ADDRESS}:{SSH_PORT}",
        **{host.name: f"{GUEST_ADDRESS}:{host.ssh_port}" for host in HOSTS.values()},
        **{name: f"{address}:{SSH_PORT}" for name, address in SWITCHES.items()},
    }
    outside = dict(zip(inside, free_ports(len(inside))))
    (folder / "lab.json").write_text(json.dumps({"suite": suite, "ssh_ports": outside}))
    settings.write_ssh_config(folder, outside)
    forwards = ",".join(f"hostfwd=tcp:127.0.0.1:{outside[name]}-{inside[name]}" for name in inside)
    disk = str(image / "root.ext4").replace(",", ",,")
    call(
        "qemu-system-x86_64",
        *("-accel", "tcg,thread=multi", "-cpu", "Nehalem", "-smp", "2", "-m", str(MEMORY_MIB)),
        *("-nodefaults", "-display", "none", "-no-reboot", "-serial", f"file:{folder}/console.log"),
        *("-kernel", image / "kernel", "-initrd", initramfs, "-append", KERNEL_ARGUMENTS),
        *("-drive", f"file={disk},format=raw,if=virtio,readonly=on", "-device", "virtio-rng-pci"),
        # With restrict=on the guest can open no connection, not even to this machine.
        *("-netdev", f"user,id=net,restrict=on,ipv6=off,{forwards}"),
        *("-device", "virtio-net-pci,netdev=net,romfile="),
        *("-daemonize", "-pidfile", folder / "qemu.pid"),
    )


def is_running(folder: Path) -> bool:
    """QEMU locks its pid file while it lives, so a file left by a crash misleads nobody."""
    try:
        with (folder / "qemu.pid").open() as pid_file:
            fcntl.lockf(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except BlockingIOError:
        return True
    return False


def stop(folder: Path) -> None:
    """Cut the power. The guest has nothing to save."""
    if is_running(folder):
        with suppress(ProcessLookupError, FileNotFoundError):
            os.kill(int((folder / "qemu.pid").read_text()), signal.SIGKILL)
    while is_running(folder):
        time.sleep(0.05)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]
