from _rdmalab.report.charts import experiment_charts, sweep_charts
from _rdmalab.verdicts.assemble import assemble
from pytest import approx
from support.records import experiment, flow, outcome, record
from support.sample_runs import varied_run


def test_a_percentile_curve_ends_where_its_samples_do():
    (one,) = assemble(record(outcome([flow("a", "b", 10, range(1, 101))]))).experiments
    percentiles, over_time = experiment_charts(one)
    (curve,) = percentiles.lines
    assert (curve.x[10], curve.y[10], curve.x[-1], curve.y[-1]) == approx((1, 90, 2, 99), rel=0.004)
    assert (over_time.lines[0].x, over_time.lines[0].y) == ([1, 2], [10, 10])


def test_a_sweep_averages_repeats_and_has_a_line_for_each_other_value():
    experiments = [
        experiment(outcome([flow("a", "b", size * depth + repeat)]), point={"size": size, "depth": depth})
        for size in (64, 1024)
        for depth in (1, 2)
        for repeat in (0, 2)
    ]
    chart = sweep_charts(assemble(record(*experiments)).experiments)[0]
    assert chart.ticks == ["64B", "1KiB"]
    assert [(line.name, line.y) for line in chart.lines] == [
        ("load depth=1", [65, 1025]),
        ("load depth=2", [129, 2049]),
    ]


def test_a_swept_rate_gives_latency_against_offered_load():
    latency, achieved = sweep_charts(
        [one for one in assemble(varied_run()).experiments if one.name == "load_latency"]
    )
    assert [line.name for line in latency.lines] == ["load p50", "load p99"]
    assert achieved.lines[0].x == [100, 300, 500, 700, 800]
    assert achieved.lines[0].y == approx([100, 300, 500, 700, 700], rel=0.02)
