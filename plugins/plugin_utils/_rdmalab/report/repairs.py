"""The repair list, as a spreadsheet and in words."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable

from ..model.open_faults import PartEnd, PhysicalPart, Repair
from ..model.results import Results
from ..text import counted, listed
from .phrases import printable
from .statements import spoken

REPAIRS_FILE = "repairs.csv"
_HEADINGS = (
    "id", "state", "symptom", "action", "next_action", "a_device", "a_port", "a_rack", "a_unit", "b_device", "b_port",
    "b_rack", "b_unit", "serial", "label", "guid", "pci_address", "certainty", "found_in", "times_seen", "came_back",
    "other_ids", "message", "note",
)  # fmt: skip
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# What Excel would run as a formula, or turn into a date, a time, a number or a truth value: `17/1`, `007`, `1E5`.
_CHANGED_BY_EXCEL = re.compile(
    rf"\s*(?:[=+\-@].*|true|false|[\d\s/:.,%$()-]*\d[\d\s/:.,%$()-]*(?:e[+-]?\d+|[ap]m?)?"
    rf"|(?:{_MONTHS})[a-z]*[\s/.-]*\d[\d\s/,-]*|\d+[\s/.-]*(?:{_MONTHS})[a-z]*[\d\s/-]*)\s*",
    re.IGNORECASE,
)
_KEPT_BY_EXCEL = re.compile(r"0|[1-9]\d{0,10}")  # A longer number is shown with an exponent.


def render_repairs(repairs: Iterable[Repair]) -> bytes:
    """With a byte order mark, without which Excel does not read it as UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADINGS)
    for one in repairs:
        part = one.part
        cells = (
            *(one.id, one.state, one.symptom, one.action, one.next_action),
            *(cell for end in (part.a, part.b) for cell in _end_cells(end or PartEnd(""))),
            *(part.serial, part.label, part.guid, part.pci_address),
            *("suspected" if one.suspected else "confirmed", one.found_in, one.times_seen, one.came_back),
            *(" ".join(one.other_ids), one.message, one.note),
        )
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _end_cells(end: PartEnd) -> tuple[object, ...]:
    return end.device, end.port, end.rack, end.unit


def _as_text(value: str) -> str:
    text = printable(value)
    return f"'{text}" if _CHANGED_BY_EXCEL.fullmatch(text) and not _KEPT_BY_EXCEL.fullmatch(text) else text


def end_name(end: PartEnd) -> str:
    return f"{end.device} port {end.port}" if end.port else end.device


def end_location(end: PartEnd) -> str:
    return ", ".join(
        [*([f"rack {end.rack}"] if end.rack else []), *([f"unit {end.unit}"] if end.unit is not None else [])]
    )


def part_marks(part: PhysicalPart) -> list[str]:
    """What is written on it."""
    return [f"{name} {value}" for name, value in (("label", part.label), ("serial", part.serial)) if value]


def part_name(part: PhysicalPart) -> str:
    ends = [
        end_name(end) + (f" ({end_location(end)})" if end_location(end) else "")
        for end in (part.a, part.b)
        if end
    ]
    return ", ".join([" to ".join(ends), *part_marks(part)])


def symptom_of(repair: Repair) -> str:
    words = ("perhaps " if repair.suspected else "") + spoken(repair.symptom)
    return f"{words}, again after {counted(repair.came_back, 'repair')}" if repair.came_back else words


def open_statement(results: Results) -> str | None:
    """None for results that were never set beside the other runs of their folder."""
    if results.open_faults is None:
        return None
    text = "None in this results folder."
    if results.open_faults:
        text = f"{results.open_faults:,} in this results folder. {REPAIRS_FILE} lists them."
    if results.damaged_runs:
        text += f" There may be more, because the results of {listed(results.damaged_runs)} cannot be read."
    return text
