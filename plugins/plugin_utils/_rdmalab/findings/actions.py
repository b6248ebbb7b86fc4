"""What to do about a fault: the first thing to try, and the next if that did not help.

The place and the symptom choose the row. Evidence that knows better, such as the name of a setting, gives its own
first action.
"""

from __future__ import annotations

from typing import NamedTuple

from ..model.findings import PlaceKind, Symptom


class Actions(NamedTuple):
    first: str
    next: str = ""


_REPLACE = "Replace the cable and its optics."
_OTHER_PORT = "Move the cable to a spare switch port. If the fault stays, replace the card."
_WITH_TOPOLOGY = "Run the discover playbook, and give its folder to rdmalab_topology."
_SWITCH_LOG = "Read the switch's log for a restart, a lost power supply or a change of settings."

# For a host's cable and for one between switches alike.
_CABLES: dict[Symptom | None, Actions] = {
    "slow": Actions("Reseat both ends of the cable, and look for a rate limit on the switch port.", _REPLACE),
    "lossy": Actions(
        "Clean and reseat both ends of the cable, and read the switch port's drop counters.", _REPLACE
    ),
    "damaged": Actions("Clean and reseat both ends of the cable.", _REPLACE),
    "dim": Actions("Clean both ends of the cable, and look for a tight bend.", _REPLACE),
    "flapping": Actions("Reseat both ends of the cable, and check that the latches hold.", _REPLACE),
    "down": Actions(
        "Check that the cable is plugged in at both ends, and that the switch port is enabled.", _REPLACE
    ),
    "trained_low": Actions(
        "Reseat both ends of the cable, and check the speed set on the switch port.", _REPLACE
    ),
    "miscabled": Actions(
        "Move the cable to its right port.", "Check the labels at both ends against the plan."
    ),
}

_ACTIONS: dict[PlaceKind, dict[Symptom | None, Actions]] = {  # None stands for any other symptom.
    "port": {
        **_CABLES,
        "missing": Actions("Look for the card with `lspci`, and reseat it.", "Replace the card."),
        "stalling": Actions(
            "Look for pause frames on the switch port, and for other work on the host.", _REPLACE
        ),
        "late": Actions(
            "Check the host's power saving, ASPM and IOMMU settings against the others'.", _OTHER_PORT
        ),
        None: Actions("Check the port's settings against those of the other hosts.", _OTHER_PORT),
    },
    "slot": {
        None: Actions(
            "Reseat the card and its riser, and check the slot's PCIe settings in the BIOS.",
            "Move the card to another slot, or replace the riser.",
        ),
    },
    "gpu_path": {
        None: Actions(
            "Check the GPU's PCIe link, ACS, the IOMMU, and that the GPU and the card share a PCIe switch.",
            "Reseat the GPU and its riser.",
        ),
    },
    "host": {
        "lost": Actions(
            "Read the follower's log and the host's kernel log, to see why it could not go on.",
            "Look for a reboot, a lack of memory, or a job that ends other users' processes.",
        ),
        "down": Actions(
            "Check that the host's driver is loaded and its cables are plugged in.", "Restart the host."
        ),
        "flapping": Actions(
            "Read the host's kernel log for a reset of its driver or its cards.", "Restart the host."
        ),
        None: Actions(
            "Check what its ports share: PCIe, NUMA and BIOS settings, firmware, and other work on the host.",
            "Restart the host. If the fault stays, send it for repair.",
        ),
    },
    "path": {
        None: Actions(
            "Check the switches and links between these hosts. With rdmalab_topology, a scan can name the cable.",
            _WITH_TOPOLOGY,
        ),
    },
    "cable": {
        **_CABLES,
        "missing": Actions(
            "Look for a port that is down on both switches, repair its cable, and run the discover playbook again.",
            _REPLACE,
        ),
        None: Actions("Check the settings of both switch ports.", _REPLACE),
    },
    "uplinks": {
        "flapping": Actions(
            "Look in the switches' logs for the link that went down at those times, and reseat both its ends.",
            _REPLACE,
        ),
        None: Actions(
            "Check that all of these links are up and at their full rate, and compare their error counters.",
            "Take the links out of service one at a time, and scan again after each.",
        ),
    },
    "switch": {
        "down": Actions(
            "Check that the switch has power, and that its ports are enabled.", "Replace the switch."
        ),
        "missing": Actions("Check that the switch has power and is cabled.", "Replace the switch."),
        None: Actions(_SWITCH_LOG, "Replace the switch."),
    },
    "rail": {
        "flapping": Actions(f"That points to the rail's switch, and not to each cable. {_SWITCH_LOG}"),
        None: Actions("Check that rail's switches and their settings, and the slot that its cards sit in."),
    },
    "fleet": {
        "slow": Actions(
            "Check what all hosts share: PCIe slots and ACS, relaxed ordering in the cards and the BIOS, the IOMMU, "
            "routes, the MTU, flow control and switch settings.",
            "If the hosts are built for no more than this, set a lower `floor`.",
        ),
        None: Actions("Check what these hosts share: the switches, their settings and the subnet manager."),
    },
    "run": {None: Actions("Correct that, and run again.")},
}

# These need the same action wherever they are.
_ANYWHERE: dict[Symptom, Actions] = {
    "cpu_limited": Actions("Stop other work on the hosts, or use a larger `size` or more `threads`."),
    "broken": Actions("Run a scan of these hosts to find the port or link at fault."),
    "missed_limit": Actions("Run a scan to look for a bad port or link, or correct the limit."),
    "regressed": Actions(
        "Look at what differs from the baseline, and undo it or accept this run as the baseline."
    ),
}


def actions_for(place: PlaceKind, symptom: Symptom) -> Actions:
    row = _ACTIONS[place]
    return row.get(symptom) or _ANYWHERE.get(symptom) or row[None]
