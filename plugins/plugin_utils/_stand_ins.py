"""Hosts as the inventory and the topology describe them, before any has been contacted."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Mapping
from typing import Any

from . import _variables
from ._rdmalab.fabric.summary import rails_by_name
from ._rdmalab.model.benchmark import Benchmark, Entry
from ._rdmalab.model.fleet import Capabilities, Host, Port
from ._rdmalab.model.topology import Topology

_CAN_DO_ANYTHING = Capabilities(
    ("rc", "uc", "ud"),
    **{limit.name: sys.maxsize for limit in dataclasses.fields(Capabilities)[1:]},  # type: ignore[arg-type]
)
_CPUS = tuple(range(256))


def stand_ins(
    benchmark: Benchmark, inventory: Mapping[str, Mapping[str, Any]], topology: Topology | None = None
) -> dict[str, Host]:
    rails, cabled = rails_named(benchmark), rails_by_name(topology, inventory) if topology else {}
    return {name: _stand_in(name, its, max(rails, cabled.get(name, 0))) for name, its in inventory.items()}


def rails_named(benchmark: Benchmark) -> int:
    """A host that lists no ports is taken to have this many."""
    return max((_rails_named(entry) for one in benchmark.experiments for entry in one.traffic), default=1)


@functools.cache
def _ports(count: int) -> tuple[Port, ...]:
    port = Port("any", link_layer="infiniband", mtu=4096, lid=1, capabilities=_CAN_DO_ANYTHING)
    return tuple(dataclasses.replace(port, device=f"any{rail}") for rail in range(count))


def _stand_in(name: str, variables: Mapping[str, Any], rails: int) -> Host:
    devices = _variables.devices(variables.get("rdmalab_devices")) or ("any",) * rails
    return Host(
        name,
        _variables.rack(variables.get("rdmalab_rack")),
        machine=name,
        cpus=_CPUS,
        ports=_ports(len(devices)),
        addresses=("127.0.0.1",) * (len(_variables.addresses(variables.get("rdmalab_addresses"))) or rails),
    )


def _rails_named(entry: Entry) -> int:
    of_flows = [rail or 0 for flow in entry.flows for rail in (flow.rail, flow.to_rail)]
    return 1 + max([0, *(entry.rails or ()), *(entry.to_rails or ()), *of_flows])
