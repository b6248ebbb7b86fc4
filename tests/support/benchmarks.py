"""Loads benchmarks against a small inventory: node01 to node08, in two racks."""

import textwrap
from pathlib import Path

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.loading import Request, load_benchmark

ROOT = Path(__file__).parents[2]
SHIPPED_DIR = ROOT / "playbooks" / "benchmarks"
HOSTS = tuple(f"node{number:02}" for number in range(1, 9))
GROUPS = {"all": HOSTS, "rack_a": HOSTS[:4], "rack_b": HOSTS[4:]}
RACKS = {host: "a" if host in GROUPS["rack_a"] else "b" for host in HOSTS}


def load(source, **changes):
    if isinstance(source, str) and "\n" in source:
        source = textwrap.dedent(source).lstrip("\n")
    fields = {
        "hosts": HOSTS,
        "groups": GROUPS,
        "racks": RACKS,
        "transports": ("verbs",),
        "shipped_dir": str(SHIPPED_DIR),
        "cwd": str(ROOT),
    }
    return load_benchmark(Request(source, **{**fields, **changes}))


def entry(keys, **changes):
    """Load one traffic entry, given as the inside of a YAML flow mapping."""
    (experiment,) = load(f"traffic: [{{{keys}}}]", **changes).experiments
    return experiment.traffic[0]


def refusal(source, **changes):
    with pytest.raises(RdmalabError) as caught:
        load(source, **changes)
    return str(caught.value)
