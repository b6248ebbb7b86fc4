"""One line of the benchmark's table."""

import math
import operator
import statistics
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    """The target bounds the median of each round's ratio or difference, or with no peer our own median."""

    name: str
    unit: str
    ours: Callable[[], float]
    peer: Callable[[], float] | None = None
    at_least: float = -math.inf
    at_most: float = math.inf
    difference: bool = False
    never_below: float = -math.inf  # These two hold for each one of our readings.
    never_above: float = math.inf
    limit: Callable[[], float] | None = None  # A bare loop. It adds a line, with `of_limit` as its target.
    of_limit: float = -math.inf

    def row(self, rounds):
        # In turn, so that a slow spell of the machine falls on all of them.
        turns = (self.peer, self.ours, self.limit)
        peers, ours, limits = zip(*([turn() if turn else None for turn in turns] for _ in range(rounds)))
        lines = [self._line(ours, peers)]
        if self.limit:
            beside = Measure("The same, against a bare loop", self.unit, self.ours, self.limit, self.of_limit)
            lines.append(beside._line(ours, limits))
        return "\n".join(lines)

    def _line(self, ours, peers):
        results, unit = ours, self.unit
        if self.peer and self.difference:
            results, unit = map(operator.sub, ours, peers), f"{self.unit} more"
        elif self.peer:
            results, unit = map(operator.truediv, ours, peers), "times"
        result = statistics.median(results)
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
        return f"| {' | '.join(cells)} | {('yes' if met else '**no**') if target else ''} |"

    def _spread(self, values):
        return f"{statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g}) {self.unit}"
