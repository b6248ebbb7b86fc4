"""The cables of findings in each report, and the rows behind the drawing."""

import dataclasses
import json
from xml.etree import ElementTree

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.locator import Locator
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Endpoint
from _rdmalab.report.drawing import fabric_drawing
from _rdmalab.report.files import read_results, write_reports
from _rdmalab.report.html import render_html
from _rdmalab.report.junit import render_junit
from _rdmalab.report.table import render_table
from support.fabric_runs import built, fabric_results, link_finding, upward_links
from support.findings import finding

TOPOLOGY, FLEET = built(routing="static")
LINKS = upward_links(TOPOLOGY)
PLACES, PORT = Locator(FLEET, Fabric(TOPOLOGY, FLEET)), Endpoint("node0003", 1)


def test_junit_lists_every_cable_once_and_the_table_the_first_few():
    results = fabric_results(TOPOLOGY, FLEET, {}, [link_finding(*LINKS[:10], LINKS[0].reverse)])
    case = ElementTree.fromstring(render_junit(results)).find(".//testcase[@name='finding 1: link']/failure")
    lines = case.text.splitlines()[1:]
    assert lines[:2] == [
        "Cable: between leaf0 port 5 and spine0 port 1",
        "Cable: from leaf0 port 6 to spine0 port 2",
    ]
    assert len(lines) == 10
    assert "".join(f"  - {line}\n" for line in lines[:4]) + "  ... and 6 more" in render_table(results)


@pytest.mark.parametrize(
    ("finding", "blames"),
    [
        (finding(PLACES.port(PORT, "receive")), True),
        (finding(Locator(FLEET).port(PORT), "down"), True),
        (finding(PLACES.port(PORT), "cpu_limited"), False),
        (finding(PLACES.port(PORT), certainty="suspected"), False),
        (finding(PLACES.port(PORT), "miscabled", severity="warning"), False),
    ],
)
def test_only_a_finding_that_puts_the_fault_in_a_cable_blames_it(finding, blames):
    results = fabric_results(TOPOLOGY, FLEET, findings=[finding])
    drawing = fabric_drawing(results)
    [(number, blamed, [cable])] = drawing["marks"]
    host, port, leaf, leaf_port, *_ = drawing["cables"][cable]
    assert (number, blamed, port, leaf_port) == (1, blames, "mlx5_1:1, rail 1", "4")
    assert [drawing["nodes"][node] for node in (host, leaf)] == [("node0003", 0), ("leaf1", 1)]
    assert (b"Cable:" in render_junit(results)) == (blames and bool(finding.links))
    assert "Cable" not in render_table(results)


def test_a_link_gets_its_lowest_result_of_several_scans():
    first, second = (
        fabric_results(TOPOLOGY, FLEET, {LINKS[0]: there, LINKS[0].reverse: back})
        for there, back in ((0, None), (99, 97))
    )
    both = dataclasses.replace(first, experiments=first.experiments + second.experiments)
    assert [cable[4:] for cable in fabric_drawing(both)["cables"] if cable[4] == 0] == [(0, 97)]


def test_a_host_cable_is_tested_only_by_verbs_traffic():
    results = fabric_results(TOPOLOGY, FLEET, idle_hosts=2)
    over_tcp = dataclasses.replace(
        results, experiments=(dataclasses.replace(results.experiments[0], transport="tcp"),)
    )
    tested = [
        {cable[0] for cable in fabric_drawing(one)["cables"] if cable[4]} for one in (results, over_tcp)
    ]
    assert tested == [set(range(6)), set()]


def test_stored_results_give_the_same_page_and_hold_no_forwarding_table(tmp_path):
    write_reports(fabric_results(TOPOLOGY, FLEET, {LINKS[0]: 50}, [link_finding(LINKS[0])]), tmp_path)
    assert render_html(read_results(tmp_path)) == (tmp_path / "report.html").read_bytes()
    assert TOPOLOGY.switches[0].forwarding not in (tmp_path / "results.json").read_text()


def test_stored_results_that_lack_a_switch_are_refused(tmp_path):
    write_reports(fabric_results(TOPOLOGY, FLEET), tmp_path)
    plain = json.loads((tmp_path / "results.json").read_text())
    del plain["switches"][-1]
    (tmp_path / "results.json").write_text(json.dumps(plain))
    with pytest.raises(RdmalabError, match="refers to the switch 'spine1'"):
        read_results(tmp_path)
