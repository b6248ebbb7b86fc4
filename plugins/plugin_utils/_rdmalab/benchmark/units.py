"""Sizes, durations, rates and other amounts, as people type them.

Each parser takes text or a number, and raises RdmalabError with the fix. The caller adds the place.
"""

from __future__ import annotations

import re
import unicodedata
from fractions import Fraction

from ..errors import RdmalabError
from ..model.benchmark import Rate

_DIGITS = r"(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_AMOUNT = re.compile(rf"\+?({_DIGITS}) ?([^0-9]*)")
_LONGEST_AMOUNT = 64
_BINARY = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_DECIMAL = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SECONDS = {
    name: seconds
    for names, seconds in (
        ("ns nsec nanosecond nanoseconds", Fraction(1, 10**9)),
        ("us μs usec usecs microsecond microseconds", Fraction(1, 10**6)),
        ("ms msec msecs millisecond milliseconds", Fraction(1, 10**3)),
        ("s sec secs second seconds", Fraction(1)),
        ("m min mins minute minutes", Fraction(60)),
        ("h hr hrs hour hours", Fraction(3600)),
        ("d day days", Fraction(86400)),
    )
    for name in names.split()
}
_TRUE = ("true", "yes", "on", "y", "t", "1")
_FALSE = ("false", "no", "off", "n", "f", "0")


def parse_number(value: object) -> float:
    number, unit = _split(value, "a number")
    if unit:
        raise _not(value, "a number with no unit")
    return _plain(number)


def parse_integer(value: object) -> int:
    """Accept 1000, 1e3, 0x3e8 and, as for sizes, 64K for 65,536."""
    wanted = "a whole number"
    number, unit = _split(value, wanted)
    if unit.lower() not in _BINARY:
        raise _not(value, wanted)
    return _whole(number * _BINARY[unit.lower()], value, wanted)


def parse_size(value: object) -> int:
    """Return bytes. Every prefix is a power of 1024."""
    wanted = "a size, such as 64, 4KiB or 1MiB"
    number, unit = _split(value, wanted)
    match = re.fullmatch(r"(?:([kmgt])i?)?(?:b|bytes?)?", unit.lower())
    if not match:
        raise _not(value, wanted)
    return _whole(number * _BINARY[match[1] or ""], value, "a whole number of bytes")


def parse_duration(value: object, bare_unit: str = "s") -> float:
    """Return seconds. A number with no unit is in `bare_unit`."""
    wanted = "a duration, such as 500ms, 5s or 1m30s"
    parts = [
        _split(part, wanted, value) for part in re.split(r"(?<=[a-df-zA-DF-Z]) ?(?=[0-9])", _text(value))
    ]
    units = [unit.lower() or (bare_unit if len(parts) == 1 else "") for _, unit in parts]
    if any(unit not in _SECONDS for unit in units):
        raise _not(value, wanted)
    return float(sum(number * _SECONDS[unit] for (number, _), unit in zip(parts, units)))


def parse_rate(value: object) -> Rate:
    """Accept bits or operations a second. Every prefix is a power of 1000."""
    wanted = "a rate, such as 10Gb/s or 50000/s"
    number, unit = _split(value, wanted)
    unit = unit.replace(" ", "")
    per_second = r"(?i:/s|/sec|/second|ps)"
    if match := re.fullmatch(rf"(?i:([kmgt]?))(?:(?:b|(?i:bits?)){per_second}|(?i:bits?))", unit):
        return Rate(float(number * _DECIMAL[match[1].lower()] / 10**9), "gbps")
    if match := re.fullmatch(rf"(?i:([kmg]?)(?:(?:ops?|msgs?|messages)?{per_second}|ops|iops|pps))", unit):
        return Rate(float(number * _DECIMAL[match[1].lower()]), "ops_per_s")
    if not unit:
        raise RdmalabError(f"{_quote(value)} has no unit: write {_show(number)}Gb/s or {_show(number)}/s")
    if match := re.fullmatch(rf"(?i:([kmgt]?)(i?)(?:b|bytes?)?{per_second}?)", unit):
        prefix = match[1].lower()
        as_bytes = number * 8 * (_BINARY if match[2] else _DECIMAL)[prefix] / 10**9
        raise RdmalabError(
            f"{_quote(value)} is ambiguous as a rate: write {_show(number)}{prefix.upper()}b/s if you mean "
            f"bits, or {_show(as_bytes)}Gb/s if you mean bytes"
        )
    raise _not(value, wanted)


def parse_boolean(value: object) -> bool:
    text = _text(value).lower()
    if text not in _TRUE + _FALSE:
        raise _not(value, "true or false")
    return text in _TRUE


def parse_percentage(value: object) -> float:
    """Return 5 for `5%` and for `5`. A bare number between 0 and 1 may be a fraction, and is refused."""
    wanted = "a percentage, such as 5%"
    number, unit = _split(value, wanted)
    if unit.lower() not in ("", "%", "percent"):
        raise _not(value, wanted)
    if not unit and 0 < number < 1:
        raise RdmalabError(f"{_quote(value)} is ambiguous: write {_show(number * 100)}% or {_show(number)}%")
    return _plain(number)


def format_size(size_bytes: int) -> str:
    """Return the shortest exact spelling, such as 64KiB or 1500B."""
    for prefix in "tgmk":
        if size_bytes and size_bytes % _BINARY[prefix] == 0:
            return f"{size_bytes // _BINARY[prefix]}{prefix.upper()}iB"
    return f"{size_bytes}B"


def format_duration(duration_s: float) -> str:
    for unit in ("h", "min"):
        if duration_s and duration_s % _SECONDS[unit] == 0:
            return f"{_show(duration_s / _SECONDS[unit])}{unit}"
    unit = next((unit for unit in ("s", "ms", "us", "ns") if duration_s >= float(_SECONDS[unit])), "s")
    return f"{_show(duration_s / _SECONDS[unit])}{unit}"


def format_rate(rate: Rate) -> str:
    return _show(rate.value) + ("Gb/s" if rate.unit == "gbps" else "/s")


def _text(value: object) -> str:
    # NFKC turns no-break spaces and the micro sign, which come with pasted text, into their plain forms.
    return " ".join(unicodedata.normalize("NFKC", str(value)).split())


def _split(value: object, wanted: str, whole: object = None) -> tuple[Fraction, str]:
    text, shown = _text(value), value if whole is None else whole
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
        return Fraction(int(text, 16)), ""
    if re.match(r"-[0-9.]", text):
        raise RdmalabError(f"{_quote(shown)} is negative: write {wanted}")
    if re.match(r"[0-9.]+[,' ][0-9]", text):
        raise RdmalabError(
            f"{_quote(shown)} is ambiguous: write one number, with a point for decimals and nothing "
            "between thousands"
        )
    match = _AMOUNT.fullmatch(text) if len(text) <= _LONGEST_AMOUNT else None
    if not match:
        raise _not(shown, wanted)
    if re.match(r"0[0-9_]", match[1]):
        raise RdmalabError(f"{_quote(shown)} could be octal or decimal: write it without the leading zero")
    return Fraction(match[1].replace("_", "")), match[2]


def _whole(number: Fraction, value: object, wanted: str) -> int:
    if number.denominator != 1:
        raise _not(value, wanted)
    return int(number)


def _plain(number: Fraction) -> float:
    return int(number) if number.denominator == 1 else float(number)


def _show(number: float | Fraction) -> str:
    return f"{float(number):.12g}"


def _quote(value: object) -> str:
    return repr(str(value)[:_LONGEST_AMOUNT])


def _not(value: object, wanted: str) -> RdmalabError:
    return RdmalabError(f"{_quote(value)} is not {wanted}")
