"""The keys of an experiment. The checks and the reference page both come from these tables."""

from __future__ import annotations

from typing import Any

from ..errors import RdmalabError
from ..model.benchmark import LATENCY_METRICS
from . import kinds
from .document import Node
from .entry_keys import INHERITED
from .kinds import BOOLEAN, HOST, HOSTS, NAME, RATE, Context, Key, ValueKind, choice, integer, table, unread
from .probe_hosts import DEFAULT_LOAD_GROUP
from .units import parse_percentage

MAX_EXPERIMENTS = 100_000

# fmt: off
PLACEMENT_KEYS = table(
    Key("count", integer(1, 100_000), "Runs on any so many hosts.", default="all of them",
        mistaken_for="any n"),
    Key("among", HOSTS, "The hosts to choose from.", "hosts", default="all followers",
        mistaken_for="from of hosts"),
    Key("host", HOST, "Prefers a team with this host in it.", mistaken_for="prefer_host require_host"),
    Key("rack", NAME, "Prefers hosts in this rack.", mistaken_for="prefer_rack require_rack"),
    Key("required", BOOLEAN, "Makes `host` or `rack` a must."),
)

SEARCH_KEYS = table(
    Key("entry", NAME, "The entry whose `rate` is varied.", default="the only entry"),
    Key("low", RATE, "The lowest rate to try.", required=True, mistaken_for="from min"),
    Key("high", RATE, "The highest rate to try, in the same unit.", required=True, mistaken_for="to"),
    Key("watch", NAME, "The entry whose latency is limited.", default="`entry`"),
    Key("metric", choice(*LATENCY_METRICS), "The latency to limit.", default="`p99_us`",
        mistaken_for="percentile"),
    Key("max", kinds.duration(zero=False, bare_unit="us"), "The limit. A bare number is in µs.", "max_us",
        required=True, mistaken_for="limit"),
    Key("steps", integer(2, 64), "The most rates to try."),
)

EXPECTATION_KEYS = table(
    Key("min", unread("limit"), "The least that passes."),
    Key("max", unread("limit"), "The most that passes."),
    Key("per", choice("flow", "endpoint", "host", "total"), "What must meet the limit."),
    Key("where", unread("mapping"), "Only at the sweep points that have these values.",
        default="every point"),
)
# fmt: on


def _read_probe_share(node: Node, _: Context) -> float:
    percent = parse_percentage(node.text())
    if not 0 < percent < 100:
        raise RdmalabError(f"{node.text()} is out of range: give more than 0% and less than 100%")
    return percent


def _read_placement(node: Node, context: Context) -> Any:
    if isinstance(node.value, dict):
        return kinds.section("", PLACEMENT_KEYS).read(node, context)
    return {"hosts": HOSTS.read(node, context)}


# fmt: off
EXPERIMENT_KEYS = table(
    Key("name", NAME, "Names the experiment in results.",
        default="the file's name; under `experiments`, the benchmark's and a number"),
    Key("traffic", unread("list of entries"), "Entries, which run at the same time.", required=True),
    *INHERITED.values(),
    Key("repeats", integer(1, MAX_EXPERIMENTS), "Runs each sweep point this many times.", default="1"),
    Key("seed", integer(0, 2**53), "All randomness follows it. Each later repeat derives its own from it."),
    Key("sweep", unread("mapping"), "Keys and their values. Every combination is run."),
    Key("search", kinds.section("mapping", SEARCH_KEYS),
        "Finds the highest rate that keeps a latency under a limit."),
    Key("expect", unread("mapping", EXPECTATION_KEYS), "Limits on metrics, by `ENTRY.METRIC`."),
    Key("probes", kinds.list_of(NAME, "list of names"),
        "These entries first run alone, and the results say what the other entries did to them.", default="none",
        mistaken_for="probe victims canaries"),
    Key("probe_share", ValueKind("percentage", _read_probe_share),
        "Gives `probes` this share of the hosts, spread over the racks, and gives the other entries the rest.",
        default="none: each entry chooses its hosts"),
    Key("load_group", integer(4, 100_000),
        "With `probe_share`, the most hosts in one incast, outcast or `uniform_random`. More hosts form several.",
        default=str(DEFAULT_LOAD_GROUP)),
    Key("hosts", ValueKind("hosts or mapping", _read_placement, PLACEMENT_KEYS, plural=True),
        "Where the experiment may run.", default="all followers", mistaken_for="placement nodes"),
    Key("overlap", BOOLEAN, "May run beside other such experiments, on different hosts.",
        mistaken_for="parallel"),
    Key("for_each", choice("rack"), "Runs the experiment once within each rack."),
)
# fmt: on
