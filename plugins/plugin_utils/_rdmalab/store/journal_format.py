"""The lines of a journal, and how they are stored.

Each line is a JSON object whose one key names the kind of line. The first line also gives the format's number.
Stored journals must open in every later release, so a change to what is stored raises FORMAT and adds a migration
to old_journals.py.
"""

from __future__ import annotations

import base64
import json
import time
from dataclasses import dataclass, field
from typing import Any, Optional, Union

from .. import codec
from ..benchmark.scan_modes import ScanMode
from ..errors import RdmalabError
from ..model.fleet import Host
from ..model.measurement import Measurement
from ..model.plan import Credits, Decision, Plan, Trial
from ..model.record import Failure, Phase, Run
from ..model.sightings import Sightings
from .old_journals import Migration

JOURNAL = "journal.jsonl"
FORMAT = 4


@dataclass(frozen=True)
class Absent:
    failure: Failure


@dataclass(frozen=True)
class ScanModes:
    """What each `mode: auto` came to. It follows the hosts, before any trial."""

    modes: dict[int, ScanMode]  # By the experiment's index.


@dataclass(frozen=True)
class ExperimentBegan:
    index: int
    decisions: tuple[Decision, ...] = ()


@dataclass(frozen=True)
class TrialBegan:
    """Written again for each attempt."""

    id: int  # Rises in the order in which the trials were asked for.
    experiment: Optional[int]  # None: a preflight probe.
    trial: Trial
    plan: Optional[Plan]
    credits: Credits = ()


@dataclass(frozen=True)
class Planned:
    """The plan of a trial that its members planned, and that so began without one."""

    id: int
    plan: Plan


@dataclass(frozen=True)
class PhaseBegan:
    id: int
    phase: Phase
    started_at: Optional[float] = None


@dataclass(frozen=True)
class SecondsReported:
    id: int
    host: str
    packed: str  # A piece of store/seconds.py, in base64.

    @classmethod
    def of(cls, trial_id: int, host: str, piece: bytes) -> SecondsReported:
        return cls(trial_id, host, base64.b64encode(piece).decode())


@dataclass(frozen=True)
class Sighted:
    id: int
    host: str
    sightings: Sightings


@dataclass(frozen=True)
class Measured:
    """A follower's final measurement. It leaves out its seconds if they were reported on the way."""

    id: int
    host: str
    measurement: Measurement


@dataclass(frozen=True)
class TrialEnded:
    id: int
    failure: Optional[Failure]
    started_at: Optional[float]
    start_spread_s: Optional[float]


@dataclass(frozen=True)
class ExperimentEnded:
    index: int
    failure: Optional[Failure] = None


@dataclass(frozen=True)
class RunEnded:
    failure: Optional[Failure] = None
    ended_at: Optional[float] = field(default_factory=time.time)


# A Run comes first. A Host is a follower's description of itself.
JournalLine = Union[
    Run, Host, Absent, ScanModes, ExperimentBegan, TrialBegan, Planned, PhaseBegan, SecondsReported,
    Measured, Sighted, TrialEnded, ExperimentEnded, RunEnded,
]  # fmt: skip

# The stored name of each kind of line. These stay as they are when a class is renamed.
LINE_TYPES: dict[str, type[Any]] = {
    "Run": Run,
    "Host": Host,
    "Absent": Absent,
    "ScanModes": ScanModes,
    "ExperimentBegan": ExperimentBegan,
    "TrialBegan": TrialBegan,
    "Planned": Planned,
    "PhaseBegan": PhaseBegan,
    "Seconds": SecondsReported,
    "Sighted": Sighted,
    "Measured": Measured,
    "TrialEnded": TrialEnded,
    "ExperimentEnded": ExperimentEnded,
    "RunEnded": RunEnded,
}
_LINE_NAMES = {kind: name for name, kind in LINE_TYPES.items()}


def encode(line: JournalLine) -> bytes:
    header = {"format": FORMAT} if isinstance(line, Run) else {}
    return codec.dumps({**header, _LINE_NAMES[type(line)]: line}) + b"\n"


def encode_around(kind: type[JournalLine], key: str, value_json: bytes, **others: object) -> bytes:
    """A line whose large field is JSON already, such as a follower's, which would cost the leader much to redo."""
    # Of two equal keys JSON takes the later, so nothing in a follower's text can speak for another host or trial.
    parts = _LINE_NAMES[kind].encode(), key.encode(), value_json.replace(b"\n", b" "), codec.dumps(others)[1:]
    return b'{"%b":{"%b":%b,%b}\n' % parts


class Decoder:
    """Reads one journal's lines in order, and brings those of an older format up to date."""

    def __init__(self) -> None:
        self._migration: Migration | None = None

    def decode(self, text: bytes, place: str) -> list[JournalLine]:
        try:
            stored = json.loads(text)
            if self._migration is None:
                number = stored.pop("format", 1)  # The first format did not give its number.
                if number not in range(1, FORMAT + 1):
                    raise _LaterFormatError(number)
                self._migration = Migration(number)
            ((name, plain),) = stored.items()
            return [
                codec.from_plain(LINE_TYPES[kind], line) for kind, line in self._migration.lines(name, plain)
            ]
        except _LaterFormatError as later:
            raise RdmalabError(
                f"{place}: the journal has format {later}, and this version reads formats up to "
                f"{FORMAT}. Use the version of rdmalab.bench that wrote it."
            ) from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, RdmalabError) as error:
            raise RdmalabError(f"{place} is damaged: {error}") from None


class _LaterFormatError(Exception):
    pass
