"""The `scan` pattern: rounds of disjoint pairs, and then rechecks of whatever fell short."""

from __future__ import annotations

import dataclasses
import itertools
import random
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..blame.bursts_of_loss import bursts
from ..blame.crossings import Transfer
from ..blame.gaps import was_loaded
from ..blame.gpu_paths import in_host_memory
from ..blame.grading import Grading
from ..blame.scan_faults import spoilt_places
from ..blame.scan_hosts import ScanHosts
from ..blame.survey import Survey
from ..errors import RdmalabError
from ..model.benchmark import Entry, Experiment, ExplicitFlow, Op, Transport
from ..model.faults import BETWEEN_SWITCHES
from ..model.findings import Finding
from ..model.fleet import Endpoint, Host
from ..model.plan import LATENCY_SUFFIX, Trial
from ..model.steps import Steps, Unawaited
from ..model.topology import Link, Topology
from .cover import Cover
from .duplex import duplex_steps
from .fast_links import fast_link_steps
from .fills import fill_steps
from .host_memory import host_memory_steps
from .packing import PlannedStep
from .rechecks import Rechecks
from .rounds import (
    Round,
    facing_one_way,
    flagged_rounds,
    full_rounds,
    partner_rounds,
    quick_rounds,
    spread_pairs,
)
from .tracing import LABELS_FOR_EACH_FLOW, tracing_steps
from .uplink_rechecks import uplink_steps
from .watches import first_watch_steps, watch_steps

_LATENCY_S = 0.2
_LATENCY_MARGIN_S = 0.02  # Before the READs are timed, and again before the bandwidth traffic starts.
_QUEUE_PAIRS_FOR_EACH_MEMBER = 12
_QUEUE_PAIRS_TO_FILL = 16
_TRACING_S = 0.02
_READ = Op("read", 8, 8)
_FLOW_LABELS = 1 << 20


def scan_steps(
    experiment: Experiment,
    hosts: Sequence[str],
    fleet: Mapping[str, Host],
    transport: Transport,
    retest: Sequence[Finding] | None,
    topology: Topology | None = None,
) -> Steps:
    """With `retest`, the open faults, it keeps to their places."""
    survey = Survey(experiment.traffic[0], hosts, fleet, transport == "verbs", topology)
    draw = random.Random(experiment.seed)
    planned = itertools.chain(round_steps(survey, retest, draw), _recheck_steps(survey, retest, draw))
    for number, step in enumerate(planned):
        trials = trials_of(step, number, survey, transport, draw)
        survey.add((yield list(trials) if step.is_awaited else Unawaited(trials)))


def round_steps(
    survey: Survey, retest: Sequence[Finding] | None, draw: random.Random
) -> Iterator[PlannedStep]:
    """The steps that a scan takes whatever it finds."""
    entry, hosts, routing = survey.entry, survey.hosts, survey.routing
    if entry.mode == "cover" and survey.verbs and routing.fabric is None:
        raise RdmalabError(
            f"the scan {entry.name} has `mode: cover`, which needs to know the switches. Run the discover "
            "playbook and give its folder to rdmalab_topology, or use `mode: quick` or `mode: full`."
        )
    if retest is not None:
        yield from _retest_steps(
            survey, [one for one in retest if one.severity == "error" or one.certainty == "suspected"], draw
        )
    elif entry.mode == "cover" and routing.fabric and routing.trusted:
        _refuse_without_pairs(survey)
        # One round runs with no care for collisions. Whether they happen as predicted tests the routes.
        yield from _both_ways(survey, _with_absent(survey, [spread_pairs(hosts, draw)]))
        yield from _cover(survey, routing.fabric.links, list(survey.capacities.ports), draw)
        yield from _both_ways(survey, _rounds_for_the_unread(survey))
    else:
        _refuse_without_pairs(survey)
        yield from _both_ways(survey, plain_rounds(survey))
        if survey.covers_links and routing.fabric and routing.trusted:
            yield from _cover(survey, routing.fabric.links, (), draw)  # Those that no pair has taken.


def plain_rounds(survey: Survey) -> list[Round]:
    rounds = full_rounds if survey.entry.mode == "full" else quick_rounds
    return _with_absent(survey, rounds(survey.hosts))


def trials_of(
    step: PlannedStep, number: int, survey: Survey, transport: Transport, draw: random.Random
) -> Iterator[Trial]:
    by_team: dict[frozenset[str], list[ExplicitFlow]] = {}
    everyone = frozenset(end.host for one in step.transfers if step.one_team for end in (one.from_, one.to))
    tracing = survey.routing.by_traces
    for transfer in step.transfers:
        poster, target = (transfer.to, transfer.from_) if survey.pulls else (transfer.from_, transfer.to)
        one_route = tracing and step.purpose != "trace"
        labels = (transfer.flow_label or draw.randrange(1, _FLOW_LABELS),) if one_route else ()
        flow = ExplicitFlow(
            poster.host, target.host, poster.rail, target.rail, _queue_pairs(survey, step, transfer), labels
        )
        by_team.setdefault(everyone or frozenset((poster.host, target.host)), []).append(flow)
    traffic = pair_traffic(survey.entry, step)
    trace = tracing and any(transfer.flow_label is None for transfer in step.transfers)
    for team, flows in by_team.items():
        yield Trial(
            tuple(dataclasses.replace(entry, flows=tuple(flows)) for entry in traffic),
            tuple(sorted(team, key=survey.hosts.order.__getitem__)),
            transport,
            draw.getrandbits(48),  # Each trial draws new flow labels from this.
            step.purpose,
            alone=len(by_team) == 1,
            step=number,
            trace=trace,
            load=step.load,
            suspects=step.suspects,
            steps_after=step.steps_after,
        )


def _queue_pairs(survey: Survey, step: PlannedStep, transfer: Transfer) -> int | None:
    """A switch hashes queue pairs onto a bond's members or its uplinks, and only many are sure to fill them all."""
    ports = [port for end in (transfer.from_, transfer.to) if (port := survey.capacities.ports.get(end))]
    members = max((port.bond_members for port in ports), default=1)
    wanted = members * _QUEUE_PAIRS_FOR_EACH_MEMBER if members > 1 else 0
    if step.load and any(port.link_layer == "ethernet" for port in ports):
        wanted = max(wanted, _QUEUE_PAIRS_TO_FILL)
    return max(survey.entry.queue_pairs, wanted) if wanted else None


def _recheck_steps(
    survey: Survey, retest: Sequence[Finding] | None, draw: random.Random
) -> Iterator[PlannedStep]:
    fills = retest is None or any(one.place.kind in BETWEEN_SWITCHES for one in retest)
    if not (survey.readings or (retest and fills)):
        return
    watches = list(first_watch_steps(survey, draw))
    for done, step in enumerate(watches, 1):
        step.steps_after = len(watches) - done
    yield from _in_a_row(iter(watches))
    grading = Grading(survey)
    rechecks = Rechecks(survey, grading, draw)
    yield from rechecks.steps()
    yield from uplink_steps(survey, rechecks.diagnosis, grading, draw)
    yield from watch_steps(survey, grading, rechecks.diagnosis.narrowly_blamed, draw)
    yield from rechecks.steps()  # For what those have brought up.
    yield from rechecks.loss_steps()
    if grading.by_capacity:
        lossy = bursts(survey, rechecks.diagnosis.surely_blamed)
        spoilt = spoilt_places(survey, rechecks.diagnosis, lossy)
        yield from duplex_steps(survey, grading, spoilt)
        if fills:
            yield from fill_steps(survey, grading, spoilt, draw)
    yield from host_memory_steps(survey, rechecks.diagnosis)


def _cover(
    survey: Survey,
    links: Sequence[Link],
    ports: Sequence[Endpoint],
    draw: random.Random,
    avoided: Collection[Endpoint] = (),
) -> Iterator[PlannedStep]:
    if survey.routing.by_traces:
        yield from tracing_steps(survey, draw)
    unloaded = [link for link in links if not was_loaded(survey, survey.link_place(link))]
    yield from _in_a_row(Cover(survey, unloaded, ports, draw, avoided).steps())
    yield from fast_link_steps(survey, links, draw)


def _both_ways(survey: Survey, rounds: Sequence[Round]) -> Iterator[PlannedStep]:
    """One direction at a time, so that acknowledgements do not queue behind the other's data."""
    facing = (facing_one_way(survey.hosts, planned) for planned in rounds)
    return _in_a_row(
        PlannedStep(purpose="scan").add(
            Transfer(Endpoint(a, rail), Endpoint(b, rail)) for a, b in directed for rail in turn
        )
        for pairs in facing
        if pairs
        for directed, turn in itertools.product((pairs, [(b, a) for a, b in pairs]), survey.capacities.turns)
    )


def _in_a_row(steps: Iterator[PlannedStep]) -> Iterator[PlannedStep]:
    """For steps that are planned without each other's outcomes. Whatever follows the last one gets them all."""
    step = next(steps, None)
    while step:
        following = next(steps, None)
        step.is_awaited = following is None
        yield step
        step = following


def _refuse_without_pairs(survey: Survey) -> None:
    hosts, entry = survey.hosts, survey.entry
    absent = any(host not in survey.fleet for host in hosts.racks)
    if not any(map(hosts.has_partner, hosts.racks)) and not (absent and len(hosts.racks) > 1):
        raise RdmalabError(
            f"the scan {entry.name} has no pair of hosts to test with scope {entry.scope}. It needs two "
            "hosts, and a scope other than `all` needs each host's rdmalab_rack."
        )


def _with_absent(survey: Survey, rounds: list[Round]) -> list[Round]:
    """An absent host's rack is unknown. If the scope leaves it no partner, it must still show as untested."""
    paired = {host for pairs in rounds for pair in pairs for host in pair}
    names = list(survey.hosts.racks)
    absent = [host for host in names if host not in survey.fleet and host not in paired]
    return rounds + [[(host, next(other for other in names if other != host))] for host in absent]


def _rounds_for_the_unread(survey: Survey) -> list[Round]:
    """For ports that cover could not route, as when the topology lacks them or the traffic has contradicted it."""
    if not survey.routing.trusted:
        return quick_rounds(survey.hosts)
    unread = {
        end.host
        for end in survey.capacities.ports
        for sends in (True, False)
        if len(survey.through.get(survey.port(end, sends), ())) < 2
    }
    return partner_rounds(survey.hosts, unread - survey.broken_off, [])


def _retest_steps(survey: Survey, flagged: Sequence[Finding], draw: random.Random) -> Iterator[PlannedStep]:
    """With `mode: cover` it loads every switch link, since a bad port may have kept the first scan from some."""
    fabric = survey.routing.fabric
    named = {way for finding in flagged for link in finding.links for way in (link, link.reverse)}
    is_cover = survey.entry.mode == "cover" and survey.routing.trusted
    links = [link for link in fabric.links if is_cover or link in named] if fabric else []
    if links:
        # A flow from a port that is still bad says nothing of the links that it crosses.
        doubtful = {port.end for finding in flagged for port in finding.ports}
        yield from _cover(survey, links, (), draw, doubtful)
        unloaded = [link for link in links if not was_loaded(survey, survey.link_place(link))]
        yield from Cover(survey, unloaded, (), draw).steps()
    yield from _both_ways(survey, _retest_rounds(survey.hosts, flagged))


def _retest_rounds(hosts: ScanHosts, flagged: Sequence[Finding]) -> list[Round]:
    names = {host for finding in flagged for host in (*finding.hosts, *(port.host for port in finding.ports))}
    paths = [
        (finding.hosts[0], finding.hosts[1])
        for finding in flagged
        if len(finding.hosts) == 2 and all(host in hosts.racks for host in finding.hosts)
    ]
    return flagged_rounds(hosts, names & hosts.racks.keys(), paths)


def pair_traffic(entry: Entry, step: PlannedStep) -> tuple[Entry, Entry]:
    """READs for the latency, and then the scan's own traffic."""
    bandwidth = dataclasses.replace(
        in_host_memory(entry) if step.host_memory else entry,
        pattern="explicit",
        bidirectional=False,
        on_error="continue",
        duration_s=step.duration_s or entry.duration_s,
    )
    if step.purpose == "trace":
        bandwidth = dataclasses.replace(
            bandwidth,
            ops=(Op("write", 8, 8),),
            queue_pairs=LABELS_FOR_EACH_FLOW,
            outstanding=LABELS_FOR_EACH_FLOW,
            connection="rc",
            warmup_s=0,
            duration_s=_TRACING_S,
        )
    latency = dataclasses.replace(
        bandwidth,
        name=entry.name + LATENCY_SUFFIX,
        ops=(_READ,),
        connection="rc",
        warmup_s=_LATENCY_MARGIN_S,
        duration_s=min(_LATENCY_S, bandwidth.duration_s or _LATENCY_S),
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
    return latency, dataclasses.replace(bandwidth, delay_s=entry.delay_s + latency_s)
