"""Output that reads once."""

import re
from pathlib import Path

import pytest
from _rdmalab.engine.statuses import status_name
from _rdmalab.model.benchmark import Op
from _rdmalab.model.record import ExperimentRecord
from _rdmalab.report.charts import experiment_charts
from _rdmalab.report.table import render_table
from _rdmalab.text import time_span
from _rdmalab.verdicts.assemble import assemble
from simulator.design import Design
from simulator.scanning import experiment_for, scan
from simulator.site import Site
from support.records import entry, flow, outcome, record


def table_of(asked):
    return " ".join(
        render_table(assemble(record(outcome([flow("a", "b", 10, of=asked.name)], [asked])))).split()
    )


def test_statuses_have_the_names_of_the_header():
    listing = Path("/usr/include/infiniband/verbs.h").read_text().partition("enum ibv_wc_status {")[2]
    names = re.findall(r"IBV_WC_\w+", listing.partition("}")[0])[:24]
    assert list(map(status_name, range(24))) == [f"{name} ({n})" for n, name in enumerate(names)]


def test_an_entry_that_sends_is_not_labelled_write():
    table = table_of(entry("write", (Op("send", 8, 8),)))
    assert "send total" in table
    assert "write" not in table


@pytest.mark.parametrize(("outstanding", "says"), [(1, False), (128, True)])
def test_latency_that_is_mostly_queueing_says_so(outstanding, says):
    assert ("mostly queueing" in table_of(entry(outstanding=outstanding))) == says


def test_a_scan_gives_its_real_length_and_no_chart_of_single_dots():
    site = Site(Design(hosts=4), seed=1)
    scanned = scan(site, "full")
    ran = ExperimentRecord(0, scanned.outcomes, ended=True)
    results = assemble(record((experiment_for(site, "full"), ran), fleet=site.fleet().values()))
    (experiment,) = results.experiments
    assert 0.9 * scanned.traffic_s < experiment.elapsed_s < site.clock_s
    assert f"took {time_span(experiment.elapsed_s)}" in render_table(results)
    assert [chart.title for chart in experiment_charts(experiment)] == ["Latency percentiles"]
