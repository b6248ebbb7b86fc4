"""The HTML report in a real browser."""

import dataclasses
import json
from pathlib import Path

import pytest
from _rdmalab import codec
from _rdmalab.campaign.history import history
from _rdmalab.campaign.ledger import follow
from _rdmalab.campaign.sign_off import SignOffRequest, sign_off
from _rdmalab.fabric.routes import Fabric
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.open_faults import Location
from _rdmalab.model.outages import FlowOutage, Outage, PortTimeline
from _rdmalab.model.topology import Topology
from _rdmalab.report.campaign_pages import write_history, write_sign_off
from _rdmalab.report.html import render_html
from _rdmalab.store.runs import run_dirs_in, stored_runs
from _rdmalab.verdicts.assemble import assemble
from simulator.faults import slow_cable
from support.browser import chromium, prints_whole
from support.campaigns import Campaign
from support.fabric_runs import LARGEST, built, fabric_results, link_finding, upward_links
from support.findings import topology_findings
from support.records import STARTED_AT, entry, experiment, flow, host, outcome, record
from support.sample_runs import scan_run, varied_run

MARKUP = "</script><img src=x><b id=injected>"
# The colour of the middle of a heat map's cell, and where on the screen that is.
CELL = """([rail, from, to]) => {
  const canvas = document.querySelectorAll("#maps canvas")[rail];
  canvas.scrollIntoView();
  const { margin, cell } = layOut(data.experiments[experimentChoice.value].maps[0], 620);
  const [x, y] = [to, from].map((index) => margin + (index + 0.5) * cell);
  const box = canvas.getBoundingClientRect();
  return { colour: [...canvas.getContext("2d").getImageData(x, y, 1, 1).data], x: box.x + x, y: box.y + y };
}"""
# Where on the screen a line of the drawing begins and ends, and a step that leads on into the node there.
LINE_ENDS = """(line) => [[0, 2], [line.getTotalLength(), -2]].map(([length, outwards]) => {
  const { x, y } = line.getPointAtLength(length).matrixTransform(line.getScreenCTM());
  return [x, y, outwards];
})"""
TOP_DOWN = ("spine0", "leaf0", "node0000")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, or another of our pages, offline. No script may fail, and nothing else may be fetched."""
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 900})
    context.set_default_timeout(120_000)
    page, file, problems, requests = context.new_page(), tmp_path / "report.html", [], []
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(results):
        file.write_bytes(results.read_bytes() if isinstance(results, Path) else render_html(results))
        page.goto(file.as_uri())
        return page

    yield open_report
    context.close()
    assert (problems, set(requests)) == ([], {file.as_uri()})


def test_the_impact_of_load_has_idle_and_loaded_on_one_chart(show):
    probe = entry("probe", pattern="pingpong")
    alone = outcome([flow("a", "b", 1, [10] * 100, of="probe")], [probe])
    loaded = outcome([flow("a", "b", 1, [48] * 100, of="probe"), flow("b", "a", 9)], [probe, entry()])
    page = show(assemble(record(experiment(alone, "idle"), experiment(loaded, "loaded"))))
    assert "probe p99 is 4.8 times idle" in page.inner_text("#impact")
    assert page.locator("#impact figure .u-label").all_inner_texts() == ["percentile", "idle", "loaded"]


def test_a_scan_leads_with_its_verdict_and_shows_the_slow_port(show):
    page = show(assemble(scan_run(6, 2)))
    assert page.text_content("#verdict") == "failed"
    assert "node03" in page.inner_text("#findings .finding.error")
    assert page.locator("#maps canvas").count() == 2
    assert page.locator("#fabric").count() == 0
    healthy, slow = page.evaluate(CELL, [1, 0, 3]), page.evaluate(CELL, [1, 3, 0])
    assert slow["colour"][2] < 80 < 180 < healthy["colour"][2]
    page.mouse.move(slow["x"], slow["y"])
    assert page.inner_text("#tip").startswith("node03 (rack1) → node00 (rack1), rail 1")
    page.select_option("#metric", label="p50 µs")
    assert page.evaluate(CELL, [1, 3, 0])["colour"][2] > 180


def test_the_page_of_64_hosts_by_8_rails_is_small_and_a_map_grows_when_clicked(show, tmp_path):
    maps = show(assemble(scan_run(64, 8))).locator("#maps canvas")
    assert maps.count() == 8
    assert (tmp_path / "report.html").stat().st_size < 15e6
    first = maps.first
    before = first.bounding_box()["width"]
    first.click()
    assert first.bounding_box()["width"] > 1.5 * before


def test_sweeps_draw_curves_and_each_experiment_can_be_chosen(show):
    page = show(assemble(varied_run(), assemble(varied_run(factor=1.2))))
    titles = page.locator(".charts figcaption").all_inner_texts()
    assert {
        "Throughput by size",
        "Latency against load",
        "Latency percentiles",
        "Throughput over time",
    } <= set(titles)
    assert page.locator(".charts canvas").count() == len(titles)
    assert "regression" in page.inner_text("#comparison")
    assert "no answer from c" in page.inner_text("#detail")
    assert page.evaluate("data.experiments[0].maps[0].hosts") == ["b", "d", "a", "c"]
    page.click("text=test [size=64B] >> xpath=self::a")
    assert "no answer from c" not in page.inner_text("#detail")
    page.select_option("#experiment", label="unreached: not_run")
    assert page.locator("#heat").is_hidden()


def test_names_stay_text(show):
    page = show(assemble(varied_run(MARKUP, MARKUP)))
    assert page.locator("#injected, img").count() == 0
    assert MARKUP in page.inner_text("#findings")
    assert MARKUP in page.inner_text("#charts")


def test_a_preflight_shows_the_fleet(show):
    page = show(assemble(record(fleet=[host("a"), host("b")])))
    assert page.text_content("#verdict") == "passed"
    assert "mlx5_0:1" in page.inner_text("#fleet")


def test_the_pages_of_a_campaign_say_what_is_open_and_print_whole(show, tmp_path):
    ports = [Endpoint("node0001", 0), Endpoint("node0004", 1)]
    campaign = Campaign(tmp_path / "results", lambda site: [slow_cable(site, port, 0.5) for port in ports])
    campaign.scan()
    del ports[0]
    page = show(campaign.scan(retest=campaign.latest, locations={"node0004": Location(MARKUP, 7)}))
    assert "a retest" in page.inner_text("h1")
    assert page.locator("#retest td.status").all_inner_texts() == ["still bad", "fixed"]
    assert f"rack {MARKUP}, unit 7" in page.inner_text("main > section:first-child tbody tr")
    for words in ("94% of what its path", "12 of 12 planned ports", "would have shown", "node0004\tbad"):
        assert words in page.inner_text("#sign-off")

    stored = stored_runs(run_dirs_in(campaign.results_dir))
    (fault,) = follow(stored.runs).open
    signed = sign_off(stored.runs, [], SignOffRequest(STARTED_AT, "ada", "0.3.0", {fault: MARKUP}))
    write_sign_off(signed, tmp_path)
    write_history(history(stored.runs), [], tmp_path)
    paper = prints_whole(show(tmp_path / "sign-off.html"), tmp_path / "sign-off.pdf")
    for text in ("PASSED", f"Accepted:{MARKUP}", signed.runs[-1].sha256, "Signature"):
        assert text.replace(" ", "") in paper
    assert "still open" in show(tmp_path / "history.html").inner_text("#cables tbody tr")
    assert page.locator("#cables path.rate").count() == 12


def listed_cables(page):
    return [row.split("\t") for row in page.locator("#cables tbody tr").all_inner_texts()]


def touched_by(page, selector):
    """What the page says when pointed at each end of a line, the lower end first."""
    page.locator("#drawing").scroll_into_view_if_needed()
    said = []
    for x, y, outwards in page.eval_on_selector(selector, LINE_ENDS):
        page.mouse.move(x, y + outwards)
        said.append(page.inner_text("#tip").splitlines()[0])
    return said


def test_a_small_fabric_is_drawn_by_tier_with_each_state_of_a_cable(show):
    topology, fleet = built()
    bad, low, half, unreached = upward_links(topology)[::4]
    percents = {
        bad: 50,
        bad.reverse: 99,
        low.reverse: 80,
        half: None,
        unreached: None,
        unreached.reverse: None,
    }
    page = show(fabric_results(topology, fleet, percents, [link_finding(bad)]))
    heights = [page.locator(f"#drawing text:text-is('{name}')").bounding_box()["y"] for name in TOP_DOWN]
    assert heights == sorted(set(heights))
    assert page.locator("#legend button:visible").all_inner_texts() == [
        "blamed (1)",
        "75% to 90% (1)",
        "90% or more (12)",
        "partly tested (1)",
        "not tested (1)",
        "moved traffic (16)",
    ]
    assert f"Cable: from {bad.from_} to {bad.to}" in page.inner_text("#finding-1")
    assert touched_by(page, "#drawing .apart .cable.blamed") == ["Cables of leaf0", "Cables of spine0"]
    assert [row[0] for row in listed_cables(page)] == [str(bad.from_), str(low.from_)]

    page.click("#drawing .box.blamed >> nth=0")
    assert page.inner_text("#cables-title") == "Cables of spine0 (8)"
    assert listed_cables(page)[0] == [str(bad.to), str(bad.from_), "99%", "50%", "blamed, finding 1"]
    page.click("#legend [data-state=untested]")
    assert listed_cables(page) == [[str(unreached.from_), str(unreached.to), *["not tested"] * 3]]


def test_without_a_scan_no_link_looks_good_and_faults_of_the_topology_are_marked(show):
    topology, fleet = built(hosts=16)
    narrow, *rest, gone = topology.switch_cables
    topology = dataclasses.replace(topology, switch_cables=(dataclasses.replace(narrow, gbps=100.0), *rest))
    page = show(fabric_results(topology, fleet, findings=topology_findings(Fabric(topology, fleet))))
    assert "No scan tested the links" in page.inner_text("#fabric")
    assert page.locator("#drawing .good").count() == 0
    assert [(*row[:2], row[-1]) for row in listed_cables(page)] == [
        (str(narrow.a), str(narrow.b), "blamed, finding 1"),
        (gone.a.switch, gone.b.switch, "seems to be missing"),
    ]


def test_the_blamed_cable_stands_out_among_8192_ports(show):
    topology, fleet = built(**LARGEST)
    bad = upward_links(topology)[-700]
    results = fabric_results(topology, fleet, {bad: 40}, [link_finding(bad)])
    results = dataclasses.replace(
        results, experiments=(dataclasses.replace(results.experiments[0], hosts=(), traffic=()),)
    )
    page = show(results)
    assert page.evaluate("JSON.stringify(data.fabric).length") < 1.5e6
    assert page.locator("#drawing .square").count() == 1024 + 640
    assert page.locator("#drawing .cable").count() < 400
    ends = [bad.from_.switch, bad.to.switch]
    assert page.locator("#drawing .apart text").all_text_contents() == ["1", *ends]
    assert touched_by(page, "#drawing .apart .cable.blamed") == [f"Cables of {name}" for name in ends]
    page.fill("#find", "Leaf200")
    assert len(listed_cables(page)) == 64
    page.click("#finding-1 .locate")
    assert [row[:3] for row in listed_cables(page)] == [[str(bad.from_), str(bad.to), "40%"]]


def test_switch_names_stay_text_and_odd_cables_are_drawn(show):
    topology, fleet = built()
    name = f"MF0;a:b/U1 {MARKUP}"
    topology = codec.loads(Topology, codec.dumps(topology).decode().replace('"leaf0"', json.dumps(name)))
    first, second = topology.switch_cables[0], topology.switch_cables[-1]
    ends = [
        dataclasses.replace(cable.a, port=f"{MARKUP}{n}")
        for n, cable in enumerate((first, first, second) * 2)
    ]
    loop, sideways = (dataclasses.replace(first, a=a, b=b) for a, b in (ends[:2], ends[2:4]))
    topology = dataclasses.replace(topology, switch_cables=(*topology.switch_cables, loop, sideways))
    named = upward_links(topology)[-2:]
    page = show(fabric_results(topology, fleet, {}, [link_finding(*named)]))
    page.hover("#drawing .box.blamed >> nth=0")
    assert f"{name} port {MARKUP}" in page.inner_text("#tip")
    assert [row[:2] for row in listed_cables(page)] in [
        [[str(link.from_), str(link.to)] for link in order] for order in (named, named[::-1])
    ]
    assert page.locator("#drawing .apart .cable.blamed").count() == 2
    assert page.locator("#injected, img").count() == 0


def ring_of(count, racks=False):
    """A result whose hosts each send to the next. The last is the fastest, so the table ends with it."""
    fleet = [host(f"gpu-node-{n:04}", rack=f"rack{n // 4}" if racks else None) for n in range(count)]
    flows = [flow(one.name, fleet[n - 1].name, 300 + n / 10) for n, one in enumerate(fleet)]
    return assemble(record(outcome(flows), fleet=fleet))


def with_an_outage(results):
    a, b = (Endpoint(name, 0) for name in results.followers[:2])
    outage = Outage(
        1800, STARTED_AT + 1801, 60, True, (FlowOutage(a, b, "load", 1800, 60, True, "retry exceeded"),)
    )
    ends_s, rates = tuple(range(600, 7201, 600)), (300, 300, 300, 200, *[300] * 8)
    lines = tuple(PortTimeline(end.host, 0, ends_s, rates, rates, (9,) * 12, (20,) * 12) for end in (a, b))
    first = dataclasses.replace(results.experiments[0], outages=(outage,), timelines=lines)
    return dataclasses.replace(results, experiments=(first,))


def test_print_has_every_row_and_column_and_what_is_folded(show, tmp_path):
    paper = prints_whole(show(with_an_outage(ring_of(64))), tmp_path / "hosts.pdf")
    assert paper.startswith("PASSED")
    assert paper.count("gpu-node-0063") >= 2  # Among the hosts, and in the fleet, which is folded.


def test_print_has_every_experiment_and_the_charts_fit(show, tmp_path):
    page = show(assemble(varied_run(), assemble(varied_run(factor=1.2))))
    assert "noanswerfromc" in prints_whole(page, tmp_path / "sweeps.pdf")


def test_after_back_the_menu_names_the_experiment_that_is_shown(show):
    page = show(assemble(varied_run()))
    page.select_option("#experiment", "3")
    page.goto("about:blank")
    page.go_back()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    shown = page.locator("[data-experiment]:visible").get_attribute("data-experiment")
    assert page.input_value("#experiment") == shown


def test_the_search_finds_a_port_as_it_is_written_and_says_when_nothing_matches(show):
    topology, fleet = built()
    bad = upward_links(topology)[0]
    page = show(fabric_results(topology, fleet, {bad: 50}, [link_finding(bad)]))
    page.fill("#find", "node0001")
    host_port = listed_cables(page)[0][0]
    for text, found in ((host_port, host_port), ("NODE0001  rail 0", host_port), (str(bad.to), str(bad.to))):
        page.fill("#find", text)
        assert [found in row for row in listed_cables(page)] == [True]
    page.fill("#find", "leaf99")
    assert (page.inner_text("#cables-title"), listed_cables(page)) == ("No cable matches “leaf99” (0)", [])


def test_a_large_heat_map_has_labels_and_takes_the_keyboard_on_a_phone(show):
    page = show(ring_of(256, racks=True))
    page.set_viewport_size({"width": 360, "height": 640})
    page.reload()
    assert page.evaluate("layOut(data.experiments[0].maps[0], 320).labels.length") >= 10
    assert page.evaluate("layOut({ ...data.experiments[0].maps[0], racks: [] }, 320).labels.length") >= 10
    page.focus("#metric")
    page.keyboard.press("Tab")
    assert page.inner_text("#tip").startswith("gpu-node-0000")  # The slowest.
    tip = page.locator("#tip").bounding_box()
    assert 0 <= tip["x"] < tip["x"] + tip["width"] <= 360
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#tip") == "gpu-node-0001 → gpu-node-0255: no flow"
    status = page.locator("#detail td.status").last.bounding_box()
    assert status["x"] + status["width"] <= 360
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_timelines_have_an_axis_in_the_time_zone_of_the_run(show):
    page = show(with_an_outage(ring_of(2)))
    assert "began 2023-11-14 22:13:20 UTC" in page.inner_text("#sign-off")
    assert page.locator(".timelines .axis span").all_inner_texts() == ["22:30", "23:00", "23:30", "00:00"]
