"""Gathers what is wrong with a benchmark, so that one run shows all of it."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Iterable, Iterator

from ..errors import RdmalabError
from ..text import listed

MOST_SHOWN = 30


class AlreadyReportedError(RdmalabError):
    """Gives up on a value whose faulty part has been noted."""


class Problems:
    def __init__(self) -> None:
        # Dicts keep order and drop repeats: every sweep point meets the same faults.
        self._errors: dict[str, None] = {}
        self._warnings: dict[str, None] = {}
        self.count = 0  # Repeats included, so a caller can tell whether its own step failed.

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self._warnings)

    def error(self, place: str, message: str) -> None:
        self._errors[f"{place}: {message}"] = None
        self.count += 1

    def warn(self, place: str, message: str) -> None:
        self._warnings[f"{place}: {message}"] = None

    @contextlib.contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note an RdmalabError from the block under `place`, and go on after the block."""
        try:
            yield
        except AlreadyReportedError:
            self.count += 1
        except RdmalabError as error:
            self.error(place, str(error))

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Let the block note all its errors, then give up on the enclosing value if there were any."""
        before = self.count
        yield
        if self.count > before:
            raise AlreadyReportedError

    def raise_errors(self) -> None:
        errors = list(self._errors)
        if len(errors) == 1:
            raise RdmalabError(errors[0])
        if errors:
            lines = [f"The benchmark has {len(errors)} problems:", *errors[:MOST_SHOWN]]
            if len(errors) > MOST_SHOWN:
                lines.append(f"and {len(errors) - MOST_SHOWN} more")
            raise RdmalabError("\n  ".join(lines))


def suggest(word: str, choices: Iterable[str], plural: str) -> str:
    """Return the nearest spelling as a question or, when none is near, the choices."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1)
    if nearest:
        return f"did you mean '{by_lower_case[nearest[0]]}'?"
    if not by_lower_case:
        return f"there are no {plural}"
    return f"the {plural} are {listed(list(by_lower_case.values()), most=16)}"
