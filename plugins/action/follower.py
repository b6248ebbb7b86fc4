"""Deploy, start and stop one host's follower."""

from __future__ import annotations

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils import _route
from ..module_utils._errors import DeploymentError
from ..module_utils._host import HostRequest
from ..modules.follower import DOCUMENTATION
from ..plugin_utils._actions.base import Options, Result, show
from ..plugin_utils._actions.on_host import HostAction
from ..plugin_utils._deployment.daemons import Daemons, StartNote
from ..plugin_utils._deployment.introductions import Introductions, no_route
from ..plugin_utils._deployment.logins import Login, parcel_command, ssh_of
from ..plugin_utils._deployment.start_progress import showing_progress
from ..plugin_utils._deployment.supply import NoEngineError
from ..plugin_utils._deployment.tunnel import NoLoginError, Tunnel
from ..plugin_utils._inventory import variables
from ..plugin_utils._rdmalab.errors import RdmalabError


class ActionModule(HostAction):
    documentation = DOCUMENTATION
    module = "rdmalab.bench.follower"
    _by_tunnel = False

    def perform(self, options: Options) -> Result:
        daemons, order = self.daemons(), self.order(options)
        name = order.settings["name"]
        order.folder = daemons.follower_folder(name)
        if options["state"] != "started":
            _refuse_if_held(daemons, "be stopped")
            return self.call("stop" if options["state"] == "stopped" else "remove", order)
        if self._task.check_mode:
            return self._start(daemons, order, options) if daemons.ready() else {"changed": True}
        try:
            with showing_progress(daemons.notes, len(self.variables["ansible_play_hosts"]), show):
                result = self._start(daemons, order, options)
        except (AnsibleError, DeploymentError, RdmalabError, OSError) as error:
            daemons.note(
                name,
                StartNote(str(error).strip(), isinstance(error, (AnsibleConnectionFailure, NoLoginError))),
            )
            if isinstance(error, NoEngineError) and not options["last_try"]:
                return {"needs_engine": True}
            raise
        daemons.note(name, self._how_to_start_again(order, result["python"]))
        return result

    def _how_to_start_again(self, order: HostRequest, python: str) -> StartNote:
        ssh = ssh_of(self._connection)
        if ssh is None or self._connection.become:
            return StartNote()
        login = Login(ssh, parcel_command(python))
        return StartNote(order={**vars(order), "python": python}, login=login, by_tunnel=self._by_tunnel)

    def _start(self, daemons: Daemons, order: HostRequest, options: Options) -> Result:
        leader = Introductions(daemons, options["wheels"])
        key = leader.introduce(order, options["leader_address"], variables.patience_s(options["patience"]))
        tunnel = self._first_route(daemons, order, variables.tunnel(options["tunnel"]))

        answer = self.call("start", order, key)
        if "lacks" in answer:
            if self._task.check_mode:
                return {"changed": True}
            if "route" in answer["lacks"]:
                self._go_through(order, tunnel)
            if "kind" in answer:
                self.bring(order, leader.supply, answer, options["last_try"])
            answer = self.call("start", order, key)
        if "lacks" in answer:
            raise RdmalabError(
                f"the host lost its {', '.join(answer['lacks'])} during deployment. Run again."
            )
        if "differs" in answer:
            _refuse_if_held(daemons, "be given other settings")
            order.replace = True
            answer = self.call("start", order, key)
        return answer

    def _first_route(self, daemons: Daemons, order: HostRequest, wanted: object) -> Tunnel | None:
        """Use a tunnel that is open or demanded. Otherwise return one to fall back on, if allowed."""
        if not (wanted and (ssh := ssh_of(self._connection))):
            return None
        tunnel = Tunnel(ssh, order.leader["port"], order.folder, daemons.lifeline)
        if tunnel.port() or (wanted is True and not self._task.check_mode):
            self._go_through(order, tunnel)
            return None
        return tunnel

    def _go_through(self, order: HostRequest, tunnel: Tunnel | None) -> None:
        if tunnel is None:
            raise RdmalabError(f"{no_route(order)}, or connect by ssh and set rdmalab_tunnel=auto.")
        order.leader.update(address=_route.LOOPBACK, port=tunnel.open())
        self._by_tunnel = True


def _refuse_if_held(daemons: Daemons, change: str) -> None:
    others = daemons.other_holders()
    if others:
        raise RdmalabError(
            f"The follower cannot {change} while another run (pid {others[0]}) holds the leader. "
            "Try again when that run has ended."
        )
