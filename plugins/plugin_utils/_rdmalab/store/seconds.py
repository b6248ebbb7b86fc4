"""The seconds of a running trial, as a follower sends them in pieces and as the journal keeps them.

A piece holds columns. Each says where in its flow's series it belongs, so one that comes twice does no harm.
"""

from __future__ import annotations

import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..errors import RdmalabError
from ..model.measurement import FlowCount, Measurement, OpCount
from ..model.plan import Credits
from ..model.series import OPS, SIZES, Series, added
from .spill import GrowingSeries, Spill

_HEADER_WORDS = 4


class Column(NamedTuple):
    """Some seconds of one flow, as one worker counted them."""

    worker: int
    flow: int
    first: int
    seconds: Series


def pack(columns: Iterable[Column]) -> bytes:
    """Little-endian 64-bit words under zlib: for each column its worker, flow, first, length, ops and bytes."""
    words = array("Q")
    for worker, flow, first, seconds in columns:
        words.extend((worker, flow, first, len(seconds)))
        words += seconds.ops
        words += seconds.sizes
    return zlib.compress(words.tobytes(), 1)


class JoinedSeconds:
    """All that one follower has sent of one trial."""

    def __init__(self, spill: Spill | None = None) -> None:
        # By worker and flow.
        self._series: dict[tuple[int, int], GrowingSeries] = defaultdict(lambda: GrowingSeries(spill))

    def add(self, piece: bytes) -> None:
        try:
            words = array("Q", zlib.decompress(piece))
            at = 0
            while at < len(words):
                worker, flow, first, length = words[at : at + _HEADER_WORDS]
                at += _HEADER_WORDS + 2 * length
                series = self._series[worker, flow]
                known = len(series) - first
                if known < 0 or at > len(words):
                    raise ValueError(f"some of flow {flow} are missing")
                series.extend(words[at - 2 * length + known : at - length], words[at - length + known : at])
        except (zlib.error, ValueError) as error:
            raise RdmalabError(f"its seconds cannot be read: {error}") from None

    def measurement(self, final: Measurement | None, credits: Credits) -> Measurement:
        """`final` with these seconds in it. Without one, these seconds are all that is known."""
        by_flow = dict(self._by_flow(credits))
        if final is None:
            return Measurement(tuple(_so_far(*item) for item in by_flow.items()), complete=False)
        flows = (
            count if count.seconds else replace(count, seconds=by_flow.get(count.flow, ()))
            for count in final.flows
        )
        return replace(final, flows=tuple(flows))

    def _by_flow(self, credits: Credits) -> Iterator[tuple[int, Series]]:
        by_flow = defaultdict(list)
        for (_, flow), growing in self._series.items():
            by_flow[flow].append(growing.series())
        totals = {
            flow: Series(added(same, OPS), added(same, SIZES)) if same[1:] else same[0]
            for flow, same in by_flow.items()
        }
        for credited in credits:
            if (counted := totals.pop(credited[0][0], None)) is not None:
                multiples = {
                    blocks: Series(counted.ops, (size * blocks for size in counted.sizes))
                    for blocks in {blocks for _, blocks in credited}
                }
                yield from ((flow, multiples[blocks]) for flow, blocks in credited)
        yield from totals.items()


def _so_far(flow: int, seconds: Series) -> FlowCount:
    return FlowCount(flow, len(seconds), (OpCount(0, sum(seconds.ops), sum(seconds.sizes)),), seconds=seconds)
