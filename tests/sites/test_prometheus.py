"""A real run's metrics, through a real node_exporter into a real Prometheus with our alert rules."""

import json
import urllib.error
import urllib.parse
import urllib.request

from _rdmalab.leader.run_folder import conclude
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


def test_a_failed_run_is_scraped_whole_and_raises_its_alert(user):
    folder = user.folder / "textfiles"
    folder.mkdir()
    inventory = user.inventory({"a": {}, "b": {}})
    user.run("-i", inventory, rdmalab_benchmark=TOO_SLOW, rdmalab_metrics_file=str(folder)).fails().says(
        "Status: failed"
    )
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
        (alert,) = wait_until(lambda: query(server, "ALERTS"), "an alert fires")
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
