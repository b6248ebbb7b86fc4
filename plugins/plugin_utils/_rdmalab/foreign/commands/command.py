"""From the text of a command to its Translation."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...benchmark.problems import Problems
from ...errors import RdmalabError
from .nccl_tests import PATTERNS, translate_nccl_tests
from .perftest import PROGRAMS, translate_perftest
from .prefixes import may_start_a_command, read_prefix
from .translation import Translation
from .words import is_command, read_command_line


def translate(
    text: str, origin: str, hosts: Sequence[str], set_elsewhere: Collection[str], problems: Problems
) -> Translation:
    """Note warnings in `problems`, and raise one RdmalabError with all that cannot be honoured."""
    with problems.at(origin):
        command = read_command_line(text)
        is_nccl = command.program.removesuffix("_mpi") in PATTERNS
        if not is_nccl and command.program not in PROGRAMS:
            raise RdmalabError(
                f"{command.program} has no equivalent here. The programs that have one are "
                f"{', '.join((*PROGRAMS, *PATTERNS))}"
            )
        translation = Translation(command, origin, hosts, set_elsewhere, problems)
        with problems.at(origin):
            read_prefix(translation, is_nccl=is_nccl)
        (translate_nccl_tests if is_nccl else translate_perftest)(translation)
    problems.raise_errors()
    return translation


def is_first_word_of_a_command(text: str) -> bool:
    words = text.split()
    return len(words) == 1 and (is_command(text) or may_start_a_command(words[0]))
