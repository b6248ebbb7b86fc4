"""Describe a host's RDMA ports, as a follower would."""

from __future__ import annotations

from ..module_utils._kind import Kind
from ..modules.rdma_facts import DOCUMENTATION
from ..plugin_utils._action import Options, Result
from ..plugin_utils._host_action import HostAction
from ..plugin_utils._supply import Supply


class ActionModule(HostAction):
    documentation = DOCUMENTATION
    module = "rdmalab.bench.rdma_facts"

    def perform(self, options: Options) -> Result:
        order, supply = self.order(options), Supply(None)
        self.offer(order, supply)
        answer = self.call("facts", order)
        if "lacks" in answer:
            self.send(order, supply, supply.program(Kind(**answer["kind"])))
            answer = self.call("facts", order)
        return {"ansible_facts": {"rdma": answer["facts"]}}
