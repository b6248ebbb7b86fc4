"""What the module fabric_query answered, as a task registered it."""

from __future__ import annotations

import base64
import re
import shutil
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._rdmalab.errors import RdmalabError
from .._rdmalab.fabric.folder import MOST_TABLES_BYTES
from .._rdmalab.fabric.names import printable
from .._rdmalab.fabric.signals.sweep import PROBLEMS

# These names come from hosts, and become paths on the control node.
_FILE_NAME = re.compile(r"([a-z-]+/)?\w[\w.%~-]*", re.ASCII)
_SUBNET = re.compile(r"0x[0-9a-f]{1,16}")
_SUBFOLDERS = {
    "counters": "infiniband",
    "host_links": "hosts",
    "switch_links": "switches",
    "snmp": "switches",
}

# What to ask of which machine: `query` and `host`, and for a subnet `subnet` and `port`.
Reader = dict[str, Any]


@dataclass(frozen=True)
class QueryAnswer:
    files: Mapping[str, bytes] = field(default_factory=dict)
    subnets: Mapping[str, str] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, result: Mapping[str, Any] | None) -> QueryAnswer:
        if result is None:
            return cls(
                problems=("nothing was asked, so its cables are not known. Does --limit leave it out?",)
            )
        if "files" not in result:
            what = "Ansible could not connect" if result.get("unreachable") else "the tools could not be run"
            said = printable(str(result.get("msg", "")))[:200].rstrip(".")
            return cls(problems=(f"{what}: {said}.",))
        return cls(
            {
                name: _unpack(name, packed)
                for name, packed in result["files"].items()
                if _FILE_NAME.fullmatch(name)
            },
            {subnet: str(port) for subnet, port in result["subnets"].items() if _SUBNET.fullmatch(subnet)},
            tuple(map(printable, result["problems"])),
            tuple(map(printable, result["notes"])),
        )

    def packed(self) -> dict[str, Any]:
        """As the module would have returned it."""
        files = {name: base64.b64encode(zlib.compress(data, 1)).decode() for name, data in self.files.items()}
        return {"files": files, "subnets": {}, "problems": list(self.problems), "notes": list(self.notes)}

    def write(self, folder: Path) -> None:
        for name, data in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)


def write_sweep(folder: Path, answers: Iterable[tuple[Reader, QueryAnswer]]) -> None:
    """A reading that the folder already holds is replaced only when the new one has been written whole."""
    unfinished = folder.with_name(f".{folder.name}")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    for reader, answer in answers:
        name = quote(reader.get("subnet") or reader["host"], safe="")
        place = unfinished / _SUBFOLDERS[reader.get("query", "counters")] / name
        answer.write(place)
        if answer.problems:
            place.mkdir(parents=True, exist_ok=True)
            (place / PROBLEMS).write_text("".join(f"{reader['host']}\t{text}\n" for text in answer.problems))
    shutil.rmtree(folder, ignore_errors=True)
    unfinished.rename(folder)


def _unpack(name: str, packed: str) -> bytes:
    unpacker = zlib.decompressobj()
    data = unpacker.decompress(base64.b64decode(packed), MOST_TABLES_BYTES)
    if not unpacker.eof:
        raise RdmalabError(f"{name} is larger than the limit of {MOST_TABLES_BYTES // 2**20} MiB")
    return data
