"""The error counters of InfiniBand switches, as `ibqueryerrors` printed them before and after a run.

The run's folder keeps them as switch_counters/SUBNET.before.txt and SUBNET.after.txt. The tool lists only the
counters that are not zero. A run that is to have them starts with that folder empty, so that its results do not
pass for complete until both readings are there.
"""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import RdmalabError
from ..model.topology import SwitchCounter, SwitchCounters
from ..text_files import read_text
from .folder import MOST_FILE_BYTES
from .names import guid_text, printable

FOLDER = "switch_counters"
# The counters that only a bad cable or port moves, with the value at which their short forms stop.
_CABLE_COUNTERS = {
    "SymbolErrorCounter": 0xFFFF,
    "LinkErrorRecoveryCounter": 0xFF,
    "LinkDownedCounter": 0xFF,
    "PortRcvErrors": 0xFFFF,
    "LocalLinkIntegrityErrors": 0xF,
}
_PORT = re.compile(r"GUID 0x([0-9a-f]{1,16}) port ([0-9]{1,3}):(.*)")
_COUNTER = re.compile(r"\[(\w+) == ([0-9]{1,20})")
_UNANSWERED = re.compile(r"[0-9]+ PMA query failures")


def read_switch_counters(run_dir: Path) -> SwitchCounters:
    """It never fails, since a run's results must be written whatever became of these files."""
    counters: list[SwitchCounter] = []
    files = sorted((run_dir / FOLDER).glob("*.before.txt"))
    problems = ["they were not read after the run"] if (run_dir / FOLDER).exists() and not files else []
    for file in files:
        try:
            before, whole = _read(file)
            after, _ = _read(file.with_name(file.name.replace(".before.", ".after.")))
        except RdmalabError as error:
            problems.append(str(error))
            continue
        if not whole:
            problems.append(f"some ports did not answer ibqueryerrors (see {file.name})")
        # A port that did not answer the first time would seem to have had no errors then.
        listed_before = {key[:2] for key in before}
        counters += (
            SwitchCounter(*key, before.get(key, 0), value)
            for key, value in after.items()
            if key[2] in _CABLE_COUNTERS
            and (whole or key[:2] in listed_before)
            and (value > before.get(key, 0) or value == _CABLE_COUNTERS[key[2]])
        )
    return SwitchCounters(tuple(counters), tuple(problems))


def _read(file: Path) -> tuple[dict[tuple[str, str, str], int], bool]:
    """Each counter by its switch, port and name, and whether every port answered."""
    text = read_text(file, MOST_FILE_BYTES)
    if "## Summary" not in text:
        last_line = printable(text.strip().rpartition("\n")[2]).rstrip(".")
        raise RdmalabError(last_line or f"{file.name} is empty")
    values = {
        (guid_text(guid), port, name): int(value)
        for guid, port, rest in _PORT.findall(text)
        for name, value in _COUNTER.findall(rest)
    }
    return values, not (_UNANSWERED.search(text) or re.search(r"\.c:[0-9]+; ", text))
