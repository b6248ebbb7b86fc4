"""Start, hold and stop the leader."""

from __future__ import annotations

import shutil

from ..modules.leader import DOCUMENTATION
from ..plugin_utils._actions.base import BenchAction, Options, Result, show
from ..plugin_utils._deployment.daemons import Daemons
from ..plugin_utils._deployment.supply import Supply
from ..plugin_utils._inventory import variables
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.launch import LeaderSettings


class ActionModule(BenchAction):
    documentation = DOCUMENTATION

    def perform(self, options: Options) -> Result:
        daemons = self.daemons()
        return (
            self._start(daemons, options) if options["state"] == "started" else self._stop(daemons, options)
        )

    def _start(self, daemons: Daemons, options: Options) -> Result:
        port = options["port"]
        if port is not None and not 0 < port < 65536:
            raise RdmalabError(f"rdmalab_leader_port is {port}. Use 1 to 65535, or leave it out.")
        supply = Supply(options["wheels"])
        settings = LeaderSettings(
            daemons.holder,
            supply.digests.program,
            port,
            self._loopback_is_enough(options),
            variables.idle_limit_s(options["idle_limit"]) if options["keep"] else 0,
        )
        if self._task.check_mode:
            ready = daemons.ready()
            return {
                "changed": not ready or ready.version != settings.version or port not in (None, ready.port)
            }
        changed = daemons.hold(supply.own_program(), settings, show)
        ready = daemons.ready()
        if ready is None:
            raise RdmalabError(f"The leader left as soon as it had started:\n{daemons.daemon.log_tail()}")
        return {"changed": changed, "pid": ready.pid, "port": ready.port}

    def _stop(self, daemons: Daemons, options: Options) -> Result:
        remove = options["state"] == "absent" and daemons.daemon.path.exists()
        there = remove or daemons.daemon.is_running()
        if self._task.check_mode:
            kept = options["unless_kept"] and daemons.control("status").keep_s > 0
            held = kept or (not options["force"] and bool(daemons.other_holders()))
            return {"changed": there and not held, "held": held}
        status = daemons.release() if options["unless_kept"] else daemons.stop(options["force"])
        if remove and not status.running:
            shutil.rmtree(daemons.daemon.path, ignore_errors=True)
        return {"changed": there and not status.running, "held": status.running}

    def _loopback_is_enough(self, options: Options) -> bool:
        if self._templar.template(self.variables.get("rdmalab_launcher", "")) == "slurm":
            return False
        tunnelled = variables.tunnel(options["tunnel"]) is True
        for host in self.variables["ansible_play_hosts_all"]:
            connection = self.variables["hostvars"][host].get("ansible_connection", self._task.connection)
            plugin = str(connection).rpartition(".")[2]
            if not (tunnelled if plugin == "ssh" else plugin == "local" and not options["leader_address"]):
                return False
        return True
