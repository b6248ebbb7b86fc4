"""Say where to read the links' counters, and add both readings to a run's folder."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from ansible.module_utils.parsing.convert_bool import boolean

from ..modules.switch_counters import DOCUMENTATION
from ..plugin_utils._actions.answers import QueryAnswer, Reader, write_sweep
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._actions.burn_in_sweeps import note_readers
from ..plugin_utils._actions.snmp import snmp_agents, walk_switches
from ..plugin_utils._actions.stored_runs import stored_verdict
from ..plugin_utils._deployment.supply import Supply
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.fabric.folder import SNMP_FILE, read_discovery
from ..plugin_utils._rdmalab.fabric.signals.snmp import COUNTER_OIDS
from ..plugin_utils._rdmalab.store.link_readings import FOLDER

# Agents keep counters for a few seconds, and a reading from their cache would miss the end of the load.
_AGENT_CACHE_S = 5
_NOT_LISTED = (
    "the counters were not read, since the inventory does not list it as the discover playbook saw it."
)


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        if not options["run"]:
            return self._begin(options)
        run_dir = Path(options["run"]).resolve()
        if not self._task.check_mode:
            before, after = (
                [*options[moment], *self._registered(options[f"{moment}_answers"])]
                for moment in ("before", "after")
            )
            walked = [result["item"] for result in before if result["item"].get("query") == "snmp"]
            time.sleep(_AGENT_CACHE_S if walked else 0)
            for moment, results in (("before", before), ("after", [*after, *self._walk(walked)])):
                write_sweep(
                    run_dir / FOLDER / moment, ((one["item"], QueryAnswer.of(one)) for one in results)
                )
            program = self.daemons().program() or Supply(options["wheels"]).own_program()
            program.ask(["conclude", str(run_dir)], {}, os.environ)
        return {"changed": True, **stored_verdict(str(run_dir), fail=False)}

    def _begin(self, options: Options) -> Result:
        found = list(_discovered(Path(options["topology"]))) if options["topology"] else []
        everyone = set(self.variables["groups"]["all"])
        absent = [reader for reader in found if reader["host"] not in everyone]
        if options["required"] and not found:
            raise RdmalabError(
                "rdmalab_switch_counters needs rdmalab_topology to name a folder in which the discover playbook "
                "read an InfiniBand subnet, or the switches of the inventory."
            )
        if options["required"] and absent:
            raise RdmalabError(
                f"rdmalab_switch_counters: the topology was read from {absent[0]['host']}, which is not in this "
                "inventory. Run the discover playbook again."
            )
        listed = [reader for reader in found if reader["host"] in everyone]
        playing = self.variables["ansible_play_hosts"]
        delegated = [reader for reader in listed if reader["query"] != "snmp"]
        # Ansible runs one host's loop in turn and several hosts' side by side, so the readers are dealt out.
        shares: dict[str, list[Reader]] = defaultdict(list)
        for place, reader in enumerate(delegated):
            become = self._becomes(reader["host"], options["become"] and reader["query"] == "counters")
            shares[playing[place % len(playing)]].append({**reader, "become": become})
        for host in playing if options["become"] else ():
            if self._becomes(host, True):
                shares[host].append({"query": "host_links", "host": host, "become": True})
        results = [
            *({"item": reader, **QueryAnswer(problems=(_NOT_LISTED,)).packed()} for reader in absent),
            *self._walk([reader for reader in listed if reader["query"] == "snmp"]),
        ]
        note_readers(self.daemons(), listed)
        subnets = [reader for reader in listed if reader["query"] == "counters"]
        return {
            "readers": subnets,
            "shares": dict(shares),
            "walks": results,
            "expected": bool(shares or results),
        }

    def _becomes(self, host: str, otherwise: bool) -> bool:
        return bool(boolean(self.variables["hostvars"][host].get("rdmalab_become", otherwise), strict=False))

    def _walk(self, readers: list[Reader]) -> list[Result]:
        known = self.variables["hostvars"]
        agents = snmp_agents([reader["host"] for reader in readers if reader["host"] in known], known)
        answers = walk_switches(agents, COUNTER_OIDS) if agents else {}
        unlisted = QueryAnswer(problems=(_NOT_LISTED,))
        return [{"item": reader, **answers.get(reader["host"], unlisted).packed()} for reader in readers]

    def _registered(self, variable: str | None) -> Iterator[Result]:
        for host in self.variables["ansible_play_hosts_all"] if variable else ():
            yield from self.variables["hostvars"][host].get(variable, {}).get("results", ())


def _discovered(topology: Path) -> Iterator[Reader]:
    """Every subnet and switch that the discover playbook read."""
    discovery = read_discovery(topology)
    for reader in discovery.readers:
        yield {"query": "counters", "host": reader.host, "subnet": reader.subnet, "port": reader.port}
    for folder in sorted(topology.glob("switches/*/")) if discovery.discovered_at else ():
        query = "snmp" if (folder / SNMP_FILE).exists() else "switch_links"
        yield {"query": query, "host": unquote(folder.name)}
