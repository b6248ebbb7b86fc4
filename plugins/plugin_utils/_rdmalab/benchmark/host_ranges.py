"""Names with ranges in them: Ansible's gpu[01:08] and Slurm's gpu[01-04,07]."""

from __future__ import annotations

import itertools
import math
import re

from ..errors import RdmalabError

MAX_NAMES = 100_000

_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_SPAN = re.compile(r"([0-9]{1,18}|[a-zA-Z])(?:[:-]([0-9]{1,18}|[a-zA-Z])(?::([1-9][0-9]{0,8}))?)?")


def split_outside_brackets(text: str, separators: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character == "[") - (character == "]")
        if character in separators and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def expand_ranges(name: str) -> list[str]:
    """Return every name that `name` stands for. Both ends count, and leading zeros set the width."""
    pieces = _BRACKETS.split(name)
    if any("[" in piece or "]" in piece for piece in pieces):
        raise RdmalabError(f"the brackets in {name!r} do not pair up")
    choices = [_expand_brackets(piece, name) if i % 2 else [piece] for i, piece in enumerate(pieces)]
    _check_count(math.prod(map(len, choices)), name)
    return ["".join(parts) for parts in itertools.product(*choices)]


def _expand_brackets(spans: str, name: str) -> list[str]:
    values: list[str] = []
    for span in spans.split(","):
        match = _SPAN.fullmatch(span.strip())
        if not match or match[1].isdigit() != (match[2] or match[1]).isdigit():
            raise RdmalabError(f"{span!r} in {name!r} is not a range, such as 01:08 or 01-08")
        first, last, step = match[1], match[2] or match[1], int(match[3] or 1)
        ordinal = int if first.isdigit() else ord
        numbers = range(ordinal(first), ordinal(last) + 1, step)
        if not numbers:
            raise RdmalabError(f"the range {span!r} in {name!r} runs backwards: put the lower end first")
        _check_count(len(values) + len(numbers), name)
        values += [str(number).zfill(len(first)) if first.isdigit() else chr(number) for number in numbers]
    return values


def _check_count(count: int, name: str) -> None:
    if count > MAX_NAMES:
        raise RdmalabError(f"{name!r} stands for more than {MAX_NAMES:,} names: narrow its range")
