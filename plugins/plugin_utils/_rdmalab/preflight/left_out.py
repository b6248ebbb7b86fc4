"""Findings about ports that were not taken as rails, where that may have been the wrong guess."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..model.findings import MOST_EVIDENCE, Finding
from ..model.fleet import Host, LeftOutPort, device_port_name
from ..text import listed


def left_out_findings(hosts: Sequence[Host]) -> Iterator[Finding]:
    guessed = [host for host in hosts if host.ports and not host.rails_named]
    # A rail that trained at a low rate is a fault of its own, and does not make the other ports better.
    rails = sorted((port for host in guessed for port in host.ports), key=lambda port: port.link_gbps or 0)
    board_gbps = {port.board: port.link_gbps or 0 for port in rails}
    better = {host.name: _better_than_rails(host, board_gbps) for host in guessed}
    alike = {
        host.name: [port for port in host.left_out if port.like_rails and port not in better[host.name]]
        for host in guessed
    }
    if any(better.values()):
        names, hosts_named, evidence = _describe(better)
        message = (
            f"Cabled ports that can carry more than the rails were not tested: {names} on {listed(hosts_named)}. "
            "If they belong to the fabric, give them addresses or list them in rdmalab_devices. If they do not, "
            "list the real rails there."
        )
        yield Finding("rails", "error", message, evidence=evidence, verdict="error")
    if any(alike.values()):
        names, hosts_named, evidence = _describe(alike)
        message = (
            f"Ports that could be rails were left out, and not tested: {names} on {listed(hosts_named)}. To "
            "include them, or to confirm that they are not part of the fabric, list the rails in rdmalab_devices."
        )
        yield Finding("rails", "warning", message, evidence=evidence)


def _better_than_rails(host: Host, board_gbps: Mapping[str | None, float]) -> list[LeftOutPort]:
    """Cabled ports that are each faster than the rails, or that together have over twice their bandwidth."""
    if all(port.problem for port in host.ports):
        return []  # The run fails for that.
    fastest = max(board_gbps.get(port.board, 0) for port in host.ports if not port.problem)
    cabled = [port for port in host.left_out if port.cabled and port.link_gbps]
    others = [port for port in cabled if all(port.device != rail.device for rail in host.ports)]
    if sum(port.link_gbps or 0 for port in others) > 2 * fastest * len(host.ports):
        return others
    return [port for port in cabled if (port.link_gbps or 0) > fastest]


def _describe(ports: dict[str, list[LeftOutPort]]) -> tuple[str, list[str], tuple[str, ...]]:
    """The ports' names, their hosts, and a line for each reason."""
    reasons = defaultdict(list)
    for host, its_ports in ports.items():
        for port in its_ports:
            rate = f" ({port.link_gbps:g} Gb/s)" if port.link_gbps else ""
            reasons[rate, port.reason].append((host, device_port_name(port.device, port.number)))
    evidence = tuple(
        f"{listed((name for _, name in same), 16)}{rate} on {listed(host for host, _ in same)}: each {reason}."
        for (rate, reason), same in reasons.items()
    )
    names = listed(name for same in reasons.values() for _, name in same)
    return names, [host for host, its_ports in ports.items() if its_ports], evidence[:MOST_EVIDENCE]
