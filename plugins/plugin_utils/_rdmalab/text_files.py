"""Text files as editors on any system save them."""

from __future__ import annotations

import codecs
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
    text = _decode(data)
    if "\0" in text:
        raise RdmalabError(f"{path}: is not a text file: save it as UTF-8")
    return clean_text(text)


def clean_text(text: str) -> str:
    return (re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text).translate(_INVISIBLE)


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")
