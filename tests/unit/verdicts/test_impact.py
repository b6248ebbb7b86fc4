"""The impact of load, and limits of idle, from made-up records to the reports."""

import dataclasses
import json

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.benchmark import Expectation, Limit
from _rdmalab.model.impact import CongestionCounter
from _rdmalab.model.measurement import PortCounters
from _rdmalab.report.html import render_html
from _rdmalab.report.impact import impact_charts
from _rdmalab.report.table import render_table
from _rdmalab.store.results_file import read_results, results_json
from _rdmalab.verdicts.assemble import assemble
from support.records import entry, experiment, flow, host, outcome, record

PAUSE, ECN = "rx_prio3_pause_duration", "np_ecn_marked_roce_packets"
FLEET = [host(name, counters=(PAUSE, ECN, "symbol_error")) for name in "abcd"]
PROBE = entry("probe", pattern="pingpong", traffic_class=184)


def rose(counter, by):
    return {"counters": (PortCounters(0, {counter: 5}, {counter: 5 + by}),)}


def run(*expect, probe=PROBE, idle_gbps=4, load_gbps=9, load_s=2, measured=None, transport="verbs"):
    alone = outcome([flow("a", "b", idle_gbps, (10,), of=probe.name)], [probe])
    flows = [flow("a", "b", 1, (48,), of=probe.name), flow("c", "d", load_gbps, seconds=load_s)]
    loaded = outcome(
        flows, [probe, entry(count=10**6, duration_s=None)], measured=measured, transport=transport
    )
    asked, ran = experiment(alone, "idle")
    busy = experiment(loaded, "busy", expect=expect)
    return assemble(record((dataclasses.replace(asked, placement=busy[0].placement), ran), busy, fleet=FLEET))


def at_most(percent):
    return Expectation("probe", "p99_us", max=Limit(percent, "idle"))


def test_the_factor_stands_beside_the_class_and_the_counters_in_every_report():
    results = run(measured={"a": rose(PAUSE, 1200), "d": rose(ECN, 7)})
    (impact,) = results.impacts
    assert (impact.experiment, impact.idle_experiment, impact.dscp) == (1, 0, 46)
    assert (impact.factors[0].metric, impact.factors[0].factor) == ("p99_us", pytest.approx(4.8))
    assert impact.counters == (CongestionCounter(ECN, 0, 0, 7), CongestionCounter(PAUSE, 0, 1200, 0))
    for text in (render_table(results), render_html(results).decode()):
        assert "probe p99 is 4.8 times idle" in text
        assert "probe (DSCP 46) beside load (DSCP 0, 9.00 Gb/s)" in text
        assert f"{PAUSE} rose by 1,200 on the ports of probe (0 when idle)" in text
    (chart,) = impact_charts(results)
    assert [(line.name, line.y[0]) for line in chart.lines] == [("idle", 10), ("loaded", 48)]


def test_a_stream_is_judged_by_its_bandwidth():
    results = run(probe=entry("probe"))
    assert "probe bandwidth is 0.25 times idle" in render_table(results)
    assert "No pause or ECN counter rose." in render_table(results)
    assert [set(line.y) for line in impact_charts(results)[0].lines] == [{4}, {1}]


def test_a_counter_that_was_reset_is_not_called_quiet():
    results = run(measured={"a": rose(PAUSE, -5)})
    assert results.impacts[0].counters[1].loaded is None
    assert f"The rise of {PAUSE} on the ports of probe is not known." in render_table(results)


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        (at_most(480), "passed"),
        (at_most(479), "failed"),
        (Expectation("probe", "gbps", Limit(25, "idle"), per="total"), "passed"),
        (Expectation("probe", "gbps", Limit(26, "idle"), per="host"), "failed"),
    ],
)
def test_a_limit_is_held_against_the_idle_run(limit, status):
    results = run(limit)
    assert (results.status, results.experiments[1].checks[0].status) == (status, status)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"idle_gbps": None}, "when it ran alone"),
        ({"load_gbps": None}, "load, which ran beside probe, had flows that were not tested"),
        ({"load_gbps": 0}, "load, which ran beside probe"),
        ({"load_s": 1, "probe": entry("probe", delay_s=0.5)}, "for less than half of the time"),
        ({"transport": "tcp"}, "on tcp under load"),
    ],
)
def test_without_a_sound_idle_run_and_load_there_is_no_factor_and_no_pass(changes, reason):
    results = run(at_most(10_000), **changes)
    (check,), (impact,) = results.experiments[1].checks, results.impacts
    assert (results.status, check.status, impact.factors) == ("error", "error", ())
    assert reason in check.message
    assert reason in impact.problem
    assert "The impact is not known" in render_table(results)


def test_a_limit_on_an_entry_that_never_ran_alone_is_an_error():
    results = run(Expectation("load", "gbps", Limit(1, "idle")))
    assert results.status == "error"
    assert results.experiments[1].checks[0].message == "load did not run alone first"


def test_names_stay_text_in_the_page():
    assert b"<i>x" not in render_html(run(probe=entry("<i>x")))


def test_stored_impacts_are_read_back_and_must_refer_to_what_is_there(tmp_path):
    results, file = run(), tmp_path / "results.json"
    file.write_bytes(b"".join(results_json(results)))
    assert read_results(file).impacts == results.impacts
    plain = json.loads(file.read_bytes())
    plain["impacts"][0]["idle_experiment"] = 2
    file.write_text(json.dumps(plain))
    with pytest.raises(RdmalabError, match="the entry 'probe' of experiment 2"):
        read_results(file)
