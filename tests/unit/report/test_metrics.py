"""metrics.prom and bad_hosts.txt of a run that has ended, and the alert rules."""

import os
import re

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.measurement import PortCounters
from _rdmalab.report.bad_hosts import render_bad_hosts
from _rdmalab.report.metrics import render_metrics
from _rdmalab.report.metrics_file import copy_metrics, second_place
from _rdmalab.report.prometheus import Exposition, Metric, name_of
from _rdmalab.verdicts.assemble import assemble
from support.faulty_runs import HOSTS, scan_results
from support.playbooks import ROOT
from support.prometheus import Samples, promtool
from support.records import flow, outcome, record
from support.sample_runs import varied_run

AWKWARD = 'a"} 1\nrdmalab_x{b="\\ é {{ 7 }}'


def checked(results):
    text = render_metrics(results)
    promtool("check", "metrics", text=text)
    return Samples(text)


def test_a_failed_scan_names_its_bad_host_and_port():
    results = scan_results("gpu3")
    samples = checked(results)
    assert samples.state == "failed"
    assert [labels["host"] for labels, value in samples.where("host_verdict", verdict="bad") if value] == [
        "gpu3"
    ]
    assert [(its["host"], its["rail"]) for its, value in samples.where("port_blamed") if value] == [
        ("gpu3", "1")
    ]
    port = {"host": "gpu3", "rail": "1"}
    assert samples.value("port_best_rate_bytes_per_second", end="from", **port) == pytest.approx(190e9 / 8)
    assert samples.value("port_best_rate_bytes_per_second", end="to", **port) == pytest.approx(385e9 / 8)
    assert samples.value("port_link_bytes_per_second", **port) == 50e9
    assert samples.value("port_info", device="mlx5_1", **port) == 1
    assert render_bad_hosts(results).decode() == f"gpu3\t{results.verdicts[2].reason}\n"
    assert render_bad_hosts(scan_results()) == b""


def test_flows_that_run_together_add_up_and_both_ends_count_errors():
    rises = PortCounters(
        0, {"symbol_error": 1, "port_xmit_data": 0}, {"symbol_error": 8, "port_xmit_data": 9}
    )
    flows = [flow("a", "c", 8, count={"errors": {"timeout": 3}}), flow("b", "c", 16, (20,))]
    samples = checked(assemble(record(outcome(flows, measured={"b": {"counters": (rises,)}}))))
    assert samples.value("port_best_rate_bytes_per_second", host="c") == pytest.approx(3e9)
    assert samples.value("port_payload_bytes_total", host="c", end="to") == 6e9
    assert [samples.value("port_errors_total", host=name) for name in "abc"] == [3, 0, 3]
    assert samples.value("port_worst_latency_seconds", host="b") == pytest.approx(20e-6, rel=0.01)
    assert samples.value("port_hardware_events_total") == 7
    assert (
        samples.value("port_hardware_events_total", host="b", counter="symbol_error", points_to="cable") == 7
    )


def test_series_grow_with_ports_and_not_with_pairs_or_experiments():
    four, six, eight = (len(checked(scan_results(hosts=HOSTS[:count])).all) for count in (4, 6, 8))
    assert eight - six == six - four > 0
    assert len(checked(assemble(varied_run())).all) < four


def test_names_stay_text():
    results = scan_results(AWKWARD, hosts=(*HOSTS, AWKWARD), name=AWKWARD)
    shown = AWKWARD.replace("\n", " ")
    assert checked(results).value("host_verdict", benchmark=shown, host=shown, verdict="bad") == 1
    (line,) = render_bad_hosts(results).decode().splitlines()
    assert line.split("\t")[0] == shown and line.count("\t") == 1


def test_the_second_place_is_a_folder_or_a_file(tmp_path):
    assert second_place(None) is second_place("") is None
    assert second_place(str(tmp_path)) == str(tmp_path / "metrics.prom")
    assert second_place(str(tmp_path / "night.prom")) == str(tmp_path / "night.prom")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("missing", "does not end in .prom"),
        ("missing/a.prom", "not a folder that you can write to"),
        ("metrics.prom/a.prom", "not a folder that you can write to"),
        (".", "would be lost"),
    ],
)
def test_a_second_place_that_cannot_serve_is_refused(tmp_path, given, message):
    (tmp_path / "metrics.prom").write_text("backup_age_seconds 4\n")
    with pytest.raises(RdmalabError, match=f"rdmalab_metrics_file: .*{message}"):
        second_place(str(tmp_path / given))


def test_the_second_place_keeps_the_latest_news(tmp_path):
    second = tmp_path / "second.prom"

    def offer(state, began, taken):
        (tmp_path / "metrics.prom").write_bytes(Exposition(AWKWARD, state, began, taken).render())
        copy_metrics(tmp_path, second_place(str(second)))
        return Samples(second.read_bytes()).state

    assert offer("running", 100, 150.5) == "running"
    assert offer("passed", 10, 20) == "running", "an old run's reports were made again"
    assert offer("error", 100, 100) == "error", "the leader died, so the run has no time of its end"
    assert offer("not_run", 120, 160) == "not_run"
    assert offer("failed", 100, 170) == "failed", "a run outlasted one that was queued behind it"


def test_the_file_is_replaced_whole_and_others_can_read_it(tmp_path):
    second = tmp_path / "second.prom"
    second.write_bytes(b"old")
    (tmp_path / "metrics.prom").write_bytes(b"new")
    mask = os.umask(0o077)
    try:
        with second.open("rb") as scrape:
            copy_metrics(tmp_path, str(second))
            assert scrape.read() == b"old"
    finally:
        os.umask(mask)
    assert (second.read_bytes(), second.stat().st_mode & 0o777) == (b"new", 0o644)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["metrics.prom", "second.prom"]
    with pytest.raises(RdmalabError, match=r"cannot write .*gone.* results are whole"):
        copy_metrics(tmp_path, str(tmp_path / "gone" / "a.prom"))


def test_the_alert_rules():
    promtool("check", "rules", ROOT / "monitoring/alerts.yml")
    promtool("test", "rules", ROOT / "tests/unit/report/alerts_test.yml")


def test_the_rules_and_the_manual_name_the_metrics_that_exist():
    names, rules = set(map(name_of, Metric)), (ROOT / "monitoring/alerts.yml").read_text()
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert set(re.findall(r"rdmalab_\w+", rules)) <= names
    assert set(re.findall(r"^\| `(rdmalab_\w+)` \|", manual, re.MULTILINE)) == names
    assert re.findall(r"^\| `(Rdmalab\w+)` \|", manual, re.MULTILINE) == re.findall(r"alert: (\w+)", rules)
