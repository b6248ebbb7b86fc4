"""The option `plan`, for every action that takes a topology."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from .._rdmalab.errors import RdmalabError
from .._rdmalab.fabric.folder import read_topology
from .._rdmalab.fabric.plan.joining import describe_plan, with_plan
from .._rdmalab.model.topology import Topology


def planned_topology(
    topology: str | Path, plan: str | None, hosts: Iterable[str] = ()
) -> tuple[Topology, list[str]]:
    """The topology with its plan, if there is one, and lines that say how the plan was read."""
    found = read_topology(Path(topology))
    if not plan:
        return found, []
    found, cabling = with_plan(found, Path(plan), hosts)
    return found, describe_plan(cabling)


def require_topology(topology: str | None, plan: str | None) -> None:
    if plan and not topology:
        raise RdmalabError(
            "rdmalab_plan needs rdmalab_topology, which it is compared with. Run the discover playbook, and add "
            "-e rdmalab_topology=topology. To run without the plan, add -e rdmalab_plan=''."
        )
