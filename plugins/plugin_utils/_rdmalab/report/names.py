"""Phrases that the reports share."""

from __future__ import annotations

import re

from ..results.findings import Finding
from ..results.model import EntryResult, Results
from ..results.wording import counted, experiment_name

LATENCY_KINDS = {
    "completion": "from post to completion",
    "scheduled": "from when each operation was due",
    "half_round_trip": "half a round trip",
}
# Control characters move a terminal's cursor, and XML cannot hold them at all.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def size_name(size_bytes: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size_bytes and size_bytes % (1 << shift) == 0:
            return f"{size_bytes >> shift} {unit}"
    return f"{size_bytes} B"


def op_name(op: str, min_bytes: int, max_bytes: int) -> str:
    sizes = size_name(min_bytes) + (f" to {size_name(max_bytes)}" if max_bytes != min_bytes else "")
    return f"{op.upper()} of {sizes}"


def describe_entry(entry: EntryResult) -> str:
    parameters = entry.parameters
    ops = [op_name(op["op"], op["min_bytes"], op["max_bytes"]) for op in parameters["ops"]]
    parts = [parameters["pattern"], " + ".join(ops) if len(ops) <= 3 else f"a mix of {len(ops)} operations"]
    if parameters["connection"] != "rc":
        parts.append(parameters["connection"].upper())
    if len(parameters["algorithm"]) == 1:
        parts.append(f"by {parameters['algorithm'][0]}")
    return ", ".join([*parts, counted(len(entry.flows), "flow")])


def finding_place(finding: Finding, results: Results) -> str | None:
    """Which experiments a finding is about, where the run has several."""
    if finding.experiment is None or len(results.experiments) < 2:
        return None
    if len(finding.also_in) + 1 == len(results.experiments):
        return "every experiment"
    more = f" and {len(finding.also_in):,} more" if finding.also_in else ""
    return experiment_name(results.experiments[finding.experiment]) + more


def verdict_line(results: Results) -> str:
    errors = sum(finding.severity == "error" for finding in results.findings)
    counts = [
        counted(len(results.experiments), "experiment") if results.experiments else "preflight",
        *([counted(errors, "error")] if errors else []),
        *([counted(len(results.findings) - errors, "warning")] if len(results.findings) > errors else []),
    ]
    return f"Status: {results.status} ({', '.join(counts)})"
