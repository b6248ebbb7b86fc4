"""The files of a run's folder."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from ..errors import RdmalabError
from ..model.results import Results
from ..results.collector import collector_paused
from ..store.results_file import RESULTS_FILE, results_json
from ..store.results_file import read_results as read_results
from .bad_hosts import BAD_HOSTS_FILE, render_bad_hosts
from .html import render_html
from .junit import render_junit
from .metrics import render_metrics
from .metrics_file import METRICS_FILE
from .spreadsheets import render_csv


@collector_paused()
def write_reports(results: Results, run_dir: Path) -> None:
    """Write results.json, and then the reports that can be made again from it."""
    _write(run_dir / RESULTS_FILE, results_json(dataclasses.replace(results, run_dir=str(run_dir))))
    _write(run_dir / "junit.xml", render_junit(results))
    _write(run_dir / BAD_HOSTS_FILE, render_bad_hosts(results))
    _write(run_dir / METRICS_FILE, render_metrics(results))
    for name, content in render_csv(results).items():
        _write(run_dir / name, content)
    _write(run_dir / "report.html", render_html(results))


def read_baseline(path: Path) -> tuple[Results, str | None]:
    """The run to compare with, and the folder of the run that was passed over for it, if one was.

    A retry must not turn green by comparing itself with the run that has just regressed. So when `path` goes
    through `latest`, and that run did not pass against a baseline, the same baseline is used again.
    """
    results = read_results(path)
    own = (results.criteria and results.criteria.baseline) or (
        results.comparison and results.comparison.baseline
    )
    # A run whose only error is that it could not be compared begins a new series.
    failed = any(one.severity == "error" and one.kind != "comparison" for one in results.findings)
    if not (own and failed and (path if path.is_dir() else path.parent).name == "latest"):
        return results, None
    try:
        return read_results(Path(own)), results.run_dir
    except RdmalabError as error:
        raise RdmalabError(
            f"rdmalab_baseline: {path} did not pass, so its own baseline is needed. {error}"
        ) from None


def _write(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Whole or not at all, so that a reader never sees half a file and a full disk spoils no older one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as stream:
            stream.writelines([content] if isinstance(content, bytes) else content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise RdmalabError(
            f"Cannot write {path}: {error.strerror}. Make room there, or use a folder that is writable."
        ) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
