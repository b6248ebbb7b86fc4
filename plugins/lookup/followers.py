"""The host pattern of our plays. Ansible exits 0 when a play matches no host, so this fails first."""

from __future__ import annotations

DOCUMENTATION = r"""
name: followers
short_description: The host pattern that selects the followers
version_added: 0.1.0
description:
  - For a play's C(hosts). Gives C(rdmalab_hosts), else the group C(followers) if there is one, else C(all).
  - Fails if that pattern and C(--limit) together select nobody.
author: The rdmalab.bench contributors
options:
  otherwise:
    description: The pattern to give, rather than fail, when nobody is selected.
    type: str
"""

EXAMPLES = r"""
- name: Run on the followers
  hosts: "{{ lookup('rdmalab.bench.followers') }}"
  roles:
    - rdmalab.bench.run
"""

RETURN = r"""
_raw:
  description: The pattern.
  type: list
  elements: str
"""

import shlex
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.loader import lookup_loader
from ansible.plugins.lookup import LookupBase

from ..plugin_utils._deployment.collection import COLLECTION_DIR


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: dict[str, Any], **options: Any) -> list[str]:
        self.set_options(direct=options)
        usual = "followers" if "followers" in variables["groups"] else "all"
        chosen = variables.get("rdmalab_hosts") or usual
        pattern = chosen if isinstance(chosen, str) else ",".join(chosen)

        names = lookup_loader.get("inventory_hostnames", loader=self._loader, templar=self._templar)
        matched = names.run([pattern], variables)
        # While a play's `hosts` is being worked out, this variable holds everyone within --limit.
        if set(matched) & set(variables["ansible_play_hosts_all"]):
            return [pattern]
        if self.get_option("otherwise"):
            return [self.get_option("otherwise")]

        cause = f"--limit leaves none of {pattern!r}" if matched else f"no host matches {pattern!r}"
        raise AnsibleError(
            f"There are no followers: {cause}. Give an inventory with -i, whose group `followers` "
            f"has the hosts to test. To try four followers on this machine, run:\n\n  {_example()}\n"
        )


def _example() -> str:
    inventory = shlex.quote(str(COLLECTION_DIR / "inventories" / "localhost"))
    playbook = shlex.quote(str(COLLECTION_DIR / "playbooks" / "run_benchmark.yml"))
    return f"ansible-playbook -i {inventory} {playbook}"
