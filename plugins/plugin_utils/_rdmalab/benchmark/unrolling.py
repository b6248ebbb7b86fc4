"""From a whole document to a Benchmark: its experiments, the user's settings, and the sweeps."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import RdmalabError
from ..model.benchmark import Benchmark, Transport
from .document import Node
from .experiment_keys import MAX_EXPERIMENTS
from .experiments import Point, read_point
from .idle_runs import Probed, with_idle_runs
from .kinds import NAME, Context
from .settings import Target, UnknownEntryError, assign, assign_default, flatten, resolve, traffic_of
from .sweeps import Axis, covers, point_value, read_axes

_ENOUGH_ERRORS = 200  # The rest of a long sweep would only repeat them, slowly.
_TOO_MANY = f"makes over {MAX_EXPERIMENTS:,} experiments: sweep or repeat less"
_Setting = tuple[str, Target, Node]


@dataclass(frozen=True)
class Draft:
    """An experiment as written."""

    node: Node
    name: str  # Unless it has its own.
    point: dict[str, Any] = field(default_factory=dict)  # For a sweep that was unrolled on import.


def read_drafts(root: Node, name: str, context: Context) -> tuple[str, list[Draft]]:
    """Return the benchmark's name and its experiments. Keys beside `experiments` are shared by all."""
    if not isinstance(root.value, dict):
        raise RdmalabError(f"{root.place}: a benchmark is a mapping that has `traffic` or `experiments`")
    if given := root.get("name"):
        with context.problems.at(given.place):
            name = NAME.read(given, context)
    experiments = root.get("experiments")
    if experiments is None:
        return name, [Draft(root, name)]
    shared = {key: child for key, child in root.value.items() if key not in ("name", "experiments")}
    drafts: dict[str, Draft] = {}
    with context.problems.at(experiments.place):
        for number, item in enumerate(experiments.items(), start=1):
            with context.problems.at(item.place):
                own = str(item.get("name") or f"{name}-{number}").strip()
                if own in drafts:
                    raise RdmalabError(f"two experiments are named {own!r}: rename one")
                drafts[own] = Draft(Node(_merge(shared, item.mapping()), item.place), own)
    return name, list(drafts.values())


def _merge(shared: Mapping[str, Node], own: Mapping[str, Node]) -> dict[str, Node]:
    merged = {**shared, **own}
    # An experiment's own limits and axes add to the shared ones, so that none is dropped unseen.
    for key in ("expect", "sweep"):
        first, second = shared.get(key), own.get(key)
        if first and second and isinstance(first.value, dict) and isinstance(second.value, dict):
            merged[key] = Node({**first.value, **second.value}, second.place)
    return merged


class Unroller:
    """In rising order of precedence: rdmalab_defaults, the file, its sweep, rdmalab_set."""

    def __init__(
        self,
        overrides: Mapping[str, Node],
        defaults: Mapping[str, Node],
        transports: Sequence[Transport],
        context: Context,
    ) -> None:
        self._overrides = flatten(overrides)
        self._defaults = flatten(defaults)
        self._transports = transports
        self._context = context
        self._problems = context.problems
        # Why each override has found no use so far. It is enough that one experiment takes it.
        self._unused = dict.fromkeys(self._overrides, "")
        self._names: list[str] = []  # Of the experiments.

    def unroll(self, name: str, drafts: Sequence[Draft]) -> Benchmark:
        if "name" in self._overrides and len({draft.name for draft in drafts}) > 1:
            self._problems.error(self._overrides["name"].place, "would give several experiments one name")
        self._names = [draft.name for draft in drafts]
        asked: list[Probed] = []
        for draft in drafts:
            with self._problems.at(draft.node.place):
                for point in self._points(draft):
                    with self._problems.at(draft.node.place):
                        asked += read_point(point, draft.name, self._transports, self._context)
                    if self._problems.count > _ENOUGH_ERRORS:
                        break
                    if len(asked) > MAX_EXPERIMENTS:
                        raise RdmalabError(_TOO_MANY)
        for path, reason in self._unused.items():
            if reason:
                self._problems.error(self._overrides[path].place, reason)
        self._problems.raise_errors()
        experiments = with_idle_runs(asked, self._problems)
        if len(experiments) > MAX_EXPERIMENTS:
            self._problems.error(drafts[-1].node.place, f"with its idle runs, {_TOO_MANY}")
        self._problems.raise_errors()
        return Benchmark(name, tuple(experiments), self._problems.warnings)

    def _points(self, draft: Draft) -> Iterator[Point]:
        node = self._apply_overrides(draft.node, self._resolve(self._overrides, draft.node, whole=True))
        node = self._apply_defaults(node, self._resolve(self._defaults, node, whole=True))
        overrides = self._resolve(self._overrides, node, whole=False, experiment=draft.name)
        defaults = self._resolve(self._defaults, node, whole=False, experiment=draft.name)
        axes = self._read_axes(node)
        replaced = self._replaced(axes, overrides)
        swept = [axis for axis in axes if axis.path not in replaced]
        # Which keys an entry takes depends on its pattern, so that is settled first.
        order = sorted(range(len(swept)), key=lambda index: swept[index].target.keys != ("pattern",))
        for combination in itertools.product(*(axis.values for axis in swept)):
            changed = node
            for index in order:
                changed = self._apply_axis(changed, swept[index], combination[index][0])
            changed = self._apply_defaults(self._apply_overrides(changed, overrides), defaults)
            self._warn_of_cut_count(changed)
            values = {axis.path: value for axis, (_, value) in zip(swept, combination)}
            yield Point(changed, {**draft.point, **values}, axes, replaced)

    def _warn_of_cut_count(self, node: Node) -> None:
        count = self._overrides.get("count")
        timed = any(part.get("duration") for part in (node, *traffic_of(node)))
        if count and count.value and timed and "duration" not in self._overrides:
            self._problems.warn(
                count.place, "the benchmark's `duration` may end the run first: add duration=null"
            )

    def _read_axes(self, node: Node) -> list[Axis]:
        with self._problems.at(node.place):
            return read_axes(node, self._context)
        return []  # The rest is still read, to show its faults too.

    def _resolve(
        self, settings: Mapping[str, Node], node: Node, *, whole: bool, experiment: str = ""
    ) -> list[_Setting]:
        """Resolve either the settings that shape the whole experiment, or the others."""
        resolved = []
        for path, value in settings.items():
            if (path.split(".")[0] in ("sweep", "traffic")) != whole:
                continue
            # In `latency.expect.probe.p99_us`, the limit is only for the experiment named `latency`.
            only = next((name for name in self._names if path.startswith(f"{name}.expect.")), None)
            if only not in (None, experiment):
                continue
            with self._problems.at(value.place):
                try:
                    target = resolve(path.removeprefix(f"{only}.") if only else path, node, self._context)
                except UnknownEntryError as error:
                    if settings is self._overrides:
                        self._note_unused(path, str(error))
                    continue
                if value.value is not None:
                    target.kind.read(value, self._context)
                resolved.append((path, target, value))
        # A named entry's setting must win over a bare one: last if it overrides, first if it is a default.
        bare_first = settings is self._overrides
        return sorted(resolved, key=lambda s: (s[1].keys != ("pattern",), s[1].bare != bare_first))

    def _note_unused(self, path: str, reason: str) -> None:
        if path in self._unused:
            self._unused[path] = reason

    def _replaced(self, axes: Sequence[Axis], overrides: Sequence[_Setting]) -> dict[str, Any]:
        """Return the value now set for each swept key that rdmalab_set replaces."""
        replaced = {}
        for axis in axes:
            if covers([target for _, target, _ in overrides], axis.target):
                same = [value for _, target, value in overrides if target.keys == axis.target.keys]
                replaced[axis.path] = point_value(same[-1], axis.target.kind, self._context) if same else None
        return replaced

    def _apply_axis(self, node: Node, axis: Axis, value: Node) -> Node:
        with self._problems.at(value.place):
            changed = assign(node, axis.target, value, self._context)
            if changed is None and traffic_of(node):
                raise RdmalabError(f"`{axis.path}` does not apply to the pattern of any entry: remove it")
            return changed or node
        return node

    def _apply_overrides(self, node: Node, overrides: Sequence[_Setting]) -> Node:
        for path, target, value in overrides:
            with self._problems.at(value.place):
                changed = assign(node, target, value, self._context)
                if changed is None:
                    self._note_unused(path, "does not apply to the pattern of any entry")
                    self._problems.warn(value.place, "does not apply to every experiment's patterns")
                    continue
                self._unused.pop(path, None)
                node = changed
        return node

    def _apply_defaults(self, node: Node, defaults: Sequence[_Setting]) -> Node:
        for _, target, value in defaults:
            with self._problems.at(value.place):
                node = assign_default(node, target, value, self._context)
        return node
