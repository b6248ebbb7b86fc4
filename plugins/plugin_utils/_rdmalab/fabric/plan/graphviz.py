"""A plan in Graphviz's language, as Cumulus Linux's topology.dot: `"leaf1":"swp1" -- "spine1":"swp1"`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import RdmalabError
from .libraries import library

_STARTS_A_GRAPH = re.compile(
    r"""^\s*(?:strict\s+)?(?:di)?graph\s*(?:"[^"\n]*"|[\w.-]*)\s*\{""", re.MULTILINE | re.IGNORECASE
)


class Edge(NamedTuple):
    a_device: str
    a_port: str
    b_device: str
    b_port: str
    rate: str
    label: str


def is_graph(text: str) -> bool:
    return bool(_STARTS_A_GRAPH.search(text, 0, 2**16))


def read_edges(text: str, path: Path) -> Iterator[Edge]:
    pygraphviz = library("pygraphviz", path)
    try:
        graph = pygraphviz.AGraph().from_string(text)
    except ValueError:
        raise RdmalabError(
            f"{path}: Graphviz cannot read it. Its own message, above, gives the line"
        ) from None
    if graph.is_strict():
        raise RdmalabError(
            f"{path}: a strict graph keeps one cable between two devices: remove the word `strict`"
        )
    for edge in graph.edges_iter():
        said = dict(edge.attr)
        a, b = _end(edge[0], said.get("tailport")), _end(edge[1], said.get("headport"))
        yield Edge(*a, *b, said.get("speed") or "", said.get("label") or "")


def _end(node: str, port: str | None) -> tuple[str, str]:
    """Some write an end as one name, `"leaf1:swp1"`."""
    device, _, named = str(node).partition(":")
    return (str(node), port) if port else (device, named)
