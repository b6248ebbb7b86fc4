"""How many rails a benchmark speaks of."""

from __future__ import annotations

from ..model.benchmark import Benchmark, Entry


def rails_named(benchmark: Benchmark) -> int:
    """A host that lists no ports is taken to have this many."""
    return max((_rails_named(entry) for one in benchmark.experiments for entry in one.traffic), default=1)


def _rails_named(entry: Entry) -> int:
    of_flows = [rail or 0 for flow in entry.flows for rail in (flow.rail, flow.to_rail)]
    return 1 + max([0, *(entry.rails or ()), *(entry.to_rails or ()), *of_flows])
