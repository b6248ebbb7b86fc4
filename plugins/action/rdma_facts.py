"""Describe a host's RDMA ports, as a follower would."""

from __future__ import annotations

from ..modules.rdma_facts import DOCUMENTATION
from ..plugin_utils._actions.base import Options, Result
from ..plugin_utils._actions.on_host import HostAction
from ..plugin_utils._deployment.supply import Supply


class ActionModule(HostAction):
    documentation = DOCUMENTATION
    module = "rdmalab.bench.rdma_facts"

    def perform(self, options: Options) -> Result:
        order, supply = self.order(options, leave_nothing=True), Supply(None)
        self.offer(order, supply)
        answer = self.call("facts", order)
        if "lacks" in answer:
            self.bring(order, supply, answer)
            answer = self.call("facts", order)
        return {"ansible_facts": {"rdma": answer["facts"]}}
