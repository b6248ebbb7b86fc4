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
from .repairs import REPAIRS_FILE, render_repairs
from .spreadsheets import render_csv


@collector_paused()
def write_reports(results: Results, run_dir: Path) -> None:
    """Write results.json, and then the reports that can be made again from it."""
    write_whole(run_dir / RESULTS_FILE, results_json(dataclasses.replace(results, run_dir=str(run_dir))))
    write_whole(run_dir / "junit.xml", render_junit(results))
    write_whole(run_dir / BAD_HOSTS_FILE, render_bad_hosts(results))
    write_whole(run_dir / REPAIRS_FILE, render_repairs(results.repairs))
    write_whole(run_dir / METRICS_FILE, render_metrics(results))
    for name, content in render_csv(results).items():
        write_whole(run_dir / name, content)
    write_whole(run_dir / "report.html", render_html(results))


def write_whole(path: Path, content: bytes | Iterable[bytes]) -> None:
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
