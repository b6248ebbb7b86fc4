"""The control node's side of deployment: call a host's module, and bring it what it lacks."""

from __future__ import annotations

import base64
import dataclasses
import json
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ...module_utils._errors import DeploymentError
from ...module_utils._host import Answer, HostRequest
from ...module_utils._kind import HostKind
from .._deployment.supply import Supply
from .._inventory import variables
from .base import BenchAction, Options


def host_request(name: str, options: Options, **more: Any) -> HostRequest:
    settings = {
        "name": name,
        "rack": options["rack"] or None,
        "devices": variables.devices(options["devices"]),
        "addresses": variables.addresses(options["addresses"]),
        "built_gbps": variables.link_rate_gbps(options["link_rate"]),
    }
    environment = {str(name): str(value) for name, value in options["environment"].items()}
    return HostRequest(settings, options["python"] or None, environment, **more)


class HostAction(BenchAction):
    _requires_connection = True
    module: str

    def order(self, options: Options, **more: Any) -> HostRequest:
        return host_request(self.variables["inventory_hostname"], options, **more)

    def call(self, job: str, order: HostRequest, key: str | None = None) -> Answer:
        arguments = {"job": job, "order": json.dumps(vars(order)), **({"key": key} if key else {})}
        answer: Answer = self._execute_module(self.module, arguments, task_vars=self.variables)
        order.archives.clear()
        if answer.get("failed"):
            said = answer.get("module_stderr") or answer.get("module_stdout") or ""
            raise DeploymentError(f"{answer.get('msg')}\n{said[-1500:]}".strip())
        answer.pop("invocation", None)
        return answer

    def bring(self, order: HostRequest, supply: Supply, answer: Answer, last_try: bool = True) -> None:
        """Copy what the host lacks, for the next call to unpack."""
        kind = HostKind(**answer["kind"])

        def compile_on_host(verbs: bool) -> bytes:
            self._send(order, supply, supply.program(kind))
            order.verbs = verbs
            return base64.b64decode(self.call("compile", order)["engine"])

        parts, only_tcp = supply.parts(kind, answer["lacks"], compile_on_host, last_try)
        order.verbs = not only_tcp
        if only_tcp:
            Display().warning(only_tcp)
        for part in parts:
            self._send(order, supply, part)

    def _send(self, order: HostRequest, supply: Supply, part: Path) -> None:
        shell = self._connection._shell
        folder = shell.tmpdir or self._make_tmp_path()
        archive = self._transfer_file(str(supply.archive(part)), shell.join_path(folder, f"{part.name}.zip"))
        self._fixup_perms2((folder, archive), execute=False)
        order.archives[part.name] = archive

    @staticmethod
    def offer(order: HostRequest, supply: Supply) -> None:
        order.digests = dataclasses.asdict(supply.digests)
