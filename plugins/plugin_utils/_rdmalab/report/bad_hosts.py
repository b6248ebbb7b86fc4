"""bad_hosts.txt, for scripts: each line has a host whose verdict is `bad`, a tab, and the reason."""

from __future__ import annotations

from ..model.results import Results
from .phrases import printable

BAD_HOSTS_FILE = "bad_hosts.txt"


def render_bad_hosts(results: Results) -> bytes:
    bad = (one for one in results.verdicts if one.verdict == "bad")
    return "".join(f"{one_line(one.host)}\t{one_line(one.reason)}\n" for one in bad).encode()


def one_line(text: str) -> str:
    return " ".join(printable(text).split())
