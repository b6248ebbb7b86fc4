"""Names and GUIDs as switches and tools write them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping


def guid_text(digits: str) -> str:
    """Hexadecimal digits, with or without leading zeros, as in `Port.guid`."""
    padded = digits.lower().zfill(16)
    return ":".join(padded[at : at + 4] for at in range(0, 16, 4))


def printable(name: str) -> str:
    """A device chooses its own name, and a terminal would obey the control characters in it."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in name).split())


def short_name(host: str) -> str:
    return host.lower().partition(".")[0]


def unique_names(names: Mapping[str, str]) -> dict[str, str]:
    """From each switch's identifier to its name. Where that is missing or shared, the identifier is added."""
    sharing = Counter(names.values())
    return {
        key: name if name and sharing[name] == 1 else f"{name} ({key})" if name else key
        for key, name in names.items()
    }
