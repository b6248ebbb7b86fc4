"""Ports that were not taken as rails, where that may have been the wrong guess."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.findings import Severity
from ..model.fleet import Host, LeftOutPort


@dataclass(frozen=True)
class LeftOut:
    ports: Mapping[str, Sequence[LeftOutPort]]  # By host.
    beat_the_rails: bool


def left_out_faults(hosts: Sequence[Host], locator: Locator, *, for_a_scan: bool) -> Iterator[Fault]:
    """A scan's pass is taken for the whole fabric's, so it does not guess that dark cards were never cabled."""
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
        yield Fault(locator.everywhere().about("faster ports"), "untested", LeftOut(better, True))
    if any(alike.values()):
        is_dark = any(port.dark_everywhere for ports in alike.values() for port in ports)
        place = locator.everywhere().about("other ports")
        severity: Severity = "error" if is_dark and for_a_scan else "warning"
        yield Fault(place, "untested", LeftOut(alike, False), severity, in_doubt=True)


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
