"""The benchmark that a command becomes. Each key remembers its flag, so that an error names what was typed."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from ...benchmark.document import Node
from ...benchmark.problems import Problems
from ...benchmark.units import format_size
from ...errors import RdmalabError
from ...text import listed
from .options import Option
from .words import CommandLine, blanks_in

# Both tools warm up for a number of operations, and we warm up for a time.
WARMUP = "100ms"
RAILS_FOR_RANKS = (
    "Rails stand for the GPUs' ranks: each rail runs a collective of its own, with the whole buffer."
)


@dataclass
class Translation:
    command: CommandLine
    origin: str  # What messages call the command.
    hosts: Sequence[str]
    set_elsewhere: Collection[str]  # The keys that rdmalab_set or rdmalab_defaults gives.
    problems: Problems
    options: dict[str, Option] = field(default_factory=dict)  # By the flag's first long name.
    entry: dict[str, Any] = field(default_factory=dict)  # The one item of `traffic`.
    experiment: dict[str, Any] = field(default_factory=dict)  # The keys beside `traffic`.
    second_experiment: tuple[str, dict[str, Any]] | None = None  # Its name, and how its entry differs.
    blanks: list[str] = field(default_factory=list)  # The variables and placeholders whose values matter.
    _typed: dict[str, str] = field(default_factory=dict)

    def take(self, options: Iterable[Option], value_not_used: Collection[str] = ()) -> None:
        """Of a flag that is given twice, the later one counts."""
        for option in options:
            if option.flag.refusal:
                self.refuse(option, option.flag.refusal)
            elif option.flag.names[0] not in value_not_used:
                self.blanks += blanks_in(option.value)
            self.options[option.flag.names[0]] = option

    def refuse_blanks(self) -> None:
        if self.blanks:
            one = len(set(self.blanks)) == 1
            raise RdmalabError(
                f"{listed(self.blanks, most=16)} {'is' if one else 'are'} not filled in, because no shell is used: "
                f"write {'its value' if one else 'their values'}"
            )

    def refuse(self, option: Option, why: str) -> None:
        self.problems.error(self.origin, f"{option.typed}: cannot be honoured, because {why}")

    def warn(self, message: str) -> None:
        self.problems.warn(self.origin, message)

    def integer(self, flag: str, default: int, least: int = 0) -> int:
        return self.options[flag].integer(least) if flag in self.options else default

    def put(self, key: str, value: object, *flags: str) -> None:
        """Set a key of the entry, which those flags decide."""
        self.entry[key] = value
        self.credit(key, *flags)

    def credit(self, key: str, *flags: str) -> None:
        self._typed[key] = " ".join(self.options[flag].typed for flag in flags if flag in self.options)

    def put_sizes(self, sizes_bytes: Sequence[int], *flags: str) -> None:
        sizes = [format_size(size) if size % 1024 == 0 else size for size in sizes_bytes]
        self.credit("size", *flags)
        if len(sizes) == 1:
            self.entry["size"] = sizes[0]
        elif len(sizes) > 3 and all(b == 2 * a for a, b in zip(sizes_bytes, sizes_bytes[1:])):
            self.experiment["sweep"] = {"size": f"{sizes[0]}..{sizes[-1]}"}
        else:
            self.experiment["sweep"] = {"size": sizes}

    def document(self) -> dict[str, Any]:
        name = self.command.program
        if self.second_experiment is None:
            return {"name": name, "traffic": [self.entry], **self.experiment}
        second_name, changes = self.second_experiment
        second = {key: value for key, value in {**self.entry, **changes}.items() if value is not None}
        experiments = [{"name": name, "traffic": [self.entry]}, {"name": second_name, "traffic": [second]}]
        return {"name": name, **self.experiment, "experiments": experiments}

    def node(self) -> Node:
        return self._node(self.document(), self.command.program)

    def _node(self, plain: object, typed: str) -> Node:
        place = f"{self.origin}: {typed}"
        if isinstance(plain, dict):
            return Node({k: self._node(v, self._typed.get(k) or typed) for k, v in plain.items()}, place)
        if isinstance(plain, list):
            return Node([self._node(item, typed) for item in plain], place)
        return Node(str(plain), place)

    def file(self) -> str:
        printable = "".join(letter if letter.isprintable() else " " for letter in str(self.command))
        heading = textwrap.wrap(
            printable, 100, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False
        )
        return "\n".join([*heading, yaml.dump(self.document(), Dumper=_Dumper, sort_keys=False, width=100)])


class _Dumper(yaml.SafeDumper):
    """Writes YAML as the manual does: lists indented, those of plain values on one line, and no anchors."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, not isinstance(sequence[0], dict))
