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


class NoEngineError(DeploymentError):
    """Neither the control node nor this host can compile the engine."""


class HostAction(BenchAction):
    _requires_connection = True
    module: str

    def order(self, options: Options, **more: Any) -> HostRequest:
        settings = {
            "name": self.variables["inventory_hostname"],
            "rack": options["rack"] or None,
            "devices": variables.devices(options["devices"]),
            "addresses": variables.addresses(options["addresses"]),
            "built_gbps": variables.link_rate_gbps(options["link_rate"]),
        }
        environment = {str(name): str(value) for name, value in options["environment"].items()}
        return HostRequest(settings, options["python"] or None, environment, **more)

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
        for part, make in (("program", supply.program), ("wheels", supply.wheels)):
            if part in answer["lacks"]:
                self._send(order, supply, make(kind))
        if "engine" not in answer["lacks"]:
            return
        order.verbs = kind.pyverbs
        try:
            self._bring_engine(order, supply, kind)
        except NoEngineError as error:
            if not (kind.pyverbs and last_try):
                raise
            order.verbs = False
            self._bring_engine(order, supply, kind)
            Display().warning(f"Only tcp will work on hosts of this kind ({kind.platform}): {error}")

    def _bring_engine(self, order: HostRequest, supply: Supply, kind: HostKind) -> None:
        def compile_on_host() -> bytes:
            return base64.b64decode(self.call("compile", order)["engine"])

        try:
            engine = supply.engine(kind, order.verbs, compile_on_host)
        except DeploymentError as error:
            raise NoEngineError(f"the engine cannot be compiled. {error} One of the two is enough.") from None
        self._send(order, supply, engine)

    def _send(self, order: HostRequest, supply: Supply, part: Path) -> None:
        shell = self._connection._shell
        folder = shell.tmpdir or self._make_tmp_path()
        archive = self._transfer_file(str(supply.archive(part)), shell.join_path(folder, f"{part.name}.zip"))
        self._fixup_perms2((folder, archive), execute=False)
        order.archives[part.name] = archive

    @staticmethod
    def offer(order: HostRequest, supply: Supply) -> None:
        order.digests = dataclasses.asdict(supply.digests)
