"""The kinds of value that a key can take, and how a mapping of keys is read."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Callable, TypeVar

from ..errors import RdmalabError
from ..model.benchmark import Rate
from ..text import listed
from . import units
from .document import Node
from .hosts import Inventory
from .problems import MOST_SHOWN, Problems, suggest

T = TypeVar("T")

MAX_MESSAGE_BYTES = 2**31  # The most that a verbs message can hold.
MAX_DURATION_S = 30 * 86400
_MOST_LISTED = 65536


@dataclass(frozen=True)
class Context:
    inventory: Inventory
    problems: Problems
    proven: set[object] = field(default_factory=set)  # What need not be checked again at each sweep point.

    def each(self, nodes: Sequence[Node], read: Callable[[Node, Context], T]) -> list[T]:
        values: list[T] = []
        with self.problems.all_or_nothing():
            for tried, node in enumerate(nodes):
                if tried - len(values) >= MOST_SHOWN:  # Finding each nearest spelling takes time.
                    break
                with self.problems.at(node.place):
                    values.append(read(node, self))
        return values


@dataclass(frozen=True)
class ValueKind:
    describe: str  # For the reference page.
    read: Callable[[Node, Context], Any]
    keys: Mapping[str, Key] = field(default_factory=dict)  # Of the mapping, or of each item of the list.
    plural: bool = False  # Its text may hold commas or a range, so a sweep must not take that apart.


@dataclass(frozen=True)
class Key:
    name: str
    kind: ValueKind
    meaning: str
    field: str = ""  # The model's field, where its name differs.
    default: str = ""  # In words, where the model's default does not say it.
    patterns: tuple[str, ...] = ()  # Those that it applies to. Empty: all.
    required: bool = False
    mistaken_for: str = ""  # What other tools call it, separated by spaces.


def table(*keys: Key) -> dict[str, Key]:
    return {key.name: key for key in keys}


def read_keys(
    node: Node, keys: Mapping[str, Key], context: Context, misplaced: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Return the sound values of a mapping, by key. The rest are noted as problems."""
    values = {}
    for name, child in node.mapping().items():
        with context.problems.at(child.place):
            if name not in keys:
                raise RdmalabError((misplaced or {}).get(name) or f"unknown key: {suggest_key(name, keys)}")
            if child.value is not None:
                values[name] = keys[name].kind.read(child, context)
    for key in keys.values():
        if key.required and not node.get(key.name):
            context.problems.error(node.place, f"`{key.name}` is missing: add it")
    return values


def suggest_key(name: str, keys: Mapping[str, Key]) -> str:
    if re.search(r"[:=]", name):
        return "write `key: value`, with a colon and then a space"
    for key in keys.values():
        if name.lower() in key.mistaken_for.split():
            return f"did you mean '{key.name}'?"
    return suggest(name, keys, "keys")


def by_field(values: Mapping[str, Any], keys: Mapping[str, Key]) -> dict[str, Any]:
    return {keys[name].field or name: value for name, value in values.items()}


def section(describe: str, keys: Mapping[str, Key]) -> ValueKind:
    """A nested mapping, read as a dict by the model's field names."""

    def read(node: Node, context: Context) -> dict[str, Any]:
        with context.problems.all_or_nothing():
            return by_field(read_keys(node, keys, context), keys)

    return ValueKind(describe, read, keys)


def list_of(kind: ValueKind, describe: str) -> ValueKind:
    """A list, or text with commas between its items."""

    def read(node: Node, context: Context) -> tuple[Any, ...]:
        return tuple(context.each(split_commas(node), kind.read))

    return ValueKind(describe, read, kind.keys)


def split_commas(node: Node) -> list[Node]:
    if isinstance(node.value, str) and "," in node.value:
        return [Node(part, node.place) for part in node.value.split(",")]
    return node.items()


def choice(*options: str, **synonyms: str) -> ValueKind:
    def read(node: Node, _: Context) -> str:
        word = re.sub(r"[-\s]", "_", node.text().lower())
        if word not in options and word not in synonyms:
            raise RdmalabError(f"{node.text()!r} is not a choice here: {suggest(word, options, 'choices')}")
        return synonyms.get(word, word)

    return ValueKind(", ".join(f"`{option}`" for option in options), read)


def integer(low: int, high: int) -> ValueKind:
    def read(node: Node, context: Context) -> int:
        number = units.parse_integer(node.text())
        if not low <= number <= high:
            raise RdmalabError(f"{node.text()} is out of range: give {low:,} to {high:,}")
        if re.search(r"[kmgt]$", node.text().lower()):
            context.problems.warn(node.place, f"{node.text()} is read as {number:,}")
        return number

    return ValueKind(f"{low:,} to {high:,}" if high < 2**40 else f"{low:,} or more", read)


def _read_partition_key(node: Node, context: Context) -> int:
    """Tools print these in hexadecimal, and people leave out the 0x. Ansible gives `0x8001` to us as 32769."""
    text = node.text()
    if re.fullmatch(r"[89][0-9]{3}|0[0-9]*[1-9][0-9]+|(?=.*[a-f])[0-9a-f]{1,4}", text.lower()):
        decimal = f', or "{int(text):#06x}" for the decimal number' if text.isdecimal() else ""
        raise RdmalabError(
            f'{text} is ambiguous: write "0x{text}", with the quotes, if it is hexadecimal{decimal}'
        )
    key: int = integer(1, 0xFFFF).read(node, context)
    if re.fullmatch(r"[0-9]{2,4}", text) and key > 9:
        context.problems.warn(node.place, f"{text} is read as a decimal number, which is the key {key:#06x}")
    return key


PARTITION_KEY = ValueKind("1 to 65,535", _read_partition_key)


def integers(high: int) -> ValueKind:
    """Such as 3, [0, 2], 0..7 or Linux's 0-3,8."""
    one = integer(0, high)

    def read_span(node: Node, context: Context) -> range:
        ends = re.split(r"\.\.|(?<=[0-9 ])-", node.text(), maxsplit=1)
        first, last = (one.read(Node(end, node.place), context) for end in (ends[0], ends[-1]))
        if last < first:
            raise RdmalabError(f"the range {node.text()} runs backwards: put the lower end first")
        return range(first, last + 1)

    def read(node: Node, context: Context) -> tuple[int, ...]:
        spans = context.each(split_commas(node), read_span)
        if sum(map(len, spans)) > _MOST_LISTED:
            raise RdmalabError(f"lists more than {_MOST_LISTED:,} numbers: narrow it")
        return tuple(number for span in spans for number in span)

    return ValueKind(f"list of 0 to {high:,}", read, plural=True)


def size(low: int, high: int) -> ValueKind:
    def read(node: Node, context: Context) -> int:
        size_bytes = units.parse_size(node.text())
        if not low <= size_bytes <= high:
            raise RdmalabError(f"{node.text()} is out of range: give {low} to {units.format_size(high)}")
        if re.search(r"[kmg]b(ytes?)?$", node.text().lower()):
            context.problems.warn(node.place, f"{node.text()} is read as {size_bytes:,} bytes")
        return size_bytes

    return ValueKind(f"size, {low} to {units.format_size(high)}", read)


def duration(*, zero: bool, bare_unit: str = "s") -> ValueKind:
    def read(node: Node, _: Context) -> float:
        duration_s = units.parse_duration(node.text(), bare_unit)
        if duration_s > MAX_DURATION_S:
            raise RdmalabError(f"{node.text()} is over {MAX_DURATION_S // 86400} days: check its unit")
        if not zero and duration_s < 1e-9:
            raise RdmalabError("must be more than zero")
        return duration_s

    return ValueKind("duration", read)


def _read_rate(node: Node, _: Context) -> Rate:
    rate = units.parse_rate(node.text())
    if rate.value == 0:
        raise RdmalabError("must be more than zero: for a closed loop, leave `rate` out")
    if rate.value > (1e5 if rate.unit == "gbps" else 1e10):
        raise RdmalabError(f"{node.text()} is beyond any link: check its unit")
    return rate


def _read_weight(node: Node, _: Context) -> float:
    weight = units.parse_number(node.text().removesuffix("%"))
    if not 1e-9 <= weight <= 1e12:
        raise RdmalabError(f"{node.text()} is out of range: give a weight above zero, or remove the item")
    return weight


def _read_name(node: Node, _: Context) -> str:
    if len(node.text()) > 200 or re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", node.text()):
        raise RdmalabError("a name is one line of at most 200 characters, with no tabs or control codes")
    return node.text()


def _read_subnet(node: Node, _: Context) -> str:
    try:
        return str(ipaddress.ip_network(node.text(), strict=False))
    except ValueError:
        raise RdmalabError(f"{node.text()!r} is not a subnet, such as 192.0.2.0/24 or fd00::/64") from None


def _read_mtu(node: Node, _: Context) -> int:
    mtu = units.parse_size(node.text())
    if mtu not in (256, 512, 1024, 2048, 4096):
        raise RdmalabError(
            f"{mtu} is not an RDMA MTU: give 256, 512, 1024, 2048 or 4096 (an Ethernet MTU of 1500 carries "
            "1024, and 9000 carries 4096)"
        )
    return mtu


def _read_hosts(node: Node, context: Context) -> tuple[str, ...]:
    pattern = ",".join(item.text() for item in node.items())
    selection = context.inventory.select(pattern)
    if not selection.hosts and not selection.left_out:
        raise RdmalabError(f"{pattern!r} selects no host")
    if selection.left_out:
        left_out = f"{listed(selection.left_out)}, which --limit or rdmalab_hosts leaves out of this run"
        if not selection.hosts:
            raise RdmalabError(f"{pattern!r} selects only {left_out}")
        if pattern != "all":
            context.problems.warn(node.place, f"runs without {left_out}")
    return selection.hosts


def _read_host(node: Node, context: Context) -> str:
    selection = context.inventory.select(node.text())
    hosts = selection.hosts + selection.left_out
    if len(hosts) != 1:
        raise RdmalabError(f"{node.text()!r} selects {len(hosts)} hosts: name exactly one")
    if selection.left_out:
        raise RdmalabError(f"--limit or rdmalab_hosts leaves {hosts[0]} out of this run")
    return hosts[0]


BOOLEAN = ValueKind("boolean", lambda node, _: units.parse_boolean(node.text()))
NAME = ValueKind("text", _read_name)
RATE = ValueKind("rate", _read_rate)
WEIGHT = ValueKind("number", _read_weight)
SUBNET = ValueKind("subnet", _read_subnet)
MTU = ValueKind("256, 512, 1024, 2048, 4096", _read_mtu)
HOSTS = ValueKind("hosts", _read_hosts, plural=True)
HOST = ValueKind("one host", _read_host)


def unread(describe: str, keys: Mapping[str, Key] | None = None) -> ValueKind:
    """A value whose meaning depends on its neighbours. It stays a Node until they are known."""
    return ValueKind(describe, lambda node, _: node, keys or {})
