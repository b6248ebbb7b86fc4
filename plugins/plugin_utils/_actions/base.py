"""What our action plugins share: options checked against their documentation, and errors as results."""

from __future__ import annotations

from typing import Any, ClassVar

from ansible.module_utils.common.yaml import yaml_load
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...doc_fragments.options import ModuleDocFragment
from ...module_utils._errors import DeploymentError
from .._deployment.daemons import Daemons
from .._rdmalab.errors import RdmalabError

Options = dict[str, Any]
Result = dict[str, Any]
_SPEC_KEYS = ("type", "default", "choices", "required", "elements")


def argument_spec(documentation: str) -> dict[str, dict[str, Any]]:
    """The options that a module documents, so that there is no second list to drift from it."""
    page = yaml_load(documentation)
    options = page.get("options", {})
    for fragment in page["extends_documentation_fragment"]:
        name = fragment.removeprefix("rdmalab.bench.options").lstrip(".").upper() or "DOCUMENTATION"
        options.update(yaml_load(getattr(ModuleDocFragment, name))["options"])
    return {name: {key: said[key] for key in _SPEC_KEYS if key in said} for name, said in options.items()}


def show(text: str) -> None:
    Display().display(text)


class BenchAction(ActionBase):  # type: ignore[misc]
    documentation: ClassVar[str]
    on_failure: ClassVar[Result] = {}
    _requires_connection = False
    _spec: ClassVar[dict[str, dict[str, Any]]]
    variables: dict[str, Any]

    def __init_subclass__(cls) -> None:
        # Ansible loads a plugin once, and then forks for each host.
        if hasattr(cls, "documentation"):
            cls._spec = argument_spec(cls.documentation)

    def perform(self, options: Options) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        _, options = self.validate_argument_spec(self._spec)
        try:
            return {"changed": False, **self.perform(options)}
        except (RdmalabError, DeploymentError, OSError) as error:
            return {**self.on_failure, "changed": False, "failed": True, "msg": str(error)}

    def daemons(self) -> Daemons:
        return Daemons(self.variables["ansible_inventory_sources"] or ())
