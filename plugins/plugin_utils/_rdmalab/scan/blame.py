"""A scan's findings: one error for each cause, and a warning for what stays unclear."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..model.benchmark import Experiment
from ..model.findings import MOST_EVIDENCE, Finding
from ..model.fleet import Host
from ..model.port_names import hosts_of
from ..model.record import ExperimentRecord
from ..model.scan_summary import ScanSummary
from ..model.topology import Topology
from ..planning.settings import OUTSTANDING_PER_QUEUE_PAIR
from ..text import counted, number
from . import evidence
from .causes import SHARED
from .links import GradedPaths
from .naming import suspect_finding
from .perftest import perftest_commands
from .samples import Survey
from .suspects import Diagnosis, Suspect, diagnose

# Healthy hardware reaches 97% of its payload ceiling or more, given messages and a window that can fill it.
_LEAST_OF_CEILING = 0.94
_FILLING_MESSAGE_BYTES = 16 << 10
_FILLING_WINDOW_BYTES = 512 << 10
_PARTNERS_WITHOUT_RETEST = 5
_COARSE_THRESHOLD = -math.log(1 - 0.08)


def blame(
    experiment: Experiment,
    record: ExperimentRecord,
    fleet: Mapping[str, Host],
    topology: Topology | None = None,
) -> tuple[list[Finding], ScanSummary]:
    survey = Survey(experiment.traffic[0], fleet)
    survey.add(record.outcomes)
    diagnosis = diagnose(survey)
    # The two directions of a place are one cause, and so are the rails of a path.
    groups: dict[object, list[Suspect]] = defaultdict(list)
    for suspect in diagnosis.suspects:
        if _is_proven(suspect) or _is_worth_a_warning(suspect):
            groups[_is_proven(suspect), _identity(suspect)].append(suspect)
    return [
        *_slow_fleet(survey, diagnosis.bandwidth),
        *(suspect_finding(survey, diagnosis, group, _is_proven(group[0])) for group in groups.values()),
        *_stray_flows(diagnosis),
        *_noise(diagnosis.bandwidth),
    ], ScanSummary(smallest_fault_percent=-100 * math.expm1(-diagnosis.bandwidth.level.threshold))


def _is_proven(suspect: Suspect) -> bool:
    if suspect.verdict == "confirmed":
        return True
    if suspect.judged.shared_cpus or suspect.judged.metric == "latency":
        return False
    if suspect.kind in SHARED:
        return True  # These may show only under a round's load, so a good retest does not clear them.
    partners = {host for link in suspect.cause.evidence for host in link.hosts}
    return suspect.verdict == "open" and len(partners) > _PARTNERS_WITHOUT_RETEST


def _is_worth_a_warning(suspect: Suspect) -> bool:
    if suspect.kind == "path":
        return False  # One warning lists them all.
    return suspect.verdict == "open" or not suspect.judged.shared_cpus


def _identity(suspect: Suspect) -> object:
    place, rival = suspect.cause.place, suspect.cause.rival
    if place.kind == "path":
        return suspect.judged.metric, frozenset(suspect.cause.links[0].hosts)
    names = frozenset((place.name, rival.name if rival else place.name))
    return suspect.judged.metric, place.kind, names, place.rail


def _slow_fleet(survey: Survey, judged: GradedPaths) -> Iterator[Finding]:
    """Flows that agree with each other can still all be slow."""
    entry, share = survey.entry, math.exp(judged.level.score)
    outstanding = entry.outstanding or OUTSTANDING_PER_QUEUE_PAIR * entry.queue_pairs
    window_bytes = survey.message_bytes * outstanding
    can_fill = survey.message_bytes >= _FILLING_MESSAGE_BYTES and window_bytes >= _FILLING_WINDOW_BYTES
    if not judged.ceilings_gbps or judged.shared_cpus or not can_fill or share >= _LEAST_OF_CEILING:
        return
    usual = [link.loaded for link in judged.links if link.is_control and link.loaded]
    if not usual or 2 * sum(look.excused for look in usual) >= len(usual):
        return
    ends = sorted({end for link in judged.links for end in (link.from_, link.to)})
    gbps = statistics.median(look.sample.value or 0 for look in usual)
    ceiling = statistics.median(judged.ceilings_gbps.values())
    queue_pairs = ", and try more queue_pairs" if entry.queue_pairs == 1 else ""
    yield Finding(
        "fleet",
        "error",
        f"The whole fleet is slow: its better flows get {share:.0%} of the payload that their links can "
        f"carry. Check what all hosts share: PCIe slots and ACS, the IOMMU, flow control and switch "
        f"settings{queue_pairs}.",
        hosts_of(ends),
        evidence=(
            f"{counted(len(usual), 'flow')} got about {number(gbps)} Gb/s, of a ceiling of {number(ceiling)}",
            *evidence.hardware_lines(survey, ends),
            *evidence.counter_lines(survey, usual, ()),
        ),
        reproduce=perftest_commands(survey, usual[0].sample),
    )


def _stray_flows(diagnosis: Diagnosis) -> Iterator[Finding]:
    """Flows that were bad in their round, and that no cause explains."""
    judged = diagnosis.bandwidth
    paths = [suspect for suspect in diagnosis.suspects if suspect.kind == "path"]
    proven = {suspect.cause.links[0] for suspect in paths if _is_proven(suspect)}
    # Among many flows, noise alone puts a few past the threshold.
    beyond_noise = judged.level.noise * (math.sqrt(2 * math.log(len(judged.links) or 1)) + 1)
    strays = [
        (link, link.loaded)
        for link in judged.links
        if link.loaded
        and not (link.causes or link in proven)
        and link.in_round == "bad"
        and (link.loaded.symptom or link.loaded.shortfall > beyond_noise)
        and not (judged.shared_cpus and link.at_last != "bad")
    ]
    if not strays:
        return
    strays.sort(key=lambda stray: -stray[1].shortfall)
    fine = sum(1 for link, _ in strays if link.alone and link.at_last != "bad")
    yield Finding(
        "unclear",
        "warning",
        f"It is unclear why {counted(len(strays), 'flow')} did badly in the scan's rounds: no port or path "
        f"was confirmed as the cause, and {fine:,} did well alone. That fits congestion, such as flows "
        "hashed onto one link, or a fault that comes and goes. Run again with rdmalab_retest.",
        hosts_of(end for link, _ in strays for end in (link.from_, link.to)),
        evidence=tuple(evidence.flow_line(look, "bandwidth") for _, look in strays[:MOST_EVIDENCE]),
    )


def _noise(judged: GradedPaths) -> Iterator[Finding]:
    if judged.ceilings_gbps and judged.level.threshold > _COARSE_THRESHOLD:
        yield Finding(
            "noise",
            "warning",
            f"This scan cannot see a fault under {-math.expm1(-judged.level.threshold):.0%}: healthy flows "
            f"differ by {judged.level.noise:.0%}{', and the hosts are short of cores' * judged.shared_cpus}. "
            "Stop other work on the hosts and the fabric, or raise `duration`.",
        )
