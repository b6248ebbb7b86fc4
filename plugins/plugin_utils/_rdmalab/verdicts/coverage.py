"""Which ports and switch links a run planned to test, and which of them moved traffic."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..findings.runs import IdlePorts
from ..model.benchmark import Experiment, Transport
from ..model.faults import Fault, in_run
from ..model.fleet import Endpoint, Host
from ..model.port_names import hosts_of, port_ref
from ..model.record import RunRecord
from ..model.results import ExperimentResult, FlowResult
from ..model.sign_off import Coverage, UnusedPort


def flows_of(experiments: Iterable[ExperimentResult]) -> Iterator[FlowResult]:
    entries = (entry for one in experiments for entry in one.traffic)
    return (flow for entry in entries for flows in (entry.flows, entry.rechecks) for flow in flows)


def scan_ports(experiment: Experiment, transport: Transport, fleet: dict[str, Host]) -> set[Endpoint]:
    """Every rail of every host that a scan was asked to test, whether or not it found the host a partner."""
    entry, placement = experiment.traffic[0], experiment.placement
    if placement.count is not None:
        return set()  # Any few of the hosts will do, and the flows say which were taken.
    named = {*(entry.from_ or ()), *(entry.to or ())}

    def rails(name: str) -> Iterable[int]:
        if entry.rails is not None:
            return entry.rails
        host = fleet.get(name, Host(name))
        return range(len(host.ports if transport == "verbs" else host.addresses) or 1)

    return {
        Endpoint(host, rail) for host in placement.hosts if host in named or not named for rail in rails(host)
    }


def coverage_of(
    experiments: Sequence[ExperimentResult], scanned: set[Endpoint], record: RunRecord
) -> Coverage:
    """`scanned` has the ports that count as planned even if no flow used them."""
    planned = set(scanned)
    tested: set[Endpoint] = set()
    for flow in flows_of(experiments):
        ends = flow.ends
        planned.update(ends)
        if flow.ops:
            tested.update(ends)
    transports = {one.transport for one in experiments if one.transport} or {record.run.transports[0]}
    fleet = record.fleet if "verbs" in transports else {}
    scans = [one.scan for one in experiments if one.scan]
    links = dict.fromkeys(one.link for scan in scans for one in scan.links)
    loaded = {one.link for scan in scans for one in scan.links if one.percent is not None}
    faults = [scan.smallest_fault_percent for scan in scans if scan.smallest_fault_percent is not None]
    return Coverage(
        len(planned),
        len(tested),
        untested_ports=tuple(port_ref(fleet, end) for end in sorted(planned - tested)),
        left_out=tuple(
            UnusedPort(host.name, port.device, port.number, port.reason, port.link_gbps)
            for host in fleet.values()
            for port in host.left_out
        ),
        switch_links_planned=len(links),
        switch_links_tested=len(loaded),
        untested_links=tuple(link for link in links if link not in loaded),
        smallest_fault_percent=max(faults) if faults and len(faults) == len(scans) else None,
    )


def coverage_faults(
    coverage: Coverage, experiments: Sequence[ExperimentResult], faults: Sequence[Fault]
) -> list[Fault]:
    """An error for the planned ports that moved nothing, unless another error has said why."""
    if any(one.status in ("error", "not_run") and (one.failures or not one.hosts) for one in experiments):
        return []
    named = {host for one in faults if one.severity == "error" for host in one.hosts}
    flows = flows_of(experiments) if coverage.untested_ports else ()
    broken = {end for flow in flows if flow.status != "passed" for end in flow.ends}
    ports = tuple(
        port for port in coverage.untested_ports if port.host not in named and port.end not in broken
    )
    place = in_run("idle ports", hosts_of(port.end for port in ports), ports)
    return [Fault(place, "untested", IdlePorts())] if ports else []
