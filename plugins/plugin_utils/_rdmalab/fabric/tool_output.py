"""The output of a tool as people copy it from a terminal, with the shell's prompts around it."""

from __future__ import annotations

import re
from pathlib import Path

from ..text_files import MAX_FILE_BYTES, read_text

# Debian's and macOS's `me@n1:~$`, Red Hat's `[me@n1 ~]$`, SUSE's `n1:~ #`, `bash-5.1$` and a bare one. The name of
# a Python environment may stand before any of them. A bare `#` is left to each reader, since it may be a comment.
SHELL_PROMPT = (
    r"(?:\([\w./-]+\) +)?"
    r"(?:\[(?![0-9]+\])[^\]\n]*\] ?[$#%]|[\w.-]+@[\w.-]+(?:[: ][^\s$#%>]*)? ?[$#%>]|[\w.-]+:[~/][^\s$#]* ?[$#]"
    r"|[A-Za-z][\w.-]*[$#%](?= |$)|[$%\u276f\u279c])"
)
_SHELL_LINE = re.compile(
    rf"{SHELL_PROMPT}.*|\[sudo\] password for .*|Script (?:started|done) on .*|Last login: .*|exit|logout"
    r"|(?:Shared c|C)onnection to \S+ closed\.|[=~]+ PuTTY log .*|login as: .*|\S+ password:|```\w*"
    r"|[\w.-]+(?: \[[^\]]*\]| \([\w -]+\))+ [#>].*"  # A switch's or UFM's own: `sw1 [standalone: master] (config) #`.
)
_COLOURS_AND_TITLES = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\n]*\x07)")


def is_shell_line(line: str) -> bool:
    """Whether the shell printed it, around the output of a tool that was copied from a terminal."""
    return bool(_SHELL_LINE.fullmatch(_COLOURS_AND_TITLES.sub("", line).strip()))


def read_output(path: Path, most_bytes: int = MAX_FILE_BYTES) -> str:
    """A tool's output. The shell's lines are left empty, so that messages give the file's own line numbers."""
    return "\n".join("" if is_shell_line(line) else line for line in read_text(path, most_bytes).split("\n"))
