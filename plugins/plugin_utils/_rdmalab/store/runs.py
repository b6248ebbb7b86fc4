"""The runs of a results folder, as a campaign needs them.

Each run's digest is kept in its own folder, in a file of two lines: its summary, and its sight. That index is only a
cache. It is made again whenever it is missing or damaged, or does not match results.json.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import codec
from ..campaign.digest import Digest, RunSummary, UnreadRun, digest_of
from ..campaign.parts import Labels
from ..campaign.sight import Sight
from ..errors import RdmalabError
from .from_journal import CUT_SHORT, is_going, judge_journal
from .journal_format import JOURNAL
from .replay import read_run
from .results_file import RESULTS_FILE, read_results

INDEX_FILE = ".index.jsonl"
COMPARISON_PREFIX = "against-"
LATEST, LATEST_PASSED = "latest", "latest_passed"
_INDEX_FORMAT = 6  # Raise it whenever a digest is made differently.
_RUN_NAME = re.compile(r"\d{8}-\d{6}")
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class StoredRuns:
    runs: list[Digest]
    unread: list[UnreadRun]

    @property
    def damaged(self) -> list[str]:
        """The names of those that have ended, and whose results cannot be read."""
        unread = [one.name for one in self.unread if not one.is_going]
        return unread + [one.summary.name for one in self.runs if one.summary.problem]


@dataclass(frozen=True)
class _Head:
    format: int
    stamp: tuple[int, ...]
    summary: RunSummary


def stored_runs(run_dirs: Iterable[Path]) -> StoredRuns:
    found = StoredRuns([], [])
    for run_dir in dict.fromkeys(one.resolve() for one in run_dirs):
        if isinstance(run := _stored_run(run_dir), UnreadRun):
            found.unread.append(run)
            continue
        found.runs.append(run)
        for folder in sorted(run_dir.glob(f"{COMPARISON_PREFIX}*")):
            if isinstance(comparison := _stored_run(folder), UnreadRun):
                found.unread.append(dataclasses.replace(comparison, name=f"{run_dir.name}/{folder.name}"))
            elif regressions := tuple(
                one for one in comparison.summary.sightings if one.finding.symptom == "regressed"
            ):
                found.runs.append(comparison.stored(is_comparison=True, sightings=regressions))
    return found


def run_dirs_in(results_dir: Path) -> Iterator[Path]:
    try:
        folders = sorted(one for one in results_dir.iterdir() if one.is_dir())
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise RdmalabError(f"Cannot list the runs in {results_dir}: {error.strerror}.") from None
    for folder in folders:
        # os.path.lexists, unlike Path.exists, does not raise for a folder that is closed to us.
        if _RUN_NAME.match(folder.name) or any(
            os.path.lexists(folder / name) for name in (RESULTS_FILE, JOURNAL)
        ):
            yield folder


def runs_beside(run_dir: Path) -> StoredRuns:
    """The other runs of its results folder. A run that was copied out of one is alone."""
    run_dir = run_dir.resolve()
    return stored_runs(one for one in _folder_of(run_dir) if one.resolve() != run_dir)


def _folder_of(run_dir: Path) -> Iterable[Path]:
    return run_dirs_in(run_dir.parent) if os.path.lexists(run_dir.parent / LATEST) else ()


def runs_around(run_dir: Path) -> StoredRuns:
    """A run, the others of its results folder, and the one that it retested."""
    run_dir = run_dir.resolve()
    found = stored_runs([run_dir, *_folder_of(run_dir)])
    own = next((one.summary for one in found.runs if one.summary.run_dir == str(run_dir)), None)
    known = {one.summary.run_dir for one in found.runs}
    if own and own.retest_of and own.retest_of not in known and Path(own.retest_of, RESULTS_FILE).is_file():
        found.runs.extend(stored_runs([Path(own.retest_of)]).runs)
    return found


def save_index(run_dir: Path, digest: Digest) -> None:
    """For the digest of results that have just been written."""
    _save(run_dir, _stamp(run_dir), digest.stored(sha256=_checksum(run_dir)))


def _stored_run(run_dir: Path) -> Digest | UnreadRun:
    try:
        stamp = _stamp(run_dir)
        digest = _from_index(run_dir, stamp)
        if digest is None:
            if (
                not (run_dir / RESULTS_FILE).exists()
                and (run_dir / JOURNAL).exists()
                and is_going(read_run(run_dir))
            ):
                return UnreadRun(run_dir.name, str(run_dir), "it is still going.", is_going=True)
            digest = _made_again(run_dir, stamp)
    except (RdmalabError, OSError) as error:
        return UnreadRun(run_dir.name, str(run_dir), str(error))
    return digest.stored(run_dir=str(run_dir))


def _from_index(run_dir: Path, stamp: tuple[int, ...]) -> Digest | None:
    try:
        with (run_dir / INDEX_FILE).open("rb") as stream:
            head = codec.loads(_Head, stream.readline())
    except (RdmalabError, OSError):
        return None
    digest = Digest(head.summary, lambda: _sight(run_dir))
    if head.format != _INDEX_FORMAT:
        return None
    if head.stamp == stamp:
        return digest
    # A copy of a run has other times, and the same content.
    if head.summary.sha256 and not head.summary.problem and head.summary.sha256 == _checksum(run_dir):
        _save(run_dir, stamp, digest)
        return digest
    return None


def _sight(run_dir: Path) -> Sight:
    with contextlib.suppress(RdmalabError, OSError), (run_dir / INDEX_FILE).open("rb") as stream:
        stream.readline()
        return codec.loads(Sight, stream.readline())
    return _made_again(run_dir, _stamp(run_dir)).sight()


def _made_again(run_dir: Path, stamp: tuple[int, ...]) -> Digest:
    """The faults in the journal of a run with no results still count. Nothing else of that run does."""
    try:
        digest = digest_of(read_results(run_dir, flows_on_disk=True)).stored(sha256=_checksum(run_dir))
    except RdmalabError as error:
        problem = str(error) if (run_dir / RESULTS_FILE).exists() else f"it has no {RESULTS_FILE}."
        try:
            results = judge_journal(run_dir, CUT_SHORT)
        except RdmalabError:
            raise RdmalabError(problem) from None
        digest = digest_of(results, Labels(results, read_run(run_dir))).stored(problem=problem)
    return Digest(digest.summary, lambda: _sight(run_dir)) if _save(run_dir, stamp, digest) else digest


def _save(run_dir: Path, stamp: tuple[int, ...], digest: Digest) -> bool:
    """False if it is not saved, which costs only time. A run that was archived elsewhere is left as it is."""
    own = run_dir.parent if run_dir.name.startswith(COMPARISON_PREFIX) else run_dir
    if not (_RUN_NAME.match(own.name) or os.path.lexists(own.parent / LATEST)):
        return False
    draft = run_dir / f"{INDEX_FILE}.{os.getpid()}"
    lines = (_Head(_INDEX_FORMAT, stamp, digest.summary), digest.sight())
    try:
        draft.write_bytes(b"".join(codec.dumps(line) + b"\n" for line in lines))
        draft.replace(run_dir / INDEX_FILE)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
        return False
    return True


def _stamp(run_dir: Path) -> tuple[int, ...]:
    """It changes whenever the file that the digest is made from does."""
    for name in (RESULTS_FILE, JOURNAL):
        with contextlib.suppress(FileNotFoundError):
            stat = (run_dir / name).stat()
            return (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return ()


def _checksum(run_dir: Path) -> str | None:
    checksum = hashlib.sha256()
    try:
        with (run_dir / RESULTS_FILE).open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                checksum.update(chunk)
    except FileNotFoundError:
        return None
    return checksum.hexdigest()
