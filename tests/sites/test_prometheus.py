"""A real run's metrics, through a real node_exporter into a real Prometheus with our alert rules."""

import contextlib
import json
import re
import urllib.error
import urllib.parse
import urllib.request

from _rdmalab.leader.run_folder import conclude
from _rdmalab.model.fleet import Endpoint
from simulator import faults
from support.campaigns import Campaign
from support.playbooks import ROOT, wait_until
from support.prometheus import Samples
from support.services import free_ports, listens, serving

NAME = 'a "night" \\ é'
TOO_SLOW = {"name": NAME, "traffic": [{"size": 64, "count": 100}], "expect": {"gbps": {"min": 100000}}}


def query(port, expression):
    address = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as answer:
            return json.load(answer)["data"]["result"]
    except urllib.error.HTTPError as error:
        assert error.code == 503, error.read()  # It listens before it is ready.
        return []


@contextlib.contextmanager
def scraping(user, folder):
    """Yields the port of a Prometheus that scrapes the files in `folder`."""
    exporter, server = free_ports(2)
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ROOT / "monitoring/alerts.yml")],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [f"127.0.0.1:{exporter}"]}]}],
    }
    with (
        serving(
            user.folder / "exporter.log",
            "prometheus-node-exporter",
            f"--web.listen-address=127.0.0.1:{exporter}",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={folder}",
            ready=lambda: listens(exporter),
        ),
        serving(
            user.folder / "prometheus.log",
            "prometheus",
            f"--web.listen-address=127.0.0.1:{server}",
            f"--config.file={user.write('prometheus.yml', settings)}",
            f"--storage.tsdb.path={user.folder / 'series'}",
            ready=lambda: listens(server),
        ),
    ):
        yield server


def test_a_failed_run_is_scraped_whole_and_raises_its_alert(user):
    folder = user.folder / "textfiles"
    folder.mkdir()
    inventory = user.inventory({"a": {}, "b": {}})
    user.run("-i", inventory, rdmalab_benchmark=TOO_SLOW, rdmalab_metrics_file=str(folder)).fails().says(
        "Status: failed"
    )
    with scraping(user, folder) as server:
        (alert,) = wait_until(
            lambda: query(server, 'ALERTS{alertname="RdmalabRunDidNotPass"}'), "an alert fires"
        )
        scraped = query(server, '{__name__=~"rdmalab_.*"}')
        (scrape_error,) = query(server, "node_textfile_scrape_error")

    assert (alert["metric"]["alertname"], alert["metric"]["benchmark"]) == ("RdmalabRunDidNotPass", NAME)
    assert scrape_error["value"][1] == "0"
    written = Samples((folder / "metrics.prom").read_bytes())
    assert len(scraped) == len(written.all) > 20
    for series in scraped:
        labels = {
            key: said for key, said in series["metric"].items() if key not in ("__name__", "job", "instance")
        }
        name = series["metric"]["__name__"].removeprefix("rdmalab_")
        assert written.value(name, **labels) == float(series["value"][1])


def test_every_query_of_the_dashboard_answers_and_alerts_outlast_a_preflight(user):
    folder, dashboard = (
        user.folder / "textfiles",
        json.loads((ROOT / "monitoring/dashboard.json").read_text()),
    )
    folder.mkdir()
    file = str(folder / "rdmalab.prom")
    campaign = Campaign(
        user.results_dir,
        lambda site: faults.slow_cable(site, Endpoint("node0001", 1), 0.5),
        lambda site: faults.bad_link(site, 2, 0.6),
        lambda site: faults.dead_port(site, Endpoint("node0007", 0)),
        hosts=12, tiers=2, leaf_cables=4, topology=True,
    )  # fmt: skip
    campaign.scan("mode=cover", metrics_file=file)

    def answer(panel):
        expression = re.sub(r"\$(benchmark|host)", ".*", panel["targets"][0]["expr"])
        return query(server, expression.replace("$__rate_interval", "1m"))

    with scraping(user, folder) as server:
        answers = {
            one["title"]: wait_until(lambda one=one: answer(one), one["title"]) for one in dashboard["panels"]
        }
        for variable in dashboard["templating"]["list"][1:]:
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
            assert label in query(server, metric)[0]["metric"]
        campaign.preflight(metrics_file=file)
        wait_until(
            lambda: query(server, 'rdmalab_run_state{state="passed"} == 1'), "the preflight is scraped"
        )
        wait_until(
            lambda: not query(server, 'ALERTS{alertname="RdmalabRunDidNotPass"}'), "the run's own alert ends"
        )
        alerts = [one["metric"] for one in query(server, "ALERTS")]

    assert [answers[title][0]["value"][1] for title in ("Open faults", "Bad hosts")] == ["3", "2"]
    for panel in (one for one in dashboard["panels"] if one["type"] == "table"):
        columns = set(panel["transformations"][0]["options"]["renameByName"]) - {"Value"}
        assert columns == {label for row in answers[panel["title"]] for label in row["metric"]}
    slowest = min(answers["Slowest switch links"], key=lambda row: float(row["value"][1]))["metric"]
    assert slowest["switch_port"] == campaign.site().switches.link(2).from_.port
    assert sorted(one["host"] for one in alerts if one["alertname"] == "RdmalabHostBad") == [
        "node0001",
        "node0007",
    ]
    assert sum(one["alertname"] == "RdmalabFaultOpen" for one in alerts) == 3


def test_a_scan_counts_every_ports_payload_while_it_goes(user):
    second = user.folder / "scan.prom"
    inventory = user.inventory({name: {} for name in "abcdef"})
    scan = {"traffic": [{"pattern": "scan", "duration": "2s"}]}
    play = user.run("-i", inventory, rdmalab_benchmark=scan, rdmalab_metrics_file=str(second))

    def all_have_moved():
        assert play.process.poll() is None, play.output
        samples = Samples(second.read_bytes() if second.exists() else b"")
        return all(samples.total("port_payload_bytes_total", host=name) for name in "abcdef") and samples

    assert wait_until(all_have_moved, "every port has moved traffic").state == "running"


def test_results_that_are_written_again_reach_the_second_place(user):
    """As after the switches' counters have been read."""
    second = user.folder / "night.prom"
    user.run("-i", user.inventory({"a": {}, "b": {}}), rdmalab_metrics_file=str(second)).passes()
    written = second.read_bytes()
    second.unlink()
    conclude((user.results_dir / "latest").resolve())
    assert second.read_bytes() == written


def test_a_second_place_that_is_missing_stops_the_run_before_it_starts(user):
    missing = str(user.folder / "missing" / "a.prom")
    user.run(rdmalab_metrics_file=missing).fails().says("is not a folder that you can write to")
    assert not user.results_dir.exists()
