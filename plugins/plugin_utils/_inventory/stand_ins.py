"""Hosts as the inventory and the topology describe them, before any has been contacted."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Mapping
from typing import Any

from .._rdmalab.fabric.summary import rails_by_name
from .._rdmalab.forecast.named_rails import rails_named
from .._rdmalab.model.benchmark import Benchmark
from .._rdmalab.model.fleet import Capabilities, Host, Port
from .._rdmalab.model.topology import Topology
from . import variables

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


@functools.cache
def _ports(count: int) -> tuple[Port, ...]:
    port = Port("any", link_layer="infiniband", mtu=4096, lid=1, capabilities=_CAN_DO_ANYTHING)
    return tuple(dataclasses.replace(port, device=f"any{rail}") for rail in range(count))


def _stand_in(name: str, its: Mapping[str, Any], rails: int) -> Host:
    devices = variables.devices(its.get("rdmalab_devices")) or ("any",) * rails
    return Host(
        name,
        variables.rack(its.get("rdmalab_rack")),
        machine=name,
        cpus=_CPUS,
        ports=_ports(len(devices)),
        addresses=("127.0.0.1",) * (len(variables.addresses(its.get("rdmalab_addresses"))) or rails),
    )
