"""Preflight, the scan and blame, through the playbooks, on Soft-RoCE with real faults."""

import json

import pytest
from support.browser import chromium
from support.workloads import nodes

HOSTS = nodes(4)
# A small window, so that a link of 10 Mb/s still completes operations within a trial. Under a second, no
# port is watched for stalls. tests/soak/test_lab_blame.py runs longer scans.
SCAN = {"duration": 0.9, "traffic": [{"name": "scan", "pattern": "scan", "size": "16KiB", "outstanding": 16}]}
MIDDLE_OF_CELL = """([from, to]) => {
  const canvas = document.querySelector("#maps canvas");
  canvas.scrollIntoView();
  const { margin, cell } = layOut(data.experiments[0].maps[0], 620);
  const box = canvas.getBoundingClientRect();
  return [box.x + margin + (to + 0.5) * cell, box.y + margin + (from + 0.5) * cell];
}"""

pytestmark = pytest.mark.timeout(1200)


def run(cluster, benchmark):
    return cluster.play("run_benchmark.yml", HOSTS, rdmalab_benchmark=benchmark)


def errors(results):
    return [finding for finding in results["findings"] if finding["severity"] == "error"]


@pytest.fixture(scope="module")
def failed_scan(lab, cluster):
    """The name of the folder of a scan in which node2 sends slowly, and node3 loses what it receives."""
    with lab.netem("node2", "send", rate_mbps=10), lab.netem("node3", "receive", loss_percent=2):
        run(cluster, SCAN).fails()
    return (cluster.results_dir / "latest").resolve().name


def test_a_healthy_lab_gets_no_blame(cluster):
    run(cluster, SCAN).passes()
    (scan,) = cluster.user.results()["experiments"][0]["traffic"]
    assert len(scan["flows"]) == 12
    assert all(flow["gbps"] and flow["latency_us"]["p50"] for flow in scan["flows"])


def test_a_rate_limit_and_loss_are_each_blamed_on_their_port_and_direction(cluster, failed_scan):
    blamed = {
        (finding["kind"], port["device"], port["direction"]): " ".join(finding["evidence"])
        for finding in errors(cluster.user.results(failed_scan))
        for port in finding["ports"]
    }
    assert blamed.keys() == {("port", "rxe2", "send"), ("port", "rxe3", "receive")}
    assert "node3 rail 0 out_of_seq_request" in blamed["port", "rxe3", "receive"]


def test_the_page_of_a_failed_scan_shows_each_bad_port_and_how_to_reproduce_it(cluster, failed_scan):
    file, problems, requests = cluster.results_dir / failed_scan / "report.html", [], []
    with chromium() as browser:
        page = browser.new_page(offline=True, viewport={"width": 1400, "height": 900})
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())

        assert page.text_content("#verdict") == "failed"
        shown = page.locator("#findings .finding.error").all_inner_texts()
        found = errors(cluster.user.results(failed_scan))
        assert sorted(host for finding in found for host in finding["hosts"]) == ["node2", "node3"]
        for finding, text in zip(found, shown, strict=True):
            for words in (finding["message"], finding["ports"][0]["device"], "ib_write_bw"):
                assert words in text

        # The heat map has a row for each sender and a column for each receiver.
        hosts = page.evaluate("data.experiments[0].maps[0].hosts")
        page.mouse.move(*page.evaluate(MIDDLE_OF_CELL, [hosts.index("node2"), hosts.index("node1")]))
        assert page.inner_text("#tip").startswith("node2 (rack_b) → node1 (rack_a)")
    assert (problems, requests) == ([], [file.as_uri()])


@pytest.mark.parametrize("forgotten", [False, True], ids=["as_it_is", "no_arp_entries"])
def test_preflight_tells_a_small_mtu_from_no_path(lab, cluster, forgotten):
    with lab.small_mtu("node1"), lab.netem("node3", "receive", loss_percent=100):
        if forgotten:
            lab.run("guest", "ip neighbour flush all")
        cluster.play("playbooks/preflight.yml", HOSTS).fails()
    found = {finding["kind"]: finding["hosts"] for finding in errors(cluster.user.results())}
    assert (found.keys(), found["no_path"]) == ({"no_path", "path_mtu"}, ["node3"])
    assert "node1" in found["path_mtu"]


def test_a_peer_that_does_not_resolve_stops_a_run_or_costs_only_its_flow(lab, cluster):
    outcast = {"pattern": "outcast", "from": "node1", "count": 12, "queue_pairs": 2}
    # Both ways, or node3's own requests would teach node1 its address.
    with lab.fault("node3", loss_percent=100):
        lab.run("guest", "ip neighbour flush all")
        stopped = cluster.run({"traffic": [{**outcast, "on_error": "stop"}]}, hosts=HOSTS)
        run(cluster, {"traffic": [{**outcast, "on_error": "continue"}]}).fails()
    continued = cluster.user.results()
    for results in (stopped, continued):
        assert results["status"] != "passed"
        assert "did not resolve" in json.dumps(results)
    assert [flow["ops"] > 0 for flow in continued["experiments"][0]["traffic"][0]["flows"]] == [
        True,
        False,
        True,
    ]
