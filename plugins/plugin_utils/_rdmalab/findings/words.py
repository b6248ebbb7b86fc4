"""The words for one fault. Each type of evidence registers a function with `words`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ..blame.shortfalls import Replay
from ..fabric.locator import Locator
from ..model.faults import Fault, Figure, Figures
from ..model.findings import FindingKind, Symptom
from ..text import number
from .places import place_name

# To follow the name of a place.
SYMPTOM_PHRASES: dict[Symptom, str] = {
    "slow": "is slow",
    "lossy": "loses packets",
    "damaged": "damages bits",
    "flapping": "went down and up",
    "stalling": "stalls for part of the time",
    "down": "carries no traffic",
    "trained_low": "trained at a low rate",
    "late": "has a high latency",
    "dim": "receives too little light",
    "miscabled": "is plugged in wrongly",
    "missing": "is missing",
    "misconfigured": "has a wrong setting",
    "congested": "is congested",
}


@dataclass(frozen=True)
class Words:
    what: str  # What is wrong and where, in whole sentences.
    lines: Sequence[str] = ()  # The evidence.
    kind: FindingKind | None = None  # None: that of its place.
    action: str | None = None  # None: the one for its place and symptom in actions.py.
    replays: Sequence[Replay] = ()  # Flows that show it, for the commands.
    gbps: tuple[float, float] | None = None  # What was measured, and what was expected.


@functools.singledispatch
def words(evidence: object, fault: Fault, locator: Locator) -> Words:
    raise TypeError(f"findings/ has no words for {type(evidence).__name__}")


@words.register
def _figures(evidence: Figures, fault: Fault, locator: Locator) -> Words:
    first, *others = map(_figure, evidence.figures)
    symptom = SYMPTOM_PHRASES.get(fault.symptom, "has a fault")
    return Words(f"{place_name(fault.place)} {symptom}: {first}.", [capitalised(line) for line in others])


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _figure(figure: Figure) -> str:
    def amount(value: float) -> str:
        digits = (
            f"{value:,}"
            if isinstance(value, int)
            else f"{value:.1e}"
            if 0 < abs(value) < 1e-4
            else number(value)
        )
        return f"{digits} {figure.unit}".rstrip()

    limit = "" if figure.limit is None else f", where the limit is {amount(figure.limit)}"
    return f"{figure.name} is {amount(figure.value)}{limit}"
