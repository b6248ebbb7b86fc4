"""A lab as tests and the command line use it."""

from __future__ import annotations

import fcntl
import io
import json
import os
import shlex
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Literal

from . import machine, network, queues
from .cables import UPLINKS, find_cable
from .commands import LabError, call, find_program
from .faults import DELAY, LOSS, MTU, PRIORITY, PULLED, SLOW, PlantedFaults, faults_on
from .image import DEFAULT_SUITE
from .topology import DEFAULT_HOSTS, FABRIC_HOSTS, GUEST, HOSTS, SWITCHES, USER, find_host, find_port

DIR_VARIABLE = "RDMALAB_LAB_DIR"
BOOT_TIMEOUT_S = 300
SHARE_CONNECTIONS = ("-o", "ControlMaster=auto", "-o", "ControlPersist=10m")


class Lab:
    """The lab whose state is in `folder`. A `host` is a container, a switch, or "guest" (root)."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.faults = PlantedFaults(self.folder, lambda script: self.run(GUEST, script))

    @property
    def is_running(self) -> bool:
        return machine.is_running(self.folder)

    def boot(self, suite: str | None = None) -> bool:
        """Boot the guest, without containers. False if it was running already."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "boot.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.is_running:
                self._require_suite(suite)
                return False
            try:
                machine.launch(self.folder, suite or DEFAULT_SUITE)
                self._wait_for_boot()
            except BaseException:
                self.shut_down()
                raise
        return True

    def shut_down(self) -> None:
        machine.stop(self.folder)

    def start(self, hosts: Sequence[str] = DEFAULT_HOSTS) -> None:
        """Start those of the containers that are not running, and the fabric if any of them is part of it."""
        script = ["set -e"]
        if any(name in FABRIC_HOSTS or name in SWITCHES for name in hosts):
            script.append("sh /etc/lab/start-fabric")
        for host in (find_host(name) for name in hosts if name not in SWITCHES):
            ports = " ".join(f"{port.device}:{port.link}" for port in host.ports)
            script.append(f"sh /etc/lab/start-host {host.name} {host.ssh_port} {ports}")
        self.run(GUEST, "\n".join(script), timeout_s=BOOT_TIMEOUT_S)

    def power_off(self, host: str) -> None:
        """End every process of a container at once. `start` boots it again, with its files as they were."""
        podman = "podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none"
        self.run(GUEST, f"{podman} kill {find_host(host).name}")

    def write_inventory(self, path: Path, hosts: Sequence[str] = DEFAULT_HOSTS) -> Path:
        """Start the hosts, and write an inventory of them. Ansible wants `path` to end in .yml or .json."""
        self.start(hosts)
        ssh_ports = json.loads((self.folder / "lab.json").read_text())["ssh_ports"]
        followers = {
            name: {"ansible_port": ssh_ports[name], "rdmalab_rack": HOSTS[name].rack} for name in hosts
        }
        connection = {
            "ansible_host": "127.0.0.1",
            "ansible_user": USER,
            "ansible_ssh_private_key_file": str(self.folder / "key"),
            "ansible_ssh_args": shlex.join(SHARE_CONNECTIONS),
            "ansible_ssh_common_args": shlex.join(["-F", str(self.folder / "ssh_config")]),
            "ansible_pipelining": True,
            "ansible_timeout": 60,
            "ansible_python_interpreter": "/usr/bin/python3",
        }
        groups = {"followers": {"hosts": followers, "vars": connection}}
        for rack in sorted({HOSTS[name].rack for name in hosts}):
            # Ansible warns of a group with the name of a host, such as leaf1.
            group = f"rack_{rack}" if rack in SWITCHES else rack
            groups[group] = {"hosts": {name: {} for name in hosts if HOSTS[name].rack == rack}}
        if any(name in FABRIC_HOSTS for name in hosts):
            switches = {name: {"ansible_port": ssh_ports[name]} for name in SWITCHES}
            groups["switches"] = {"hosts": switches, "vars": connection}
        path.write_text(json.dumps(groups, indent=2) + "\n")
        return path

    def start_snmp(self) -> dict[str, dict[str, object]]:
        """Start an SNMP agent on each switch. Returns their `rdmalab_snmp`: v2c for leaves, and v3 for spines."""
        self.start(list(SWITCHES))
        self.run(GUEST, "\n".join(network.snmp_script()), timeout_s=BOOT_TIMEOUT_S)
        # The guest may send no UDP to this machine, so each agent speaks TCP through a tunnel that ends with it.
        ports = dict(zip(SWITCHES, machine.free_ports(len(SWITCHES))))
        for name, port in ports.items():
            tunnel = self.ssh_command(name, "-f", "-N", "-L", f"127.0.0.1:{port}:127.0.0.1:161")
            subprocess.run(tunnel, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        passwords = {"auth_password": "lab-auth-password", "privacy_password": "lab-privacy-password"}
        v2c, v3 = {"community": "lab-community"}, {"user": "lab", "auth": "SHA-256", **passwords}
        return {
            name: {"transport": "tcp", "port": ports[name], **(v2c if "leaf" in name else v3)}
            for name in SWITCHES
        }

    def ssh_command(self, host: str, *options: str) -> list[str]:
        """The ssh command line, up to the remote command, for a connection of its own."""
        if host != GUEST and host not in SWITCHES:
            find_host(host)
        self.require_running()
        return [find_program("ssh"), "-F", str(self.folder / "ssh_config"), *options, host]

    def run(
        self, host: str, command: str, *, stdin: str = "", check: bool = True, timeout_s: float = 120
    ) -> subprocess.CompletedProcess[str]:
        """Run a shell command on a host that has been started."""
        done = subprocess.run(
            [*self._shared_ssh_command(host), command],
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout_s,
            check=False,
        )
        if check and done.returncode != 0:
            raise LabError(
                f"`{command}` exited with {done.returncode} on {host}:\n{done.stdout}{done.stderr}"
            )
        return done

    def copy_in(self, host: str, source: Path, destination: str) -> None:
        """Copy a file or a folder to the path `destination`. A relative one starts at the home."""
        target = Path(destination)
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w", dereference=True) as archive:
            archive.add(source, target.name)
        parent = shlex.quote(str(target.parent))
        command = f"mkdir -p {parent} && tar -x --no-same-owner -C {parent}"
        call(*self._shared_ssh_command(host), command, stdin=content.getvalue())

    def hw_counters(self, host: str, rail: int = 0) -> dict[str, int]:
        """The rxe device's counters: sent_pkts, rcvd_pkts, out_of_seq_request and so on."""
        return self._read_numbers(f"/sys/class/infiniband/{find_port(host, rail).device}/ports/1/hw_counters")

    def link_counters(self, host: str, rail: int = 0) -> dict[str, int]:
        """The counters at the host's end of its cable: tx_bytes, rx_bytes, tx_packets and so on."""
        return self._read_numbers(f"/sys/class/net/{find_port(host, rail).link}/statistics")

    def uplink_counters(self) -> dict[tuple[str, str], dict[str, int]]:
        """The `packets` and `bytes` that have arrived over each cable between switches, by (from, to)."""
        listing = self.run(GUEST, " && ".join(f"ip -n {name} -json -stats link" for name in SWITCHES)).stdout
        received = {
            (switch, link["ifname"]): {key: link["stats64"]["rx"][key] for key in ("packets", "bytes")}
            for switch, line in zip(SWITCHES, listing.splitlines())
            for link in json.loads(line)
        }
        return {
            (sender.owner, receiver.owner): received[receiver.owner, receiver.link]
            for cable in UPLINKS.values()
            for sender, receiver in cable.directions
        }

    def queue_counters(self, cable: str, towards: str) -> dict[str, int]:
        """The packets that have left the `priority` and the `ordinary` queue of a cable that has both."""
        sender = find_cable(cable).sender(towards)
        return queues.read_counters(sender, self.run(GUEST, queues.counters_command(sender)).stdout)

    def fault(
        self,
        cable: str,
        *,
        towards: str | None = None,
        rate_mbps: float | None = None,
        loss_percent: float | None = None,
        delay_ms: float | None = None,
        priority_dscp: int | None = None,
        mtu_bytes: int | None = None,
        pulled: bool = False,
    ) -> AbstractContextManager[None]:
        """Spoil a cable such as "gpu1:0" or "leaf1:spine2", both ways or only `towards` one of its ends."""
        amounts = {
            SLOW: rate_mbps,
            LOSS: loss_percent,
            DELAY: delay_ms,
            PRIORITY: priority_dscp,
            MTU: mtu_bytes,
            PULLED: pulled or None,
        }
        wanted = {kind: amount for kind, amount in amounts.items() if amount is not None}
        return self.faults.during(faults_on(find_cable(cable), wanted, towards))

    def netem(
        self,
        host: str,
        direction: Literal["receive", "send"],
        *,
        rail: int = 0,
        rate_mbps: float | None = None,
        loss_percent: float = 0,
        delay_ms: float = 0,
    ) -> AbstractContextManager[None]:
        """Slow, drop or delay the packets that a host receives or sends."""
        towards = {"receive": host, "send": find_port(host, rail).switch}[direction]
        return self.fault(
            f"{host}:{rail}",
            towards=towards,
            rate_mbps=rate_mbps,
            loss_percent=loss_percent or None,
            delay_ms=delay_ms or None,
        )

    def link_down(self, host: str, rail: int = 0) -> AbstractContextManager[None]:
        """Pull a host's cable."""
        return self.fault(f"{host}:{rail}", pulled=True)

    def small_mtu(self, host: str, rail: int = 0, mtu_bytes: int = 1500) -> AbstractContextManager[None]:
        """Make a host's switch port drop large packets, while the host still believes in its own MTU."""
        return self.fault(f"{host}:{rail}", mtu_bytes=mtu_bytes)

    @contextmanager
    def second_address(self, host: str, rail: int = 0) -> Iterator[None]:
        """Give a port another address, and so another GID, in a network that is reserved for benchmarks."""
        port = find_port(host, rail)
        address, table = f"198.18.0.{port.number}", port.routing_table
        steps = [
            f"ip address {{0}} {address}/24 dev {port.link}",
            f"ip route {{0}} local {address} dev {port.link} table {table}",
            f"ip route {{0}} 198.18.0.0/24 dev {port.link} table {table}",
            f"ip rule {{0}} pref {table} iif lo from {address} lookup {table}",
        ]
        self.run(GUEST, " && ".join(steps).format("add"))
        try:
            yield
        finally:
            self.run(GUEST, " && ".join(reversed(steps)).format("del"))

    def require_running(self) -> None:
        if not self.is_running:
            raise LabError(
                f"No lab is running in {self.folder}. Start it with `python -m lab up --dir {self.folder}`."
            )

    def _read_numbers(self, folder: str) -> dict[str, int]:
        # `lifespan` is a setting among the device's counters.
        lines = self.run(GUEST, f"cd {folder} && grep --exclude=lifespan . *").stdout.split()
        return {name: int(value) for name, value in (line.split(":") for line in lines)}

    def _shared_ssh_command(self, host: str) -> list[str]:
        # Not in the state folder, whose path may be too long for a socket's.
        sockets = Path.home() / ".ansible/cp"
        sockets.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.ssh_command(host, *SHARE_CONNECTIONS, "-S", str(sockets / "lab-%p"))

    def _require_suite(self, suite: str | None) -> None:
        running = json.loads((self.folder / "lab.json").read_text())["suite"]
        if suite not in (None, running):
            raise LabError(f"The lab in {self.folder} runs {running}. Shut it down, or use another --dir.")

    def _wait_for_boot(self) -> None:
        console = self.folder / "console.log"
        deadline = time.monotonic() + BOOT_TIMEOUT_S
        while b"Server listening" not in console.read_bytes():
            if not self.is_running or time.monotonic() > deadline:
                said = console.read_text(errors="replace")[-4000:]
                raise LabError(f"The guest did not boot. Its console ends with:\n{said}")
            time.sleep(0.1)


@contextmanager
def borrowed_lab(suite: str | None = None) -> Iterator[Lab]:
    """The running lab that RDMALAB_LAB_DIR names, or else a new one that lasts as long as the block."""
    if os.environ.get(DIR_VARIABLE):
        lab = Lab(Path(os.environ[DIR_VARIABLE]))
        lab.require_running()
        lab.boot(suite)
        yield lab
        return
    with (
        tempfile.TemporaryDirectory(prefix="rdmalab-lab-") as folder,
        booted(Lab(Path(folder)), suite) as lab,
    ):
        yield lab


@contextmanager
def booted(lab: Lab, suite: str | None = None) -> Iterator[Lab]:
    """Boot a lab if need be, and leave it as it was found."""
    ours = lab.boot(suite)
    try:
        yield lab
    finally:
        if ours:
            lab.shut_down()
