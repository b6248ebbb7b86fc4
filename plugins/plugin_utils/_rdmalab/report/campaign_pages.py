"""The files about a series of runs: the sign-off, and the history of each cable."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import codec
from ..campaign.history import CableHistory, History
from ..campaign.sign_off import SignOff
from ..campaign.stocktaking import FabricCoverage
from ..text import counted, listed, time_span
from .files import write_whole
from .html import page_environment, page_file
from .repairs import REPAIRS_FILE, render_repairs
from .table import repair_lines, wrapped

SIGN_OFF_PAGE, SIGN_OFF_FILE, HISTORY_PAGE = "sign-off.html", "sign-off.json", "history.html"
_STYLES = ("page.css", "campaign.css", "print.css")
_MOST_PLOTS = 500  # The other cables have their figures only, which keeps the page to a few megabytes.
_MOST_LINES = 8
_PLOT_WIDTH, _PLOT_HEIGHT, _TOP_PERCENT = 300, 44, 120


def write_sign_off(signed: SignOff, folder: Path) -> None:
    write_whole(folder / SIGN_OFF_FILE, codec.dumps(signed) + b"\n")
    write_whole(folder / REPAIRS_FILE, render_repairs(signed.repairs))
    page = _render(
        "sign_off.html.j2",
        signed=signed,
        verdict=verdict_of(signed),
        statements=list(_coverage(signed.coverage)),
    )
    write_whole(folder / SIGN_OFF_PAGE, page)


def write_history(history: History, damaged: Sequence[str], folder: Path) -> None:
    plots = [_plot(cable, history) for cable in history.cables[:_MOST_PLOTS]]
    write_whole(
        folder / HISTORY_PAGE, _render("history.html.j2", history=history, plots=plots, damaged=damaged)
    )


def verdict_of(signed: SignOff) -> str:
    gaps = signed.coverage.untested
    faults, untested = (sum(one.state == "open" for one in each) for each in (signed.faults, gaps))
    if signed.status != "passed":
        reasons = [f"{counted(faults, 'fault')} still open"] if faults else []
        if untested:
            reasons.append(f"{untested:,} of the ports, links and doubts not settled")
        return f"It cannot be signed, with {listed(reasons) or 'no port tested'}."
    accepted = sum(one.state == "accepted" for each in (signed.faults, gaps) for one in each)
    tested = "Every port and link was tested" if signed.coverage.has_topology else "Every port was tested"
    text = f"{tested} and no fault is open" + (
        f", apart from {counted(accepted, 'accepted item')}." if accepted else "."
    )
    return (
        text
        if signed.coverage.has_topology
        else f"{text} No run had a topology, so the links between switches are not covered."
    )


def sign_off_text(signed: SignOff, folder: Path | None) -> str:
    """`folder` is None if nothing was written."""
    untested = [one for one in signed.coverage.untested if one.state == "open"]
    lines = [
        *(
            f"ERROR: {one.message} Its id is {one.id}."
            for one in signed.faults
            if one.state == "open" and one.symptom == "damaged_run"
        ),
        *(f"Not tested: {one.name}. {one.why} Its id is {one.id}." for one in untested[:_MOST_LINES]),
        *(
            [f"... and {len(untested) - _MOST_LINES:,} more in {SIGN_OFF_PAGE}"]
            if untested[_MOST_LINES:]
            else []
        ),
        *(f"{heading}: {text}" for heading, text in _coverage(signed.coverage)),
        f"Sign-off: {signed.status} ({counted(len(signed.runs), 'run')}). {verdict_of(signed)}",
    ]
    repairs = list(repair_lines(signed.repairs))
    return "\n".join(
        [
            *repairs,
            *([""] if repairs else []),
            *(part for line in lines for part in wrapped(line)),
            *([f"Page: {folder / SIGN_OFF_PAGE}"] if folder else []),
        ]
    )


def history_text(history: History, damaged: Sequence[str], folder: Path | None) -> str:
    lines = [f"History of {counted(len(history.cables), 'cable')} in {counted(len(history.runs), 'run')}."]
    if again := [one.name for one in history.cables if one.came_back]:
        lines.append(f"Failed again after a repair: {listed(again, _MOST_LINES)}.")
    if damaged:
        lines.append(f"The results of {listed(damaged)} cannot be read, so faults may be missing.")
    page = [f"Page: {folder / HISTORY_PAGE}"] if folder else []
    return "\n".join([*(part for line in lines for part in wrapped(line)), *page])


def _coverage(coverage: FabricCoverage) -> Iterator[tuple[str, str]]:
    ports = f"{coverage.ports_tested:,} of {counted(coverage.ports, 'port')}"
    yield "Ports", f"Scans tested {ports} on {counted(coverage.hosts, 'host')}."
    if coverage.has_topology:
        links = f"{coverage.switch_links_tested:,} of {coverage.switch_links:,}"
        yield "Switch links", f"Scans loaded {links}. A cable is two links, one each way."
    else:
        yield "Switch links", "Not known, because no run had rdmalab_topology."
    if coverage.ports_tested:
        yield "Standard", " ".join(_standard(coverage))
    had = "Not every port has had one."
    if seconds := coverage.shortest_burn_in_s:
        had = f"Every port carried traffic both ways for at least {time_span(seconds)} in one run."
    asked = time_span(coverage.burn_in_asked_s) if coverage.burn_in_asked_s else "None"
    yield "Burn-in", f"{had} {asked} was required."


def _standard(coverage: FabricCoverage) -> Iterator[str]:
    if floor := coverage.lowest_floor_percent:
        yield f"Every tested port was held to at least {floor:g}% of what its path can carry."
    else:
        yield "Some or all of the ports were held to no share of their link's rate."
    if coverage.smallest_fault_percent is not None:
        yield f"A loss of {coverage.smallest_fault_percent:.1f}% or more would have shown on any of them."


def _plot(cable: CableHistory, history: History) -> dict[str, object]:
    """A line for its rate, a bar for each run's errors, and a mark for each run that found a fault."""
    xs = [round(_PLOT_WIDTH * (place + 0.5) / len(history.runs), 1) for place in range(len(history.runs))]
    points = [
        f"{x} {round(_PLOT_HEIGHT * (1 - min(percent, _TOP_PERCENT) / _TOP_PERCENT), 1)}"
        for x, percent in zip(xs, cable.percents)
        if not math.isnan(percent)
    ]
    most = max(cable.error_counts, default=0)
    failed = {run.run_dir for episode in cable.episodes for run in episode.seen_in}
    return {
        "rate": f"M{'L'.join(points)}" if points else "",
        "dots": "".join(f"M{point}h0" for point in points),
        "errors": "".join(
            f"M{x} {_PLOT_HEIGHT}v-{max(2, round(_PLOT_HEIGHT * count / most / 2))}"
            for x, count in zip(xs, cable.errors)
            if count > 0
        ),
        "faults": "".join(
            f"M{x} 0V{_PLOT_HEIGHT}" for x, run in zip(xs, history.runs) if run.run_dir in failed
        ),
        "usual": f"M0 {round(_PLOT_HEIGHT * (1 - 100 / _TOP_PERCENT), 1)}H{_PLOT_WIDTH}",
    }


def _render(template: str, **values: object) -> bytes:
    page = (
        page_environment()
        .get_template(template)
        .render(styles=[page_file(name) for name in _STYLES], **values)
    )
    return page.encode(errors="replace")
