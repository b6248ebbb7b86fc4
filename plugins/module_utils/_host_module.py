"""Makes an Ansible module of some of a host's deployment jobs."""

from __future__ import annotations

import json
from collections.abc import Callable

from ansible.module_utils.basic import AnsibleModule

from ._errors import DeploymentError
from ._host import Answer, HostDeployer, HostRequest


def serve(jobs: dict[str, Callable[[HostDeployer], Answer]]) -> None:
    module = AnsibleModule(
        argument_spec={
            "job": {"type": "str", "choices": list(jobs)},
            "order": {"type": "json"},
            "key": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    try:
        order = HostRequest(**json.loads(module.params["order"]))
        scratch = module.tmpdir if order.leave_nothing else ""
        host = HostDeployer(order, module.params["key"], scratch, module.check_mode)
        module.exit_json(**jobs[module.params["job"]](host))
    except (DeploymentError, OSError) as error:
        module.fail_json(msg=str(error))
