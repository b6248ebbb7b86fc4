"""Finds, reads and checks a benchmark."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from .benchmark.document import Node, from_plain, from_yaml
from .benchmark.hosts import Inventory
from .benchmark.kinds import Context
from .benchmark.problems import Problems, suggest
from .benchmark.scan_modes import unsettled_scans, with_scan_modes
from .benchmark.settings import flatten, read_settings
from .benchmark.unrolling import Draft, Unroller, read_drafts
from .errors import RdmalabError
from .foreign.commands.command import is_first_word_of_a_command, translate
from .foreign.commands.words import is_command
from .model.benchmark import Benchmark, Transport
from .text_files import MAX_FILE_BYTES, clean_text, read_text

_VARIABLE = "rdmalab_benchmark"
_UNNAMED = "benchmark"
_TEXT_PROTOBUF = (".textpb", ".txtpb", ".textproto", ".pbtxt")
_VERBSMARKS_FIELD = re.compile(
    r"^ *(traffic_patterns:? *[{<]|traffic_pattern_template_file_path *:)", re.MULTILINE
)


@dataclass(frozen=True)
class Request:
    source: Any  # A shipped name, a path, a command, a mapping, or the JSON or YAML text of one. None: smoke.
    hosts: tuple[str, ...]  # The selected followers, in inventory order.
    groups: dict[str, tuple[str, ...]]  # The whole inventory's, with `all`.
    racks: dict[str, Optional[str]]
    transports: tuple[Transport, ...]
    shipped_dir: str
    cwd: str
    overrides: Any = None
    defaults: Any = None
    has_topology: bool = False
    has_stray_words: bool = False  # Ansible cut the value of some `-e` at a space.


def load_benchmark(request: Request) -> Benchmark:
    """Return the checked benchmark, or raise one RdmalabError that lists all its problems."""
    if not request.hosts:
        raise RdmalabError("there are no followers to run the benchmark on: check the inventory and --limit")
    problems = Problems()
    context = Context(Inventory(request.hosts, request.groups, request.racks), problems)
    overrides = read_settings(request.overrides, "rdmalab_set", problems)
    defaults = read_settings(request.defaults, "rdmalab_defaults", problems)
    name, drafts, equivalent_file = _read_source(request, flatten(overrides), flatten(defaults), context)
    benchmark = Unroller(overrides, defaults, request.transports, context).unroll(name, drafts)
    benchmark = dataclasses.replace(benchmark, equivalent_file=equivalent_file)
    if request.has_topology and request.transports[0] == "verbs":
        return benchmark  # The leader settles `mode: auto`, once it knows the hosts' ports.
    return with_scan_modes(benchmark, dict.fromkeys(unsettled_scans(benchmark), "full"))


def _read_source(
    request: Request, overrides: Mapping[str, Node], defaults: Mapping[str, Node], context: Context
) -> tuple[str, list[Draft], str | None]:
    """Return the benchmark's name, its experiments and, if it is a command, the equivalent file."""
    source = "smoke" if request.source is None else request.source
    if isinstance(source, Mapping):
        return *read_drafts(from_plain(source, _VARIABLE), _UNNAMED, context), None
    if not isinstance(source, (str, os.PathLike)) or not str(source).strip():
        raise RdmalabError(
            f"{_VARIABLE} must be a shipped benchmark's name, a file's path, a command, or a mapping that has "
            f"`traffic` or `experiments`, not {source!r:.60}"
        )
    text, path, origin = _find_text(clean_text(str(source)), request)
    if path.suffix.lower() in _TEXT_PROTOBUF or _VERBSMARKS_FIELD.search(text):
        from .foreign.verbsmarks.experiment_config import read_verbsmarks  # It alone needs protobuf.

        return *read_verbsmarks(text, path, origin, overrides, context), None
    if is_command(text):
        keys = {setting.rpartition(".")[2] for setting in (*overrides, *defaults)}
        translation = translate(text, origin, request.hosts, keys, context.problems)
        return *read_drafts(translation.node(), _UNNAMED, context), translation.file()
    return *read_drafts(from_yaml(text, origin, context.problems), path.stem, context), None


def _find_text(source: str, request: Request) -> tuple[str, Path, str]:
    """Return the text, where it lies, and what messages call it."""
    is_typed_command = is_command(source) and not _is_text_file(source.strip(), request)
    if request.has_stray_words and is_first_word_of_a_command(source) and not _is_text_file(source, request):
        raise RdmalabError(
            f"{_VARIABLE} is only {source!r}, because Ansible cuts the value of -e at its first space. "
            f"Use two pairs of quotes, as in -e \"{_VARIABLE}='ib_write_bw -a -q 4'\""
        )
    if (
        is_typed_command
        or "\n" in source.strip()
        or source.lstrip().startswith(("{", "traffic:", "experiments:"))
    ):
        if len(source) > MAX_FILE_BYTES:
            raise RdmalabError(f"{_VARIABLE} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
        return source, Path(request.cwd, _UNNAMED), _VARIABLE
    path = _find(source.strip(), request)
    return (
        read_text(path),
        path,
        str(path.relative_to(request.cwd) if path.is_relative_to(request.cwd) else path),
    )


def _is_text_file(name: str, request: Request) -> bool:
    """A benchmark file may have any name, even a program's. /usr/bin/ib_write_bw is a file too, but not text."""
    try:
        with Path(request.cwd, os.path.expanduser(name)).open("rb") as file:  # noqa: PTH111
            return file.read(4) != b"\x7fELF"
    except (OSError, ValueError):
        return False


def _find(name: str, request: Request) -> Path:
    shipped = {path.stem: path for path in sorted(Path(request.shipped_dir).glob("*.yml"))}
    if name in shipped:
        return shipped[name]
    # Unlike pathlib's, these two never raise, whatever the name holds.
    path = Path(request.cwd, os.path.expanduser(name))  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        return path
    if "/" in name:
        raise RdmalabError(f"{_VARIABLE}: there is no file {path}")
    nearby = [
        file.name for suffix in ("yml", "yaml", "json", "textpb") for file in path.parent.glob(f"*.{suffix}")
    ]
    hint = suggest(name, [*shipped, *(nearby if "." in name else ())], "benchmarks")
    raise RdmalabError(
        f"{_VARIABLE}: {name!r} is neither a shipped benchmark nor a file in {request.cwd}: {hint}"
    )
