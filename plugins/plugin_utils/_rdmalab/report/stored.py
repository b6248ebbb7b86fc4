"""What the `report` and `compare` playbooks do with runs that have ended."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from ..errors import RdmalabError
from ..results.comparison import compare, comparison_findings
from ..results.model import Results
from ..results.statuses import status_of
from .files import read_results, write_derived_reports


def report_again(run: Path) -> Results:
    """Write JUnit, CSV and HTML beside a stored results.json, which stays. Show with `render_table`."""
    results = read_results(run)
    write_derived_reports(results, Path(results.run_dir or run))
    return results


def compare_runs(baseline: Path, run: Path, tolerance: float) -> Results:
    """`run`, with the status and findings of the comparison alone. Show with `render_comparison`.

    `tolerance` is a fraction. Nothing is written.
    """
    old, new = read_results(baseline), read_results(run)
    comparison = compare(old, new, tolerance)
    findings = tuple(comparison_findings(comparison, new))
    if not comparison.changes:
        raise RdmalabError(findings[0].message)
    return dataclasses.replace(new, status=status_of(findings), findings=findings, comparison=comparison)
