"""The `scan` pattern: rounds of disjoint pairs, then a second look at each suspect, alone."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal

from ..errors import RdmalabError
from ..model.benchmark import Entry, Experiment, ExplicitFlow, Op, Transport
from ..model.findings import Finding
from ..model.fleet import Host
from ..model.plan import LATENCY_SUFFIX, Trial
from ..model.steps import Steps
from ..model.topology import Topology
from .rechecks import pairs_to_recheck
from .rounds import Pair, Round, ScanHosts, facing_one_way, flagged_rounds, full_rounds, quick_rounds
from .samples import Survey
from .suspects import diagnose

MOST_RECHECKS = 64
# A retest can move suspicion, as from a path to the port at its end, and that needs rechecks of its own.
_RETEST_WAVES = 4
_LATENCY_S = 0.2
_LATENCY_MARGIN_S = 0.02  # Before the READs are timed, and again before the bandwidth traffic starts.
_READ = Op("read", 8, 8)


def scan_steps(
    experiment: Experiment,
    hosts: Sequence[str],
    fleet: Mapping[str, Host],
    transport: Transport,
    retest: Sequence[Finding] | None,
    topology: Topology | None = None,
) -> Steps:
    """With `retest`, an earlier run's findings, only what they flagged is tested."""
    entry = experiment.traffic[0]
    field = ScanHosts({host: fleet[host].rack if host in fleet else None for host in hosts}, entry.scope)
    survey = Survey(entry, fleet)

    def trial(pair: Pair, purpose: Literal["scan", "recheck"], alone: bool) -> Trial:
        team = tuple(host for host in hosts if host in pair)
        return Trial(_pair_traffic(entry, pair), team, transport, experiment.seed, purpose, alone)

    for planned in scan_rounds(entry, field, fleet, retest):
        pairs = facing_one_way(field, planned)
        # One direction at a time, so that acknowledgements do not queue behind the other's data.
        for directed in (pairs, [(b, a) for a, b in pairs]):
            survey.add((yield [trial(pair, "scan", alone=len(pairs) == 1) for pair in directed]))

    budget = MOST_RECHECKS
    for _ in range(_RETEST_WAVES):
        wanted = pairs_to_recheck(diagnose(survey), field)[:budget]
        if not wanted:
            return
        budget -= len(wanted)
        for pair in wanted:
            survey.add((yield [trial(pair[::-1] if survey.pulls else pair, "recheck", alone=True)]))


def scan_rounds(
    entry: Entry, field: ScanHosts, fleet: Mapping[str, Host], retest: Sequence[Finding] | None
) -> list[Round]:
    if retest is not None:
        return _retest_rounds(field, retest)
    rounds = full_rounds(field) if entry.mode == "full" else quick_rounds(field)
    absent = [host for host in field.racks if host not in fleet]
    if not rounds and not (absent and len(field.racks) > 1):
        raise RdmalabError(
            f"the scan {entry.name} has no pair of hosts to test with scope {entry.scope}. It needs two "
            "hosts, and a scope other than `all` needs each host's rdmalab_rack."
        )
    # An absent host's rack is unknown. If the scope leaves it no partner, it must still show as untested.
    paired = {host for pairs in rounds for pair in pairs for host in pair}
    for host in absent:
        if host not in paired:
            rounds.append([(host, next(other for other in field.racks if other != host))])
    return rounds


def _retest_rounds(field: ScanHosts, findings: Sequence[Finding]) -> list[Round]:
    flagged = [finding for finding in findings if finding.severity == "error" or finding.kind == "unclear"]
    hosts = {host for finding in flagged for host in (*finding.hosts, *(port.host for port in finding.ports))}
    paths = [
        (finding.hosts[0], finding.hosts[1])
        for finding in flagged
        if len(finding.hosts) == 2 and all(host in field.racks for host in finding.hosts)
    ]
    return flagged_rounds(field, hosts & field.racks.keys(), paths)


def _pair_traffic(entry: Entry, pair: Pair) -> tuple[Entry, Entry]:
    explicit = dataclasses.replace(
        entry, pattern="explicit", flows=(ExplicitFlow(*pair),), bidirectional=False, on_error="continue"
    )
    latency = dataclasses.replace(
        explicit,
        name=entry.name + LATENCY_SUFFIX,
        ops=(_READ,),
        connection="rc",
        warmup_s=_LATENCY_MARGIN_S,
        duration_s=min(_LATENCY_S, entry.duration_s or _LATENCY_S),
        cooldown_s=0,
        outstanding=1,
        queue_pairs=1,
        threads=1,
        batch=None,
        signal_every=None,
        inline_bytes=None,
        validate=False,
    )
    latency_s = 2 * _LATENCY_MARGIN_S + (latency.duration_s or 0)
    return latency, dataclasses.replace(explicit, delay_s=entry.delay_s + latency_s)
