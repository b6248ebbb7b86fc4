"""A command as people paste it, taken apart into what stands before the program, the program, and its arguments."""

from __future__ import annotations

import itertools
import re
import shlex
from dataclasses import dataclass

from ...errors import RdmalabError
from ...fabric.tool_output import SHELL_PROMPT

MAX_COMMAND_CHARACTERS = 65536
# A web page may have made this of one hyphen or of two, so the reader of options decides which.
LONG_DASH = "\u2013"

_TYPOGRAPHY = str.maketrans(
    {
        **dict.fromkeys("\u2018\u2019\u201a\u2032", "'"),
        **dict.fromkeys("\u201c\u201d\u201e\u2033", '"'),
        **dict.fromkeys("\u2010\u2011\u2212\uff0d", "-"),
        **dict.fromkeys("\u2012\u2014\u2015", LONG_DASH),
        "\u00ad": None,
    }
)
# Wider than what can be translated, so that the tools' other programs are refused by name.
_PROGRAM = r"(?:ib_[a-z]+_(?:bw|lat)|raw_ethernet_\w+|\w+_perf(?:_mpi)?)"
_NAMES_A_PROGRAM = re.compile(rf"(?:^|[\s/'\"`$#]){_PROGRAM}(?:$|[\s'\"`;&|>\\])")
_STARTS_A_DOCUMENT = re.compile(
    rf"\A\s*\{{|^[ -]*(?!{_PROGRAM} +\{{)[\"']?\w+[\"']? *(?::(?:\s|$)|\{{)", re.MULTILINE
)
_FENCE = re.compile(r"^ *```\w* *$", re.MULTILINE)
# `$ib_write_bw` has a prompt, and `$MPI/mpirun` has a variable.
_PROMPT = re.compile(rf"^ *(?!\$[A-Z_{{(]){SHELL_PROMPT} *", re.MULTILINE)
# What stands for a value: `${NAME}` and `$(command)`, or a placeholder such as `<peer>`, `[server ip]` or `{device}`.
_BLANK = re.compile(
    r"\$\{[^{}\n]{1,80}\}|\$\([^()\n]{1,80}\)|<\w[^<>\n;&]{0,40}\w>"
    r"|(?<=[ =])(?:\[[A-Za-z][\w /|-]{0,40}\]|\{\w[\w /-]{0,40}\})"
)
_TOKEN = re.compile(
    r"""(?P<comment>\#.*)
      | (?P<output>(?:\d?>>?|&>>?)(?:&\d|\ *[^\s;&|]+) | \|&?\ *(?:tee|grep|tail|head|less|cat)\b[^\n;&|]*)
      | (?P<end>&&|\|\||[\n;&])
      | (?P<word>(?:[^\s'"\\;&|<>]|\\.|'[^']*'|"[^"]*")+)
      | (?P<other>\S)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class CommandLine:
    prefix: tuple[str, ...]
    program: str  # Without its folder.
    arguments: tuple[str, ...]

    def __str__(self) -> str:
        return shlex.join((*self.prefix, self.program, *self.arguments))


def is_command(text: str) -> bool:
    text = text.translate(_TYPOGRAPHY)
    return bool(not _STARTS_A_DOCUMENT.search(text) and _NAMES_A_PROGRAM.search(text))


def base_name(word: str) -> str:
    return word.rpartition("/")[2]


def read_command_line(text: str) -> CommandLine:
    if len(text) > MAX_COMMAND_CHARACTERS:
        raise RdmalabError(f"a command can have at most {MAX_COMMAND_CHARACTERS:,} characters")
    text = _FENCE.sub("", text.translate(_TYPOGRAPHY)).strip().strip("`")
    # A backslash before a space is a continuation whose line break was lost in pasting.
    text = re.sub(r"\\(?:[ \t]+\n?|\Z)", " ", text.replace("\\\n", ""))
    text = _BLANK.sub(_one_word, _PROMPT.sub("", text)).strip()
    # Where all of it is a comment, the `#` was root's prompt.
    commands = _commands(text) or _commands(text.lstrip("# "))
    if len(commands) != 1:
        raise RdmalabError(
            f"has {len(commands)} commands: give one. Both ends are started for you, so of a server's and a "
            "client's command, the client's is enough"
        )
    (words,) = commands
    if len(words) == 1 and is_command(words[0]) and re.search(r"\s", words[0]) and words[0] != text:
        return read_command_line(words[0])  # It had one pair of quotes too many.
    if base_name(words[0]) == "watch" and re.search(r"\s", words[-1]):
        return read_command_line(f"{shlex.join(words[:-1])} {words[-1]}")  # It gives its argument to a shell.
    prefix = tuple(itertools.takewhile(lambda word: not re.fullmatch(_PROGRAM, base_name(word)), words))
    if len(prefix) == len(words):
        raise RdmalabError(
            f"{words[0]!r} is not a program of perftest or nccl-tests: give the test's own command"
        )
    program, *arguments = words[len(prefix) :]
    for word in arguments:
        if "`" in word:
            raise RdmalabError(f"{word!r} needs a shell, and none is used: write its value")
    return CommandLine(prefix, base_name(program), tuple(arguments))


def blanks_in(word: str) -> list[str]:
    """The variables and the placeholders in a word of a CommandLine, whose values are not known."""
    return re.findall(r"\$\w+|\$?\{[^{}]*\}|\$\([^()]*\)|\$", word)


def _one_word(blank: re.Match[str]) -> str:
    """A variable keeps its brackets, and every placeholder gets curly ones."""
    opening, closing = (blank[0][:2], blank[0][-1]) if blank[0][0] == "$" else ("{", "}")
    return opening + re.sub(r"[^\w/:.-]+", "_", blank[0][len(opening) : -1]) + closing


def _commands(text: str) -> list[list[str]]:
    """The words of each command. Comments, and where the output goes, are dropped."""
    commands: list[list[str]] = [[]]
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "word":
            try:
                commands[-1] += shlex.split(token[0])
            except ValueError:
                raise RdmalabError(f"the quotes in {token[0]!r} do not match: remove them") from None
        elif token.lastgroup == "end":
            commands.append([])
        elif token.lastgroup == "other":
            cause = (
                "opens a quote that is not closed" if token[0] in "'\"" else "needs a shell, and none is used"
            )
            raise RdmalabError(f"{text[token.start() :][:40]!r} {cause}: remove it")
    return [words for words in commands if words]
