"""`on_error: reconnect` over tcp. A follower that is frozen for a while stands in for a link that is down."""

import json
import re
import time

import pytest
from _rdmalab.leader.run_folder import results_of
from support.cluster import Cluster, wait_for
from support.control_plane import paused

SETTINGS = "duration=15s,warmup=0s,rate=200/s,size=1KiB,op_timeout=2s,validate=true"


def test_a_broken_flow_comes_back_and_one_that_does_not_is_out_to_the_end(tmp_path):
    with Cluster(tmp_path, 3, silence_s=30) as cluster:
        command, run_dir = cluster.submit("burn_in", overrides=SETTINGS), cluster.results_dir / "latest"

        def told():
            lines = (run_dir / "journal.jsonl").read_text().split("\n")[:-1] if run_dir.exists() else []
            return [json.loads(line) for line in lines]

        def flows_back(hosts=("node1", "node3")):
            """For each flow of those hosts that has broken, whether it was back when it was last told of."""
            sighted = [line["Sighted"] for line in told() if "Sighted" in line]
            breaks = [one for line in sighted if line["host"] in hosts for one in line["sightings"]["breaks"]]
            return list({one["flow"]: one["length_s"] is not None for one in breaks}.values())

        wait_for(lambda: any("Seconds" in line for line in told()), "traffic")
        with paused(cluster.processes["node2"]):
            wait_for(lambda: flows_back() == [False, False], "the outage")
        wait_for(lambda: flows_back() == [True, True], "the flows to be back")
        time.sleep(1)  # The frozen follower's own flows may have timed out too, and it tells of that later.
        wait_for(lambda: all(flows_back(["node2"])), "its own flows to be back")
        with paused(cluster.processes["node2"]):
            wait_for(lambda: flows_back() == [False, False], "the second outage")
            assert "2 outages so far" in cluster.control("status").runs[0].progress
            assert [one.recovered for one in results_of(run_dir).experiments[0].outages] == [True, False]
            live = 'rdmalab_port_outages_total{benchmark="burn_in",host="node2",rail="0"} 2\n'
            wait_for(lambda: live in (run_dir / "metrics.prom").read_text(), "the live metrics")
            assert (
                'errors_total{benchmark="burn_in",host="node2",rail="0"} 0'
                not in (run_dir / "metrics.prom").read_text()
            )
            [started_at] = [line["PhaseBegan"]["started_at"] for line in told() if "PhaseBegan" in line][-1:]
            wait_for(lambda: time.time() > started_at + 15, "the end of the traffic")
        results = command.results()

    [experiment] = results["experiments"]
    first, second = experiment["outages"]
    assert (first["recovered"], second["recovered"]) == (True, False)
    assert 2 <= first["length_s"] <= second["start_s"] - first["start_s"] + 0.2
    assert second["start_s"] + second["length_s"] == pytest.approx(15, abs=0.01)
    assert results["status"] == "failed"
    [error] = [one for one in results["findings"] if one["severity"] == "error"]
    assert "node2 rail 0 had 2 outages" in error["message"]
    assert [one["verdict"] for one in results["verdicts"]] == ["good", "bad", "good"]
    for flow in experiment["traffic"][0]["flows"]:
        ops = [second["ops"] for second in flow["series"]]
        assert (len(ops), sum(ops)) == (15, flow["ops"])
        if "node2" not in (flow["from"], flow["to"]):
            assert (flow["status"], flow["errors"]) == ("passed", {}) and min(ops) > 0
    assert [len(one["p99_us"]) > 0 for one in experiment["timelines"]] == [True] * 3
    lines = [
        line
        for line in command.progress
        if re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  node1 rail 0 -> node2", line)
    ]
    assert [re.search("is (out|back)", line)[1] for line in lines] == ["out", "back", "out"]
    assert command.burn_ins_s == [pytest.approx(15, abs=1), 0]
    assert "node2 rail 0 (blamed)" in (run_dir / "report.html").read_text()
    assert live in (run_dir / "metrics.prom").read_text()


def test_two_healthy_hosts_pass_beside_an_entry_that_does_not_reconnect(tmp_path):
    load = {
        "name": "load",
        "pattern": "ring",
        "bidirectional": True,
        "rate": "200/s",
        "on_error": "reconnect",
    }
    with Cluster(tmp_path, 2) as cluster:
        results = cluster.run(
            {"duration": "1s", "warmup": "0s", "traffic": [load, {"name": "few", "count": 10}]}
        )
    [experiment] = results["experiments"]
    assert (results["status"], experiment["outages"]) == ("passed", [])
    kept, few = experiment["traffic"]
    assert [(flow["measured_s"], flow["ops"] > 0) for flow in kept["flows"]] == [(1, True)] * 2
    assert few["ops"] == 10
    assert all(
        one["from_gbps"][0] and one["to_gbps"][0] and one["p50_us"][0] for one in experiment["timelines"]
    )
    assert len(experiment["timelines"]) == 2
