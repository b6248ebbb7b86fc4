"""Gives a topology its plan, and refuses a plan that cannot be compared with it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...errors import RdmalabError
from ...model.fleet import Host
from ...model.topology import Topology
from ...text import counted, listed
from .built import Built
from .comparison import Cabling
from .devices import Devices
from .reading import read_plan

_MOST_PROBLEMS_SHOWN = 10


def with_plan(topology: Topology, path: Path, hosts: Iterable[str] = ()) -> tuple[Topology, Cabling]:
    """`hosts` are the inventory's names. The comparison is that of the topology alone, before any host is asked."""
    fleet = {name: Host(name) for name in hosts}
    devices: list[Devices] = []

    def is_device(name: str) -> bool:
        if not devices:
            devices.append(Devices(topology.switches, Built(topology, fleet).host_names))
        return bool(devices[0].find(name))

    plan = read_plan(path, is_device)
    cabling = Cabling(plan, topology, fleet)
    if problems := cabling.problems:
        lines = [f"{path}, {problem}" for problem in problems[:_MOST_PROBLEMS_SHOWN]]
        if more := problems[_MOST_PROBLEMS_SHOWN:]:
            lines.append(f"There are {counted(len(more), 'more problem')}.")
        raise RdmalabError("\n".join(lines))
    if cabling.matches_nothing:
        names = listed(name for cable in plan.cables for name in (cable.a_device, cable.b_device))
        raise RdmalabError(
            f"{path}: none of its {counted(len(plan.cables), 'cable')} joins two devices of the topology. The plan "
            f"has {names}, and the topology has {listed(switch.name for switch in topology.switches)}. "
            + " ".join(plan.how_read)
        )
    return replace(topology, plan=plan), cabling


def describe_plan(cabling: Cabling) -> list[str]:
    """Which columns were used, and how much of the fabric is as planned."""
    name = Path(cabling.plan.file).name
    return [
        f"The fabric agrees with {name} on {counted(cabling.matched, 'cable')}.",
        *cabling.plan.how_read,
    ]
