"""Reads Slurm's topology.conf, its topology.yaml, or the output of `scontrol show topology`."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..benchmark.problems import suggest
from ..errors import RdmalabError
from ..fabric.tool_output import read_output
from ..text_files import read_text
from .nodes import host_list

_NAMES = ("SwitchName", "BlockName", "RingName", "TorusName", "AggregatedBlock")
_KEYS = (
    *_NAMES, "Nodes", "Switches", "LinkSpeed", "BlockSizes",
    # Only `scontrol show topology` prints these.
    "Level", "BlockIndex", "BlockSize", "RingSize", "Dims", "PlacementDims", "Anchors",
)  # fmt: skip
_SPELLINGS = {key.lower(): key for key in _KEYS}
_SETTING = re.compile(
    r'(\w+)\s*=\s*(?:"([^"]*)"|(?!\w+\s*=)((?:[^\s=,"]|,(?:\s+(?!\w+\s*=))?)*))(?:\s+|$)|(\w+)\s*=\s+'
)
_MOST_LEVELS = 16
# For each kind of topology in topology.yaml: the key of its list, and the key of each item's name.
_YAML_KINDS = {
    "tree": ("switches", "switch"),
    "block": ("blocks", "block"),
    "ring": ("rings", "ring"),
    "torus3d": ("toruses", "name"),
}
_YAML_ITEM_KEYS = ("nodes", "children", "regions", "dims", "placements")


@dataclass(frozen=True)
class SlurmSwitch:
    """A switch, a block, a ring or a torus."""

    name: str
    nodes: tuple[str, ...]
    switches: tuple[str, ...]
    place: str


def read_topology(path: Path, name: str | None = None) -> list[SlurmSwitch]:
    """`name` chooses among the topologies of a topology.yaml."""
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    if name and not is_yaml:
        raise RdmalabError(
            f"{path}: only a topology.yaml has named topologies: leave the option `topology` out"
        )
    switches: dict[str, SlurmSwitch] = {}
    for switch in _yaml_switches(path, name) if is_yaml else _conf_switches(path):
        if switch.name in switches:
            earlier = switches[switch.name].place
            raise RdmalabError(f"{switch.place}: {switch.name} is already defined at {earlier}")
        if "ALL" in map(str.upper, switch.nodes):
            raise RdmalabError(
                f"{switch.place}: ALL is Slurm's word for every node, and this file does not say which those are: "
                "list the nodes, as `sinfo --noheader --format=%N` prints them"
            )
        switches[switch.name] = switch
    if not any(switch.nodes for switch in switches.values()):
        raise RdmalabError(
            f"{path}: lists no nodes: expected lines such as SwitchName=leaf1 Nodes=gpu[01-08]"
        )
    _check_tree(switches)
    return list(switches.values())


def racks(switches: list[SlurmSwitch]) -> dict[str, str]:
    """Return each node's rack: the first leaf switch or block that lists it."""
    found: dict[str, str] = {}
    for switch in sorted(switches, key=lambda switch: bool(switch.switches)):
        for node in switch.nodes:
            found.setdefault(node, switch.name)
    return found


@contextlib.contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except RdmalabError as error:
        raise RdmalabError(f"{place}: {error}") from None


def _conf_switches(path: Path) -> Iterator[SlurmSwitch]:
    for place, line in _lines(path, depth=0):
        with _at(place):
            switch = _read_line(line, place)
        if switch:
            yield switch


def _lines(path: Path, depth: int) -> Iterator[tuple[str, str]]:
    """Yield each line with its place, with comments removed, continuations joined and includes read."""
    pending, first = "", 0
    for number, text in enumerate([*read_output(path).split("\n"), ""], start=1):
        first = first if pending else number
        pending += text.partition("#")[0].rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        line, place, pending = pending.strip(), f"{path}:{first}", ""
        if include := re.fullmatch(r"include\s+(.+)", line, re.IGNORECASE):
            if depth >= _MOST_LEVELS:
                raise RdmalabError(f"{place}: the files include each other")
            yield from _lines(path.parent / include[1].strip('"'), depth + 1)
        elif line:
            yield place, line


def _read_line(line: str, place: str) -> SlurmSwitch | None:
    settings = _read_settings(line)
    names = [settings[key] for key in _NAMES if key in settings]
    if not names and set(settings) == {"BlockSizes"}:
        return None
    if len(names) != 1 or not names[0]:
        raise RdmalabError("a line needs one SwitchName, BlockName or RingName, with a value")
    # These describe the sizes of jobs, and repeat the nodes of other lines.
    if "AggregatedBlock" in settings or "PlacementDims" in settings:
        return None
    return SlurmSwitch(
        names[0], host_list(settings.get("Nodes", "")), host_list(settings.get("Switches", "")), place
    )


def _read_settings(line: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    position = 0
    while position < len(line):
        match = _SETTING.match(line, position)
        if not match:
            raise RdmalabError(f"{line[position:][:40]!r} is not Key=value: separate names with commas")
        written = match[1] or match[4]
        key = _SPELLINGS.get(written.lower())
        if key is None:
            raise RdmalabError(f"unknown key {written!r}: {suggest(written, _KEYS, 'keys')}")
        if key in settings:
            raise RdmalabError(f"{key} is given twice: list its names once, with commas between them")
        settings[key], position = match[2] or match[3] or "", match.end()
    return settings


def _yaml_switches(path: Path, name: str | None) -> Iterator[SlurmSwitch]:
    try:
        # As nodes, which keep their line numbers, and keep a name such as 010 as it was written.
        root = yaml.compose(read_text(path), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it cannot be parsed"
        raise RdmalabError(
            f"{path}{f':{mark.line + 1}' if mark else ''}: this is not YAML: {problem}"
        ) from None
    with _at(str(path)):
        chosen = _choose([_mapping(node) for node in _list(root, "the file")], name)
        kind = next(kind for kind in _YAML_KINDS if kind in chosen)
        list_key, name_key = _YAML_KINDS[kind]
        items = _list(_mapping(chosen[kind]).get(list_key), f"`{list_key}` in `{kind}`")
    for node in items:
        place = f"{path}:{node.start_mark.line + 1}"
        with _at(place):
            item, keys = _mapping(node), (name_key, *_YAML_ITEM_KEYS)
            for key in item.keys() - keys:
                raise RdmalabError(f"unknown key {key!r}: {suggest(key, keys, 'keys')}")
            if not _text(item.get(name_key)):
                raise RdmalabError(f"each of the {list_key} needs `{name_key}`, with its name")
            regions = map(_mapping, _list(item["regions"], "`regions`")) if "regions" in item else ()
            nodes = ",".join(_text(part.get("nodes")) for part in (item, *regions))
            switch = SlurmSwitch(
                _text(item[name_key]), host_list(nodes), host_list(_text(item.get("children"))), place
            )
        yield switch


def _choose(topologies: list[dict[str, yaml.Node]], name: str | None) -> dict[str, yaml.Node]:
    """The one that is asked for, or else the cluster's default, or else the first that lists nodes."""
    usable = {_text(each.get("topology")): each for each in topologies if each.keys() & _YAML_KINDS}
    if not usable:
        raise RdmalabError(f"lists no nodes: no topology has any of {', '.join(_YAML_KINDS)}")
    if name and name not in usable:
        raise RdmalabError(f"no topology named {name!r} lists nodes: {suggest(name, usable, 'topologies')}")
    defaults = [
        each for each in usable.values() if _text(each.get("cluster_default")).lower() in ("true", "yes")
    ]
    return usable[name] if name else [*defaults, *usable.values()][0]


def _list(node: yaml.Node | None, what: str) -> list[yaml.Node]:
    if not isinstance(node, yaml.SequenceNode):
        raise RdmalabError(f"{what} must be a list, whose items begin with '- '")
    return list(node.value)


def _mapping(node: yaml.Node) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise RdmalabError(
            f"line {node.start_mark.line + 1} must have keys and values, as in `nodes: gpu[01-08]`"
        )
    keys = [_text(key).lower() for key, _ in node.value]
    for key in keys:
        if keys.count(key) > 1:
            raise RdmalabError(f"`{key}` is given twice in the item at line {node.start_mark.line + 1}")
    return {key: value for key, (_, value) in zip(keys, node.value)}


def _text(node: yaml.Node | None) -> str:
    """A value as it was written. A list of names is joined with commas."""
    parts = node.value if isinstance(node, yaml.SequenceNode) else [node] if node else []
    for part in parts:
        if not isinstance(part, yaml.ScalarNode):
            raise RdmalabError(f"line {part.start_mark.line + 1} must have a name, or a list of names")
    return ",".join(part.value.strip() for part in parts if not part.tag.endswith(":null"))


def _check_tree(switches: Mapping[str, SlurmSwitch]) -> None:
    for switch in switches.values():
        for child in switch.switches:
            if child not in switches:
                hint = suggest(child, switches, "switches")
                raise RdmalabError(f"{switch.place}: no line defines the switch {child!r}: {hint}")
    # Each round takes away one level, so what outlasts them all is in a loop or above one.
    left = dict(switches)
    for _ in range(_MOST_LEVELS):
        left = {name: switch for name, switch in left.items() if not left.keys().isdisjoint(switch.switches)}
    for switch in left.values():
        raise RdmalabError(f"{switch.place}: the switches under {switch.name} form a loop")
