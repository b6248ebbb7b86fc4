"""Install rdmalab-node-check on a host, with the state in which a run accepted it."""

from __future__ import annotations

import dataclasses
import hashlib
from pathlib import Path
from urllib.parse import quote

from ansible import constants

from ..module_utils._host import HostRequest
from ..module_utils._store import Store
from ..modules.node_check import DOCUMENTATION
from ..plugin_utils._actions.base import Options, Result
from ..plugin_utils._actions.on_host import HostAction
from ..plugin_utils._deployment.supply import Supply
from ..plugin_utils._rdmalab import codec
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.fabric.signals.limits import read_link_limits
from ..plugin_utils._rdmalab.node.accepted import Accepted
from ..plugin_utils._rdmalab.node.from_runs import accepted_hosts, runs_in


class ActionModule(HostAction):
    documentation = DOCUMENTATION
    module = "rdmalab.bench.node_check"

    def perform(self, options: Options) -> Result:
        name = self.variables["inventory_hostname"]
        environment = {str(key): str(value) for key, value in options["environment"].items()}
        order = HostRequest({"name": name}, options["python"] or None, environment, prefix=options["prefix"])
        if options["state"] == "absent":
            return self.call("remove", order)
        accepted = dataclasses.replace(
            _accepted(name, options), limits=read_link_limits(options["link_limits"])
        )
        order.accepted, supply = codec.dumps(accepted).decode(), Supply(None)
        self.offer(order, supply)
        answer = self.call("install", order)
        if "lacks" in answer:
            self.bring(order, supply, answer)
            answer = {**self.call("install", order), "changed": True}
        return {**answer, "accepted_in": accepted.run}


def _accepted(name: str, options: Options) -> Accepted:
    """Each host's task is a process of its own. The first reads the runs for them all, into Ansible's own folder."""
    source = Path(options["run"] or options["results_dir"]).absolute()
    runs = [source.resolve()] if options["run"] else runs_in(source)

    def read_runs(folder: Path) -> None:
        for host, accepted in accepted_hosts(runs, scans_only=not options["run"]).items():
            (folder / f"{quote(host, safe='')}.json").write_bytes(codec.dumps(accepted))

    key = hashlib.sha256(repr((source, runs)).encode()).hexdigest()
    file = (
        Store(Path(constants.DEFAULT_LOCAL_TMP, "accepted")).make(key, read_runs)
        / f"{quote(name, safe='')}.json"
    )
    if not file.exists():
        what = f"The run {source} did not find" if options["run"] else f"No scan in {source} found"
        raise RdmalabError(
            f"{what} {name} good over verbs, so it has no accepted state. Run the benchmark `acceptance` on it first."
        )
    return codec.loads(Accepted, file.read_bytes())
