"""Reads the links' signals from a topology's folder, or from one that was filled before or after a run.

    infiniband/SUBNET/ibqueryerrors.txt      ibqueryerrors-counters.txt and ibnetdiscover.txt are beside it
    hosts/HOST/mlxlink/DEVICE.json
    hosts/HOST/sysfs.txt                     So are ethtool-s/, ethtool-fec/ and ethtool-m/, with INTERFACE.txt
    switches/SWITCH/sysfs.txt                The same, and tc-qdisc.json and lldpctl.json
    switches/SWITCH/snmp.txt

Any may be missing. Each of these folders may have clock.txt, with the time of its reading, and problems.txt.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from ...errors import RdmalabError
from ...model.link_readings import EndReading, Sweep
from ...text import listed
from ...text_files import read_text
from .. import linux_tools
from ..folder import MOST_FILE_BYTES, SNMP_FILE
from ..tool_output import read_output
from . import kernel
from .infiniband import read_subnet
from .mlxlink import MlxlinkFailedError, read_mlxlink
from .snmp import Walk

CLOCK, PROBLEMS = "clock.txt", "problems.txt"
ERRORS_FILE, DATA_FILE = "ibqueryerrors.txt", "ibqueryerrors-counters.txt"

_Reader = Callable[[], Sequence[EndReading]]


def read_sweep(folder: Path, *, forgiving: bool = False) -> Sweep:
    """A malformed file is an error, unless `forgiving`: a run's results are written whatever became of these."""
    ends: list[EndReading] = []
    problems: dict[str, list[str]] = defaultdict(list)
    malformed = []
    for place, reader in _readers(folder):
        try:
            ends += reader()
        except MlxlinkFailedError as error:
            problems[f"{error}."].append(unquote(place.name))
        except RdmalabError as error:
            if not forgiving:
                raise
            malformed.append(f"{error}.")
    for file in sorted(folder.glob(f"*/*/{PROBLEMS}")):
        for line in filter(None, file.read_text(errors="replace").splitlines()):
            machine, _, problem = line.partition("\t")
            problems[problem].append(machine)
    return Sweep(
        tuple(ends), (*(f"On {listed(names)}, {text}" for text, names in problems.items()), *malformed)
    )


def _readers(folder: Path) -> Iterator[tuple[Path, _Reader]]:
    for file in sorted([*folder.glob(ERRORS_FILE), *folder.glob(f"infiniband/*/{ERRORS_FILE}")]):
        yield file.parent, partial(_subnet, file.parent)
    for host in filter(Path.is_dir, sorted(folder.glob("hosts/*"))):
        yield host, partial(_linux, host, on_host=True)
        yield from ((host, partial(_mlxlink, file, host)) for file in _files(host / "mlxlink").values())
    for switch in filter(Path.is_dir, sorted(folder.glob("switches/*"))):
        is_snmp = (switch / SNMP_FILE).exists()
        yield switch, partial(_snmp, switch) if is_snmp else partial(_linux, switch, on_host=False)


def _subnet(folder: Path) -> list[EndReading]:
    errors, data, cables = (folder / name for name in (ERRORS_FILE, DATA_FILE, "ibnetdiscover.txt"))
    return read_subnet(
        (read_text(errors, MOST_FILE_BYTES), str(errors)),
        (read_text(data, MOST_FILE_BYTES), str(data)) if data.exists() else None,
        read_text(cables, MOST_FILE_BYTES) if cables.exists() else "",
        _clock(folder),
    )


def _mlxlink(file: Path, host: Path) -> list[EndReading]:
    name = unquote(file.name.removesuffix(".json").removesuffix(".txt"))
    port = name if ":" in name else f"{name}:1"
    blank = EndReading(unquote(host.name), port, "mlxlink", on_host=True, clock_s=_clock(host))
    return [read_mlxlink(read_output(file), str(file), blank)]


def _snmp(folder: Path) -> list[EndReading]:
    file = folder / SNMP_FILE
    walk = Walk(read_output(file, MOST_FILE_BYTES), str(file))
    peers = linux_tools.peers_of(walk.neighbours())
    readings = list(walk.readings(unquote(folder.name), _clock(folder)))
    if not readings:
        raise RdmalabError(f"{file}:1: it lists no interface. Let the agent's view include IF-MIB")
    return [replace(one, peer=peers[one.port]) if one.port in peers else one for one in readings]


def _linux(folder: Path, *, on_host: bool) -> list[EndReading]:
    def text(name: str) -> tuple[str, str]:
        return read_output(folder / name, MOST_FILE_BYTES) if (folder / name).exists() else "", str(
            folder / name
        )

    found = kernel.read_sysfs(*text("sysfs.txt"))
    for netdev, file in _files(folder / "ethtool-fec").items():
        found.netdevs[netdev].counters.update(kernel.read_fec(read_text(file)))
    for netdev, file in _files(folder / "ethtool-s").items():
        found.netdevs[netdev].counters.update(kernel.read_statistics(read_text(file), str(file)))
    queues = kernel.read_queues(*text("tc-qdisc.json")) if (folder / "tc-qdisc.json").exists() else {}
    for netdev in found.netdevs.keys() & queues:
        found.netdevs[netdev].counters.update(queues[netdev])
    modules = {
        netdev: linux_tools.read_transceiver(read_output(file))
        for netdev, file in _files(folder / "ethtool-m").items()
    }
    peers: Mapping[str, str] = {}
    if not on_host and (folder / "lldpctl.json").exists():
        peers = linux_tools.peers_of(linux_tools.read_neighbours(*text("lldpctl.json")))

    blank = EndReading(
        unquote(folder.name), "", "kernel", on_host, clock_s=_clock(folder), age_s=found.uptime_s
    )
    owners = {netdev: name for name, port in found.devices.items() for netdev in port.netdevs}
    readings = [
        replace(_of_port(blank, name, port), port_guid=port.port_guid)
        for name, port in found.devices.items()
        if not port.netdevs
    ]
    for netdev in dict.fromkeys([*found.netdevs, *modules]):
        reading = _of_port(blank, owners.get(netdev, netdev), found.netdevs[netdev])
        reading = replace(reading, netdev=netdev, peer=peers.get(netdev))
        if module := modules.get(netdev):
            light_dbm = min(module.receive_dbm, default=None)
            alarm_dbm = module.low_alarm_dbm
            if alarm_dbm is None and light_dbm is not None and light_dbm <= linux_tools.DARK_DBM:
                alarm_dbm = linux_tools.DARK_DBM  # No module's alarm is lower, so a dark lane is below it.
            reading = replace(reading, light_dbm=light_dbm, low_alarm_dbm=alarm_dbm, serial=module.serial)
        readings.append(reading)
    return [replace(one, pci_address=found.pci_addresses.get(one.port.partition(":")[0])) for one in readings]


def _of_port(blank: EndReading, name: str, port: kernel.KernelPort) -> EndReading:
    return replace(
        blank, port=name, counters=port.counters, stuck=port.stuck, is_up=port.is_up, gbps=port.gbps
    )


def _files(folder: Path) -> dict[str, Path]:
    files = sorted(
        file for file in folder.glob("*") if file.suffix in (".json", ".txt") and file.name[0] != "."
    )
    return {unquote(file.stem): file for file in files}


def _clock(folder: Path) -> float | None:
    file = folder / CLOCK
    found = re.match(r"[0-9]{1,12}(?:\.[0-9]+)?", read_text(file)) if file.exists() else None
    return float(found[0]) if found else None
