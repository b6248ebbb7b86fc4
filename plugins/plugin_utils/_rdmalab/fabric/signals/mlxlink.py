"""The output of `mlxlink -m -c`, or of `mstlink`, with or without `--json` and `--rx_fec_histogram`.

Every value is text. Any field may be `N/A` or absent, and a port that is down has little else.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...errors import RdmalabError
from ...model.link_readings import EndReading
from ..ibnetdiscover import LANE_GBPS
from ..names import printable

_COUNTS = {
    "Raw Physical Errors Per Lane": "raw_errors",
    "Effective Physical Errors": "effective_errors",
    "Symbol Errors": "symbol_errors",
    "Link Down Counter": "flaps",
    "Link Error Recovery Counter": "retrains",
}
_RATES = {
    "Raw Physical BER": "raw_errors",
    "Effective Physical BER": "effective_errors",
    "Symbol BER": "symbol_errors",
}
_SECTIONS = ("Operational Info", "Module Info", "Physical Counters and BER Info")
_ABSENT = ("", "N/A")
_NO_ERRORS = 1e-40  # The firmware writes none as 15E-255.
_NO_LIGHT_DBM = -40
_NEAR_MISS_BIN = 7
_NUMBER = r"-?[0-9]{1,24}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?"
_WHOLE_NUMBERS = r"[0-9]{1,20}(?: ?, ?[0-9]{1,20})*"
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class MlxlinkFailedError(RdmalabError):
    """The output is well formed, and says that the tool could not read the port."""


def read_mlxlink(text: str, file: str, blank: EndReading) -> EndReading:
    """`blank` says which end this is."""
    text = _COLOURS.sub("", text)
    fields = _Fields(text, file, dict(_json_fields(text, file) if "{" in text else _text_fields(text, file)))
    counters = {
        name: sum(map(int, found[0].split(",")))
        for key, name in _COUNTS.items()
        if (found := fields.match(key, _WHOLE_NUMBERS, "a count"))
    }
    if bins := list(_histogram(fields)):
        counters["near_misses"] = sum(count for least, count in bins if least >= _NEAR_MISS_BIN)
    stated = {
        name: rate
        for key, name in _RATES.items()
        if (found := fields.match(key, _NUMBER, "a bit error rate"))
        and (rate := float(found[0])) > _NO_ERRORS
    }
    minutes = fields.match("Time Since Last Clear [Min]", _NUMBER, "a number of minutes")
    width = re.match(r"[0-9]{1,2}", fields.get("Width"))
    lanes = int(width[0]) if width else 0
    offers = [
        max((_gbps(speed, lanes) or 0 for speed in re.split(r"[(), ]+", fields.get(key))), default=0)
        for key in ("Enabled Link Speed", "Supported Cable Speed")
    ]
    light_dbm, low_alarm_dbm = _light(fields)
    return replace(
        blank,
        counters=counters,
        stated_ber=stated,
        age_s=(60 * float(minutes[0]) or None) if minutes else None,
        is_up=fields.get("State").lower() in ("active", "physical linkup") if fields.get("State") else None,
        gbps=_gbps(fields.get("Speed"), lanes),
        supported_gbps=min(offers) or None,
        light_dbm=light_dbm,
        low_alarm_dbm=low_alarm_dbm,
        serial=fields.get("Vendor Serial Number") or None,
    )


class _Fields:
    def __init__(self, text: str, file: str, values: Mapping[str, str]) -> None:
        self._text, self._file = text, file
        self.values = {key.removesuffix(" (Ext.)"): printable(value) for key, value in values.items()}

    def get(self, key: str) -> str:
        value = self.values.get(key, "")
        return "" if set(value.split(",")) <= set(_ABSENT) else value

    def match(self, key: str, pattern: str, meaning: str) -> re.Match[str] | None:
        """None if the field has no value. One that cannot be read must not pass for a healthy link."""
        value = self.get(key).replace(",N/A", "")
        found = re.fullmatch(pattern, value)
        if value and not found:
            place = re.search(re.escape(key) + r'"?\s*:', self._text)
            line = self._text.count("\n", 0, place.start() if place else 0) + 1
            raise RdmalabError(f"{self._file}:{line}: {key} should be {meaning}, and is '{value[:60]}'")
        return found if value else None


def _json_fields(text: str, file: str) -> Iterator[tuple[str, str]]:
    try:
        # Warnings may come before it, and the shell's prompt after it.
        document, _ = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
        status, sections = document.get("status") or {}, (document.get("result") or {}).get("output") or {}
        # One part may fail, as when a card has no histogram, while the others are whole.
        if status.get("code") and not any(title in sections for title in _SECTIONS):
            raise MlxlinkFailedError(
                f"mlxlink failed: {printable(str(status.get('message')))[:200].rstrip('.')}"
            )
        if not any(title in sections for title in _SECTIONS):
            raise _not_mlxlink(file)
        for section in sections.values():
            for key, value in section.items():
                parts = value.get("values", ()) if isinstance(value, dict) else value
                joined = ",".join(map(str, parts)) if isinstance(parts, (list, tuple)) else parts
                yield key, "" if joined is None else str(joined)
    except json.JSONDecodeError as error:
        raise RdmalabError(f"{file}:{error.lineno}: this is not JSON: {error.msg.lower()}") from None
    except (AttributeError, TypeError, RecursionError):
        raise _not_mlxlink(file) from None


def _text_fields(text: str, file: str) -> Iterator[tuple[str, str]]:
    if not any(title in text for title in _SECTIONS):
        if failure := re.search(r"-E- (.*)", text):
            raise MlxlinkFailedError(f"mlxlink failed: {printable(failure[1])[:200].rstrip('.')}")
        raise _not_mlxlink(file)
    halves = (line.partition(":") for line in text.split("\n"))
    return ((key.strip(), value) for key, _, value in halves)


def _not_mlxlink(file: str) -> RdmalabError:
    return RdmalabError(f"{file}:1: this is not the output of `mlxlink -d DEVICE -m -c --json`")


def _histogram(fields: _Fields) -> Iterator[tuple[int, int]]:
    """The fewest corrected symbols that each bin stands for, and its count of codewords."""
    for key in fields.values:
        pattern = r"\[([0-9]{1,3})(?::[0-9]+)?\][ ,]*([0-9]{1,20})"
        if key.startswith("Bin ") and (found := fields.match(key, pattern, "a range and a count")):
            yield int(found[1]), int(found[2])


def _gbps(speed: str, lanes: int) -> float | None:
    """From `IB-NDR` or `NDR`, which is a lane's speed, or from `400G`, `100GbE` or `400G_4X`."""
    if ethernet := re.match(r"([0-9]{1,4}(?:\.5)?)G", speed):
        return float(ethernet[1])
    return float(LANE_GBPS.get(speed.removeprefix("IB-"), 0) * lanes) or None


def _light(fields: _Fields) -> tuple[float | None, float | None]:
    def lanes(key: str) -> tuple[list[float], float | None]:
        pattern = rf"({_NUMBER}(?: ?, ?{_NUMBER})*)(?: ?\[({_NUMBER})\.\.{_NUMBER}\])?"
        found = fields.match(key, pattern, "powers such as -1.2,0.3 [-9.9..7.0]")
        if found is None:
            return [], None
        return [float(one) for one in found[1].split(",")], float(found[2]) if found[2] else None

    (received, low_alarm), (sent, _) = lanes("Rx Power Current [dBm]"), lanes("Tx Power Current [dBm]")
    # A lane that neither sends nor receives is not in use. Copper has the fields too, with nothing in them.
    used = [
        power
        for lane, power in enumerate(received)
        if power > _NO_LIGHT_DBM or (sent[lane:] and sent[lane] > _NO_LIGHT_DBM)
    ]
    if not used or (not any(used) and not low_alarm):
        return None, None
    return min(used), low_alarm if low_alarm and low_alarm > _NO_LIGHT_DBM else None
