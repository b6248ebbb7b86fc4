"""The words for what a scan found, and for what it could not see."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from ..blame.bundles import IdleBundles, WeakBundle
from ..blame.bursts_of_loss import BurstsOfLoss
from ..blame.duplex import SlowBothWays
from ..blame.scan_faults import SlowUnderLoad, Stalls
from ..blame.scan_remarks import CameAndWent, Contention, NoPartner, ScanGap, TooNoisy, UnfilledPorts
from ..blame.shortfalls import OneFlow, Sample, Shortfall
from ..fabric.locator import Locator
from ..model.faults import IN_A_HOST, Fault, Place
from ..model.findings import MOST_EVIDENCE, FindingKind
from ..model.fleet import Endpoint, Port
from ..model.port_names import Direction, port_of
from ..text import counted, listed, number, rate
from .actions import actions_for
from .places import cables_of, place_name
from .traffic import describe_errors
from .words import Words, words

_WHEN: dict[Direction | None, str] = {
    "send": " when sending",
    "receive": " when receiving",
    "both": " in both directions",
    None: "",
}
_FROM_HOST_MEMORY = {
    "gpu_path": "It does better from host memory, so the fault is on the way to the GPU, and not in the cable.",
    "network": "It does badly from host memory too, so the GPU is not the cause.",
    "either": "Host memory is too slow on this server to tell the way to the GPU from the cable, so suspect both.",
}
_MOST_GPUS = 2


@words.register
def _shortfall(evidence: Shortfall, fault: Fault, locator: Locator) -> Words:
    place, by_latency, telling = fault.place, fault.symptom == "late", evidence.telling
    note, action = _reading_of(evidence, fault)
    lines = [
        *_flow_lines(evidence, by_latency),
        *_gpu_lines(evidence),
        *_hardware_lines(evidence, place, locator),
        *_cable_lines(place, locator),
        *map(str, evidence.counters),
    ]
    return Words(
        f"{place_name(place)} {_symptom(evidence, fault)}{_way(evidence, fault)}. {note}".rstrip(),
        lines,
        _kind(fault, locator),
        action,
        evidence.replays,
        None if by_latency else (telling.gbps, telling.expected_gbps),
    )


def _symptom(evidence: Shortfall, fault: Fault) -> str:
    telling = evidence.telling
    if fault.symptom == "late":
        return f"has {1 / telling.share:.1f} times the usual READ latency"
    if fault.symptom == "down":
        return "carries no traffic"
    if 2 * telling.idle >= telling.flows:
        return "is too slow or too lossy to complete operations"
    share = f"{telling.share:.0%}" if telling.share >= 0.01 else "under 1%"
    slow = f"gets {share} of the expected rate"
    if fault.place.kind == "cable":
        slow = f"carries {share} of {'its' if evidence.has_rates else 'the usual'} rate"
    if fault.symptom != "lossy":
        return slow
    return f"loses packets and {slow}" if evidence.under_mark else "loses packets"


def _way(evidence: Shortfall, fault: Fault) -> str:
    if fault.place.kind != "cable":
        return "" if fault.symptom == "late" else _WHEN[evidence.direction]
    first, *others = cables_of(fault.place)
    if first.reverse in fault.place.links:
        return _WHEN["both"]
    return " in the direction given" if others else f" towards {first.to.switch}"


def _reading_of(evidence: Shortfall, fault: Fault) -> tuple[str, str | None]:
    """A sentence on what that means, and the action where it is not the usual one."""
    place = fault.place
    if fault.certainty == "suspected":
        if evidence.has_rivals and place.kind in IN_A_HOST:
            return (
                "The uplinks of its leaf would look the same.",
                "Scan it together with another host of that leaf.",
            )
        return "", None
    if fault.symptom == "cpu_limited":
        return (
            "A CPU set the pace there, so this says nothing about the cables, and the scan cannot pass.",
            None,
        )
    if evidence.check:
        to_gpu = evidence.check.at_fault == "gpu_path"
        return _FROM_HOST_MEMORY[evidence.check.at_fault], actions_for(
            "gpu_path", "slow"
        ).first if to_gpu else None
    if place.kind == "path" and evidence.has_rivals:
        return (
            "It is unclear whether one of the two ports or the path is at fault.",
            "Scan them with more hosts.",
        )
    if place.kind == "uplinks" and not place.name:
        return "It does so even for a single flow.", (
            "Check the spine and the uplinks. If they are slower than the hosts' ports by design, give "
            "rdmalab_topology, or set a lower `floor`."
        )
    notes = {
        "Both ports do well with other partners.": place.kind == "path",
        "It is unclear which of them is at fault.": place.kind == "uplinks" and evidence.has_rivals,
        "Every flow over one of them crosses the others too.": place.kind == "cable" and cables_of(place)[1:],
        "Each does well alone.": place.kind == "slot" and place.ports[1:] and not place.name,
    }
    return next((note for note, applies in notes.items() if applies), ""), None


def _kind(fault: Fault, locator: Locator) -> FindingKind | None:
    place = fault.place
    if fault.symptom == "cpu_limited":
        return "cpu_limited"
    several = place.kind in ("port", "slot") and len(place.ports) > 1 and fault.certainty == "confirmed"
    return "host" if several and len(place.ports) == len(locator.fleet[place.hosts[0]].ports) else None


def _summary(sample: Sample, by_latency: bool) -> str:
    parts = []
    if sample.gbps and by_latency:
        usual_us = (sample.latency_us or 0) * sample.share
        parts.append(f"a READ took {number(sample.latency_us)} us, where {number(usual_us)} is usual")
    elif sample.gbps:
        parts.append(f"{rate(sample.gbps)}, where {rate(sample.expected_gbps)} was expected")
    if sample.errors:
        parts.append(f"errors: {describe_errors(sample.errors)}")
    elif sample.idle:
        parts.append(f"no operation completed on {counted(sample.idle, 'flow')}")
    if sample.lossy:
        parts.append("packets were lost")
    return "; ".join(parts)


def _flow_line(flow: OneFlow, by_latency: bool = False) -> str:
    when = "in its round" if not flow.is_recheck else "alone" if flow.alone else "again"
    return f"{flow.from_} -> {flow.to}, {when}: {_summary(flow.sample, by_latency)}"


def _flow_lines(evidence: Shortfall, by_latency: bool) -> Iterator[str]:
    if short := evidence.in_rounds:
        total = counted(evidence.round_flows, "flow")
        yield f"In the rounds, {short.flows:,} of its {total} fell short: {_summary(short, by_latency)}"
    yield from (_flow_line(flow, by_latency) for flow in evidence.rechecks)
    if not evidence.rechecks:
        yield "It was not rechecked alone"
    if check := evidence.check:
        limit = ", which is all that the way to host memory can carry" if check.at_fault == "either" else ""
        yield f"{check.from_} -> {check.to}, from host memory: {rate(check.gbps)}{limit}"


def _gpu_lines(evidence: Shortfall) -> Iterator[str]:
    for end, path in itertools.islice(evidence.gpu_paths.items(), _MOST_GPUS):
        narrow = "".join(
            f"; a PCIe link on the way is x{one.width}, not x{one.max_width}"
            for one in path.gpu_links
            if one.width < one.max_width
        )
        yield f"{end} uses GPU {path.gpu.index} (PCI {path.gpu.pci_address}, distance `{path.distance}`){narrow}"


def _hardware_lines(evidence: Shortfall, place: Place, locator: Locator) -> Iterator[str]:
    """What about these ports would explain a low rate."""
    facts: dict[str, list[Endpoint]] = {}
    for end in (port.end for port in place.ports if port.device):
        port = port_of(locator.fleet, end)
        for fact in _port_facts(port, evidence.best_mtu) if port else ():
            facts.setdefault(fact, []).append(end)
    return (f"On {listed(where)}, {fact}" for fact, where in facts.items())


def _port_facts(port: Port, best_mtu: int) -> Iterator[str]:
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


def _cable_lines(place: Place, locator: Locator) -> Iterator[str]:
    for link in cables_of(place):
        if locator.fabric and (description := locator.fabric.describe_cable(link)):
            yield f"The cable at {link.from_} is {description}"


@words.register
def _slow_under_load(evidence: SlowUnderLoad, fault: Fault, locator: Locator) -> Words:
    return Words(
        f"{place_name(fault.place)} carries {evidence.share / evidence.like_share:.0%} of what those of other racks "
        f"carry{_WHEN[evidence.direction]}.",
        (
            f"With all its hosts busy, its flows got {evidence.share:.0%} of their rate, and those of racks of the "
            f"same size got {evidence.like_share:.0%}",
            "One pair alone does well, so the limit is in what the pairs share",
        ),
    )


@words.register
def _weak_bundle(evidence: WeakBundle, fault: Fault, locator: Locator) -> Words:
    lines = [
        f"In the best of {counted(evidence.steps, 'step')} that filled them, {counted(evidence.cables, 'cable')} "
        f"carried {rate(evidence.gbps)}, where {rate(evidence.expected_gbps)} was expected"
    ]
    if evidence.like_share:
        lines.append(f"The other uplinks of this tier carried {evidence.like_share:.0%} of what was expected")
    share = evidence.gbps / evidence.expected_gbps
    what = f"{place_name(fault.place)} carries {share:.0%} of its capacity{_WHEN[evidence.direction]}."
    return Words(what, lines, gbps=(evidence.gbps, evidence.expected_gbps))


@words.register
def _idle_bundles(evidence: IdleBundles, fault: Fault, locator: Locator) -> Words:
    what = f"No traffic crossed the uplinks of {listed(evidence.names)}, so they were not tested."
    return Words(what, action="Scan with working hosts on both sides of them, and with `scope: all`.")


@words.register
def _slow_both_ways(evidence: SlowBothWays, fault: Fault, locator: Locator) -> Words:
    share = evidence.gbps / evidence.expected_gbps
    action = "Check the card's PCIe settings, such as its largest read request and relaxed ordering, and its firmware."
    return Words(
        f"{place_name(fault.place)} gets {share:.0%} of the expected rate when it sends and receives at once. It does "
        "well in each direction alone, so the cable is not the likely cause.",
        [
            f"In {counted(evidence.steps, 'step')}, its slower direction got {rate(evidence.gbps)}, where "
            f"{rate(evidence.expected_gbps)} was expected"
        ],
        action=action if fault.certainty == "confirmed" else None,
        gbps=(evidence.gbps, evidence.expected_gbps),
    )


@words.register
def _bursts_of_loss(evidence: BurstsOfLoss, fault: Fault, locator: Locator) -> Words:
    return Words(
        f"{place_name(fault.place)} loses packets for part of the time.",
        [
            f"{evidence.lossy:,} of its {counted(evidence.flows, 'flow')} lost packets, usually "
            f"{number(100 * evidence.gaps_per_packet)}% of them",
            *_cable_lines(fault.place, locator),
            *map(str, evidence.counters),
        ],
        replays=evidence.replays,
    )


@words.register
def _stalls(evidence: Stalls, fault: Fault, locator: Locator) -> Words:
    located = fault.place.kind != "path"
    return Words(
        f"{place_name(fault.place)} stalls for part of the time{_WHEN[evidence.direction] if located else ''}.",
        (
            f"Its rate collapsed {counted(evidence.stalls, 'time')} in {evidence.seconds:,} seconds of traffic",
            *map(str, evidence.counters),
        ),
        action=None if located else "The fault may be at either end, so scan them with more hosts.",
        replays=evidence.replays,
    )


@words.register
def _contention(evidence: Contention, fault: Fault, locator: Locator) -> Words:
    flows = counted(evidence.flows, "flow")
    lines = [f"{evidence.slowed:,} of {flows} were slowed, to {evidence.slowed_share:.0%} of their rate"]
    details = (
        ("{:,} did well when they ran again, with new flow labels and less beside them", evidence.recovered),
        (
            "In {:,}, the queue pairs got uneven rates, as they do when they take different routes",
            evidence.uneven,
        ),
        ("{:,} were not run again, so a slow path among them would not have shown", evidence.unchecked),
    )
    lines += (line.format(count) for line, count in details if count)
    if ratio := evidence.oversubscription:
        what = (
            f"The fabric is oversubscribed: under full load, traffic between switches gets 1 part in {ratio:.1f} of "
            "the ports' rate, collisions included. No cable is to blame for that."
        )
        if fault.severity == "error":
            what = f"Under full load, traffic between switches gets only 1 part in {ratio:.1f} of the ports' rate."
            action = (
                "Slow links would look the same, so give rdmalab_topology, which says what the design is."
            )
            return Words(what, lines, "oversubscribed", action)
        return Words(what, lines, "oversubscribed", f"Check that the design is about {ratio:.1f} to 1.")
    what = (
        f"Flows collided on links between switches, which cost the rounds {1 - evidence.share:.0%} of their "
        "throughput. That is normal where routes are hashed or static, and no cable is to blame."
    )
    return Words(
        what, lines, "collisions", "More queue pairs or adaptive routing would spread the load better."
    )


@words.register
def _came_and_went(evidence: CameAndWent, fault: Fault, locator: Locator) -> Words:
    return Words(
        f"{counted(evidence.flows, 'flow')} lost over a quarter of the rate once, and that did not happen again. "
        "It fits other work on a host, congestion, or a rare fault.",
        [_flow_line(flow) for flow in evidence.worst],
        action="To look again, use rdmalab_retest.",
    )


@words.register
def _too_noisy(evidence: TooNoisy, fault: Fault, locator: Locator) -> Words:
    return Words(
        f"This scan had to see a loss of {evidence.wanted_percent:g}%, but can see only one of "
        f"{math.ceil(1000 * evidence.resolution) / 10:g}%, because healthy flows differ by {evidence.noise:.1%}.",
        kind="noise",
        action="Stop other work on the hosts and the fabric, raise `duration`, or allow a larger `sensitivity`.",
    )


@words.register
def _no_partner(evidence: NoPartner, fault: Fault, locator: Locator) -> Words:
    return Words(
        f"The scan did not test {listed(fault.hosts)}: with `scope: {evidence.scope}`, no other host can be a partner.",
        action="Use `scope: all`, correct rdmalab_rack, or leave such hosts out with --limit.",
    )


@words.register
def _unfilled_ports(evidence: UnfilledPorts, fault: Fault, locator: Locator) -> Words:
    ports = listed((f"{end} (beyond {rate(gbps)})" for end, gbps in evidence.loads_gbps.items()), 6)
    return Words(
        f"No partner or route could fill {ports}. A fault that leaves that much would not have shown.",
        action="Add a host that is as fast to the run.",
    )


@words.register
def _scan_gap(evidence: ScanGap, fault: Fault, locator: Locator) -> Words:
    count = len(evidence.links)
    what, action = {
        "small_messages": (
            "This scan's messages or window are too small to fill a link, so its flows were only compared with each "
            "other.",
            "To hold them to the link rate, use a `size` of 16KiB or more, with 512KiB or more in flight. Or give a "
            "standard of your own, as a `floor` or a `sensitivity`.",
        ),
        "routes_contradicted": (
            "The traffic did not follow the routes that the topology predicts, so no single switch link was tested or "
            "can be named. The topology may be out of date, or the switches may route adaptively.",
            "Run discover again.",
        ),
        "links_unreached": (
            f"The scan did not test {count:,} of {counted(evidence.all_links, 'switch link')}, counting each "
            "direction. It can reach a link only by a known route between two healthy ports.",
            "Check that the switches route over these links, and scan with all their hosts.",
        ),
        "links_unfilled": (
            f"These hosts could not fill {counted(count, 'switch link')}, so those were tested only as far as "
            "their traffic can load them.",
            "Scan with all the hosts of these switches.",
        ),
    }[evidence.why]
    lines = [f"from {link.from_} to {link.to}" for link in evidence.links[:MOST_EVIDENCE]]
    return Words(what, lines, "topology" if evidence.why == "routes_contradicted" else None, action)
