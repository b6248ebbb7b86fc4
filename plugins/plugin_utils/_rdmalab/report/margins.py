"""What the reports show of the links' own signals."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from ..fabric.signals.margins import describe_margin
from ..model.cables import CableEnd
from ..model.link_limits import Margin
from ..model.results import Results
from ..text import counted
from .prometheus import Exposition, Metric

_MOST_ROWS = 20


class MarginRow(NamedTuple):
    end: CableEnd
    far: CableEnd | None
    margin: Margin

    @property
    def words(self) -> str:
        return f"It {describe_margin(self.margin)}."


def thinnest_margins(results: Results) -> list[MarginRow]:
    rows = (
        MarginRow(end, next((far for far in cable.ends if far is not end), None), end.margin)
        for cable in results.cables
        for end in cable.ends
        if end.margin
    )
    return heapq.nlargest(_MOST_ROWS, rows, key=lambda row: row.margin.rank)


def link_criteria(results: Results) -> Iterator[str]:
    criteria = results.criteria
    if criteria and (limits := criteria.link_limits) and _count_read(results):
        yield (
            f"No link that was read has a bit error rate over {limits.raw_ber:g} before FEC or "
            f"{limits.effective_ber:g} after it, or a symbol error rate over {limits.symbol_ber:g}."
        )
    if criteria and criteria.provable_ber:
        yield f"The run was long enough to prove a rate under {criteria.provable_ber:.1e} where no error was counted."


def link_coverage(results: Results) -> Iterator[str]:
    coverage = results.coverage
    if not (coverage and coverage.cables_known):
        return
    cables = counted(coverage.cables_known, "cable")
    if results.is_inspection:
        yield f"Error counters were saved for {_count_read(results):,} of {cables}, at one end or both."
        return
    if coverage.switch_links_counted:
        yield f"The switches' counters showed the load on {counted(coverage.switch_links_counted, 'link')}."
    yield f"{coverage.cables_watched:,} of {cables} had their errors counted at both ends, before and after the load."


def _count_read(results: Results) -> int:
    return sum(any(end.state in ("watched", "totals") for end in cable.ends) for cable in results.cables)


def add_link_metrics(page: Exposition, results: Results) -> None:
    for end in (end for cable in results.cables for end in cable.ends if end.state != "unread"):
        values = {
            Metric.LINK_WATCHED: end.state == "watched",
            Metric.LINK_RAW_BIT_ERROR_RATIO: end.raw_ber,
            Metric.LINK_EFFECTIVE_BIT_ERROR_RATIO: end.effective_ber,
            Metric.LINK_RECEIVED_LIGHT_DBM: end.light_dbm,
            Metric.LINK_LIMIT_USED_RATIO: end.margin.used if end.margin else None,
        }
        for metric, value in values.items():
            if value is not None:
                page.add(metric, value, None, machine=end.switch or end.host or "", machine_port=end.port)
