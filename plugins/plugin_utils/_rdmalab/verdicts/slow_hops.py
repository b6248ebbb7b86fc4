"""The warning that names the hop which held a collective up."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from ..benchmark.units import format_size
from ..model.findings import MOST_EVIDENCE, Finding
from ..model.results import EntryResult, ExperimentResult, SlowHop
from ..text import number


def slow_hop_warnings(experiments: Sequence[ExperimentResult]) -> list[Finding]:
    """One for each set of slow hops, however many experiments it held up."""
    held: dict[frozenset[str], list[tuple[int, EntryResult]]] = defaultdict(list)
    for index, experiment in enumerate(experiments):
        for entry in (entry for entry in experiment.traffic if entry.slow_hops):
            held[frozenset(map(_name, entry.slow_hops))].append((index, entry))
    findings = []
    for same in held.values():
        first, *later = dict.fromkeys(index for index, _ in same)
        findings.append(dataclasses.replace(_warning(same[0][1]), experiment=first, also_in=tuple(later)))
    return findings


def _warning(entry: EntryResult) -> Finding:
    slowest, *others = hops = entry.slow_hops
    message = f"{entry.name} was held up by the hop {_described(slowest)}."
    shared = set.intersection(*({(hop.from_, hop.rail), (hop.to, hop.rail)} for hop in hops))
    if len(shared) == 1:
        message += " All {} slow hops begin or end at {} rail {}.".format(len(hops), *shared.pop())
    elif others:
        message += f" In all, {len(hops)} hops were slow."
    return Finding(
        "path",
        "warning",
        f"{message} Run a scan of these hosts to find the port or link at fault.",
        tuple(dict.fromkeys(host for hop in hops for host in (hop.from_, hop.to))),
        evidence=tuple(map(_described, others[:MOST_EVIDENCE])),
    )


def _name(hop: SlowHop) -> str:
    return f"{hop.from_} -> {hop.to} on rail {hop.rail}"


def _described(hop: SlowHop) -> str:
    return (
        f"{_name(hop)}: a message of {format_size(hop.message_bytes)} took {number(hop.time_us)} us, "
        f"against {number(hop.typical_us)} us on a typical hop"
    )
