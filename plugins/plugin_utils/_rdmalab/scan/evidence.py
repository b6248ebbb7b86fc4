"""The measurements and counters behind a finding, in words."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ..model.fleet import Endpoint
from ..model.port_names import port_of
from ..results.counters import explain_counters
from ..text import counted, listed, number
from .links import Metric, Reading
from .samples import Survey

_MOST_COUNTERS = 6
_MOST_RETESTS = 4
_COUNTER_ORDER = ("cable", "loss", "receiver", "congestion")


def symptom(looks: Sequence[Reading], metric: Metric, threshold: float) -> str:
    """What most of these flows suffer from, to follow the name of a place."""
    working = [look for look in looks if look.sample.value]
    if 2 * len(working) <= len(looks):
        return (
            "carries no traffic" if not any(look.sample.count.ops for look in looks) else "fails operations"
        )
    shortfall = statistics.median(look.shortfall for look in working)
    if metric == "latency":
        return f"has {math.exp(shortfall):.1f} times the usual READ latency"
    lossy = 2 * sum(look.symptom and look.sample.gaps_per_packet > 0 for look in working) > len(working)
    if shortfall <= threshold:
        return "loses packets" if lossy else "stalls for part of the time"
    return f"{'loses packets and ' if lossy else ''}is {-math.expm1(-shortfall):.0%} slow"


def summary(looks: Sequence[Reading], metric: Metric) -> str:
    """The flows' middle value beside a healthy flow's, and their errors."""
    working = sorted((look for look in looks if look.sample.value), key=lambda look: look.shortfall)
    parts = []
    if working:
        middle = working[len(working) // 2]
        value = middle.sample.value or 0
        unit, sign = ("Gb/s", 1) if metric == "bandwidth" else ("us", -1)
        healthy = value * math.exp(sign * middle.shortfall)
        parts.append(f"{number(value)} {unit} where healthy flows get {number(healthy)}")
    errors: Counter[str] = Counter()
    for look in looks:
        errors.update(look.sample.count.errors)
    if +errors:
        parts.append("errors: " + ", ".join(f"{count:,} {name}" for name, count in (+errors).items()))
    elif len(working) < len(looks):
        parts.append(f"no operation completed on {counted(len(looks) - len(working), 'flow')}")
    if any(look.symptom and look.sample.gaps_per_packet > 0 for look in looks):
        parts.append("packets were lost")
    if any(look.symptom and look.sample.dipped for look in looks):
        parts.append("one second had under half the traffic of the best")
    return "; ".join(parts)


def flow_line(look: Reading, metric: Metric) -> str:
    sample = look.sample
    when = "alone" if sample.is_recheck else "in its round"
    return f"{sample.from_} -> {sample.to}, {when}: {summary([look], metric)}"


def retest_lines(looks: Sequence[Reading], metric: Metric) -> list[str]:
    by_trial = {id(look.sample.outcome): look for look in looks}
    return [flow_line(look, metric) for look in list(by_trial.values())[:_MOST_RETESTS]]


def counter_lines(survey: Survey, looks: Sequence[Reading], own: Collection[Endpoint]) -> list[str]:
    """What moved at either end of these flows while they ran. The suspect's own ports come first."""
    ends = {end for look in looks for end in (look.sample.from_, look.sample.to)}
    outcomes = {id(look.sample.outcome): look.sample.outcome for look in looks}
    changes = [
        change
        for change in explain_counters(list(outcomes.values()), survey.fleet)
        if change.points_to in _COUNTER_ORDER and Endpoint(change.host, change.rail) in ends
    ]
    changes.sort(
        key=lambda change: (
            _COUNTER_ORDER.index(change.points_to),
            Endpoint(change.host, change.rail) not in own,
            -(change.change or 0),
        )
    )
    return [str(change) for change in changes[:_MOST_COUNTERS]]


def hardware_lines(survey: Survey, ends: Collection[Endpoint]) -> Iterator[str]:
    """What about these ports would explain a low rate."""
    if not survey.uses_verbs:
        return
    ports = {end: port for end in ends if (port := port_of(survey.fleet, end))}
    everyone = [port for host in survey.fleet.values() for port in host.ports if not port.problem]
    best_gbps = max((port.link_gbps or 0 for port in everyone), default=0)
    best_mtu = max((port.mtu for port in everyone), default=0)
    facts: dict[str, list[Endpoint]] = {}
    for end, port in sorted(ports.items(), key=lambda item: item[0]):
        if port.link_gbps and port.link_gbps < best_gbps:
            facts.setdefault(f"The link runs at {port.link_gbps:g} Gb/s, not {best_gbps:g},", []).append(end)
        if port.mtu < best_mtu:
            facts.setdefault(f"The MTU is {port.mtu}, not {best_mtu},", []).append(end)
        if port.pcie and port.pcie.is_narrow:
            facts.setdefault(f"PCIe runs at {port.pcie}", []).append(end)
    for fact, where in facts.items():
        yield f"{fact} on {listed(where)}"
