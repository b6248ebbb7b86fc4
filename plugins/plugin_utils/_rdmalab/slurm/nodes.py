"""Slurm's nodes: lists of them, a job's own, their states, and which host of an inventory each one is."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..benchmark.host_ranges import expand_ranges, split_outside_brackets
from ..errors import RdmalabError

_OUT_OF_SERVICE = frozenset(("DOWN", "DRAIN", "DRAINED", "DRAINING", "FAIL", "FAILING"))
_SIGNATURE = re.compile(r" \[[^\[\]]*@[^\[\]]*\]$")  # scontrol adds who gave the reason, and when.


@dataclass(frozen=True)
class SlurmNode:
    name: str
    states: frozenset[str]  # Its state and its flags, such as IDLE and DRAIN.
    reason: str = ""
    aliases: tuple[str, ...] = ()  # Its NodeHostName and NodeAddr.

    @property
    def is_out_of_service(self) -> bool:
        return not self.states.isdisjoint(_OUT_OF_SERVICE)


def host_list(text: str) -> tuple[str, ...]:
    """The names in a list such as `gpu[01-04,07],login1`."""
    parts = [] if text == "(null)" else split_outside_brackets(text, ", \n")
    names = tuple(dict.fromkeys(name for part in parts for name in expand_ranges(part)))
    for name in names:
        if not re.fullmatch(r"[\w.:+-]+", name):
            raise RdmalabError(f"{name!r} is not a node's or a switch's name: separate names with commas")
    return names


def allocated_nodes(environment: Mapping[str, str]) -> list[str]:
    """The nodes of the job that has this environment, with those of all its components."""
    variables = [name for name in environment if re.fullmatch(r"SLURM_JOB_NODELIST(_HET_GROUP_\d+)?", name)]
    nodes: list[str] = []
    for variable in sorted(variables, key=lambda name: (len(name), name)):
        try:
            nodes += host_list(environment[variable])
        except RdmalabError as error:
            raise RdmalabError(f"{variable}: {error}") from None
    if not nodes:
        raise RdmalabError(
            "This is not a Slurm job: SLURM_JOB_NODELIST names no nodes. Run Ansible under sbatch or salloc."
        )
    return list(dict.fromkeys(nodes))


def read_nodes(shown: str) -> list[SlurmNode]:
    records = re.split(r"^NodeName=", shown.replace("\r\n", "\n"), flags=re.MULTILINE)[1:]
    if not records:
        raise RdmalabError(f"`scontrol show nodes` lists no nodes. It said: {shown.strip()[:200]!r}")
    return [_read_node(record) for record in records]


def _read_node(record: str) -> SlurmNode:
    name = record.partition("\n")[0].partition(" ")[0]
    state = re.search(r"^   State=(\S+)", record, re.MULTILINE)
    if not state:
        raise RdmalabError(f"`scontrol show nodes` gives no State for the node {name!r}.")
    reason = re.search(r"^   Reason=(.*)", record, re.MULTILINE)
    aliases = re.search(r"^   NodeAddr=(\S+) NodeHostName=(\S+)", record, re.MULTILINE)
    return SlurmNode(
        name,
        frozenset(re.findall(r"[A-Z_]+", state[1])),
        _SIGNATURE.sub("", reason[1].rstrip()) if reason else "",
        aliases.groups() if aliases else (),
    )


def nodes_of(hosts: Iterable[str], nodes: Sequence[SlurmNode]) -> dict[str, SlurmNode]:
    """A host is the node of its name, or else of its address, or else of its name without the domain.

    A guess could drain a healthy node, so a host is left out if it fits several nodes, or shares one with another.
    """
    by_name = {node.name: node for node in nodes}
    by_alias = defaultdict(set)
    for node in nodes:
        for alias in (node.name, *node.aliases):
            by_alias[alias.lower()].add(node.name)
    claims = defaultdict(list)
    for host in hosts:
        short = None if re.fullmatch(r"[\d.]+", host) else host.lower().partition(".")[0]
        fits = {host} if host in by_name else by_alias.get(host.lower()) or by_alias.get(short or "", set())
        if len(fits) == 1:
            claims[min(fits)].append(host)
    return {
        host: by_name[name]
        for name, claimants in claims.items()
        for host in claimants
        if host == name or len(claimants) == 1
    }
