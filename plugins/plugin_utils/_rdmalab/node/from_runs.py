"""Takes each host's accepted state from stored runs, on the control node."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..model.results import Results
from ..store.results_file import RESULTS_FILE, read_results
from .accepted import Accepted


def runs_in(results_dir: Path) -> list[Path]:
    """`latest` and its like are links to the others."""
    return sorted(
        file.parent for file in results_dir.glob(f"*/{RESULTS_FILE}") if not file.parent.is_symlink()
    )


def accepted_hosts(runs: Sequence[Path], scans_only: bool) -> dict[str, Accepted]:
    """Each host as it was in the newest of these runs that found it good. Only a scan holds a port to a rate."""
    newest: dict[str, tuple[float, Accepted]] = {}
    for run in runs:
        results = read_results(run, flows_on_disk=True)
        good = _good_hosts(results, scans_only)
        for host in results.fleet:
            usable = host.ports and not any(port.problem for port in host.ports)
            if host.name in good and usable and results.started_at >= newest.get(host.name, (0,))[0]:
                newest[host.name] = results.started_at, Accepted(host, run.name)
    return {name: accepted for name, (_, accepted) in newest.items()}


def _good_hosts(results: Results, scans_only: bool) -> set[str]:
    tested = {
        host.name
        for experiment in results.experiments
        if experiment.transport == "verbs" and (experiment.scan or not scans_only)
        for host in experiment.hosts
    }
    return {one.host for one in results.verdicts if one.verdict == "good" and one.host in tested}
