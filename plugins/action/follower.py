"""Deploy, start and stop one host's follower."""

from __future__ import annotations

from pathlib import Path

from ansible.errors import AnsibleError

from ..module_utils import _route
from ..module_utils._errors import DeploymentError
from ..module_utils._host import HostRequest
from ..modules.follower import DOCUMENTATION
from ..plugin_utils._actions.base import Options, Result
from ..plugin_utils._actions.on_host import HostAction, NoEngineError
from ..plugin_utils._deployment.daemons import Daemons
from ..plugin_utils._deployment.supply import Supply
from ..plugin_utils._deployment.tunnel import Tunnel, ssh_command
from ..plugin_utils._inventory import variables
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.host.interfaces import interface_addresses
from ..plugin_utils._rdmalab.wire.authority import Authority


class ActionModule(HostAction):
    documentation = DOCUMENTATION
    module = "rdmalab.bench.follower"

    def perform(self, options: Options) -> Result:
        daemons, order = self.daemons(), self.order(options)
        name = order.settings["name"]
        order.folder = daemons.follower_folder(name)
        if options["state"] != "started":
            _refuse_if_held(daemons, "be stopped")
            return self.call("stop" if options["state"] == "stopped" else "remove", order)
        try:
            result = self._start(daemons, order, options)
        except (AnsibleError, DeploymentError, RdmalabError, OSError) as error:
            daemons.note_absence(name, str(error).strip())
            if isinstance(error, NoEngineError) and not options["last_try"]:
                return {"needs_engine": True}
            raise
        daemons.note_absence(name, None)
        return result

    def _start(self, daemons: Daemons, order: HostRequest, options: Options) -> Result:
        program, ready = daemons.program(), daemons.ready()
        if program is None or ready is None:
            if self._task.check_mode:
                return {"changed": True}
            raise RdmalabError("There is no leader to follow. Run the role rdmalab.bench.leader first.")
        # Followers get the leader's copy of the program, in case the collection has been updated since.
        supply = Supply(options["wheels"], Path(program.path[0], "_rdmalab"), ready.version)
        credentials = Authority.of_leader(daemons.folder).issue_follower(order.settings["name"])
        self.offer(order, supply)
        order.settings["version"] = ready.version
        if patience_s := variables.patience_s(options["patience"]):
            order.settings["dial_timeout_s"] = patience_s
        order.leader = {
            "address": options["leader_address"] or None,
            "port": ready.port,
            "network": _route.network_identity(),
            "addresses": _control_node_addresses(),
            "authority": credentials.authority,
            "certificate": credentials.certificate,
        }
        tunnel = self._first_route(daemons, order, variables.tunnel(options["tunnel"]))

        answer = self.call("start", order, credentials.key)
        if "lacks" in answer:
            if self._task.check_mode:
                return {"changed": True}
            if "route" in answer["lacks"]:
                _go_through(order, tunnel)
            if "kind" in answer:
                self.bring(order, supply, answer, options["last_try"])
            answer = self.call("start", order, credentials.key)
        if "lacks" in answer:
            raise RdmalabError(
                f"the host lost its {', '.join(answer['lacks'])} during deployment. Run again."
            )
        if "differs" in answer:
            _refuse_if_held(daemons, "be given other settings")
            order.replace = True
            answer = self.call("start", order, credentials.key)
        return answer

    def _first_route(self, daemons: Daemons, order: HostRequest, wanted: object) -> Tunnel | None:
        """Use a tunnel that is open or demanded. Otherwise return one to fall back on, if allowed."""
        if not wanted or self._connection.transport.rpartition(".")[2] != "ssh":
            return None
        command = ssh_command(self._connection.get_option, order.leader["port"])
        tunnel = Tunnel(command, order.folder, daemons.lifeline)
        if tunnel.port() or (wanted is True and not self._task.check_mode):
            _go_through(order, tunnel)
            return None
        return tunnel


def _control_node_addresses() -> list[str]:
    """Those that another machine could dial."""
    addresses = (address.ip for listed in interface_addresses().values() for address in listed)
    return sorted({str(address) for address in addresses if not address.is_loopback})


def _go_through(order: HostRequest, tunnel: Tunnel | None) -> None:
    if tunnel is None:
        raise RdmalabError(
            f"the host cannot reach the leader's port {order.leader['port']} at "
            f"{order.leader['address'] or 'any address that it knows for the control node'}. "
            "Set rdmalab_leader_address and open that port, or connect by ssh and set rdmalab_tunnel=auto."
        )
    order.leader.update(address=_route.LOOPBACK, port=tunnel.open())


def _refuse_if_held(daemons: Daemons, change: str) -> None:
    others = daemons.other_holders()
    if others:
        raise RdmalabError(
            f"The follower cannot {change} while another run (pid {others[0]}) holds the leader. "
            "Try again when that run has ended."
        )
