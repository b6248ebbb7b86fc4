"""What is wrong before any benchmark runs. Only what keeps traffic from being tested is an error."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..errors import RdmalabError
from ..model.findings import MOST_EVIDENCE, Finding
from ..model.fleet import Endpoint, Host, Port
from ..model.port_names import hosts_of, port_name, port_of, port_ref
from ..model.record import Outcome, RunRecord
from ..results.merging import flow_counts
from ..text import listed
from .probes import FULL, TINY
from .skews import host_skews, port_warnings, verbs_host_warnings
from .usage import PortUsage, verbs_uses

Hop = tuple[Endpoint, Endpoint]

_NO_PATH = (
    "No path {where}: a tiny WRITE got no answer. Check that the ports are on one rail (rdmalab_devices), "
    "then the GID (gid_subnet), VLAN, P_Key and routes."
)
_PATH_MTU = (
    "A hop's MTU is too small {where}: a tiny WRITE passed, and a full-MTU one did not. Raise the MTU of "
    "the switch ports on the way, or set a lower `mtu`."
)


def preflight_findings(record: RunRecord) -> list[Finding]:
    fleet = record.fleet
    uses = verbs_uses(record.run, fleet)
    in_use = {Endpoint(host, rail) for use in uses for host in use.hosts for rail in use.rails}
    order = {host: place for place, host in enumerate(record.run.hosts)}
    ends = sorted(in_use, key=lambda end: (order.get(end.host, 0), end.rail))
    working = {end: port for end in ends if (port := port_of(fleet, end)) and not port.problem}
    verbs_hosts = dict.fromkeys(end.host for end in working)
    return [
        *_unusable_ports(ends, fleet),
        *_unaddressable(uses, fleet),
        *(finding for outcome in record.probes for finding in _failed_probes(outcome, record)),
        *port_warnings(working, fleet),
        *verbs_host_warnings([fleet[host] for host in verbs_hosts]),
        *host_skews([fleet[host] for host in record.run.hosts if host in fleet]),
    ]


def _error(
    kind: str, message: str, ends: Iterable[Endpoint], fleet: Mapping[str, Host], evidence: Sequence[str] = ()
) -> Finding:
    distinct = list(dict.fromkeys(ends))
    ports = tuple(port_ref(fleet, end) for end in distinct)
    return Finding(
        kind, "error", message, hosts_of(distinct), ports, tuple(evidence[:MOST_EVIDENCE]), verdict="error"
    )


def _unusable_ports(ends: Sequence[Endpoint], fleet: Mapping[str, Host]) -> Iterator[Finding]:
    """One finding for each problem, however many hosts have it."""
    groups: dict[tuple[str, str], list[Endpoint]] = defaultdict(list)
    for end in ends:
        host, port = fleet[end.host], port_of(fleet, end)
        if not host.ports:
            groups["no_verbs", host.no_verbs or "it has no RDMA port."].append(end)
        elif port is None:
            groups["port_missing", _too_few(host.ports)].append(end)
        elif port.problem:
            groups["port_unusable", port.problem].append(end)
    for (kind, problem), same in groups.items():
        where = listed(hosts_of(same) if kind == "no_verbs" else same)
        yield _error(kind, f"{where} cannot be tested: {problem}", same, fleet)


def _too_few(ports: Sequence[Port]) -> str:
    return (
        f"the host has only {listed((port.device for port in ports), 16)}, so its rails may not line up with "
        "the others'. Look for a missing card (`lspci`, `ibv_devices`), or name its ports in rdmalab_devices."
    )


def _unaddressable(uses: Sequence[PortUsage], fleet: Mapping[str, Host]) -> Iterator[Finding]:
    problems: dict[Hop, str] = {}
    for use in uses:
        for hop in (hop for rail in use.rails for hop in use.ring(rail, fleet)):
            try:
                use.addressing.path(*(fleet[end.host].ports[end.rail] for end in hop))
            except RdmalabError as error:
                problems.setdefault(hop, str(error))
    if problems:
        rings = {hop for use in uses for rail in use.rails for hop in use.ring(rail, fleet)}
        for where, ends, hops in _locate(list(problems), rings, fleet):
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
    for kind, template, entry, bad in (
        ("no_path", _NO_PATH, TINY, no_path),
        ("path_mtu", _PATH_MTU, FULL, too_big),
    ):
        for where, ends, hops in _locate(bad, {(flow.from_, flow.to) for flow in flows}, fleet):
            names = {
                flow.id: f"{flow.from_} -> {flow.to}"
                for flow in failed
                if flow.entry == entry and (flow.from_, flow.to) in hops
            }
            evidence = [f"{names[event.flow]}: {event.message}" for event in events if event.flow in names]
            yield _error(kind, template.format(where=where), ends, fleet, evidence)


def _locate(
    bad: Sequence[Hop], tried: set[Hop], fleet: Mapping[str, Host]
) -> Iterator[tuple[str, list[Endpoint], list[Hop]]]:
    """Group a ring's bad hops by the smallest place: a whole rail, a port between two of them, or one hop."""
    for rail in sorted({a.rail for a, _ in bad}):
        hops = [hop for hop in bad if hop[0].rail == rail]
        if len(hops) == sum(1 for a, _ in tried if a.rail == rail):
            ends = [end for hop in hops for end in hop]
            yield f"on rail {rail}, between {listed(hosts_of(ends))}", ends, hops
            continue
        receivers = {b for _, b in hops}
        ports = dict.fromkeys(a for a, _ in hops if a in receivers)
        for port in ports:
            yield f"to or from {port_name(fleet, port)}", [port], [hop for hop in hops if port in hop]
        for a, b in hops:
            if a not in ports and b not in ports:
                yield f"from {port_name(fleet, a)} to {port_name(fleet, b)}", [a, b], [(a, b)]
