import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.benchmark import Expectation, Limit
from _rdmalab.model.measurement import PortCounters
from _rdmalab.verdicts.assemble import assemble
from support.benchmarks import load
from support.records import experiment, flow, host, outcome, record


def judged(offered_by="ab", per="flow", most=0, transport="verbs", **readings):
    measured = {
        name: {"counters": (PortCounters(0, {"symbol_error": before}, {"symbol_error": after}),)}
        for name, (before, after) in readings.items()
    }
    expect = (Expectation("load", "counters.symbol_error", max=Limit(most), per=per),)
    fleet = [host(name, counters=("symbol_error",) * (name in offered_by)) for name in "ab"]
    trial = outcome([flow("a", "b", 10)], measured=measured, transport=transport)
    return assemble(record(experiment(trial, expect=expect), fleet=fleet))


@pytest.mark.parametrize(
    ("case", "status", "said"),
    [
        ({"b": (4, 6)}, "failed", "counters.symbol_error at most 0 per port, but b rail 0 counted 2"),
        ({"a": (0, 2), "b": (0, 2), "most": 3, "per": "total"}, "failed", "the total counted 4"),
        ({"a": (0, 2), "b": (0, 2), "most": 3}, "passed", "thin margin"),
        ({"offered_by": ""}, "error", "no port in use offers symbol_error"),
        ({"transport": "tcp"}, "error", "no port in use offers symbol_error"),
        ({"offered_by": "a"}, "passed", "not judged on b rail 0"),
        ({"b": (65535, 65535)}, "error", "stuck at their maximum"),
    ],
)
def test_limits_on_a_counter(case, status, said):
    results = judged(**case)
    assert (results.status, results.experiments[0].checks[0].status) == (status, status)
    assert said in results.findings[0].message


def test_a_counter_that_did_not_move_passes_in_silence():
    assert (judged().status, judged().findings) == ("passed", ())


def test_a_benchmark_gives_one_limit_however_many_entries_it_has():
    text = "{traffic: [{name: x}, {name: y}], expect: {counters.link_downed: {max: 0}}}"
    (expectation,) = load(text).experiments[0].expect
    assert (expectation.counter, expectation.max) == ("link_downed", Limit(0))


@pytest.mark.parametrize(
    ("item", "said"),
    [
        ("counters.link_down: {max: 0}", "is not a counter that is read"),
        ("x.counters.link_downed: {max: 0}", "write counters.link_downed"),
        ("counters.link_downed: {max: 5% of median}", "is a number"),
    ],
)
def test_a_bad_limit_on_a_counter_is_refused(item, said):
    with pytest.raises(RdmalabError, match=said):
        load(f"{{traffic: [{{name: x}}], expect: {{{item}}}}}")
