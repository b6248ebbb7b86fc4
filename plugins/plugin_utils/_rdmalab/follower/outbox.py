"""Sightings on their way to the leader. Each batch has a number, so that one which is sent twice counts once."""

from __future__ import annotations

import threading

from .. import codec
from ..model.sightings import Sightings
from ..wire import control_pb2 as pb


class Outbox:
    """Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fresh: list[Sightings] = []
        self._unsent: list[pb.SightingsBatch] = []
        self._number = 0

    def add(self, sightings: Sightings) -> None:
        with self._lock:
            self._fresh.append(sightings)

    def unsent(self) -> list[pb.SightingsBatch]:
        with self._lock:
            if self._fresh:
                self._number += 1
                text = codec.dumps(Sightings.joined(self._fresh))
                self._unsent.append(pb.SightingsBatch(number=self._number, sightings=text))
                self._fresh = []
            return list(self._unsent)

    def mark_sent(self, number: int) -> None:
        with self._lock:
            self._unsent = [batch for batch in self._unsent if batch.number > number]
