"""One line of the benchmark's table."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    """The target bounds the ratio of the medians, their difference, or with no peer our own median."""

    name: str
    unit: str
    ours: Callable[[], float]
    peer: Callable[[], float] | None = None
    at_least: float = -math.inf
    at_most: float = math.inf
    difference: bool = False
    never_below: float = -math.inf  # These two hold for each one of our readings.
    never_above: float = math.inf

    def row(self, rounds):
        # In turn, so that a slow spell of the machine falls on both.
        ours, peers = zip(*((self.ours(), self.peer() if self.peer else None) for _ in range(rounds)))
        result, unit = statistics.median(ours), self.unit
        if self.peer and self.difference:
            result -= statistics.median(peers)
            unit = f"{self.unit} more"
        elif self.peer:
            result, unit = result / statistics.median(peers), "times"
        met = (
            self.at_least <= result <= self.at_most
            and self.never_below <= min(ours) <= max(ours) <= self.never_above
        )
        bounds = {
            "at least": self.at_least,
            "at most": self.at_most,
            "never under": self.never_below,
            "never over": self.never_above,
        }
        target = ", ".join(f"{words} {bound:g}" for words, bound in bounds.items() if math.isfinite(bound))
        cells = [
            self.name,
            self._spread(ours),
            self._spread(peers) if self.peer else "",
            f"{result:.4g} {unit}",
            target,
        ]
        return f"| {' | '.join(cells)} | {'yes' if met else '**no**'} |"

    def _spread(self, values):
        return f"{statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g}) {self.unit}"
