"""Multi-plane InfiniBand, in which each lane of a cable leads to another chip of the same switch.

ibnetdiscover shows every chip as a switch and every lane as a cable. People plug in whole cables, so the chips of
one switch are joined. An adapter gives all its planes one port GUID, which tells the chips of a leaf. The same port
of those chips then leads to the chips of the next switch, and so on.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..text import natural_order


def box_name(description: str) -> str:
    """`leaf1/U3` is the third chip of `leaf1`."""
    return re.sub(r"/U[0-9]+$", "", description)


def first_planes(
    chips_of_adapters: Iterable[set[str]],
    neighbours: Mapping[str, Mapping[int, str]],
    descriptions: Mapping[str, str],
) -> dict[str, str]:
    """For each chip that is one plane of several, the first chip of its switch. Chips are given by their GUIDs.

    `neighbours` has the chip that each port of each chip leads to.
    """
    planes: dict[str, set[str]] = {}
    pending = list(chips_of_adapters)
    for reached in pending:  # The list grows.
        boxes: dict[str, set[str]] = defaultdict(set)
        for chip in reached:
            boxes[box_name(descriptions[chip])] |= planes.get(chip, {chip})
        for chips in boxes.values():
            if len(chips) > 1 and planes.get(min(chips)) != chips:
                planes.update(dict.fromkeys(chips, chips))
                beyond = defaultdict(set)
                for chip in chips:
                    for port, neighbour in neighbours.get(chip, {}).items():
                        beyond[port].add(neighbour)
                pending += beyond.values()
    return {
        chip: min(chips, key=lambda each: (natural_order(descriptions[each]), each))
        for chip, chips in planes.items()
    }
