"""results.json, written and read without ever holding all its flows.

The file is ordinary JSON, in which each flow has a line of its own. A reader can therefore parse the rest, its
outline, and leave the flows on the disk. A file that is laid out in any other way is read whole.
"""

from __future__ import annotations

import dataclasses
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, TypeVar

from .. import codec
from ..errors import RdmalabError
from ..model.benchmark import Entry
from ..model.results import FORMAT, EntryResult, ExperimentResult, FlowResult, Results, packed_flows
from ..results.collector import collector_paused
from ..verdicts.host_verdicts import host_verdicts
from .old_findings import with_ids

RESULTS_FILE = "results.json"
T = TypeVar("T")
_FLOW_KEYS = ("flows", "retests")
_OPENINGS = tuple(f'"{key}":[\n'.encode() for key in _FLOW_KEYS)
_ADVICE = f"Name a {RESULTS_FILE} as a run wrote it."


@dataclass(frozen=True)
class StoredFlows(Sequence[T]):
    """Flows that are still in the file. Each pass reads them again."""

    file: Path
    offset: int
    lines: int
    convert: Callable[[Any], T]

    def __len__(self) -> int:
        return self.lines

    def __iter__(self) -> Iterator[T]:
        try:
            with self.file.open("rb") as stream:
                stream.seek(self.offset)
                for line in itertools.islice(stream, self.lines):
                    yield self.convert(_parse(line.rstrip(b",\n"), self.file))
        except OSError as error:
            raise _unreadable(self.file, error) from None

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]


def results_json(results: Results) -> Iterator[bytes]:
    yield from _object_json(results)
    yield b"\n"


def _object_json(part: Results | ExperimentResult | EntryResult) -> Iterator[bytes]:
    for place, (name, key) in enumerate(codec.stored_keys(type(part))):  # type: ignore[arg-type]
        value = getattr(part, name)
        yield f'{"," if place else "{"}"{key}":'.encode()
        if value and key in _FLOW_KEYS:
            yield from (
                (b",\n" if number else b"[\n") + codec.dumps(flow) for number, flow in enumerate(value)
            )
            yield b"\n]"
        elif value and key in ("experiments", "traffic"):
            for number, inner in enumerate(value):
                yield b"," if number else b"["
                yield from _object_json(inner)
            yield b"]"
        else:
            yield codec.dumps(value)
    yield b"}"


@collector_paused()
def read_results(path: Path, *, flows_on_disk: bool = False) -> Results:
    """Read a run's folder, or its results.json. `flows_on_disk` suits a caller that only counts the flows."""
    file = path / RESULTS_FILE if path.is_dir() else path
    plain = read_outline(file)

    def typed(kind: type[T], value: object) -> T:
        try:
            return codec.from_plain(kind, value)
        except RdmalabError as error:
            raise RdmalabError(f"{file} is {error}. {_ADVICE}") from None

    def flows(stored: Sequence[Any]) -> Sequence[FlowResult]:
        if not isinstance(stored, StoredFlows):
            return packed_flows(typed(FlowResult, flow) for flow in stored)
        lazy = dataclasses.replace(stored, convert=lambda flow: typed(FlowResult, flow))
        return lazy if flows_on_disk else packed_flows(lazy)

    taken = iter([[_take(entry, key) for key in _FLOW_KEYS] for entry in _entries(plain)])
    results = typed(Results, plain)
    experiments = []
    for experiment in results.experiments:
        traffic = []
        for entry, (first, again) in zip(experiment.traffic, taken):
            # Filled in, since a later version may know settings that the file's writer did not.
            entry.parameters.update(codec.to_plain(typed(Entry, entry.parameters)))
            traffic.append(dataclasses.replace(entry, flows=flows(first), rechecks=flows(again)))
        experiments.append(dataclasses.replace(experiment, traffic=tuple(traffic)))
    if missing := next(_missing_parts(results), None):
        raise RdmalabError(f"{file} is not whole: it refers to {missing}, which it does not hold. {_ADVICE}")
    results = dataclasses.replace(
        results,
        experiments=tuple(experiments),
        findings=with_ids(results.findings, results.fleet),
        run_dir=str(file.resolve().parent),
    )
    # Release 0.1.0 stored no verdicts, which must not read as a run with no bad host.
    return dataclasses.replace(results, verdicts=results.verdicts or host_verdicts(results, results.coverage))


def read_outline(file: Path) -> dict[str, Any]:
    """The file as plain values, in which an entry's `flows` and `retests` may be StoredFlows."""
    try:
        plain = _outline(file) or _parse(file.read_bytes(), file)
    except OSError as error:
        raise _unreadable(file, error) from None
    if not isinstance(plain, dict) or "format" not in plain:
        raise RdmalabError(
            f"{file} does not hold a run's results. Name a run's folder, or its {RESULTS_FILE}."
        )
    if plain["format"] != FORMAT:
        raise RdmalabError(
            f"{file} has format {plain['format']!r}, and this version reads format {FORMAT}. "
            "Use the version of rdmalab.bench that wrote it."
        )
    return plain


def with_flows(part: Any) -> Any:
    """An outline, or a part of one, with its flows read."""
    if isinstance(part, StoredFlows):
        return list(part)
    for entry in _entries_within(part):
        entry.update({key: list(entry[key]) for key in _FLOW_KEYS if isinstance(entry.get(key), StoredFlows)})
    return part


def _entries_within(part: Any) -> Iterator[dict[str, Any]]:
    if isinstance(part, list):
        yield from (entry for item in part for entry in _entries_within(item))
    elif isinstance(part, dict):
        yield part
        yield from _entries_within(part.get("experiments") or part.get("traffic"))


def _outline(file: Path) -> Any:
    """None unless the file is laid out as `results_json` does it."""
    kept: list[bytes] = []
    stored: list[StoredFlows[Any]] = []
    offset = 0
    with file.open("rb") as stream:
        for are_flows, lines in itertools.groupby(stream, _is_one_flow):
            if not are_flows:
                kept.append(b"".join(lines))
                offset += len(kept[-1])
                continue
            if not (kept and kept[-1].endswith(_OPENINGS)):
                return None
            sizes = list(map(len, lines))
            kept.append(b"%d" % len(stored))  # Each list of flows then holds only its own number.
            stored.append(StoredFlows(file, offset, len(sizes), lambda flow: flow))
            offset += sum(sizes)
    try:
        plain = _parse(b"".join(kept), file)
    except RdmalabError:
        return None  # Reading it whole gives the right place for the error.
    places = [(entry, key) for entry in _entries(plain) for key in _FLOW_KEYS if stored and entry.get(key)]
    if [entry[key] for entry, key in places] != [[number] for number in range(len(stored))]:
        return None
    for (entry, key), flows in zip(places, stored):
        entry[key] = flows
    return plain


def _is_one_flow(line: bytes) -> bool:
    return line.startswith(b'{"from":') and line.count(b',"to_rail":') == 1


def _entries(plain: Any) -> list[dict[str, Any]]:
    """Whatever has another shape is left for the typed reading to refuse."""

    def objects(holder: Any, key: str) -> list[dict[str, Any]]:
        items = holder.get(key) if isinstance(holder, dict) else None
        return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []

    return [entry for one in objects(plain, "experiments") for entry in objects(one, "traffic")]


def _take(entry: dict[str, Any], key: str) -> Sequence[Any]:
    flows: Sequence[Any] = entry.pop(key) if isinstance(entry.get(key), (list, StoredFlows)) else ()
    return flows


def _missing_parts(results: Results) -> Iterator[str]:
    """What the reports rely on and the types do not promise."""
    places = [place for finding in results.findings for place in (finding.experiment, *finding.also_in)]
    places += [step.experiment for search in results.searches for step in search.steps]
    for place in places:
        if place is not None and not 0 <= place < len(results.experiments):
            yield f"experiment {place}"
    for impact in results.impacts:
        for place in (impact.experiment, impact.idle_experiment):
            traffic = results.experiments[place].traffic if 0 <= place < len(results.experiments) else ()
            if all(entry.name != impact.entry for entry in traffic):
                yield f"the entry {impact.entry!r} of experiment {place}"
    switches = {switch.name for switch in results.switches}
    for switch in results.switches:
        for other in (*(other for _, other, _ in switch.switch_cables), *switch.missing_cables):
            if other not in switches:
                yield f"the switch {other!r}"


def _parse(text: bytes, file: Path) -> Any:
    try:
        # From bytes, json finds the encoding and any byte order mark by itself.
        return json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise RdmalabError(f"{file} is not JSON: {error}. {_ADVICE}") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")


def _unreadable(file: Path, error: OSError) -> RdmalabError:
    return RdmalabError(
        f"Cannot read {file}: {error.strerror}. Name the folder of an earlier run, or its {RESULTS_FILE}."
    )
