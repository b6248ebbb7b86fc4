"""What Linux says of a host's or a switch's links: sysfs, `ethtool -S`, `ethtool -I --show-fec` and `tc -s`."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field

from ...errors import RdmalabError
from ...model.counter_names import counter_kind
from ...model.link_signals import signal_of

_SYSFS_LINE = re.compile(
    r"/sys/class/(?:net/(?P<netdev>[^/]+)|infiniband/(?P<device>[^/]+)/ports/(?P<port>[0-9]+))"
    r"/(?:[\w/]+/)?(?P<name>\w+):(?P<value>.*)"
)
_OWN_NETDEV = re.compile(
    r"/sys/class/infiniband/([^/]+)/(?:parent:(.*)|device/net/([^/]+)/dev_port:([0-9]{1,3}))"
)
_PCI_ADDRESS = re.compile(r"/sys/class/infiniband/([^/]+)/device/uevent:PCI_SLOT_NAME=(.*)")
_STATISTIC = re.compile(r"\s*([^:]+):\s*([0-9]{1,20})\s*")
# A block is corrected for at least one bit, so this is the least that the raw bit error rate can be.
_FEC = {
    "corrected_blocks": "raw_errors",
    "corrected_bits": "raw_errors",
    "uncorrectable_blocks": "effective_errors",
}


@dataclass
class KernelPort:
    """An interface, or an RDMA device's port."""

    counters: dict[str, int] = field(default_factory=dict)
    is_up: bool | None = None
    gbps: float | None = None
    netdevs: list[str] = field(default_factory=list)
    port_guid: str | None = None

    @property
    def stuck(self) -> tuple[str, ...]:
        kinds = ((name, counter_kind(name)) for name in self.counters)
        return tuple(name for name, kind in kinds if kind and kind.is_stuck(self.counters[name]))


@dataclass
class KernelFiles:
    uptime_s: float | None = None
    pci_addresses: dict[str, str] = field(default_factory=dict)  # By device.
    netdevs: dict[str, KernelPort] = field(default_factory=lambda: defaultdict(KernelPort))
    devices: dict[str, KernelPort] = field(default_factory=lambda: defaultdict(KernelPort))  # As `mlx5_0:1`.


def read_sysfs(text: str, file: str) -> KernelFiles:
    """Each line is a path, a colon and that file's text, as `grep -H .` prints them."""
    found = KernelFiles()
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if match := _SYSFS_LINE.fullmatch(line):
            if match["netdev"]:
                _note(found.netdevs[match["netdev"]], match["name"], match["value"], line)
            else:
                _note(
                    found.devices[f"{match['device']}:{match['port']}"], match["name"], match["value"], line
                )
        elif own := _OWN_NETDEV.fullmatch(line):
            name = f"{own[1]}:{int(own[4] or 0) + 1}"
            found.devices[name if name in found.devices else f"{own[1]}:1"].netdevs.append(own[2] or own[3])
        elif slot := _PCI_ADDRESS.fullmatch(line):
            found.pci_addresses[slot[1]] = slot[2]
        elif uptime := re.fullmatch(r"/proc/uptime:([0-9]{1,12}(?:\.[0-9]+)?)(?: .*)?", line):
            found.uptime_s = float(uptime[1])
        elif line:
            raise RdmalabError(
                f"{file}:{number}: {line[:60]!r} is not a path in /sys/class, a colon and a value"
            )
    return found


def read_statistics(text: str, file: str) -> dict[str, int]:
    """From `ethtool -S INTERFACE`."""
    counters = {}
    for number, line in enumerate(text.split("\n"), start=1):
        name = line.partition(":")[0].strip()
        if signal_of(name):
            match = _STATISTIC.fullmatch(line)
            if match is None:
                raise RdmalabError(f"{file}:{number}: {line.strip()[:60]!r} is not a counter and its value")
            counters[name] = int(match[2])
    return counters


def read_fec(text: str) -> dict[str, int]:
    """From `ethtool -I --show-fec INTERFACE`. Each total is followed by its lanes."""
    said = dict(re.findall(r"^\s*(\w+):\s*([0-9]{1,20})\s*$", text, re.MULTILINE))
    return {signal: int(said[name]) for name, signal in _FEC.items() if name in said}


def read_queues(text: str, file: str) -> dict[str, dict[str, int]]:
    """From `tc -s -json qdisc show`. An interface's own counters leave out what its queue drops."""
    try:
        return {
            queue["dev"]: {
                f"qdisc_{name}": int(queue[name]) for name in ("drops", "overlimits") if name in queue
            }
            for queue in json.loads(text)
            if queue.get("root")
        }
    except json.JSONDecodeError as error:
        raise RdmalabError(f"{file}:{error.lineno}: this is not JSON: {error.msg.lower()}") from None
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise RdmalabError(f"{file}:1: this is not the output of `tc -s -json qdisc show`") from None


def _note(port: KernelPort, name: str, value: str, line: str) -> None:
    if signal_of(name) and re.fullmatch(r"[0-9]{1,20}", value):
        port.counters[name] = int(value)
    elif name == "operstate" and value != "unknown":
        port.is_up = value == "up"
    elif name == "phys_state":
        port.is_up = "LinkUp" in value
    elif name == "speed" and re.fullmatch(r"[0-9]{1,8}", value):
        port.gbps = int(value) / 1000 or None
    elif name == "rate" and (rate := re.match(r"[0-9]{1,5}(?:\.[0-9]+)?", value)):
        port.gbps = float(rate[0]) or None
    elif "/gids/" in line:
        port.port_guid = value[-19:]
