"""Choose where to read each InfiniBand subnet, and write what the tools printed as a topology folder."""

from __future__ import annotations

import json
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from ..modules.discovery import DOCUMENTATION
from ..plugin_utils._actions.answers import QueryAnswer
from ..plugin_utils._actions.base import BenchAction, Options, Result, show
from ..plugin_utils._actions.snmp import snmp_agents, walk_switches
from ..plugin_utils._rdmalab import codec
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.fabric.folder import (
    DISCOVERY,
    SUBFOLDERS,
    Discovery,
    SubnetReader,
    read_topology,
)
from ..plugin_utils._rdmalab.fabric.plan import as_built
from ..plugin_utils._rdmalab.fabric.plan.joining import describe_plan, with_plan
from ..plugin_utils._rdmalab.fabric.signals.limits import read_link_limits
from ..plugin_utils._rdmalab.fabric.signals.snmp import COUNTER_OIDS, TOPOLOGY_OIDS
from ..plugin_utils._rdmalab.fabric.signals.sweep import read_sweep
from ..plugin_utils._rdmalab.fabric.summary import describe_topology
from ..plugin_utils._rdmalab.model.link_readings import LinkReadings
from ..plugin_utils._rdmalab.text import listed
from ..plugin_utils._rdmalab.verdicts.assemble import assemble
from ..plugin_utils._rdmalab.verdicts.inspection import inspection_of

_FINDINGS_SHOWN = 50
# The folder within the topology's, the machine that answered, and its answer.
Part = tuple[str, str, QueryAnswer]


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        switches = self.variables["groups"].get("switches", [])
        names = [name for name in self.variables["ansible_play_hosts_all"] if name not in switches]
        hosts = self._answers(names, options["host_answers"])
        readers = choose_readers(hosts)
        if not options["dest"]:
            return {"readers": codec.to_plain(readers)}

        limits = read_link_limits(options["link_limits"])
        agents = snmp_agents(switches, self.variables["hostvars"])
        linux = [name for name in switches if name not in agents and options["switch_answers"]]
        surveyed = self._answers(linux, options["switch_answers"])
        surveyed.update(walk_switches(agents, (*COUNTER_OIDS, *TOPOLOGY_OIDS)))
        parts: list[Part] = [
            *((f"hosts/{quote(name, safe='')}", name, answer) for name, answer in hosts.items()),
            *((f"switches/{quote(name, safe='')}", name, answer) for name, answer in surveyed.items()),
            *(
                (f"infiniband/{reader.subnet}", reader.host, QueryAnswer.of(result))
                for reader, result in zip(readers, options["subnet_answers"])
            ),
        ]
        problems = _by_text((name, answer.problems) for _, name, answer in parts)
        noted = _by_text((name, answer.notes) for _, name, answer in parts)
        notes = [f"On {listed(machines)}, {note}" for note, machines in noted.items()]
        discovery = Discovery(time.time(), options["adaptive_routing"], readers, problems)
        dest = Path(options["dest"]).absolute()
        _check_replaceable(dest)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) if self._task.check_mode else dest
            _write(folder, discovery, parts)
            try:
                topology, saved = read_topology(folder), read_sweep(folder, forgiving=True)
            except RdmalabError as error:
                raise RdmalabError("\n".join([str(error), *notes])) from None
            # Someone may have kept the last one as the plan, where it lies.
            if not (
                options["plan"] and Path(options["plan"]).resolve() == (folder / as_built.FILE).resolve()
            ):
                (folder / as_built.FILE).write_bytes(as_built.as_built(topology).encode("utf-8-sig"))
        of_the_plan: list[str] = []
        if options["plan"]:
            topology, cabling = with_plan(topology, Path(options["plan"]), names)
            of_the_plan = describe_plan(cabling)
        findings = assemble(inspection_of(topology, saved, limits), readings=LinkReadings(saved)).findings
        lines = [
            describe_topology(topology),
            *of_the_plan,
            *(f"{one.severity.capitalize()}: {one.message}" for one in findings[:_FINDINGS_SHOWN]),
            *(["The inspect playbook lists the rest."] if findings[_FINDINGS_SHOWN:] else []),
            *notes,
            "Nothing was written." if self._task.check_mode else f"To use it, add -e rdmalab_topology={dest}",
        ]
        show("\n".join(lines))
        return {"changed": True, "msg": "\n".join(lines)}

    def _answers(self, names: Iterable[str], variable: str) -> dict[str, QueryAnswer]:
        return {name: QueryAnswer.of(self.variables["hostvars"][name].get(variable)) for name in names}


def choose_readers(hosts: Mapping[str, QueryAnswer]) -> tuple[SubnetReader, ...]:
    """The first host on each subnet. Some hosts have a subnet of their own inside, for their GPUs' switches."""
    members: dict[str, list[SubnetReader]] = defaultdict(list)
    for host, answer in hosts.items():
        for subnet, port in answer.subnets.items():
            members[subnet].append(SubnetReader(subnet, host, port))
    shared = [readers for readers in members.values() if len(readers) > 1]
    return tuple(readers[0] for readers in shared or members.values())


def _by_text(said: Iterable[tuple[str, Sequence[str]]]) -> dict[str, tuple[str, ...]]:
    machines = defaultdict(list)
    for machine, texts in said:
        for text in texts:
            machines[text].append(machine)
    return {text: tuple(names) for text, names in machines.items()}


def _check_replaceable(dest: Path) -> None:
    if dest.exists() and not (dest / DISCOVERY).exists() and (not dest.is_dir() or any(dest.iterdir())):
        raise RdmalabError(
            f"rdmalab_topology: {dest} exists, and the discover playbook did not write it. Name a new folder."
        )


def _write(folder: Path, discovery: Discovery, parts: Iterable[Part]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DISCOVERY).write_text(json.dumps(codec.to_plain(discovery), indent=2) + "\n")
    for name in SUBFOLDERS:
        if (folder / name).exists():
            shutil.rmtree(folder / name)
    for place, _, answer in parts:
        answer.write(folder / place)
