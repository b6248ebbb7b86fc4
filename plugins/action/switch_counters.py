"""Say where to read the switches' counters, and add both readings to a run's folder."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import quote

from ..modules.switch_counters import DOCUMENTATION
from ..plugin_utils._actions.answers import QueryAnswer
from ..plugin_utils._actions.base import BenchAction, Options, Result
from ..plugin_utils._actions.stored_runs import stored_verdict
from ..plugin_utils._deployment.supply import Supply
from ..plugin_utils._rdmalab import codec
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.fabric.folder import SubnetReader, read_discovery
from ..plugin_utils._rdmalab.fabric.switch_counters import FOLDER


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        if not options["run"]:
            return {"readers": codec.to_plain(self._readers(options["topology"]))}
        run_dir = Path(options["run"]).resolve()
        if not self._task.check_mode:
            (run_dir / FOLDER).mkdir(exist_ok=True)
            for moment in ("before", "after"):
                for result in options[moment]:
                    reader, answer = codec.from_plain(SubnetReader, result["item"]), QueryAnswer.of(result)
                    why_not = f"on {reader.host}, {' '.join(answer.problems)}\n".encode()
                    file = run_dir / FOLDER / f"{quote(reader.subnet, safe='')}.{moment}.txt"
                    file.write_bytes(answer.files.get("counters", why_not))
            program = self.daemons().program() or Supply(options["wheels"]).own_program()
            program.ask(["conclude", str(run_dir)], {}, os.environ)
        return {"changed": True, **stored_verdict(str(run_dir), fail=False)}

    def _readers(self, topology: str | None) -> tuple[SubnetReader, ...]:
        readers = read_discovery(Path(topology)).readers if topology else ()
        if not readers:
            raise RdmalabError(
                "rdmalab_switch_counters needs rdmalab_topology to name a folder that the discover playbook "
                "wrote on an InfiniBand fabric."
            )
        for reader in readers:
            if reader.host not in self.variables["groups"]["all"]:
                raise RdmalabError(
                    f"rdmalab_switch_counters: the topology was read from {reader.host}, which is not in this "
                    "inventory. Run the discover playbook again."
                )
        return readers
