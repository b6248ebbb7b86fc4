"""The measurements, counters and hardware behind a finding, in words."""

from __future__ import annotations

import itertools
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..blame.grading import Marks
from ..blame.scan_readings import Reading, counter_outcomes
from ..blame.survey import Survey
from ..model.fleet import Endpoint, Port
from ..model.port_names import Direction, port_of
from ..model.topology import Link
from ..results.counters import explain_counters
from ..text import counted, listed, number, rate

_MOST_COUNTERS = 6
_MOST_RECHECKS = 3
_MOST_GPUS = 2
_COUNTER_ORDER = ("cable", "loss", "receiver", "congestion")


def share_of(readings: Sequence[Reading], marks: Marks) -> float:
    """Their usual share of the expected rate."""
    return statistics.median(one.gbps / (marks[one].expected_gbps or 1) for one in readings)


def symptom(readings: Sequence[Reading], marks: Marks, phrase: str = "gets {} of the expected rate") -> str:
    """What most of these flows suffer from, to follow the name of a place."""
    working = [one for one in readings if one.gbps]
    if 2 * len(working) <= len(readings):
        if any(one.completed_any or one.latency_us for one in readings):
            return "is too slow or too lossy to complete operations"
        return "carries no traffic"
    share = share_of(working, marks)
    slow = phrase.format(f"{share:.0%}" if share >= 0.01 else "under 1%")
    if 2 * sum(marks[one].lossy for one in working) <= len(working):
        return slow
    under_mark = 2 * sum(one.gbps < marks[one].least_gbps for one in working) > len(working)
    return f"loses packets and {slow}" if under_mark else "loses packets"


def summary(readings: Sequence[Reading], marks: Marks, by_latency: bool = False) -> str:
    """The flows' middle value beside the expected one, and their errors."""
    working = sorted((one for one in readings if one.gbps), key=lambda one: share_of([one], marks))
    parts = []
    if working:
        middle = working[len(working) // 2]
        if by_latency:
            usual_us = (middle.latency_us or 0) * share_of([middle], marks)
            parts.append(f"a READ took {number(middle.latency_us)} us, where {number(usual_us)} is usual")
        else:
            parts.append(f"{rate(middle.gbps)}, where {rate(marks[middle].expected_gbps)} was expected")
    errors: Counter[str] = Counter()
    for reading in readings:
        errors.update(reading.errors)
    if +errors:
        parts.append("errors: " + ", ".join(f"{count:,} {name}" for name, count in (+errors).items()))
    elif len(working) < len(readings):
        parts.append(f"no operation completed on {counted(len(readings) - len(working), 'flow')}")
    if any(marks[one].lossy for one in readings):
        parts.append("packets were lost")
    return "; ".join(parts)


def flow_line(reading: Reading, marks: Marks, by_latency: bool = False) -> str:
    step = reading.step
    when = "in its round" if not step.is_recheck else "alone" if step.is_undisturbed else "again"
    return f"{reading.from_} -> {reading.to}, {when}: {summary([reading], marks, by_latency)}"


def reading_lines(
    shorts: Sequence[Reading], through: Sequence[Reading], marks: Marks, by_latency: bool
) -> Iterator[str]:
    in_rounds = [one for one in shorts if not one.step.is_recheck]
    if in_rounds:
        total = counted(sum(not one.step.is_recheck for one in through), "flow")
        yield f"In the rounds, {len(in_rounds):,} of its {total} fell short: {summary(in_rounds, marks, by_latency)}"
    rechecks = list({one.step: one for one in shorts if one.step.is_recheck}.values())
    yield from (flow_line(one, marks, by_latency) for one in rechecks[-_MOST_RECHECKS:])
    if not rechecks:
        yield "It was not rechecked alone"


def counter_lines(survey: Survey, readings: Sequence[Reading], own: Collection[Endpoint]) -> list[str]:
    """What moved at either end of these flows while they ran. The suspect's own ports come first."""
    ends = {end for one in readings for end in (one.from_, one.to)}
    changes = [
        change
        for change in explain_counters(counter_outcomes(readings), survey.fleet)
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
    best_mtu = max((port.mtu for port in survey.capacities.ports.values() if port), default=0)
    facts: dict[str, list[Endpoint]] = {}
    for end in ends if survey.verbs else ():
        port = port_of(survey.fleet, end)
        for fact in _port_facts(survey, port, best_mtu) if port and not port.problem else ():
            facts.setdefault(fact, []).append(end)
    for fact, where in facts.items():
        yield f"On {listed(where)}, {fact}"


def gpu_lines(survey: Survey, ends: Mapping[Endpoint, Direction]) -> Iterator[str]:
    for end, direction in itertools.islice(ends.items(), _MOST_GPUS):
        if path := survey.capacities.gpu_path(end, direction != "receive"):
            gpu = path.gpu
            narrow = "".join(
                f"; a PCIe link on the way is x{one.width}, not x{one.max_width}"
                for one in path.gpu_links
                if one.width < one.max_width
            )
            yield f"{end} uses GPU {gpu.index} (PCI {gpu.pci_address}, distance `{path.distance}`){narrow}"


def cable_lines(survey: Survey, links: Sequence[Link]) -> Iterator[str]:
    fabric = survey.routing.fabric
    for link in links:
        if fabric and (description := fabric.describe_cable(link)):
            yield f"The cable at {link.from_} is {description}"


def _port_facts(survey: Survey, port: Port, best_mtu: int) -> Iterator[str]:
    capacities = survey.capacities
    intended_gbps = capacities.intended_link_gbps(port)
    if intended_gbps != port.link_gbps:
        yield f"the link runs at {port.link_gbps:g} Gb/s, but at {intended_gbps:g} on other cards of its kind"
    if port.mtu < best_mtu:
        yield f"the MTU is {port.mtu}, not {best_mtu}"
    if port.pcie and port.pcie.is_narrow:
        yield f"PCIe runs at {port.pcie}"
    for link in port.pcie_upstream:
        if link.is_narrow:
            yield (
                f"the PCIe link above the bridge {link.device} runs at {link.gt_per_s:g} GT/s x{link.width}, "
                f"not {link.max_gt_per_s:g} GT/s x{link.max_width}"
            )
    if port.bonded:
        yield f"the port is a bond of {counted(port.bond_members, 'member')}, and the flow must use them all"
