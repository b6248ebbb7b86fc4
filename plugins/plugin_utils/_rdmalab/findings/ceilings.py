"""The words for a link, or a PCIe link, that is slower than it should be."""

from __future__ import annotations

from ..fabric.locator import Locator
from ..model.faults import Fault
from ..preflight.ceilings import SlowPcie, TrainedLow
from ..text import counted, listed
from .places import place_name, port_names
from .words import Words, words

_IF_BUILT_SO = "If it was built for this rate, set rdmalab_link_rate for its host"
_STANDARDS = {
    "variable": "rdmalab_link_rate says {:g}",
    "plan": "the cabling plan says {:g}",
    "like": "like cards in this fleet reach {:g}",
}
_RESEAT = {
    "card": "Reseat the card and its riser, and check the slot's PCIe settings in the BIOS.",
    "bridge": "Reseat the bridge's board or cable, and check its PCIe settings in the BIOS.",
    "GPU": "Reseat the GPU or its riser. `lspci -vv` shows the link as LnkSta.",
}


@words.register
def _trained_low(evidence: TrainedLow, fault: Fault, locator: Locator) -> Words:
    place, standard = fault.place, evidence.standard
    one_cable = place.kind == "port"
    where = (
        place_name(place) if one_cable else f"{counted(len(place.ports), 'port')} ({port_names(place.ports)})"
    )
    what = f"{where} trained at {evidence.gbps:g} Gb/s, where {_STANDARDS[standard.source].format(standard.gbps)}."
    return Words(
        what,
        [_IF_BUILT_SO] if standard.source == "like" else [],
        None,
        None
        if one_cable
        else "Check the speed set on the switch ports, and that the cables are of the right type.",
        gbps=(evidence.gbps, standard.gbps),
    )


@words.register
def _slow_pcie(evidence: SlowPcie, fault: Fault, locator: Locator) -> Words:
    link, lower_end = evidence.link, evidence.lower_end
    name = f"bridge {link.device} above" if lower_end == "bridge" else f"{lower_end} of"
    best = "{:g} GT/s x{}".format(*link.best)
    why = {
        "degraded": f"although both of its ends can do {best}",
        "unknown": f"and the {lower_end} can do {best}",
        "built": "which is all that its slot offers"
        if link.is_narrow
        else f"which is all that the {lower_end} can do",
    }[evidence.cause]
    ports = listed(port.end for port in fault.place.ports)
    what = f"The {name} {ports} has PCIe at {link.gt_per_s:g} GT/s x{link.width}, {why}."
    if evidence.link_gbps:
        what += f" That carries about {evidence.gbps:.0f} of the port's {evidence.link_gbps:g} Gb/s."
    if evidence.like_gbps:
        what += f" Like cards have PCIe for {evidence.like_gbps:.0f} Gb/s."
    action = _RESEAT[lower_end]
    if evidence.cause == "unknown":
        action = f"Check that its slot offers {best}. If it does: {action}"
    elif evidence.cause == "built":
        action = (
            f"Move the {'GPU' if fault.place.kind == 'gpu_path' else 'card'} to a faster slot."
            if link.is_narrow or lower_end == "bridge"
            else f"Use a {lower_end} like the others."
        )
    by_design = evidence.like_gbps and evidence.cause == "built"
    lines = (
        ["If the host was built so, give it a lower rdmalab_link_rate than the others"] if by_design else []
    )
    return Words(what, lines, "pcie" if fault.severity == "warning" else None, action)
