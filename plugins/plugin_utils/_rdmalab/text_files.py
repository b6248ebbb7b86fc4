"""Text files as editors on any system save them."""

from __future__ import annotations

import json
import re
from pathlib import Path

from .errors import RdmalabError

MAX_FILE_BYTES = 4 * 2**20

# Pasting from a web page or a word processor brings these, and nobody can see them.
_INVISIBLE = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None, "\x1a": None})


def read_text(path: Path, most_bytes: int = MAX_FILE_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise RdmalabError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > most_bytes:
        raise RdmalabError(f"{path}: is larger than the limit of {most_bytes // 2**20} MiB")
    try:
        text = data.decode(json.detect_encoding(data))  # UTF-8, or what a byte order mark says.
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RdmalabError(f"{path}, line {line}: is not UTF-8 text: save it as UTF-8") from None
    if "\0" in text:
        raise RdmalabError(f"{path}: is not a text file: save it as UTF-8")
    return clean_text(text)


def clean_text(text: str) -> str:
    return (re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text).translate(_INVISIBLE)
