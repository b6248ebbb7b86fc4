"""Stored runs, as tasks name them and return them."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._rdmalab.errors import RdmalabError

FINDINGS_SHOWN = 5


def earlier_run(variable: str, path: str | None) -> str | None:
    """Links stay as they are, because a baseline that is named as `latest` has a rule of its own."""
    if not path:
        return None
    found = Path(path).absolute()
    if not found.exists():
        raise RdmalabError(f"rdmalab_{variable}: there is no {found}. Name an earlier run's folder.")
    return str(found)


def verdict(results: Mapping[str, Any], run_dir: str, fail: bool) -> dict[str, Any]:
    """A task's result, from the contents of results.json."""
    errors = [finding["message"] for finding in results["findings"] if finding["severity"] == "error"]
    more = [f"And {len(errors) - FINDINGS_SHOWN} more."] if len(errors) > FINDINGS_SHOWN else []
    summary = [f"Status: {results['status']}. The results are in {run_dir}", *errors[:FINDINGS_SHOWN], *more]
    return {
        "failed": fail and results["status"] != "passed",
        "msg": "\n".join(summary),
        "status": results["status"],
        "run_dir": run_dir,
        "experiments": results["experiments"],
        "findings": results["findings"],
        "verdicts": results["verdicts"],
    }
