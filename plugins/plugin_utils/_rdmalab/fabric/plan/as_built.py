"""The fabric as it was built, in the form of a plan."""

from __future__ import annotations

import csv
import io
import re

from ...model.topology import Topology
from ...text import natural_order
from .built import Built

FILE = "cabling.csv"


def as_built(topology: Topology) -> str:
    """An adapter that does not name its host and its card is given by its port's GUID."""
    built, rows = Built(topology, {}), []
    for near, far in built.peers.items():
        is_first = far[0] not in built.switches or near < far
        if near[0] in built.switches and is_first and far not in built.overheard:
            named = (far[1], "1") if far in built.unnamed_ports and far[0] not in built.unnamed_hosts else far
            rows.append((*near, *named, f"{built.gbps[near]:g} Gb/s" if near in built.gbps else ""))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("a_device", "a_port", "b_device", "b_port", "speed"))
    for row in sorted(rows, key=lambda row: (natural_order(row[0]), natural_order(row[1]))):
        # The apostrophe keeps a spreadsheet from running a name as a formula, or from making a date of 1/2.
        writer.writerow(f"'{cell}" if re.match(r"[-=+@'#]|[0-9]+/", cell) else cell for cell in row)
    return text.getvalue()
