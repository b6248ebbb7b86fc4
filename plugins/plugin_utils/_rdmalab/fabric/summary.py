"""What a topology holds, in a sentence."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..model.fleet import Host
from ..model.topology import Topology
from ..text import counted
from .attachment import cables_by_name


def describe_topology(topology: Topology) -> str:
    switches, cables = len(topology.switches), len(topology.switch_cables)
    return (
        f"The topology has {switches:,} {'switch' if switches == 1 else 'switches'}, {counted(cables, 'cable')} "
        f"between them ({counted(2 * cables, 'link')}, one for each direction), and "
        f"{counted(len(topology.host_cables), 'cable')} to hosts."
    )


def preview_topology(topology: Topology, stand_ins: Mapping[str, Host]) -> str:
    """For --check, where hosts can only be found by their names."""
    found = [cables for cables in cables_by_name(topology.host_cables, list(stand_ins)).values() if cables]
    return (
        f"{describe_topology(topology)} By name, it has {counted(sum(map(len, found)), 'port')} of "
        f"{len(found):,} of the {counted(len(stand_ins), 'host')}. A real run does not depend on names."
    )


def rails_by_name(topology: Topology, hosts: Iterable[str]) -> dict[str, int]:
    """How many ports each host seems to have, for a stand-in whose inventory lists none."""
    return {host: len(cables) for host, cables in cables_by_name(topology.host_cables, list(hosts)).items()}
