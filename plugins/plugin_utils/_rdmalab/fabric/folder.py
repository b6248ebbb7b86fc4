"""What `rdmalab_topology` names: the folder that the discover playbook wrote, or a saved ibnetdiscover output.

    discovery.json                           A Discovery
    infiniband/SUBNET/ibnetdiscover.txt      dump_fts.txt is beside it
    hosts/HOST/lldpctl.json                  ethtool-m/INTERFACE.txt is beside it
    switches/SWITCH/lldpctl.json             So are ip-address.json, sysctl.txt and ethtool/INTERFACE.txt
    switches/SWITCH/snmp.txt                 In place of those, for a switch that was read by SNMP

Each file is a tool's own output, and any may be missing. signals/sweep.py lists those with the links' counters.
"""

from __future__ import annotations

import dataclasses
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional
from urllib.parse import unquote

from .. import codec
from ..errors import RdmalabError
from ..model.topology import Topology
from ..text import counted, listed
from ..text_files import read_text
from . import linux_tools
from .ethernet import MachineFacts, ethernet_topology
from .forwarding import read_forwarding
from .ibnetdiscover import Subnets
from .signals.snmp import Walk
from .tool_output import read_output

DISCOVERY = "discovery.json"
SNMP_FILE = "snmp.txt"
SUBFOLDERS = ("infiniband", "hosts", "switches")
MOST_FILE_BYTES = 64 * 2**20
MOST_TABLES_BYTES = 1024 * 2**20
OLD_AFTER_DAYS = 7


@dataclass(frozen=True)
class SubnetReader:
    """A host's port from which one InfiniBand subnet can be read."""

    subnet: str  # The GUID of its subnet manager's port.
    host: str
    port: str  # Such as `mlx5_0:1`.


@dataclass(frozen=True)
class Discovery:
    """What the discover playbook knew, besides the tools' outputs."""

    discovered_at: Optional[float] = None  # Unix time.
    adaptive_routing: Optional[bool] = None  # What the user said, if anything.
    readers: tuple[SubnetReader, ...] = ()
    problems: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Each, with the machines that had it.


def read_topology(path: Path) -> Topology:
    if not path.exists():
        raise RdmalabError(
            f"rdmalab_topology: there is no {path}. Name the folder that the discover playbook wrote, "
            "or a saved output of ibnetdiscover."
        )
    discovery = read_discovery(path)
    subnets, tables = Subnets(), {}
    for file in _infiniband_files(path, "ibnetdiscover.txt") if path.is_dir() else [path]:
        subnets.read(read_output(file, MOST_FILE_BYTES), str(file))
    for file in _infiniband_files(path, "dump_fts.txt"):
        tables.update(read_forwarding(read_text(file, MOST_TABLES_BYTES), str(file)))
    infiniband = subnets.topology(tables)
    ethernet = ethernet_topology(_surveys(path / "hosts"), _surveys(path / "switches"))
    if not (infiniband.host_cables or ethernet.host_cables):
        cause = " ".join(_problems(discovery))
        raise RdmalabError(f"{path}: there is no cable from a host to a switch in it. {cause}".strip())
    if twice := {each.name for each in infiniband.switches} & {each.name for each in ethernet.switches}:
        raise RdmalabError(
            f"{path}: {listed(sorted(twice))} is the name of both an InfiniBand switch and an Ethernet switch. "
            "Discover one fabric at a time, by naming its ports in rdmalab_devices."
        )

    assumed = discovery.adaptive_routing is None and subnets.may_route_adaptively and bool(tables)
    return Topology(
        infiniband.switches + ethernet.switches,
        infiniband.switch_cables + ethernet.switch_cables,
        infiniband.host_cables + ethernet.host_cables,
        adaptive_routing=bool(discovery.adaptive_routing) or assumed,
        adaptive_assumed=assumed,
        caveats=(*_problems(discovery), *ethernet.caveats, *_caveats(discovery, subnets, assumed)),
        surveyed_hosts=tuple(sorted(unquote(file.parent.name) for file in path.glob("hosts/*/lldpctl.json"))),
    )


def read_discovery(path: Path) -> Discovery:
    file = path / DISCOVERY
    if not file.is_file():
        return Discovery()
    text = read_text(file)
    try:
        return codec.loads(Discovery, text)
    except RdmalabError as error:
        raise RdmalabError(f"{file}: {error}. Run the discover playbook again.") from None


def _infiniband_files(folder: Path, name: str) -> list[Path]:
    """Outputs that were saved by hand may lie at the top of the folder."""
    return sorted([*folder.glob(name), *folder.glob(f"infiniband/*/{name}")])


def _surveys(folder: Path) -> dict[str, MachineFacts]:
    return {
        unquote(machine.name): _survey(machine) for machine in sorted(folder.glob("*")) if machine.is_dir()
    }


def _survey(folder: Path) -> MachineFacts:
    def texts(pattern: str) -> dict[Path, str]:
        return {
            file: read_output(file, MOST_FILE_BYTES) for file in folder.glob(pattern) if file.name[0] != "."
        }

    if (folder / SNMP_FILE).exists():
        walk = Walk(read_output(folder / SNMP_FILE, MOST_FILE_BYTES), str(folder / SNMP_FILE))
        return MachineFacts(walk.neighbours(), walk.interfaces(), walk.speeds())
    survey = MachineFacts(
        speeds={
            unquote(file.stem): linux_tools.read_speed(text) for file, text in texts("ethtool/*.txt").items()
        },
        transceivers={
            unquote(file.stem): linux_tools.read_transceiver(text)
            for file, text in texts("ethtool-m/*.txt").items()
        },
        answers_from_entry_port=any(
            re.search(r"icmp_errors_use_inbound_ifaddr\s*=\s*1", text)
            for text in texts("sysctl.txt").values()
        ),
    )
    for file, text in texts("lldpctl.json").items():
        survey = dataclasses.replace(survey, neighbours=linux_tools.read_neighbours(text, str(file)))
    for file, text in texts("ip-address.json").items():
        survey = dataclasses.replace(survey, interfaces=linux_tools.read_interfaces(text, str(file)))
    return survey


def _problems(discovery: Discovery) -> Iterator[str]:
    return (f"On {listed(machines)}, {problem}" for problem, machines in discovery.problems.items())


def _caveats(discovery: Discovery, subnets: Subnets, assumed_adaptive: bool) -> Iterator[str]:
    made_at = discovery.discovered_at or min(subnets.generated_at, default=None)
    days = int((time.time() - made_at) // 86400) if made_at else 0
    if days >= OLD_AFTER_DAYS:
        yield (
            f"The topology is {counted(days, 'day')} old. A cable that has been moved or repaired since is "
            "described as it was then. Run the discover playbook again."
        )
    if subnets.unanswered:
        yield f"Some nodes did not answer ibnetdiscover ({subnets.unanswered[0]}), so their cables are not known."
    if subnets.shows_one_plane:
        yield (
            "Every XDR cable has one lane, so ibnetdiscover seems to have read one plane of several. The cables' "
            "rates are not known, and nor is a fault in another plane."
        )
    if assumed_adaptive:
        yield (
            "These switches can route adaptively, and the standard tools cannot tell whether they do, so they "
            "are taken to. If they do not, run the discover playbook with -e rdmalab_adaptive_routing=false."
        )
