"""How messages spell numbers, rates, times and lists."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable

_LEAST_GBPS, _LEAST_GBPS_IN_A_COLUMN = 1, 0.001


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


def rate(gbps: float | None) -> str:
    """With a unit that suits it: `385.0 Gb/s`, `2.05 kb/s`."""
    if gbps is None or gbps == 0 or gbps >= _LEAST_GBPS:
        return f"{number(gbps)} Gb/s"
    unit, factor = ("Mb/s", 1e3) if gbps >= 1e-3 else ("kb/s", 1e6) if gbps >= 1e-6 else ("b/s", 1e9)
    return f"{number(gbps * factor)} {unit}"


def rate_cell(gbps: float | None) -> str:
    """For a column of Gb/s, where only a smaller unit is written out."""
    return rate(gbps) if gbps and gbps < _LEAST_GBPS_IN_A_COLUMN else number(gbps)


def time_span(seconds: float) -> str:
    """`94 ns`, `1.5 s`, `2 min 10 s`, `12 h 0 min`."""
    whole = round(seconds)
    if whole >= 3600:
        return f"{whole // 3600:,} h {whole % 3600 // 60} min"
    if whole >= 120:
        return f"{whole // 60} min {whole % 60} s"
    units = (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9))
    unit, factor = next(
        (each for each in units if seconds * each[1] >= 0.9995), units[-1] if seconds else units[0]
    )
    return f"{round(seconds * factor, 2):.3g} {unit}"


def utc(unix_s: float) -> str:
    """Every time that we show is in UTC, so that a page reads the same wherever it was made."""
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(unix_s))


def rough_time(seconds: float) -> str:
    """For an estimate: `31.5 s`, `6 min`, `9 h 0 min`."""
    if seconds < 120:
        return time_span(seconds)
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 60 else time_span(minutes * 60)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 4) -> str:
    """`a, b and c`, or `a, b, c, d and 60 more`."""
    names = list(dict.fromkeys(map(str, items)))
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def natural_order(name: str) -> list[tuple[str, int]]:
    """A key that sorts `leaf2` before `leaf10`."""
    return [(letters, int(digits or -1)) for letters, digits in re.findall(r"([^0-9]*)([0-9]{0,18})", name)]
