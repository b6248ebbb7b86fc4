"""Judges each port's counters by what they have risen since an earlier check.

That check's reading is kept until a fault has been reported or an hour has passed. Otherwise frequent checks would
each see too few errors to prove anything. A reading is replaced by a rename, so copies that run at once need no
lock, and none can hold up another.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from .. import codec
from ..errors import RdmalabError
from ..fabric.signals.margins import judge_rises, judge_totals
from ..model.fleet import Host, Port
from ..model.link_limits import LinkLimits, Margin
from ..model.link_signals import LinkTally, signals_of

_LONGEST_WATCH_S = 3600
# A link makes other errors while it trains, and those would drain a node that has just booted.
_SINCE_BOOT = ("flaps", "raw_ber")


@dataclass(frozen=True)
class _Reading:
    boot: str
    uptime_s: float
    counters: dict[str, int]


class LastCheck:
    def __init__(self, folder: Path, host: str) -> None:
        """Reads at once, and so before the counters: a copy that overlaps this one then hides nothing from it."""
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.geteuid():
            raise RdmalabError(f"{folder} belongs to another user. Name a folder of your own with --state.")
        self._folder = folder / quote(host, safe="")
        self._folder.mkdir(exist_ok=True)
        self._readings = {}
        for file in self._folder.glob("*.json"):
            with contextlib.suppress(RdmalabError):  # A crash of the host may have left it empty.
                self._readings[file] = codec.loads(_Reading, file.read_bytes())

    def margins(self, name: str, port: Port, host: Host, limits: LinkLimits) -> list[Margin]:
        file = self._folder / f"{quote(name, safe='')}.json"
        now, last = _Reading(host.machine, host.uptime_s or 0, dict(port.counted)), self._readings.get(file)
        if last is None or last.boot != now.boot:
            total = LinkTally(signals_of(now.counters), now.uptime_s, port.link_gbps)
            margins = [
                each for each in judge_totals({name: total}, limits)[name] if each.measure in _SINCE_BOOT
            ]
        else:
            watched_s = now.uptime_s - last.uptime_s
            rise = LinkTally(signals_of(_rises(last.counters, now.counters)), watched_s, port.link_gbps)
            margins = judge_rises({name: rise}, limits)[name]
            cleared = any(now.counters.get(counter, 0) < value for counter, value in last.counters.items())
            if watched_s < _LONGEST_WATCH_S and not cleared and all(each.state != "past" for each in margins):
                return margins
        replace_file(file, codec.dumps(now))
        return margins


def replace_file(file: Path, content: bytes) -> None:
    descriptor, partial = tempfile.mkstemp(prefix=f".{file.name}.", suffix=".partial", dir=file.parent)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            os.fchmod(descriptor, 0o644)
            stream.write(content)
        Path(partial).replace(file)
    finally:
        Path(partial).unlink(missing_ok=True)


def _rises(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    """A counter that fell was cleared, and has counted its whole value since."""
    return {
        name: value - before.get(name, 0) if value >= before.get(name, 0) else value
        for name, value in after.items()
    }
