"""How messages spell numbers and lists."""

from __future__ import annotations

from collections.abc import Iterable


def number(value: float | None) -> str:
    """About four significant digits, and never an exponent."""
    if value is None:
        return "-"
    size = abs(value)
    if size >= 1000 or size == 0:
        return f"{value:,.0f}"
    if size < 0.001:
        return f"{value:.9f}".rstrip("0").rstrip(".") if size < 0.00001 else f"{value:.6f}"
    return f"{value:.{1 if size >= 100 else 2 if size >= 1 else 3 if size >= 0.1 else 4}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 4) -> str:
    """`a, b and c`, or `a, b, c, d and 60 more`."""
    names = list(dict.fromkeys(map(str, items)))
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
