"""The cells of a CSV file or of a workbook, as text."""

from __future__ import annotations

import csv
import datetime
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import RdmalabError
from ...text_files import clean_text
from .libraries import library

MOST_FILE_BYTES = 128 * 2**20
_MOST_UNPACKED_BYTES = 2**30
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # Of .xlsx and .ods, and of .xls.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Those in which Excel saves text.
DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Sheet:
    name: str  # Empty for a CSV file.
    rows: Iterator[tuple[int, list[str]]]  # Each with the number that an editor shows.

    def place(self, row: int) -> str:
        return f"sheet {self.name}, row {row}" if self.name else f"row {row}"


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_FILE_BYTES + 1)
    except OSError as error:
        raise RdmalabError(f"rdmalab_plan: {path} cannot be read: {error.strerror}") from None
    if len(data) > MOST_FILE_BYTES:
        raise RdmalabError(f"{path}: is larger than the limit of {MOST_FILE_BYTES // 2**20} MiB")
    return data


def is_workbook(data: bytes) -> bool:
    return data.startswith(_WORKBOOK_SIGNATURES)


def text_of(data: bytes, path: Path) -> str:
    found = library("charset_normalizer", path).from_bytes(data, cp_isolation=_ENCODINGS, threshold=2).best()
    if found is None or "\0" in (text := str(found)):
        raise RdmalabError(f"{path}: is neither a workbook nor text that can be read: save it as CSV UTF-8")
    return clean_text(text)


def csv_sheet(text: str, delimiter: str, path: Path) -> Sheet:
    def rows() -> Iterator[tuple[int, list[str]]]:
        reader, first = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
        try:
            for cells in reader:
                # A quote that is never closed would take the following cables into its cell.
                if reader.line_num > first and any(_holds_rows(cell, delimiter) for cell in cells):
                    raise csv.Error("a quote is not closed")
                yield first, cells
                first = reader.line_num + 1
        except csv.Error as error:
            raise RdmalabError(f"{path}, row {first}: {error}: check the quotes in that row") from None

    return Sheet("", rows())


def _holds_rows(cell: str, delimiter: str) -> bool:
    return any(line.count(delimiter) >= 3 and ", " not in line for line in cell.split("\n")[1:])


def workbook_sheets(data: bytes, path: Path, hidden: list[str]) -> Iterator[Sheet]:
    """The names of hidden sheets are added to `hidden`. They often hold an earlier version."""
    calamine = library("python_calamine", path)
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED_BYTES:
                    raise RdmalabError(f"{path}: unpacks to more than the limit of 1 GiB")
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        # Newer releases read merged cells only when asked. OpenDocument, which begins with this file, has none to give.
        asks = hasattr(calamine, "MergedCellsNotLoaded")
        options = {"load_merged_cells": not data.startswith(b"mimetype", 30)} if asks else {}
        for about in workbook.sheets_metadata:
            if about.visible != calamine.SheetVisibleEnum.Visible:
                hidden.append(about.name)
            elif about.typ == calamine.SheetTypeEnum.WorkSheet:
                yield Sheet(
                    about.name, _workbook_rows(workbook.get_sheet_by_name(about.name, **options), calamine)
                )
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise RdmalabError(
            f"{path}: cannot be read as a workbook ({error}): save it again as .xlsx or CSV"
        ) from None


def _workbook_rows(sheet: Any, calamine: Any) -> Iterator[tuple[int, list[str]]]:
    rows = sheet.to_python(skip_empty_area=False)
    try:
        merged = sheet.merged_cell_ranges or ()
    except calamine.CalamineError:  # OpenDocument does not say.
        merged = ()
    for (top, left), (bottom, _) in merged:  # A device is often written once, beside all its rows.
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return ((number, [_text(cell) for cell in row]) for number, row in enumerate(rows, start=1))


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return f"{cell:%Y-%m-%d}" if isinstance(cell, datetime.date) else clean_text(str(cell))
