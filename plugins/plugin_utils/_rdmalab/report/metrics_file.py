"""The second place for metrics.prom, which `rdmalab_metrics_file` names and which all runs share."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from ..errors import RdmalabError
from .prometheus import Metric, name_of

METRICS_FILE = "metrics.prom"
_HEAD_BYTES = 65536  # The run's own metrics come first.


def second_place(given: str | None) -> str | None:
    """The file that the variable means. It is checked now, and not when a night's run has ended."""
    if not given:
        return None
    path = Path(given).absolute()
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises when a folder above is closed to us.
        path /= METRICS_FILE
    if path.suffix != ".prom":
        raise RdmalabError(
            f"rdmalab_metrics_file: {path} is not a folder, and its name does not end in .prom. "
            "Name node_exporter's textfile folder, or a .prom file in it."
        )
    if not os.access(f"{path.parent}/.", os.W_OK | os.X_OK):
        raise RdmalabError(
            f"rdmalab_metrics_file: {path.parent} is not a folder that you can write to. "
            "Make it, or name another."
        )
    if (head := _head(path)) and not _times(head):
        raise RdmalabError(
            f"rdmalab_metrics_file: {path} holds something other than a run's metrics, which would be lost. "
            f"Name another file, such as {path.with_name('rdmalab.prom')}."
        )
    return str(path)


def copy_metrics(run_dir: Path, second: str | None) -> None:
    """Bring the second place up to date with the run's folder, unless it holds later news of another run."""
    if second is None:
        return
    try:
        content = (run_dir / METRICS_FILE).read_bytes()
        ours, theirs = _times(content[:_HEAD_BYTES]), _times(_head(Path(second)))
        if not (ours and theirs and theirs[0] != ours[0] and theirs[1] > ours[1]):
            replace_metrics(Path(second), content)
    except OSError as error:
        raise RdmalabError(
            f"rdmalab_metrics_file: cannot write {second}: {error.strerror}. "
            f"The run's results are whole, in {run_dir}."
        ) from None


def replace_metrics(path: Path, content: bytes) -> None:
    """A scrape sees the old file or the new one. node_exporter skips the draft, whose name does not end in .prom."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.chmod(0o644)  # node_exporter runs as another user.
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def _head(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_HEAD_BYTES)
    return b""


def _times(head: bytes) -> tuple[float, float] | None:
    """When the file's run began, and when its metrics were taken."""
    began, taken = (
        re.search(rf"^{name_of(metric)}\{{.*\}} (\d+(?:\.\d+)?)$".encode(), head, re.MULTILINE)
        for metric in (Metric.RUN_START_TIMESTAMP_SECONDS, Metric.RUN_UPDATE_TIMESTAMP_SECONDS)
    )
    return (float(began[1]), float(taken[1])) if began and taken else None
