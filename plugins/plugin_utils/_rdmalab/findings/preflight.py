"""The words for ports and paths that preflight found unfit for traffic."""

from __future__ import annotations

from collections import defaultdict

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..model.findings import MOST_EVIDENCE
from ..model.fleet import device_port_name
from ..model.port_names import port_of
from ..preflight.faults import BrokenBond, NoVerbs, UnusablePort
from ..preflight.left_out import LeftOut
from ..preflight.paths import BadPaths, CrossedRails, UnfinishedProbes
from ..text import listed
from .places import port_names
from .words import Words, words

_PATHS = {
    "no_path": (
        "No path {}: a tiny WRITE got no answer.",
        "Check that the ports are cabled to one rail and listed in its order (rdmalab_devices), then the GID "
        "(gid_subnet), VLAN, P_Key and routes. If a port is not meant to reach the others, leave it out of "
        "rdmalab_devices. If hosts are cabled to each other with no switch, give each cable its own traffic entry.",
    ),
    "path_mtu": (
        "A hop's MTU is too small {}: a tiny WRITE passed, and a full-MTU one did not.",
        "Raise the MTU of the switch ports on the way, or set a lower `mtu`.",
    ),
}


def problem_and_fix(text: str) -> tuple[str, str]:
    """A host gives its problem in one sentence, and the fix in those that follow."""
    problem, stop, fix = text.partition(". ")
    return problem + stop.strip(), fix


@words.register
def _no_verbs(evidence: NoVerbs, fault: Fault, locator: Locator) -> Words:
    problem, fix = problem_and_fix(evidence.problem)
    action = f"{fix} If a host is not meant to take part, such as a login node, leave it out with --limit."
    return Words(f"{listed(fault.hosts)} cannot be tested: {problem}", kind="no_verbs", action=action.strip())


@words.register
def _unusable_port(evidence: UnusablePort, fault: Fault, locator: Locator) -> Words:
    end = fault.place.ports[0].end
    port = port_of(locator.fleet, end)
    if port:
        problem, fix = problem_and_fix(port.problem or "")
    else:
        devices = listed((each.device for each in locator.fleet[end.host].ports), 16)
        problem = f"the host has only {devices}, so its rails may not line up with the others'."
        fix = "Look for a missing card (`lspci`, `ibv_devices`), or name its ports in rdmalab_devices."
    what = f"{end} cannot be tested: {problem}"
    if fault.symptom == "missing":
        return Words(what, kind="port_missing", action=fix)
    if not evidence.works_elsewhere:
        what += " It works on no host. If it is not meant to be used, list the real rails in rdmalab_devices."
    if port and port.no_link:  # What to do depends on whether the cable or its switch is at fault.
        hint = (
            ["An interface that was not brought up (`ip link`) looks the same"]
            if port.link_layer == "ethernet"
            else []
        )
        return Words(what, hint, "port_unusable")
    return Words(what, kind="port_unusable", action=fix)


@words.register
def _broken_bond(evidence: BrokenBond, fault: Fault, locator: Locator) -> Words:
    lost = f"has lost {listed(evidence.members_down)}, so that cable cannot be tested"
    return Words(f"The bond at {port_names(fault.place.ports)} {lost}.", kind="bond")


@words.register
def _left_out(evidence: LeftOut, fault: Fault, locator: Locator) -> Words:
    reasons = defaultdict(list)
    for host, ports in evidence.ports.items():
        for port in ports:
            rate = f" ({port.link_gbps:g} Gb/s)" if port.link_gbps else ""
            reasons[rate, port.reason].append((host, device_port_name(port.device, port.number)))
    lines = [
        f"{listed((name for _, name in same), 16)}{rate} on {listed(host for host, _ in same)}: each {reason}."
        for (rate, reason), same in reasons.items()
    ][:MOST_EVIDENCE]
    names = listed(name for same in reasons.values() for _, name in same)
    which = f"{names} on {listed(host for host, ports in evidence.ports.items() if ports)}"
    if evidence.beat_the_rails:
        what = f"Cabled ports that can carry more than the rails were not tested: {which}."
        action = (
            "If they belong to the fabric, give them addresses or list them in rdmalab_devices. If they do not, list "
            "the real rails there."
        )
    else:
        what = f"Ports that could be rails were left out, and not tested: {which}."
        action = "To include them, or to confirm that they are not of the fabric, list the rails in rdmalab_devices."
    return Words(what, lines, "rails", action)


@words.register
def _bad_paths(evidence: BadPaths, fault: Fault, locator: Locator) -> Words:
    place = fault.place
    if place.kind == "rail":
        where = f"on rail {place.rail}, between {listed(place.hosts)}"
    elif place.kind == "path" and len(place.ports) == 2:
        where = f"from {port_names(place.ports[:1])} to {port_names(place.ports[1:])}"
    else:
        where = f"{'between' if place.kind == 'path' else 'to or from'} {port_names(place.ports)}"
    lines = [f"{a} -> {b}: {error}" for (a, b), error in evidence.errors.items() if error][:MOST_EVIDENCE]
    if evidence.why == "addressing":
        problem, fix = problem_and_fix(next(iter(evidence.errors.values())))
        return Words(f"No usable address {where}: {problem}", lines[1:], "addressing", fix)
    what, action = _PATHS[evidence.why]
    return Words(what.format(where), lines, evidence.why, action)


@words.register
def _unfinished_probes(evidence: UnfinishedProbes, fault: Fault, locator: Locator) -> Words:
    return Words(f"Preflight's probes did not finish: {evidence.failure}", kind="probe", action="")


@words.register
def _crossed_rails(evidence: CrossedRails, fault: Fault, locator: Locator) -> Words:
    ports, reached = fault.place.ports, evidence.reached
    leads = listed((f"{port_names((port,))} reaches only rail {reached[port.end]}" for port in ports), 8)
    if {end.rail for end in reached} != set(reached.values()):
        what, move = (
            f"A cable of {fault.hosts[0]} is in the wrong rail's switch",
            "Move it to the switch of its own rail",
        )
    elif len(ports) == 2:
        what, move = f"Two cables of {fault.hosts[0]} are swapped", "Swap them back"
    else:
        what, move = (
            f"The cables of {fault.hosts[0]} are crossed",
            "Move each cable to the port of the rail that it reaches",
        )
    return Words(
        f"{what}: {leads}.", kind="cabling", action=f"{move}, or correct the order of its rdmalab_devices."
    )
