"""The documentation of plugins/action/verdict.py."""

from __future__ import annotations

DOCUMENTATION = r"""
module: verdict
short_description: Fail the hosts that kept a run from passing
version_added: 0.3.0
description:
  - Makes Ansible's recap agree with the run. A host that could not be reached is unreachable, and one whose verdict
    is not C(good) fails.
  - If the run did not pass and no host is to blame, as with a cable between switches, every host fails.
  - It contacts no host. Give its task C(any_errors_fatal), so that the play ends for the good hosts too.
author: The rdmalab.bench contributors
options:
  result:
    description: The name of the variable that holds the result of M(rdmalab.bench.experiment).
    type: str
    default: rdmalab_result
  brief:
    description: Leave the findings out of the message, since a table will show them.
    type: bool
    default: false
extends_documentation_fragment:
  - rdmalab.bench.options.check_mode
"""

EXAMPLES = r"""
- name: Fail unless the run passed
  any_errors_fatal: true
  rdmalab.bench.verdict:
"""
