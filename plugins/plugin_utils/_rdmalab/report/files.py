"""The files of a run's folder."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
from pathlib import Path

from .. import codec
from ..errors import RdmalabError
from ..model.benchmark import Entry
from ..model.results import FORMAT, Results
from ..results.collector import collector_paused
from .bad_hosts import BAD_HOSTS_FILE, render_bad_hosts
from .html import render_html
from .junit import render_junit
from .metrics import render_metrics
from .metrics_file import METRICS_FILE
from .spreadsheets import render_csv

RESULTS_FILE = "results.json"


@collector_paused()
def write_reports(results: Results, run_dir: Path) -> None:
    """Write results.json, and then the reports that can be made again from it."""
    _write(run_dir / RESULTS_FILE, codec.dumps(dataclasses.replace(results, run_dir=str(run_dir))) + b"\n")
    _write(run_dir / "junit.xml", render_junit(results))
    _write(run_dir / BAD_HOSTS_FILE, render_bad_hosts(results))
    _write(run_dir / METRICS_FILE, render_metrics(results))
    for name, content in render_csv(results).items():
        _write(run_dir / name, content)
    _write(run_dir / "report.html", render_html(results))


@collector_paused()
def read_results(path: Path) -> Results:
    """Read a run's folder, or its results.json."""
    file = path / RESULTS_FILE if path.is_dir() else path
    try:
        # From bytes, json finds the encoding and any byte order mark by itself.
        plain = json.loads(file.read_bytes(), parse_constant=_refuse_constant)
    except OSError as error:
        raise RdmalabError(
            f"Cannot read {file}: {error.strerror}. Name the folder of an earlier run, or its {RESULTS_FILE}."
        ) from None
    except (ValueError, RecursionError) as error:
        raise RdmalabError(f"{file} is not JSON: {error}. Name a {RESULTS_FILE} as a run wrote it.") from None
    if not isinstance(plain, dict) or "format" not in plain:
        raise RdmalabError(
            f"{file} does not hold a run's results. Name a run's folder, or its {RESULTS_FILE}."
        )
    if plain["format"] != FORMAT:
        raise RdmalabError(
            f"{file} has format {plain['format']!r}, and this version reads format {FORMAT}. "
            "Use the version of rdmalab.bench that wrote it."
        )
    try:
        results = codec.from_plain(Results, plain)
        _check_loose_parts(results)
    except RdmalabError as error:
        raise RdmalabError(f"{file} is {error}. Name a {RESULTS_FILE} as a run wrote it.") from None
    return dataclasses.replace(results, run_dir=str(file.resolve().parent))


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


def _check_loose_parts(results: Results) -> None:
    """What the reports rely on and the types do not promise."""
    for entry in (entry for experiment in results.experiments for entry in experiment.traffic):
        # Filled in, since a later version may know settings that the file's writer did not.
        entry.parameters.update(codec.to_plain(codec.from_plain(Entry, entry.parameters)))
    places = [place for finding in results.findings for place in (finding.experiment, *finding.also_in)]
    places += [step.experiment for search in results.searches for step in search.steps]
    for place in places:
        if place is not None and not 0 <= place < len(results.experiments):
            raise RdmalabError(f"not whole: it refers to experiment {place}, which it does not hold")
    switches = {switch.name for switch in results.switches}
    for switch in results.switches:
        for other in (*(other for _, other, _ in switch.switch_cables), *switch.missing_cables):
            if other not in switches:
                raise RdmalabError(f"not whole: it refers to the switch {other!r}, which it does not hold")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all, so that a reader never sees half a file and a full disk spoils no older one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise RdmalabError(
            f"Cannot write {path}: {error.strerror}. Make room there, or use a folder that is writable."
        ) from None
