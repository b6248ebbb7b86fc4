"""bad_hosts.txt, for scripts: each line has a host whose verdict is `bad`, a tab, and the reason."""

from __future__ import annotations

from ..model.results import Results
from ..model.sign_off import Coverage, HostVerdict
from ..verdicts.host_verdicts import host_verdicts
from .phrases import printable

BAD_HOSTS_FILE = "bad_hosts.txt"


def render_bad_hosts(results: Results) -> bytes:
    bad = (one for one in verdicts_of(results) if one.verdict == "bad")
    return "".join(f"{one_line(one.host)}\t{one_line(one.reason)}\n" for one in bad).encode()


def verdicts_of(results: Results) -> tuple[HostVerdict, ...]:
    """Results that release 0.1.0 stored have no verdicts, which must not read as a run with no bad host."""
    return results.verdicts or host_verdicts(results, Coverage(0, 0))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())
