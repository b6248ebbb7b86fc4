"""Chromium, and what it prints."""

import contextlib
import shutil
import subprocess

from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Install Chromium, which tests/packages.txt lists."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"], timeout=180_000
        )


def printed(page, file):
    """The text that is within the margins of the page's A4 sheets."""
    page.pdf(path=file, prefer_css_page_size=True)
    assert "(A4)" in subprocess.check_output(["pdfinfo", file], text=True)
    return subprocess.check_output(["pdftotext", "-raw", "-W", "570", "-H", "812", file, "-"], text=True)


def prints_whole(page, file):
    """Each table's last row is on paper as often as in the page, cell by cell, and nothing is wider than the paper."""
    paper = "".join(printed(page, file).split())
    rows = page.eval_on_selector_all(
        "table:not(.u-legend)",
        """(tables) => tables.map((table) => [...table.rows].at(-1).cloneNode(true)).map((row) => {
          row.querySelectorAll("svg").forEach((drawing) => drawing.remove());
          return row.textContent.replace(/\\s/g, "");
        })""",
    )
    assert rows
    for row in rows:
        assert paper.count(row) >= rows.count(row), row
    size = page.viewport_size
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})  # 186 mm.
    assert page.evaluate("document.documentElement.scrollWidth") <= 703
    page.emulate_media(media="null")
    page.set_viewport_size(size)
    return paper
