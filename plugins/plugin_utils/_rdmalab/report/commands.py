"""A finding's commands, as lines that can be pasted into a shell. No name in them can run."""

from __future__ import annotations

import itertools
import re
import shlex
import textwrap
from collections.abc import Iterator

from .phrases import printable

_WORD = re.compile(r"""(?:[^ '"]|'[^']*'|"[^"]*")+""")
# An interactive zsh runs what follows a `#`, so a comment keeps only the characters that mean nothing to it.
_UNSAFE_IN_COMMENT = re.compile(r"[^\w .,:@%+/-]")
_INDENT = "    "


def pasteable(command: str, width: int) -> list[str]:
    """`command` is a program and its arguments, quoted for a shell, and perhaps a comment that says where to run it."""
    text = printable(command)
    matches = list(itertools.takewhile(lambda match: not match[0].startswith("#"), _WORD.finditer(text)))
    comment = text[matches[-1].end() if matches else 0 :].strip(" #")
    lines = [f"# {line}" for line in textwrap.wrap(_UNSAFE_IN_COMMENT.sub("_", comment), width - 2)]
    line = ""
    for match in matches:
        first, *rest = _pieces(_unquoted(match[0]), width - len(_INDENT) - 2)
        if line and len(line) + 1 + len(first) > width - 2:
            lines.append(f"{line} \\")
            line = _INDENT + first
        else:
            line = f"{line} {first}" if line else first
        for piece in rest:
            lines.append(f"{line}\\")  # With no space on either side, so that the shell joins the word again.
            line = piece
    return [*lines, line]


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _pieces(word: str, width: int) -> Iterator[str]:
    """The word, quoted, in as few parts as fit."""
    piece = ""
    for character in word:
        if len(shlex.quote(piece + character)) > width:
            yield shlex.quote(piece)
            piece = ""
        piece += character
    yield shlex.quote(piece)
