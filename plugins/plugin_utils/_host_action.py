"""The control node's side of deployment: call a host's module, and bring it what it lacks."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any

from ..module_utils._errors import DeploymentError
from ..module_utils._host import Answer, Order
from . import _variables
from ._action import LabAction, Options
from ._supply import Supply


class HostAction(LabAction):
    _requires_connection = True
    module: str

    def order(self, options: Options, **more: Any) -> Order:
        settings = {
            "name": self.variables["inventory_hostname"],
            "rack": options["rack"] or None,
            "devices": _variables.devices(options["devices"]),
            "addresses": _variables.addresses(options["addresses"]),
        }
        environment = {str(name): str(value) for name, value in options["environment"].items()}
        return Order(settings, options["python"] or None, environment, **more)

    def call(self, job: str, order: Order, key: str | None = None) -> Answer:
        arguments = {"job": job, "order": json.dumps(vars(order)), **({"key": key} if key else {})}
        answer: Answer = self._execute_module(self.module, arguments, task_vars=self.variables)
        order.archives.clear()
        if answer.get("failed"):
            said = answer.get("module_stderr") or answer.get("module_stdout") or ""
            raise DeploymentError(f"{answer.get('msg')}\n{said[-1500:]}".strip())
        answer.pop("invocation", None)
        return answer

    def send(self, order: Order, supply: Supply, part: Path) -> None:
        """Copy a part to the host, for the next call to unpack."""
        shell = self._connection._shell
        folder = shell.tmpdir or self._make_tmp_path()
        archive = self._transfer_file(str(supply.archive(part)), shell.join_path(folder, f"{part.name}.zip"))
        self._fixup_perms2((folder, archive), execute=False)
        order.archives[part.name] = archive

    @staticmethod
    def offer(order: Order, supply: Supply) -> None:
        order.digests = dataclasses.asdict(supply.digests)
