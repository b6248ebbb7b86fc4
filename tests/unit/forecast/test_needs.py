import math

import pytest
from _rdmalab.blame.scan_hosts import ScanHosts
from _rdmalab.errors import RdmalabError
from _rdmalab.forecast.experiments import Forecaster
from _rdmalab.forecast.needs import needs_of
from _rdmalab.forecast.room import refuse_past_room
from _rdmalab.model.plan import Trial
from _rdmalab.planning.plan import make_plan
from _rdmalab.scan.rounds import full_rounds
from performance.journals import RAILS, fleet_of
from support.benchmarks import load


def needs_for(benchmark, fleet, **options):
    return needs_of(Forecaster(fleet, ["verbs"], **options).forecasts(benchmark))


def benchmark_on(fleet, **entry):
    racks = {name: host.rack for name, host in fleet.items()}
    return load({"traffic": [entry]}, hosts=tuple(fleet), groups={"all": tuple(fleet)}, racks=racks)


@pytest.mark.parametrize(
    "entry",
    [
        *({"pattern": name} for name in ("pairs", "incast", "uniform_random", "alltoall", "broadcast")),
        {"pattern": "ring", "bidirectional": True, "rails": [1, 2]},
        {"pattern": "pairs", "rails": [0, 1], "to_rails": [1, 0]},
        {"pattern": "allreduce", "algorithm": "ring"},
        {"pattern": "allgather", "algorithm": "bruck"},
        {"pattern": "explicit", "flows": [{"from": "node0000", "to": "node0003", "rail": 2}]},
    ],
    ids=str,
)
def test_it_counts_the_flows_that_the_planner_makes(entry):
    fleet = fleet_of(5)
    benchmark = benchmark_on(fleet, duration=7, **entry)
    flows = len(make_plan(Trial(benchmark.experiments[0].traffic, tuple(fleet), "verbs"), fleet)[0].flows)
    needs = needs_for(benchmark, fleet)
    assert (needs.flows, needs.flow_seconds) == (flows, 7 * flows)


@pytest.mark.parametrize("scope", ["all", "within_rack", "across_racks"])
@pytest.mark.parametrize("hosts", [41, 141])
def test_it_counts_the_flows_of_a_full_scan_and_none_for_a_retest(scope, hosts):
    fleet = fleet_of(hosts)
    benchmark = benchmark_on(fleet, pattern="scan", mode="full", scope=scope, duration=0.5)
    rounds = full_rounds(ScanHosts({name: host.rack for name, host in fleet.items()}, scope))
    assert needs_for(benchmark, fleet).scan_flows == 2 * RAILS * sum(map(len, rounds))
    assert needs_for(benchmark, fleet, is_retest=True).scan_flows == 0


def test_what_does_not_fit_is_refused_with_the_way_that_helps():
    fleet = fleet_of(1024)
    full, quick = (
        needs_for(benchmark_on(fleet, pattern="scan", mode=mode), fleet) for mode in ("full", "quick")
    )
    night = needs_for(benchmark_on(fleet, pattern="ring", duration="48h"), fleet)

    refuse_past_room(quick, 4e9, 4e9, "results")
    with pytest.raises(RdmalabError, match=r"GB of memory .* has 4\.0 GB\. Scan with `mode: quick`"):
        refuse_past_room(full, 4e9, math.inf, "results")
    with pytest.raises(RdmalabError, match=r"results has 2\.0 GB free\. Split it .* rdmalab_results_dir"):
        refuse_past_room(night, math.inf, 2e9, "results")
    with pytest.raises(RdmalabError, match="8,380,416 queue pairs, and the limit is 500,000"):
        needs_for(benchmark_on(fleet, pattern="alltoall"), fleet)


def test_a_longer_night_needs_more_disk_and_hardly_more_memory():
    fleet = fleet_of(1024)
    ring = {"pattern": "ring", "bidirectional": True, "on_error": "reconnect"}
    hour, night = (needs_for(benchmark_on(fleet, duration=length, **ring), fleet) for length in ("1h", "12h"))
    assert night.port_samples == pytest.approx(1024 * RAILS * 120, rel=0.01)
    assert night.total.memory_bytes < 1.05 * hour.total.memory_bytes
    assert night.total.disk_bytes > 5 * hour.total.disk_bytes
