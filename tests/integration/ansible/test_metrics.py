"""metrics.prom of a real run, while it goes and when it has ended."""

import signal

from support.playbooks import wait_until
from support.prometheus import Samples, promtool

ENDLESS = {"name": "night", "traffic": [{"size": "1KiB", "duration": "600s", "rate": "1Mb/s"}]}


def test_both_places_follow_a_run_to_its_end(user):
    second = user.folder / "night.prom"
    inventory = user.inventory({"a": {}, "b": {}})
    play = user.run("-i", inventory, rdmalab_benchmark=ENDLESS, rdmalab_metrics_file=str(second))

    def with_traffic():
        assert play.process.poll() is None, play.output
        text = second.read_bytes() if second.exists() else b""
        return Samples(text).total("port_rate_bytes_per_second") and text

    live = wait_until(with_traffic, "the metrics show traffic")
    promtool("check", "metrics", text=live)
    first = user.results_dir / "latest" / "metrics.prom"
    assert Samples(live).state == Samples(first.read_bytes()).state == "running"
    assert Samples(live).total("host_up") == 2

    play.process.send_signal(signal.SIGKILL)
    wait_until(lambda: Samples(second.read_bytes()).state != "running", "the metrics show the end")
    assert second.read_bytes() == first.read_bytes()
    promtool("check", "metrics", text=second.read_bytes())
    final = Samples(second.read_bytes())
    assert final.state == user.results()["status"] != "passed"
    moved = user.results()["experiments"][0]["traffic"][0]["bytes"]
    assert final.total("port_payload_bytes_total", end="to") == moved > 0
