"""The links' readings in a run's folder.

    link_readings/saved.json    The Sweep that the topology's folder held
    link_readings/before/       The tools' outputs, laid out as in a topology's folder
    link_readings/during/N/     Those of a burn-in, N seconds into the run
    link_readings/after/
    link_readings/earlier/      The whole of this folder, from the run that this one resumes

A run that is to read the links starts with `before` empty, so that its results say what is still to come.
Release 0.2.0 kept only InfiniBand's error counters, as switch_counters/SUBNET.before.txt and SUBNET.after.txt.
"""

from __future__ import annotations

import functools
import shutil
from pathlib import Path

from .. import codec
from ..errors import RdmalabError
from ..fabric.folder import MOST_FILE_BYTES
from ..fabric.signals.infiniband import ports_with_errors, read_subnet
from ..fabric.signals.sweep import read_sweep
from ..model.link_readings import EndReading, LinkReadings, Sweep
from ..text_files import read_text

FOLDER = "link_readings"
_SAVED = "saved.json"
_EARLIER = "earlier"
_OLD_FOLDER = "switch_counters"


def begin_link_readings(run_dir: Path, saved: Sweep, *, more_to_come: bool) -> None:
    if more_to_come:
        (run_dir / FOLDER / "before").mkdir(parents=True)
    if saved != Sweep():
        (run_dir / FOLDER).mkdir(exist_ok=True)
        (run_dir / FOLDER / _SAVED).write_bytes(codec.dumps(saved))


def carry_link_readings(earlier_dir: Path, run_dir: Path) -> None:
    """A resumed run takes over the earlier traffic, so it must answer for the errors that the links counted in it."""
    if (earlier_dir / FOLDER).exists():
        shutil.copytree(earlier_dir / FOLDER, run_dir / FOLDER / _EARLIER)


def empty_first_folder(run_dir: Path) -> Path | None:
    """`before`, while it has no reading."""
    folder = run_dir / FOLDER / "before"
    return None if any(folder.glob("*")) else folder


def folder_during(run_dir: Path, at_s: float) -> Path:
    return run_dir / FOLDER / "during" / str(round(at_s))


def is_awaiting_readings(run_dir: Path) -> bool:
    return (run_dir / FOLDER / "before").exists() and not (run_dir / FOLDER / "after").exists()


def read_link_readings(run_dir: Path) -> LinkReadings:
    """It never fails, since a run's results must be written whatever became of these files."""
    if (run_dir / _OLD_FOLDER).exists():
        return _read_old(run_dir / _OLD_FOLDER)
    return _read_folder(run_dir / FOLDER)


def _read_folder(folder: Path) -> LinkReadings:
    moments = (folder / moment for moment in ("before", "after"))
    before, after = (read_sweep(one, forgiving=True) if one.exists() else None for one in moments)
    taken = (one for one in folder.glob("during/*") if one.name.isdecimal())
    during = {int(one.name): functools.partial(read_sweep, one, forgiving=True) for one in taken}
    earlier = _read_folder(folder / _EARLIER) if (folder / _EARLIER).exists() else None
    return LinkReadings(_read_saved(folder / _SAVED), before, after, during, earlier)


def _read_saved(file: Path) -> Sweep:
    try:
        return codec.loads(Sweep, file.read_bytes()) if file.exists() else Sweep()
    except (RdmalabError, OSError) as error:
        return Sweep(problems=(f"{file}: {error}.",))


def _read_old(folder: Path) -> LinkReadings:
    before: list[EndReading] = []
    after: list[EndReading] = []
    problems = []
    for file in sorted(folder.glob("*.before.txt")):
        try:
            first, second = (
                (read_text(one, MOST_FILE_BYTES), str(one))
                for one in (file, file.with_name(file.name.replace(".before.", ".after.")))
            )
            ports = [*ports_with_errors(*first), *ports_with_errors(*second)]
        except RdmalabError as error:
            problems.append(f"{error}.")
            continue
        before += read_subnet(first, None, "", None, ports)
        after += read_subnet(second, None, "", None, ports)
    was_read = any(folder.glob("*.txt"))
    return LinkReadings(
        Sweep(), Sweep(tuple(before)), Sweep(tuple(after), tuple(problems)) if was_read else None
    )
