"""Each cable across a series of runs, with the worst trend first.

Runs differ in their workloads, so a cable's rate is taken as a percentage: a host's cable of the median port of the
same scan and board, and a cable between switches of a healthy link. Only scans give rates.
"""

from __future__ import annotations

import math
import statistics
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..text import natural_order
from .digest import Digest, RunSummary
from .ledger import Episode, Ledger, in_order
from .sight import Exposure, Sight, end_name

_TREND_READINGS = (
    3  # The medians of up to this many readings at each end are compared, so one odd run is no trend.
)


@dataclass
class CableHistory:
    """The arrays have an item for each run, which is NaN where the run says nothing."""

    name: str
    percents: array[float]
    errors: array[float]
    far_end: str | None = None
    gbps: float | None = None  # In the latest scan, for a host's cable.
    episodes: list[Episode] = field(default_factory=list)

    @property
    def readings(self) -> list[float]:
        return [percent for percent in self.percents if not math.isnan(percent)]

    @property
    def trend(self) -> float | None:
        """By how many points its percentage has changed."""
        readings = self.readings
        span = min(_TREND_READINGS, len(readings) // 2)
        return statistics.median(readings[-span:]) - statistics.median(readings[:span]) if span else None

    @property
    def error_counts(self) -> list[float]:
        return [count for count in self.errors if not math.isnan(count)]

    @property
    def errors_rise(self) -> bool:
        counts = self.error_counts
        half = len(counts) // 2
        return bool(half) and sum(counts[-half:]) > 2 * sum(counts[:half])

    @property
    def came_back(self) -> int:
        return max((one.came_back for one in self.episodes), default=0)

    @property
    def is_open(self) -> bool:
        return any(one.cleared_in is None for one in self.episodes)


@dataclass(frozen=True)
class History:
    runs: list[RunSummary]
    cables: list[CableHistory]


def history(runs: Sequence[Digest]) -> History:
    ordered = [run for run in in_order(runs) if not run.summary.is_comparison]
    ledger, cables = Ledger(), _Cables(len(ordered))
    for number, run in enumerate(ordered):
        held = run.held()
        ledger.add(held)
        cables.add(number, held.sight())
    for episode in ledger.episodes:
        where = episode.sighting.standards[0]
        keys = [*where.ports, *(_cable_key(str(link.from_), str(link.to)) for link in where.links)]
        for key in dict.fromkeys(keys) if episode.sighting.part.a and not where.is_path else ():
            if key in cables.by_key:
                cables.by_key[key].episodes.append(episode)
    return History([run.summary for run in ordered], sorted(cables.by_key.values(), key=_worst_first))


def _worst_first(cable: CableHistory) -> tuple[object, ...]:
    """What has failed comes first. Then what is getting worse, by its loss of rate, and then by its errors."""
    return (
        not (cable.is_open and cable.came_back),
        not cable.is_open,
        -cable.came_back,
        min(0, math.trunc((cable.trend or 0) / 2)),  # A change of under two points is noise.
        not cable.errors_rise,
        not cable.episodes,
        -sum(cable.error_counts),
        cable.trend or 0,
        natural_order(cable.name),
    )


def _cable_key(a: str, b: str) -> str:
    return f"{a}\n{b}" if a < b else f"{b}\n{a}"


class _Cables:
    def __init__(self, runs: int) -> None:
        self.by_key: dict[str, CableHistory] = {}
        self._blank = array("f", [math.nan] * runs)

    def add(self, run: int, sight: Sight) -> None:
        table, ends = sight.ports, sight.link_ends
        ports = [
            self._cable(key, f"{host} {name}")
            for key, host, name in zip(table.keys, table.hosts, table.names)
        ]
        links = [self._cable(_cable_key(a, b), a) for a, b in zip(ends[::2], ends[1::2])]
        for cable, far_end in zip(ports, table.switch_ports):
            cable.far_end = far_end or cable.far_end
        for cable, a, b in zip(links, ends[::2], ends[1::2]):
            cable.name, cable.far_end = a, b
        for exposure in sight.exposures:
            for port in exposure.ports:
                ports[port].errors[run] = table.errors[port]
            if exposure.workload.is_scan:
                _add_port_rates(run, exposure, sight, ports)
                percents = exposure.link_percents
                for cable, forwards, backwards in zip(links, percents[::2], percents[1::2]):
                    _lower(cable, run, forwards)
                    _lower(cable, run, backwards)
        if counted := sight.link_errors:
            both_ends = (
                *zip(ports, map(end_name, table.hosts, table.names), table.switch_ports),
                *zip(links, ends[::2], ends[1::2]),
            )
            for cable, near, far in both_ends:
                if near in counted or far in counted:
                    count = counted.get(near, 0) + counted.get(far or "", 0)
                    # A host's own counters may have counted the same errors.
                    cable.errors[run] = cable.errors[run] if cable.errors[run] > count else count

    def _cable(self, key: str, name: str) -> CableHistory:
        cable = self.by_key.get(key)
        if cable is None:
            cable = self.by_key[key] = CableHistory(name, self._blank[:], self._blank[:])
        return cable


def _add_port_rates(run: int, exposure: Exposure, sight: Sight, ports: Sequence[CableHistory]) -> None:
    """A port is compared with those of its board, and not of its link rate, so that one which trains lower falls."""
    by_board = defaultdict(list)
    for port, gbps in zip(exposure.ports, exposure.best_gbps):
        if gbps:
            by_board[sight.ports.boards[port]].append((ports[port], gbps))
    for same in by_board.values():
        usual_gbps = statistics.median(gbps for _, gbps in same)
        for cable, gbps in same:
            cable.gbps = gbps
            _lower(cable, run, 100 * gbps / usual_gbps)


def _lower(cable: CableHistory, run: int, percent: float | None) -> None:
    if percent is not None and not cable.percents[run] <= percent:
        cable.percents[run] = percent
