"""The HTML report in a real browser."""

import dataclasses
import shutil

import pytest
from _rdmalab.model.findings import Finding, PortRef
from _rdmalab.report.html import render_html
from _rdmalab.verdicts.assemble import assemble
from playwright.sync_api import sync_playwright
from support.records import host, record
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


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Install Chromium, which tests/packages.txt lists."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"], timeout=180_000
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report offline. No script may fail, and nothing else may be fetched."""
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 900})
    context.set_default_timeout(120_000)
    page, file, problems, requests = context.new_page(), tmp_path / "report.html", [], []
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(results):
        file.write_bytes(render_html(results))
        page.goto(file.as_uri())
        return page

    yield open_report
    context.close()
    assert (problems, requests) == ([], [file.as_uri()])


def test_a_scan_leads_with_its_verdict_and_shows_the_slow_port(show):
    page = show(assemble(scan_run(6, 2)))
    assert page.text_content("#verdict") == "failed"
    assert "node03" in page.inner_text("main > section:first-child .finding.error")
    assert page.locator("#maps canvas").count() == 2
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


def test_the_page_states_what_was_tested_and_what_became_of_each_earlier_finding(show):
    earlier = (Finding("port", "error", MARKUP, ("node01",), (PortRef("node01", 0),)),)
    scan = scan_run(6, 2)
    run = dataclasses.replace(scan.run, retest=earlier, retest_of="/runs/1")
    page = show(assemble(dataclasses.replace(scan, run=run, ended_at=run.started_at + 60)))
    assert "a retest" in page.inner_text("h1")
    assert page.locator("#retest td").all_inner_texts()[:2] == ["fixed", MARKUP]
    stated = page.inner_text("#sign-off")
    for words in (
        "ended 2023-11-14 22:14:20 UTC",
        "90% of link",
        "12 of 12 planned ports",
        "would have shown",
    ):
        assert words in stated
    assert page.locator("#sign-off td").all_inner_texts()[:2] == ["node03", "bad"]
