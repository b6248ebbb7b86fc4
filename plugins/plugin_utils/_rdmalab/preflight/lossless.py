"""Whether the hosts agree on which RoCE traffic is lossless, and whether the benchmark's is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.fleet import Endpoint, FlowControl
from .settings import Ports, port_skew
from .usage import Addressing, PortUsage


@dataclass(frozen=True)
class WrongClass:
    setting: FlowControl


def lossless_faults(ports: Ports, uses: Sequence[PortUsage], locator: Locator) -> Iterator[Fault]:
    settings = {end: port.flow_control for end, port in ports.items() if port.flow_control}
    by_rail = {
        end: (replace(setting, forced_traffic_class=None), end.rail) for end, setting in settings.items()
    }
    yield from (replace(fault, in_doubt=True) for fault in port_skew("pfc", by_rail, locator))
    ways: dict[Endpoint, list[Addressing]] = defaultdict(list)
    for use in uses:
        for end in () if use.in_default_class else use.ports:
            if end in settings and settings[end].pfc_priorities:
                ways[end].append(use.addressing)
    lossy = defaultdict(list)
    for end, addressings in ways.items():
        # A benchmark that also uses the lossless class is comparing classes on purpose.
        if not any(_is_lossless(settings[end], addressing) for addressing in addressings):
            lossy[settings[end]].append(end)
    for setting, ends in lossy.items():
        place = locator.among(ends).about(setting)
        yield Fault(place, "misconfigured", WrongClass(setting), "warning", in_doubt=True)


def _is_lossless(setting: FlowControl, addressing: Addressing) -> bool:
    if not setting.trusts_dscp:
        return addressing.service_level & 7 in setting.pfc_priorities
    forced = setting.forced_traffic_class
    return (addressing.traffic_class if forced is None else forced) >> 2 in setting.lossless_dscps
