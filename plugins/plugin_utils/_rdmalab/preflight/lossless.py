"""Whether the hosts agree on which RoCE traffic is lossless, and whether the benchmark's is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..model.findings import Finding
from ..model.fleet import Endpoint, FlowControl, Host, Port
from ..model.port_names import hosts_of, port_ref
from ..text import listed
from .skews import odd_ones
from .usage import Addressing, PortUsage

_USUAL_DSCP = 26


def lossless_warnings(
    ports: Mapping[Endpoint, Port], uses: Sequence[PortUsage], fleet: Mapping[str, Host]
) -> Iterator[Finding]:
    settings = {end: port.flow_control for end, port in ports.items() if port.flow_control}
    for message, ends in (*_differences(settings), *_lossy_traffic(settings, uses)):
        if ends:
            yield Finding(
                "pfc", "warning", message, hosts_of(ends), tuple(port_ref(fleet, end) for end in ends)
            )


def _differences(settings: Mapping[Endpoint, FlowControl]) -> Iterator[tuple[str, list[Endpoint]]]:
    rails: dict[int, dict[Endpoint, object]] = defaultdict(dict)
    for end, setting in settings.items():
        rails[end.rail][end] = _in_words(setting)
    odd, how = odd_ones(rails.values())
    yield f"Flow control differs: {how}. Compare `dcb pfc show` and `dcb app show`, and set all alike.", odd


def _in_words(setting: FlowControl) -> str:
    pfc = f"PFC for priority {listed(setting.pfc_priorities, 8)}" if setting.pfc_priorities else "no PFC"
    if not setting.trusts_dscp:
        return f"{pfc} without DSCP trust"
    return f"{pfc} with DSCP trust" + (
        f" (DSCP {_spans(setting.lossless_dscps)})" if setting.lossless_dscps else ""
    )


def _spans(numbers: Sequence[int]) -> str:
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))


def _lossy_traffic(
    settings: Mapping[Endpoint, FlowControl], uses: Sequence[PortUsage]
) -> Iterator[tuple[str, list[Endpoint]]]:
    """A benchmark that also uses the lossless class is comparing classes on purpose."""
    ways: dict[Endpoint, list[Addressing]] = defaultdict(list)
    for use in uses:
        for end in use.ports:
            if end in settings and settings[end].pfc_priorities:
                ways[end].append(use.addressing)
    fixes = defaultdict(list)
    for end, addressings in ways.items():
        if not any(_is_lossless(settings[end], addressing) for addressing in addressings):
            fixes[_fix(settings[end])].append(end)
    for fix, ends in fixes.items():
        yield (
            f"The traffic is not in the lossless class on {listed(ends)}, so it tests the wrong queue. {fix}",
            ends,
        )


def _is_lossless(setting: FlowControl, addressing: Addressing) -> bool:
    if not setting.trusts_dscp:
        return addressing.service_level & 7 in setting.pfc_priorities
    forced = setting.forced_traffic_class
    return (addressing.traffic_class if forced is None else forced) >> 2 in setting.lossless_dscps


def _fix(setting: FlowControl) -> str:
    priority = setting.pfc_priorities[0]
    if not setting.trusts_dscp:
        return f"PFC is on for priority {priority}: add -e rdmalab_set=service_level={priority}."
    if not setting.lossless_dscps:
        return f"PFC is on for priority {priority}, but no DSCP leads to it. Check `dcb app show`."
    dscp = _USUAL_DSCP if _USUAL_DSCP in setting.lossless_dscps else setting.lossless_dscps[0]
    if setting.forced_traffic_class is not None:
        return f"The driver forces traffic class {setting.forced_traffic_class}: change that to {dscp << 2}."
    return f"PFC protects DSCP {_spans(setting.lossless_dscps)}: add -e rdmalab_set=dscp={dscp}."
