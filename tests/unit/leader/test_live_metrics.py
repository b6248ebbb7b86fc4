import asyncio

import pytest
from _rdmalab.follower.progress import final_totals
from _rdmalab.leader import live_metrics
from _rdmalab.leader.live_metrics import LiveMetrics
from _rdmalab.model.record import Failure
from _rdmalab.report.metrics import render_metrics
from _rdmalab.store.journal_format import Absent
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.wire import control_pb2 as pb
from support.prometheus import Samples, promtool
from support.records import flow, host, outcome, record

TRIAL = outcome([flow("a", "c", 8, count={"errors": {"timeout": 3}}), flow("b", "c", 16)])


class Watched:
    def __init__(self, folder, second=None):
        self.now = 1000
        self.metrics = LiveMetrics(folder, second, record(TRIAL), lambda: self.now)
        for line in map(host, "abc"):
            self.metrics.note(line)
        self.metrics.begin(1, lambda: TRIAL.plan, (), over_verbs=True)

    def hear(self, name, number, rate, size):
        self.metrics.hear(1, name, pb.Totals(flows=[number], bytes=[size], bytes_per_s=[rate]))

    @property
    def samples(self):
        return Samples(self.metrics.snapshot(0.25).render())


@pytest.fixture
def run(tmp_path):
    return Watched(tmp_path)


def test_heartbeats_give_each_port_its_latest_rate_and_its_total(run):
    run.hear("a", 0, 1, 900)
    run.hear("a", 0, 100, 1100)
    run.hear("b", 1, 50, 50)
    run.metrics.note(Absent(Failure("traffic", "silent", "b")))
    promtool("check", "metrics", text=run.metrics.snapshot(0).render())
    samples = run.samples
    assert (samples.state, samples.value("run_progress_ratio")) == ("running", 0.25)
    assert [value for _, value in samples.where("port_rate_bytes_per_second", host="a")] == [100, 0]
    assert samples.value("port_rate_bytes_per_second", host="c", end="to") == 150
    assert samples.value("port_payload_bytes_total", host="c", end="to") == 1150
    assert [samples.value("host_up", host=name) for name in "abc"] == [1, 0, 1]


def test_a_follower_that_reports_nothing_has_no_rate(run):
    run.hear("a", 0, 1, 900)
    run.now += 20
    assert run.samples.total("port_rate_bytes_per_second") == 0
    assert run.samples.value("port_payload_bytes_total", host="a", end="from") == 900


def test_the_totals_end_where_the_final_file_has_them(run):
    run.hear("a", 0, 1, 900)
    for name, measured in TRIAL.measurements.items():
        run.metrics.hear(1, name, final_totals(measured), final=True)
    run.metrics.end(1)
    final = Samples(render_metrics(assemble(record(TRIAL))))
    for name in ("port_payload_bytes_total", "port_errors_total", "port_info"):
        assert run.samples.where(name) == final.where(name) != []
    assert run.samples.total("port_rate_bytes_per_second") == 0


def test_a_roots_count_reaches_each_port_that_it_credits_and_outlasts_the_root(run):
    run.metrics.begin(1, lambda: TRIAL.plan, (((0, 1), (1, 3)),), over_verbs=True)
    run.hear("a", 0, 10, 100)
    assert run.samples.value("port_rate_bytes_per_second", host="c", end="to") == 40
    run.metrics.end(1)
    assert run.samples.value("port_payload_bytes_total", host="b", end="from") == 300


def test_writing_goes_on_after_a_failure_and_stops_with_the_run(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(live_metrics, "INTERVAL_S", 0.01)
    second = tmp_path / "later" / "a.prom"

    async def scenario():
        async with Watched(tmp_path, str(second)).metrics.published(lambda: 0):
            while "cannot be written" not in caplog.text:
                await asyncio.sleep(0.01)
            second.parent.mkdir()
            while not second.exists():
                await asyncio.sleep(0.01)
        second.unlink()
        await asyncio.sleep(0.1)

    asyncio.run(asyncio.wait_for(scenario(), 60))
    assert not second.exists()
    assert Samples((tmp_path / "metrics.prom").read_bytes()).state == "running"
