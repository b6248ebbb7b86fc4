"""Turn on the results callback for the playbooks in this folder. A collection's own never loads by itself."""

from __future__ import annotations

from ansible import constants
from ansible_collections.rdmalab.bench.plugins.callback import results

DOCUMENTATION = results.DOCUMENTATION


class CallbackModule(results.CallbackModule):
    # If the user has enabled the real one, this one stays off, or the table would print twice.
    CALLBACK_NEEDS_ENABLED = results.CallbackModule.CALLBACK_NAME in constants.CALLBACKS_ENABLED
