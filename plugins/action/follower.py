"""Deploy, start and stop one host's follower."""

from __future__ import annotations

from pathlib import Path

from ansible.errors import AnsibleError

from ..module_utils import _route
from ..module_utils._errors import DeploymentError
from ..module_utils._host import Order
from ..modules.follower import DOCUMENTATION
from ..plugin_utils import _variables
from ..plugin_utils._action import Options, Result
from ..plugin_utils._host_action import HostAction, NoEngineError
from ..plugin_utils._lab import Lab
from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.wire.authority import Authority
from ..plugin_utils._supply import Supply
from ..plugin_utils._tunnel import Tunnel, ssh_command


class ActionModule(HostAction):
    documentation = DOCUMENTATION
    module = "rdmalab.bench.follower"

    def perform(self, options: Options) -> Result:
        lab, order = self.lab(), self.order(options)
        name = order.settings["name"]
        order.folder = lab.follower_folder(name)
        if options["state"] != "started":
            _refuse_if_held(lab, "be stopped")
            return self.call("stop" if options["state"] == "stopped" else "remove", order)
        try:
            result = self._start(lab, order, options)
        except (AnsibleError, DeploymentError, RdmalabError, OSError) as error:
            lab.note_absence(name, str(error).strip())
            if isinstance(error, NoEngineError) and not options["last_try"]:
                return {"needs_engine": True}
            raise
        lab.note_absence(name, None)
        return result

    def _start(self, lab: Lab, order: Order, options: Options) -> Result:
        program, ready = lab.program(), lab.ready()
        if program is None or ready is None:
            if self._task.check_mode:
                return {"changed": True}
            raise RdmalabError("There is no leader to follow. Run the role rdmalab.bench.leader first.")
        # Followers get the leader's copy of the program, in case the collection has been updated since.
        supply = Supply(options["wheels"], Path(program.path[0], "_rdmalab"), ready.version)
        credentials = Authority.of_leader(lab.folder).issue_follower(order.settings["name"])
        self.offer(order, supply)
        order.settings["version"] = ready.version
        order.leader = {
            "address": options["leader_address"] or None,
            "port": ready.port,
            "network": _route.network_identity(),
            "addresses": _route.own_addresses(),
            "authority": credentials.authority,
            "certificate": credentials.certificate,
        }
        tunnel = self._first_route(lab, order, _variables.tunnel(options["tunnel"]))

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
            _refuse_if_held(lab, "be given other settings")
            order.replace = True
            answer = self.call("start", order, credentials.key)
        return answer

    def _first_route(self, lab: Lab, order: Order, wanted: object) -> Tunnel | None:
        """Use a tunnel that is open or demanded. Otherwise return one to fall back on, if allowed."""
        if not wanted or self._connection.transport.rpartition(".")[2] != "ssh":
            return None
        command = ssh_command(self._connection.get_option, order.leader["port"])
        tunnel = Tunnel(command, order.folder, lab.lifeline)
        if tunnel.port() or (wanted is True and not self._task.check_mode):
            _go_through(order, tunnel)
            return None
        return tunnel


def _go_through(order: Order, tunnel: Tunnel | None) -> None:
    if tunnel is None:
        raise RdmalabError(
            f"the host cannot reach the leader's port {order.leader['port']} at "
            f"{order.leader['address'] or 'any address that it knows for the control node'}. "
            "Set rdmalab_leader_address and open that port, or connect by ssh and set rdmalab_tunnel=auto."
        )
    order.leader.update(address=_route.LOOPBACK, port=tunnel.open())


def _refuse_if_held(lab: Lab, change: str) -> None:
    others = lab.other_holders()
    if others:
        raise RdmalabError(
            f"The follower cannot {change} while another run (pid {others[0]}) holds the lab. "
            "Try again when that run has ended."
        )
