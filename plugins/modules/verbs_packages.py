"""Install what verbs need, around the libibverbs that a host already has."""

from __future__ import annotations

DOCUMENTATION = r"""
module: verbs_packages
short_description: Give a host a pyverbs that imports
version_added: 0.2.0
description:
  - Installs pyverbs, the verbs providers and headers, and a compiler, with apt or dnf.
  - It never upgrades, downgrades or removes an installed libibverbs, provider or header package.
    It adds a missing one only at the version of the host's libibverbs.
  - If no package of pyverbs loads over that library, it compiles one on the host. The control node
    fetches the source with pip.
  - It succeeds only if the follower's Python can then import pyverbs. Check mode cannot prove that.
author: The rdmalab.bench contributors
requirements:
  - root, and apt or dnf
options:
  python:
    description: The follower's interpreter. By default, the one that a follower would choose.
    type: str
  environment:
    description: The follower's environment variables, such as E(LD_LIBRARY_PATH).
    type: dict
    default: {}
  wheels:
    description: A folder on a control node with no internet, which holds Cython and the source of pyverbs.
    type: path
extends_documentation_fragment: [rdmalab.bench.options.check_mode]
"""

EXAMPLES = r"""
- name: Install what verbs need
  become: true
  rdmalab.bench.verbs_packages:
"""

RETURN = r"""
changes:
  description: What was done, or in check mode would have been.
  returned: always
  type: list
  elements: str
  sample: [install python3-pyverbs 2507mlnx58-1.2507097]
python:
  description: The interpreter that a follower will use.
  returned: success
  type: str
  sample: /usr/bin/python3
"""

import os
import subprocess
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import DeploymentError
from ..module_utils._package_managers import find_package_manager
from ..module_utils._preparation import Preparation
from ..module_utils._verbs_host import VerbsHost


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "python": {"type": "str"},
            "environment": {"type": "dict", "default": {}},
            "sources": {"type": "path"},  # The folder to which the action plugin copied them.
        },
        supports_check_mode=True,
    )
    options = module.params
    environment = {**os.environ, **{str(name): str(value) for name, value in options["environment"].items()}}
    host = VerbsHost(options["python"], environment)
    changes: list[str] = []
    try:
        preparation = Preparation(host, find_package_manager(), module.check_mode)
        changes = preparation.changes
        preparation.run(Path(options["sources"]) if options["sources"] else None)
        python = host.python()
    except (DeploymentError, OSError, subprocess.TimeoutExpired) as error:
        module.fail_json(msg=str(error), changed=bool(changes), changes=changes)
    for warning in preparation.warnings:
        module.warn(warning)
    module.exit_json(
        changed=bool(changes), changes=changes, python=python, needs_sources=preparation.needs_sources
    )


if __name__ == "__main__":
    main()
