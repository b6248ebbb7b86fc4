"""Stored runs, as tasks name them and return them."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from ansible import template

from .._rdmalab.errors import RdmalabError
from .._rdmalab.store.results_file import RESULTS_FILE, StoredFlows, read_outline, with_flows

if TYPE_CHECKING:
    from .._rdmalab.store.runs import StoredRuns

FINDINGS_SHOWN = 5
# Ansible copies and inspects a task's result several times, at about 0.6 s and 10 MB for each megabyte of JSON. So
# the long lists of a large run stay in its file, behind templates that read them if a playbook uses them.
_LARGEST_WHOLE_BYTES = 1 << 20
_LARGEST_LIST_BYTES = 32 << 10
_HOLD_LISTS = ("experiments", "traffic", "scan")


def earlier_run(variable: str, path: str | None) -> str | None:
    """Links stay as they are, because a baseline that is named as `latest` has a rule of its own."""
    if not path:
        return None
    found = Path(path).absolute()
    if not found.exists():
        raise RdmalabError(f"rdmalab_{variable}: there is no {found}. Name an earlier run's folder.")
    return str(found)


def results_folders(value: object) -> list[Path]:
    """One folder or a list of them. From `-e`, a list comes as `a,b`, which is one folder only if that exists."""
    names = [str(one) for one in value] if isinstance(value, (list, tuple)) else [str(value)]
    if len(names) == 1 and not Path(names[0]).exists():
        names = [name.strip(" '\"") for name in names[0].strip("[]").split(",")]
    if not (names and all(names)):
        raise RdmalabError("rdmalab_results_dir is empty. Name the folder that holds the runs.")
    return [Path(os.path.expandvars(name)).expanduser().absolute() for name in names]


def runs_of(folders: Sequence[Path]) -> StoredRuns:
    from .._rdmalab.store.runs import run_dirs_in, stored_runs

    run_dirs = []
    for folder in folders:
        if (folder / RESULTS_FILE).exists():
            raise RdmalabError(
                f"rdmalab_results_dir: {folder} is one run. Name the folder that holds the runs."
            )
        if not (own := list(run_dirs_in(folder))):
            raise RdmalabError(
                f"rdmalab_results_dir: there is no run in {folder}. Name the folder that holds the runs."
            )
        run_dirs += own
    return stored_runs(run_dirs)


def stored_verdict(run_dir: str, fail: bool) -> dict[str, Any]:
    """A task's result, from the results.json in `run_dir`."""
    file = Path(run_dir, RESULTS_FILE)
    results = read_outline(file)
    # Before 2.19, ansible-core never evaluates a template in a task's result.
    if file.stat().st_size <= _LARGEST_WHOLE_BYTES or not hasattr(template, "trust_as_template"):
        return verdict(with_flows(results), run_dir, fail)
    results["experiments"] = _deferred(results["experiments"], run_dir, ("experiments",))
    return verdict(results, run_dir, fail)


def _deferred(value: Any, run_dir: str, keys: tuple[str | int, ...]) -> Any:
    if isinstance(value, dict) and (keys[-1] in _HOLD_LISTS or isinstance(keys[-1], int)):
        return {key: _deferred(item, run_dir, (*keys, key)) for key, item in value.items()}
    most_bytes = _LARGEST_LIST_BYTES
    if isinstance(value, list) and keys[-1] in _HOLD_LISTS:
        value = [_deferred(item, run_dir, (*keys, place)) for place, item in enumerate(value)]
        most_bytes = _LARGEST_WHOLE_BYTES  # Only a long sweep is still so large.
    if isinstance(value, StoredFlows) or (isinstance(value, list) and len(json.dumps(value)) > most_bytes):
        # Quoted, so that nothing in a folder's name can be taken for a template. The keys are our own.
        terms = f"'{quote(run_dir)}' | urldecode, {', '.join(map(repr, keys))}"
        return template.trust_as_template(f"{{{{ lookup('rdmalab.bench.stored', {terms}) }}}}")
    return value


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
