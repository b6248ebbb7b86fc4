"""What is wrong before any benchmark runs. Only what keeps traffic from being tested is an error."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..errors import RdmalabError
from ..model.findings import MOST_EVIDENCE, Finding, FindingKind
from ..model.fleet import Endpoint, Host, Port
from ..model.port_names import hosts_of, port_name, port_of, port_ref
from ..model.record import Outcome, RunRecord
from ..results.merging import flow_counts
from ..text import listed
from .gpus import gpu_findings
from .hops import ProbedPath
from .left_out import left_out_findings
from .lossless import lossless_warnings
from .probes import FULL, TINY
from .skews import host_skews, port_warnings, verbs_host_warnings
from .usage import PortUsage, verbs_uses

_NO_PATH = (
    "No path {where}: a tiny WRITE got no answer. Check that the ports are on one rail (rdmalab_devices), "
    "then the GID (gid_subnet), VLAN, P_Key and routes. If a port is not meant to reach the others, leave it out "
    "of rdmalab_devices. If hosts are cabled to each other with no switch, give each cable its own traffic entry."
)
_PATH_MTU = (
    "A hop's MTU is too small {where}: a tiny WRITE passed, and a full-MTU one did not. Raise the MTU of "
    "the switch ports on the way, or set a lower `mtu`."
)


def preflight_findings(record: RunRecord) -> list[Finding]:
    fleet = record.fleet
    uses = verbs_uses(record.run, fleet)
    in_use = {end for use in uses for end in use.ports}
    order = {host: place for place, host in enumerate(record.run.hosts)}
    ends = sorted(in_use, key=lambda end: (order.get(end.host, 0), end.rail))
    working = {end: port for end in ends if (port := port_of(fleet, end)) and not port.problem}
    verbs_hosts = dict.fromkeys(end.host for end in working)
    return [
        *_unusable_ports(ends, fleet),
        *left_out_findings([fleet[host] for host in hosts_of(ends)]),
        *_broken_bonds(working, fleet),
        *_unaddressable(uses, fleet),
        *(finding for outcome in record.probes for finding in _failed_probes(outcome, record)),
        *gpu_findings(record.run, fleet),
        *port_warnings(working, [hop for use in uses for hop in use.hops], fleet),
        *lossless_warnings(working, uses, fleet),
        *verbs_host_warnings([fleet[host] for host in verbs_hosts]),
        *host_skews([fleet[host] for host in record.run.hosts if host in fleet]),
    ]


def _error(
    kind: FindingKind,
    message: str,
    ends: Iterable[Endpoint],
    fleet: Mapping[str, Host],
    evidence: Sequence[str] = (),
) -> Finding:
    distinct = list(dict.fromkeys(ends))
    ports = tuple(port_ref(fleet, end) for end in distinct)
    return Finding(
        kind, "error", message, hosts_of(distinct), ports, tuple(evidence[:MOST_EVIDENCE]), verdict="error"
    )


def _unusable_ports(ends: Sequence[Endpoint], fleet: Mapping[str, Host]) -> Iterator[Finding]:
    """One finding for each problem, however many hosts have it."""
    groups: dict[tuple[FindingKind, str, str], list[Endpoint]] = defaultdict(list)
    for end in ends:
        host, port = fleet[end.host], port_of(fleet, end)
        if not host.ports:
            groups["no_verbs", "", host.no_verbs or "it has no RDMA port."].append(end)
        elif port is None:
            groups["port_missing", "", _too_few(host.ports)].append(end)
        elif port.problem:
            name = f"{port.device}:{port.number} "
            subject = name if port.problem.startswith(name) else ""
            groups[
                "port_missing" if port.missing else "port_unusable", subject, port.problem[len(subject) :]
            ].append(end)
    # Several ports of the same hosts with the same problem are one finding too.
    causes: dict[tuple[FindingKind, str, tuple[str, ...]], dict[str, list[Endpoint]]] = defaultdict(dict)
    for (kind, subject, problem), same in groups.items():
        causes[kind, problem, hosts_of(same)][subject] = same
    live_rails = {rail for host in fleet.values() for rail, port in enumerate(host.ports) if not port.problem}
    for (kind, problem, hosts), subjects in causes.items():
        same = [end for some in subjects.values() for end in some]
        subject = (
            f"each of {listed(map(str.strip, subjects), 8)} " if len(subjects) > 1 else "".join(subjects)
        )
        message = f"{listed(hosts if kind == 'no_verbs' else same)} cannot be tested: {subject}{problem}"
        if kind == "no_verbs":
            message += (
                " If a host is not meant to take part, such as a login node, leave it out with --limit."
            )
        elif kind == "port_unusable" and any(end.rail not in live_rails for end in same):
            message += (
                " It works on no host. If it is not meant to be used, list the real rails in rdmalab_devices."
            )
        yield _error(kind, message, same, fleet)


def _broken_bonds(ports: Mapping[Endpoint, Port], fleet: Mapping[str, Host]) -> Iterator[Finding]:
    for end, port in ports.items():
        if port.bond_members_down:
            message = (
                f"The bond at {port_name(fleet, end)} has lost {listed(port.bond_members_down)}, so that cable "
                "cannot be tested. Check the cable and its switch port."
            )
            yield _error("bond", message, [end], fleet)


def _too_few(ports: Sequence[Port]) -> str:
    return (
        f"the host has only {listed((port.device for port in ports), 16)}, so its rails may not line up with "
        "the others'. Look for a missing card (`lspci`, `ibv_devices`), or name its ports in rdmalab_devices."
    )


def _unaddressable(uses: Sequence[PortUsage], fleet: Mapping[str, Host]) -> Iterator[Finding]:
    problems: dict[ProbedPath, str] = {}
    for use in uses:
        for hop in use.hops:
            try:
                use.addressing.path(*(fleet[end.host].ports[end.rail] for end in hop))
            except RdmalabError as error:
                problems.setdefault(hop, str(error))
    if problems:
        tried = {hop for use in uses for hop in use.hops}
        for where, ends, hops in _locate(list(problems), tried, fleet):
            evidence = [f"{a} -> {b}: {problems[a, b]}" for a, b in hops[1:]]
            yield _error(
                "addressing", f"No usable address {where}: {problems[hops[0]]}", ends, fleet, evidence
            )


def _failed_probes(outcome: Outcome, record: RunRecord) -> Iterator[Finding]:
    fleet, failure = record.fleet, outcome.failure
    if failure is not None:
        if not failure.cancelled:
            # A benchmark goes on to prove the paths itself, but a preflight alone has then proved nothing.
            yield Finding(
                "probe",
                "warning" if record.run.benchmark.experiments else "error",
                f"Preflight's probes did not finish: {failure}",
                (failure.host,) if failure.host else (),
                verdict="error",
            )
        return
    flows = [flow for flow in outcome.plan.flows if not flow.untested] if outcome.plan else []
    counts = flow_counts(outcome)
    failed = [flow for flow in flows if flow.id in counts and any(counts[flow.id].errors.values())]
    no_path = [(flow.from_, flow.to) for flow in failed if flow.entry == TINY]
    too_big = [
        (flow.from_, flow.to)
        for flow in failed
        if flow.entry == FULL and (flow.from_, flow.to) not in no_path
    ]
    events = [event for measured in outcome.measurements.values() for event in measured.events]
    causes: list[tuple[FindingKind, str, str, list[ProbedPath]]] = [
        ("no_path", _NO_PATH, TINY, no_path),
        ("path_mtu", _PATH_MTU, FULL, too_big),
    ]
    for kind, template, entry, bad in causes:
        for where, ends, hops in _locate(bad, {(flow.from_, flow.to) for flow in flows}, fleet):
            names = {
                flow.id: f"{flow.from_} -> {flow.to}"
                for flow in failed
                if flow.entry == entry and (flow.from_, flow.to) in hops
            }
            evidence = [f"{names[event.flow]}: {event.message}" for event in events if event.flow in names]
            yield _error(kind, template.format(where=where), ends, fleet, evidence)


def _locate(
    bad: Sequence[ProbedPath], tried: set[ProbedPath], fleet: Mapping[str, Host]
) -> Iterator[tuple[str, list[Endpoint], list[ProbedPath]]]:
    """Group bad hops by the smallest place: a port that failed with several peers, a whole rail, or one hop."""
    tried_at: dict[Endpoint, set[ProbedPath]] = defaultdict(set)
    for hop in tried:
        for end in hop:
            tried_at[end].add(hop)
    failed, place = set(bad), {host: number for number, host in enumerate(fleet)}
    for rail in sorted({a.rail for a, _ in bad}):
        hops = [hop for hop in bad if hop[0].rail == rail]
        ends = sorted({end for hop in hops for end in hop}, key=lambda end: (place[end.host], end.rail))
        ports = [end for end in ends if tried_at[end] <= failed and len(set().union(*tried_at[end])) > 2]
        one_port = len(ports) == 1 and tried_at[ports[0]].issuperset(hops)
        if not one_port and len(hops) == sum(1 for a, _ in tried if a.rail == rail) and len(hops) > 1:
            yield f"on rail {rail}, between {listed(hosts_of(ends))}", ends, hops
            continue
        for port in ports:
            yield f"to or from {port_name(fleet, port)}", [port], [hop for hop in hops if port in hop]
        for a, b in hops:
            if a not in ports and b not in ports:
                yield f"from {port_name(fleet, a)} to {port_name(fleet, b)}", [a, b], [(a, b)]
