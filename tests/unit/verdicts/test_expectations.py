import pytest
from _rdmalab.model.benchmark import METRICS, Expectation, Limit
from _rdmalab.model.measurement import WorkerCount
from _rdmalab.verdicts.assemble import assemble
from support.records import READ, entry, experiment, flow, host, outcome, record

FLOWS = [flow("a", "d", 380), flow("a", "d", 380, rail=1), flow("b", "d", 380), flow("c", "d", 190, [40])]
FLEET = [host(name, rails=2) for name in "abcd"]


def judged(expectation, trial=None, baseline=None):
    return assemble(record(experiment(trial or outcome(FLOWS), expect=(expectation,)), fleet=FLEET), baseline)


@pytest.mark.parametrize(
    ("metric", "limits", "status"),
    [
        ("gbps", {"min": Limit(190)}, "passed"),
        ("gbps", {"min": Limit(191)}, "failed"),
        ("gbps", {"min": Limit(1330), "per": "total"}, "passed"),
        ("gbps", {"max": Limit(400), "per": "endpoint"}, "passed"),
        ("gbps", {"max": Limit(400), "per": "host"}, "failed"),
        ("gbps", {"min": Limit(50, "median")}, "passed"),
        ("gbps", {"min": Limit(51, "median")}, "failed"),
        ("gbps", {"min": Limit(47.5, "link")}, "passed"),
        ("gbps", {"min": Limit(48, "link")}, "failed"),
        ("gbps", {"max": Limit(95, "link"), "per": "host"}, "passed"),
        ("worst_second_gbps", {"min": Limit(100), "max": Limit(300)}, "failed"),
        ("p99_us", {"max": Limit(40)}, "passed"),
        ("p99_us", {"max": Limit(210, "median")}, "failed"),
        ("errors", {"max": Limit(0)}, "passed"),
        ("gbps", {"min": Limit(90, "baseline")}, "error"),
        ("fairness", {"min": Limit(0)}, "error"),
        ("loss_percent", {"max": Limit(1)}, "error"),
    ],
)
def test_limits(metric, limits, status):
    results = judged(Expectation("load", metric, **limits))
    assert (results.status, results.experiments[0].checks[0].status) == (status, status)
    assert len(results.findings) == (status != "passed")


@pytest.mark.parametrize("metric", METRICS)
def test_no_metric_passes_where_nothing_was_tested(metric):
    trial = outcome([flow("a", "d", 380), flow("b", "d", untested="down")], [entry(pattern="incast")])
    results = judged(Expectation("load", metric, max=Limit(1e30)), trial)
    assert (results.status, results.experiments[0].checks[0].status) == ("error", "error")


def test_a_miss_names_its_flow_and_ports():
    results = judged(Expectation("load", "gbps", min=Limit(90, "link")))
    (finding,) = results.findings
    assert "c -> d rail 0 got 190.0, under 360.0" in finding.message
    assert [(one.host, one.device, one.direction) for one in finding.ports] == [
        ("c", "mlx5_0", "send"),
        ("d", "mlx5_0", "receive"),
    ]
    assert [one.status for one in results.experiments[0].traffic[0].flows] == ["passed"] * 3 + ["failed"]
    assert [one.status for one in results.experiments[0].hosts] == ["passed", "passed", "failed", "failed"]


def test_a_slow_read_names_its_poster_as_the_receiver():
    results = judged(
        Expectation("load", "gbps", min=Limit(200), per="endpoint"), outcome(FLOWS, [entry(ops=(READ,))])
    )
    assert [(one.host, one.direction) for one in results.findings[0].ports] == [("c", "receive")]


def test_a_cpu_limited_miss_fails_and_blames_no_port():
    busy = {"c": {"workers": (WorkerCount("load", 0, True, cpu_limited=True),)}}
    results = judged(Expectation("load", "gbps", min=Limit(200)), outcome(FLOWS, measured=busy))
    assert (results.status, results.findings[0].ports) == ("failed", ())
    assert "CPU" in results.findings[0].message


def test_tcp_has_no_link_to_be_judged_against():
    results = judged(Expectation("load", "gbps", min=Limit(1, "link")), outcome(FLOWS, transport="tcp"))
    assert results.status == "error"
    assert "no link rate" in results.findings[0].message


def test_a_lone_flow_is_warned_that_it_is_its_own_median():
    results = judged(Expectation("load", "gbps", min=Limit(90, "median")), outcome(FLOWS[:1]))
    assert [finding.severity for finding in results.findings] == ["warning"]


@pytest.mark.parametrize(("gbps", "status"), [(181, "passed"), (180, "failed")])
def test_each_flow_is_held_to_its_own_baseline(gbps, status):
    baseline = assemble(record(outcome(FLOWS), fleet=FLEET))
    trial = outcome([*FLOWS[:3], flow("c", "d", gbps, [40])])
    assert judged(Expectation("load", "gbps", min=Limit(95, "baseline")), trial, baseline).status == status


def test_a_baselines_repeat_with_errors_sets_no_limit():
    broken = outcome([flow("a", "b", 0, (), count={"errors": {"timeout": 1}})])
    expectation = Expectation("load", "gbps", min=Limit(95, "baseline"))
    slower = outcome([flow("a", "b", 6)])
    mixed = assemble(record(outcome([flow("a", "b", 10)]), broken, fleet=FLEET))
    assert judged(expectation, slower, mixed).status == "failed"
    assert judged(expectation, slower, assemble(record(broken, fleet=FLEET))).status == "error"
