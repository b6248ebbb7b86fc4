"""A part of a stored run's results.json. Large parts of `rdmalab_result` come through this when they are used."""

from __future__ import annotations

DOCUMENTATION = r"""
name: stored
short_description: Read one part of a run's results.json
version_added: 0.2.0
description:
  - Gives the value at one place in the results of a run on the control node.
  - It reads an entry's flows only if they are within that place, so it stays quick for a large scan.
author: The rdmalab.bench contributors
options:
  _terms:
    description: The run's folder, and then each key or index on the way to the value.
    type: list
    elements: raw
    required: true
"""

EXAMPLES = r"""
- name: Show the total of the last run's first entry
  ansible.builtin.debug:
    msg: "{{ lookup('rdmalab.bench.stored', 'results/latest', 'experiments', 0, 'traffic', 0, 'gbps') }}"
"""

RETURN = r"""
_raw:
  description: The value, as results.json has it.
  type: list
  elements: raw
"""

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils._rdmalab.errors import RdmalabError
from ..plugin_utils._rdmalab.store.results_file import RESULTS_FILE, read_outline, with_flows


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: dict[str, Any], **options: Any) -> list[Any]:
        if not terms:
            raise AnsibleError("rdmalab.bench.stored needs a run's folder as its first term.")
        file, keys = Path(str(terms[0]), RESULTS_FILE), list(terms[1:])
        try:
            value: Any = read_outline(file)
            for depth, key in enumerate(keys, 1):
                try:
                    value = value[key]
                except (LookupError, TypeError):
                    raise RdmalabError(f"{file} has nothing at {'.'.join(map(str, keys[:depth]))}.") from None
            return [with_flows(value)]
        except RdmalabError as error:
            raise AnsibleError(str(error)) from None
