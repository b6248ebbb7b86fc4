import random

import pytest
from _rdmalab.model import histogram
from _rdmalab.model.measurement import OpCount
from _rdmalab.model.series import Series
from _rdmalab.report.charts import experiment_charts
from _rdmalab.results.turns import HistogramSum
from _rdmalab.verdicts.assemble import assemble
from pytest import approx
from support.records import SIZE, entry, flow, histogram_of, outcome, record

OPS_FOR_A_GBPS = 100_000


def experiment_of(**gbps_by_source):
    """Each source sends to z, at these rates by the second."""
    flows = []
    for source, rates in gbps_by_source.items():
        ops = [gbps * OPS_FOR_A_GBPS for gbps in rates]
        count = {
            "measured_s": len(ops),
            "by_op": (OpCount(0, sum(ops), sum(ops) * SIZE),),
            "seconds": Series(ops, (one * SIZE for one in ops)),
        }
        flows.append(flow(source, "z", count=count))
    return assemble(record(outcome(flows, [entry(duration_s=len(ops))]))).experiments[0]


@pytest.mark.parametrize("seconds", [601, 1441, 7200])
def test_a_thinned_series_keeps_every_byte_and_the_worst_second_of_each_interval(seconds):
    draw = random.Random(seconds)
    a, b = ([draw.randrange(90, 100) for _ in range(seconds)] for _ in "ab")
    a[draw.randrange(seconds - 1)] = 1
    experiment = experiment_of(a=a, b=b)
    (load,), both = experiment.traffic, list(map(sum, zip(a, b)))

    for part, rates in ((load, both), (load.flows[0], a), (load.endpoints[1], b)):
        assert 200 < len(part.series) <= 240
        assert sum(one.bytes for one in part.series) == part.bytes
        assert sum(one.ops for one in part.series) == part.ops
        for one in part.series:
            within = rates[int(one.at_s) : int(one.at_s + one.length_s)]
            assert one.gbps == approx(sum(within) / len(within))
            assert (one.worst_second_gbps or one.gbps) == approx(min(within))
    received = [one.worst_second_received_gbps for one in experiment.hosts[-1].series]
    assert received == [one.worst_second_gbps for one in load.series]


def test_ten_minutes_stay_by_the_second():
    (load,) = experiment_of(a=[5] * 600).traffic
    assert [(one.length_s, one.worst_second_gbps) for one in load.series] == [(1, None)] * 600


def test_the_charts_of_a_long_run_show_a_dip_of_one_second_on_the_fastest_of_many_hosts():
    steady = {f"h{number}": [50] * 1000 for number in range(11)}
    charts = experiment_charts(experiment_of(fast=[100] * 500 + [1] + [100] * 499, **steady))
    total, hosts = (chart for chart in charts if chart.y_label == "Gb/s")
    assert min(total.lines[1].y) == 551
    assert (hosts.lines[0].name, min(hosts.lines[0].y)) == ("fast", 1)


@pytest.mark.parametrize("seed", range(5))
def test_histograms_added_one_by_one_equal_their_merge(seed):
    draw = random.Random(seed)
    parts = [
        histogram_of([round(draw.lognormvariate(middle, 0.3)) for _ in range(20)])
        for middle in draw.sample(range(2, 20), 6)
    ]
    total = HistogramSum()
    for part in (None, *parts):
        total.add(part)
    assert total.total() == histogram.merge(parts)
