"""From the file that `rdmalab_plan` names to a CablingPlan."""

from __future__ import annotations

import itertools
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Callable

from ...errors import RdmalabError
from ...model.cabling_plan import CablingPlan, PlannedCable
from ...text import counted, listed
from ..ibnetdiscover import LANE_GBPS
from ..names import printable
from . import graphviz, sheets
from .columns import Columns, columns_by_content, columns_by_titles
from .sheets import Sheet

MOST_CABLES = 500_000
_MOST_ROWS_ABOVE_THE_HEADER = 200
_NOTHING = frozenset(("", "-", "--", "\u2013", "\u2014", "n/a", "na", "none", "null", "spare", "unused", "reserved",
                      "empty", "free", "not connected", "nc"))  # fmt: skip
_UNKNOWN_RATES = frozenset(("auto", "tbd", "?", "0", "unknown"))
_OTHER_NETWORK = re.compile(
    r"\b(?:mgmt|management|oob|out.of.band|console|serial|power|ipmi|bmc|nvlink|decommissioning|(?:console|power)\w*)\b",
    re.IGNORECASE,
)
_MANAGEMENT_PORT = re.compile(
    r"(?:mgmt|mgt|management|oob|bmc|ipmi|i?drac|ilo|xcc|imm|console|psu?|pdu|power|outlet|fxp|me|ma)"
    r"(?:[ _-]?port)?[ _/0-9-]*",
    re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
_DATE = re.compile(
    rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}.*|[0-9]+[/.][0-9]+[/.][0-9]{{4}}|[0-9]+[-. ]+{_MONTH}.*|{_MONTH}[- ][0-9]+",
    re.IGNORECASE,
)
_DECIMAL = re.compile(
    r"[0-9]{1,9}(?:[.,]00?|(?:[.,][0-9]{1,15})?[Ee]\+0?[0-9])"
)  # As a formatted cell gives 21.
_LEAST_MBPS = 5000  # A bare number from here upwards is in Mb/s, as in UFM's files.


def read_plan(path: Path, is_device: Callable[[str], bool] = lambda name: False) -> CablingPlan:
    """`is_device` knows the fabric's names. It finds the columns of a sheet whose titles say nothing."""
    data, plan = sheets.read_bytes(path), _Plan(path, is_device)
    hidden: list[str] = []
    if sheets.is_workbook(data):
        unused = [sheet.name for sheet in sheets.workbook_sheets(data, path, hidden) if not plan.read(sheet)]
        if unused:
            plan.how_read.append(
                f"No columns for two devices and two ports were found in {listed(unused, 8)}."
            )
        if hidden:
            plan.how_read.append(f"Hidden sheets are not read: {listed(hidden)}.")
    elif graphviz.is_graph(text := sheets.text_of(data, path)):
        for edge in graphviz.read_edges(text, path):
            plan.add(
                edge[:4],
                f"the edge {edge.a_device}:{edge.a_port} -- {edge.b_device}:{edge.b_port}",
                *edge[4:],
            )
    else:
        by_use = sorted(sheets.DELIMITERS, key=lambda delimiter: -text.count(delimiter, 0, 2**16))
        any(plan.read(sheets.csv_sheet(text, delimiter, path)) for delimiter in by_use if delimiter in text)
    return plan.finish()


def read_rate(text: str, is_mbps: bool = False) -> float | None:
    """Gb/s, from `400`, `400G`, `400 Gb/s`, `400GbE`, `200000`, `NDR`, `NDR200` or `4xHDR`."""
    plain = text.lower()
    if plain in _NOTHING or plain in _UNKNOWN_RATES:
        return None
    plain = re.sub(r"(?<=[0-9])[,.' ](?=000(?![0-9]))", "", plain)
    if with_unit := re.search(r"([0-9]{1,9}(?:[.,][0-9]+)?) ?([gmt])(?:$|[^a-z]|b|ig)", plain):
        return float(with_unit[1].replace(",", ".")) * {"m": 1e-3, "g": 1, "t": 1e3}[with_unit[2]]
    if named := re.search(r"(?:([124]) ?x ?)?(fdr10|[sdqfehnx]dr)[ -]?([0-9]{3})?(?: ?([124])x)?", plain):
        return float(named[3] or int(named[1] or named[4] or 4) * LANE_GBPS[named[2].upper()])
    if bare := re.fullmatch(r"([0-9]{1,9})(?:[.,]0+)?(base.*)?", plain):
        number = int(bare[1])
        in_mbps = is_mbps or bare[2] or number >= _LEAST_MBPS or number in (1000, 2500)
        return number / 1e6 if number >= 10**7 else number / 1e3 if in_mbps else float(number)
    raise RdmalabError(f"{text!r} is not a rate: write one such as 400G or NDR, or leave it empty")


class _Plan:
    def __init__(self, path: Path, is_device: Callable[[str], bool]) -> None:
        self._path, self._is_device = path, is_device
        self._cables: list[PlannedCable] = []
        self._racks: dict[str, str] = {}
        self._units: dict[str, str] = {}
        self._rates: dict[tuple[str, bool], float | None] = {}
        self._others = 0
        self.how_read: list[str] = []

    def finish(self) -> CablingPlan:
        if not self._cables:
            advice = (
                "A plan needs a header row with two devices and two ports, such as a_device,a_port,b_device,b_port, "
                "and a row for each cable."
            )
            raise RdmalabError(
                " ".join([f"{self._path}: no cables were found in it.", *self.how_read, advice])
            )
        if self._others:
            self.how_read.append(
                f"It has {counted(self._others, 'link')} for management, power or NVLink besides."
            )
        return CablingPlan(
            str(self._path), tuple(self._cables), self._racks, self._units, tuple(self.how_read)
        )

    def read(self, sheet: Sheet) -> bool:
        """Whether the sheet has the columns of a plan."""
        top = list(itertools.islice(sheet.rows, _MOST_ROWS_ABOVE_THE_HEADER))
        columns = None
        if not any(self._header(sheet, number, cells) for number, cells in top):
            columns = columns_by_content(
                [[_clean(cell) for cell in cells] for _, cells in top], self._is_device
            )
            if columns is None:
                return False
            self._say(sheet, columns)
        for number, cells in itertools.chain(top, sheet.rows):
            # A sheet may have several tables, and each may have its own columns.
            if (columns is None or not _has_two_ends(cells, columns)) and (
                found := self._header(sheet, number, cells)
            ):
                columns = found
                self._say(sheet, columns)
            elif columns and not "".join(cells[:1]).startswith("#"):
                self._add_row(cells, columns, sheet.place(number))
        return True

    def add(self, ends: Sequence[str], row: str, rate: str, label: str, rate_title: str = "") -> bool:
        """Whether it is a cable of a fabric."""
        a_device, a_port, b_device, b_port = ends
        if _MANAGEMENT_PORT.fullmatch(a_port) or _MANAGEMENT_PORT.fullmatch(b_port):
            self._others += 1
            return False
        try:
            _check_ends(ends)
            key = rate, "mb" in rate_title.lower()
            if key not in self._rates:
                self._rates[key] = read_rate(*key)
            if len(self._cables) == MOST_CABLES:
                raise RdmalabError(f"the plan has more than the limit of {MOST_CABLES:,} cables")
        except RdmalabError as error:
            raise RdmalabError(f"{self._path}, {row}: {error}") from None
        self._cables.append(PlannedCable(a_device, a_port, b_device, b_port, row, self._rates[key], label))
        return True

    def _header(self, sheet: Sheet, number: int, cells: Sequence[str]) -> Columns | None:
        try:
            return columns_by_titles(cells) if sum(map(bool, cells)) >= 4 else None
        except RdmalabError as error:
            raise RdmalabError(f"{self._path}, {sheet.place(number)}: {error}") from None

    def _say(self, sheet: Sheet, columns: Columns) -> None:
        sentence = f"{f'Sheet {sheet.name}' if sheet.name else 'The plan'} gives {columns.describe()}."
        if sentence not in self.how_read:
            self.how_read.append(sentence)

    def _add_row(self, cells: Sequence[str], columns: Columns, row: str) -> None:
        def cell(column: int | None) -> str:
            return _clean(cells[column]) if column is not None and column < len(cells) else ""

        a, b = columns.a, columns.b
        ends = [cell(column) for column in (a.device, a.port, b.device, b.port)]
        ends = ["" if text.lower() in _NOTHING else text for text in ends]
        if not (any(ends[:2]) and any(ends[2:])):
            return  # A spare port, a heading or a total.
        if not any(map(_has_digit, ends)) and not (all(ends) and columns.titles):
            return  # Titles that were not understood, or a remark.
        is_netbox = bool(columns.titles) and "termination" in columns.titles[a.port].lower()
        # NetBox lists power feeds and circuits too, and those have no device.
        if any(_OTHER_NETWORK.search(cell(column)) for column in columns.kinds) or (
            is_netbox and not all(ends)
        ):
            self._others += 1
            return
        rate_title = "" if columns.rate is None else columns.titles[columns.rate]
        if self.add(ends, row, cell(columns.rate), cell(columns.label), rate_title):
            for device, end in ((ends[0], a), (ends[2], b)):
                for known, column in ((self._racks, end.rack), (self._units, end.unit)):
                    if device not in known and (text := cell(column)):
                        known[device] = text


def _clean(cell: str) -> str:
    """An apostrophe in front, or `="..."` around, keeps a spreadsheet from taking a name for a formula or a date."""
    text = cell.strip() if cell.isprintable() and "  " not in cell else printable(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)  # Such as full-width digits.
    if _DECIMAL.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        text = str(int(number))
    return sys.intern(text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'"))


def _has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))


def _has_two_ends(cells: Sequence[str], columns: Columns) -> bool:
    """A quick test that passes nearly every cable, and no header."""
    ports = [cells[end.port] for end in (columns.a, columns.b) if end.port < len(cells)]
    titles = [columns.titles[end.port] for end in (columns.a, columns.b)] if columns.titles else []
    return len(ports) == 2 and ports != titles and all(map(_has_digit, ports))


def _check_ends(ends: Iterable[str]) -> None:
    for place, text in enumerate(ends):
        what = f"the {'first' if place < 2 else 'second'} end's {'port' if place % 2 else 'device'}"
        if not text:
            raise RdmalabError(f"{what} is missing: fill it in, or remove the cable")
        if text.startswith("#") and text.endswith(("!", "?", "N/A")):
            raise RdmalabError(f"{what} is {text}, from a formula that failed")
        if place % 2 and _DATE.fullmatch(text):
            raise RdmalabError(
                f"{what} is the date {text}, which is what a spreadsheet makes of a port such as 1/2. "
                "Format the column as text, and enter its ports again"
            )
