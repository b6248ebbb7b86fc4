"""A program's arguments, read by the rules of getopt_long, which both tools use.

Python's getopt stops at the first fault, takes no two spellings for one flag, and forgets how a flag was typed.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ...benchmark.problems import suggest
from ...errors import RdmalabError
from ...text import listed
from .words import LONG_DASH, blanks_in

T = TypeVar("T")


@dataclass(frozen=True)
class Flag:
    names: tuple[str, ...]  # Its long spellings. The code knows it by the first.
    letter: str
    takes_value: bool
    refusal: str  # Why it cannot be honoured. Empty if it can.
    needs_value: bool = True  # False if its value is a number that may be left out.


def flags(spellings: str, refusal: str = "") -> list[Flag]:
    """`s|size= all` is a flag -s or --size that takes a value, and a flag --all that takes none.

    The value of `use_rocm=?` may be left out.
    """
    found = []
    for spelling in spellings.split():
        names = spelling.rstrip("=?").split("|")
        letter = names.pop(0) if len(names[0]) == 1 else ""
        found.append(Flag(tuple(names), letter, "=" in spelling, refusal, not spelling.endswith("?")))
    return found


@dataclass(frozen=True)
class Option:
    """A flag as it was given."""

    flag: Flag
    value: str
    typed: str  # With its value, for messages.

    def error(self, message: str) -> RdmalabError:
        return RdmalabError(f"{self.typed}: {message}")

    def integer(self, least: int = 0, text: str | None = None) -> int:
        """As C's strtol reads it: 0x10 is 16, and 010 is 8."""
        text = self.value if text is None else text
        match = re.fullmatch(r"[-+]?(?:(0[xX][0-9a-fA-F]{1,16})|(0[0-7]{0,20})|[1-9][0-9]{0,19})", text)
        if not match:
            raise self.error("needs a whole number")
        number = int(text, 16 if match[1] else 8 if match[2] else 10)
        if number < least:
            raise self.error(f"must be at least {least}")
        return number

    def amount(self) -> float:
        if not re.fullmatch(r"(?:[0-9]{1,20}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?", self.value):
            raise self.error("needs a number, with no unit")
        return float(self.value)

    def choice(self, meanings: Mapping[str, T]) -> T:
        for word, meaning in meanings.items():
            if word.lower() == self.value.lower():
                return meaning
        raise self.error(f"is not supported. The choices here are {listed(meanings, most=16)}")


def read_options(arguments: Sequence[str], known: Sequence[Flag]) -> tuple[list[Option], list[str]]:
    """Return the options, and the arguments that are not options."""
    by_name = {name: flag for flag in known for name in flag.names}
    by_letter = {flag.letter: flag for flag in known if flag.letter}
    options: list[Option] = []
    others: list[str] = []
    words = deque(_with_hyphens(word, by_name) for word in arguments)
    while words:
        word = words.popleft()
        if word == "--":
            return options, [*others, *words]
        if word.startswith("--"):
            options.append(_long_option(word, words, by_name))
        elif word.startswith("-") and word != "-":
            name = word[1:].partition("=")[0]
            if len(name) > 2 and name in by_name:
                raise RdmalabError(f"{word}: a long flag needs two hyphens: write -{word}")
            options += _short_options(word, words, by_letter)
        else:
            others.append(word)
    return options, others


def _with_hyphens(word: str, by_name: Mapping[str, Flag]) -> str:
    rest = word.lstrip(f"-{LONG_DASH}")
    dashes = word[: len(word) - len(rest)]
    if dashes == LONG_DASH and rest.partition("=")[0] in by_name:
        return f"--{rest}"
    return word.replace(LONG_DASH, "-")


def _long_option(word: str, words: deque[str], by_name: Mapping[str, Flag]) -> Option:
    name, equals, value = word[2:].partition("=")
    fitting = [name] if name in by_name else [full for full in by_name if name and full.startswith(name)]
    if not fitting:
        hint = suggest(f"--{name}", [f"--{full}" for full in by_name], "flags")
        raise RdmalabError(f"--{name}: there is no such flag: {hint}")
    if len({by_name[full] for full in fitting}) > 1:
        raise RdmalabError(
            f"--{name}: is the start of {listed(f'--{full}' for full in fitting)}: write it in full"
        )
    flag = by_name[fitting[0]]
    if equals and not flag.takes_value:
        raise RdmalabError(f"{word}: takes no value")
    return (
        _with_next_word(flag, word, words) if flag.takes_value and not equals else Option(flag, value, word)
    )


def _short_options(word: str, words: deque[str], by_letter: Mapping[str, Flag]) -> Iterator[Option]:
    for end, letter in enumerate(word[1:], start=2):
        if letter not in by_letter:
            raise RdmalabError(
                f"-{letter}: there is no such flag" + (f", in {word}" if len(word) > 2 else "")
            )
        flag, rest = by_letter[letter], word[end:]
        if flag.takes_value:
            yield (
                Option(flag, rest, f"-{letter}{rest}") if rest else _with_next_word(flag, f"-{letter}", words)
            )
            return
        yield Option(flag, "", f"-{letter}")


def _with_next_word(flag: Flag, typed: str, words: deque[str]) -> Option:
    if not flag.needs_value and not (words and (words[0].isdecimal() or blanks_in(words[0]))):
        return Option(flag, "", typed)
    value = words.popleft() if words else None
    # getopt_long would take the next flag for the value, and the tool would then fail on that value.
    if value is None or re.match(r"-[^0-9]", value):
        raise RdmalabError(f"{typed}: needs a value")
    return Option(flag, value, f"{typed} {value}")
