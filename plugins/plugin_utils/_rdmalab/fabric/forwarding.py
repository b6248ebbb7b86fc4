"""InfiniBand switches' tables from LID to port: from `dump_fts`, with or without -n, or OpenSM's opensm-lfts.dump."""

from __future__ import annotations

import re

from ..errors import RdmalabError
from .names import guid_text
from .tool_output import is_shell_line

_LAST_UNICAST_LID = 0xBFFF
_HEADING = re.compile(
    r"Unicast lids \[\w+-(0x[0-9a-f]{1,4}|0|[1-9][0-9]{0,4})\] of switch .*?guid 0x([0-9a-f]{1,16})\b.*",
    re.IGNORECASE,
)
_ENDING = re.compile(r"([0-9]{1,6}) (valid )?lids dumped", re.IGNORECASE)
# After this complaint the tool prints the previous block's ports again, as if they were the missing ones.
_FAILED = re.compile(r"SubnGet\(LFT\) failed on switch .* Node GUID 0x([0-9a-f]{1,16})\b.*", re.IGNORECASE)
_UNUSED = re.compile(r"|#.*|Lid Out Destination|Port Info|ibwarn: .*|\S*\.c:[0-9]+; .*", re.IGNORECASE)


def read_forwarding(text: str, file: str) -> dict[str, str]:
    """Each switch's `Switch.forwarding`, by its GUID. A switch that did not answer in full has none."""
    tables: dict[str, str] = {}
    failed = set()
    guid, began, entries, highest_lid = "", 0, 0, 0
    table: bytearray | None = None
    for number, line in enumerate(text.split("\n"), start=1):
        words = line.split(None, 2)
        # Nearly all of the millions of lines are entries.
        if words and words[0].startswith(("0x", "0X")):
            try:
                table[int(words[0], 16)] = int(words[1])  # type: ignore[index]
            except (ValueError, IndexError, TypeError):
                cause = "comes before any switch's heading" if table is None else "is not a LID and a port"
                raise RdmalabError(f"{file}:{number}: {line.strip()[:60]!r} {cause}") from None
            entries += 1
            continue
        plain = " ".join(line.split())
        if heading := _HEADING.fullmatch(plain):
            if table is not None:
                break
            guid, began, entries, highest_lid = guid_text(heading[2]), number, 0, int(heading[1], 0)
            table = bytearray(b"\xff" * (_LAST_UNICAST_LID + 1))
        elif table is not None and (ending := _ENDING.fullmatch(plain)):
            # dump_fts counts its entries. OpenSM gives the highest LID, and leaves out those that are unused.
            if int(ending[1]) != entries and (ending[2] or int(ending[1]) != highest_lid):
                raise RdmalabError(
                    f"{file}:{number}: this table should have {ending[1]} LIDs, but has {entries}"
                )
            tables[guid], table = table.rstrip(b"\xff").hex(), None
        elif failure := _FAILED.fullmatch(plain):
            failed.add(guid_text(failure[1]))
        elif not (_UNUSED.fullmatch(plain) or is_shell_line(plain)):
            raise RdmalabError(f"{file}:{number}: {plain[:60]!r} is not something that dump_fts prints")
    if table is not None:
        raise RdmalabError(f"{file}:{began}: this switch's table has no last line. Was the file cut short?")
    return {guid: table for guid, table in tables.items() if guid not in failed}
