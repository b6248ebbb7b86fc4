"""The results as one HTML file that needs no network."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..codec import to_plain
from ..findings import limits, traffic
from ..model.results import ExperimentResult, Results
from ..results import names
from ..results.readings import rank
from ..search.judgement import describe_search
from ..text import counted, listed, number, rate, rate_cell, time_span, utc
from . import cables, commands, phrases, repairs, statements
from .charts import experiment_charts, sweep_charts
from .drawing import fabric_drawing
from .heat_maps import heat_map
from .impact import impact_charts, impact_texts
from .margins import thinnest_margins
from .timelines import port_timelines

_PAGE_DIR = Path(__file__).with_name("page")
_STYLES = ("uplot/uPlot.min.css", "page.css", "fabric.css", "timelines.css", "print.css")
_SCRIPTS = (
    "uplot/uPlot.iife.min.js",
    "charts.js",
    "heat_maps.js",
    "fabric_model.js",
    "fabric_layout.js",
    "fabric.js",
    "page.js",
)
# These keep the page to a few megabytes. Past them, an experiment has only its row in the overview.
_MOST_DETAILED = 200
_MOST_DETAILED_FLOWS = 150_000
_MOST_DETAILED_HOSTS = 8000


def render_html(results: Results) -> bytes:
    detailed = _detailed(results.experiments)
    sweeps = {
        name: charts for name, same in phrases.by_name(results).items() if (charts := sweep_charts(same))
    }
    fabric = fabric_drawing(results)
    data = {
        "fabric": fabric,
        "impacts": to_plain(impact_charts(results)),
        "sweeps": to_plain(list(sweeps.values())),
        "experiments": {
            str(index): {
                "charts": to_plain(experiment_charts(one)),
                "maps": [heat_map(entry, results) for entry in one.traffic if entry.flows],
            }
            for index, one in detailed
        },
    }
    page = (
        page_environment()
        .get_template("page.html.j2")
        .render(
            results=results,
            detailed=dict(detailed),
            sweeps=list(sweeps),
            impacts=impact_texts(results),
            data=data,
            drawn={number for number, _, _ in fabric["marks"]} if fabric else (),
            styles=[page_file(name) for name in _STYLES],
            scripts=[page_file(name) for name in _SCRIPTS],
            licence=page_file("uplot/LICENSE"),
        )
    )
    return page.encode(errors="replace")


def page_file(name: str) -> str:
    return (_PAGE_DIR / name).read_text(encoding="utf-8")


def page_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE_DIR),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals["latency_kinds"] = phrases.LATENCY_KINDS
    for function in (
        limits.change_name,
        limits.describe_interval,
        phrases.describe_decision,
        phrases.describe_entry,
        phrases.entry_facts,
        phrases.entry_label,
        phrases.experiment_facts,
        phrases.finding_place,
        phrases.notable_changes,
        phrases.op_name,
        phrases.worst_hosts_first,
        cables.cable_lines,
        repairs.end_location,
        repairs.end_name,
        repairs.open_statement,
        repairs.part_marks,
        repairs.part_name,
        repairs.symptom_of,
        commands.pasteable,
        statements.hosts_not_good,
        statements.retest_statement,
        statements.spoken,
        statements.statements,
        statements.unfixed_first,
        traffic.describe_errors,
        traffic.describe_event,
        describe_search,
        port_timelines,
        thinnest_margins,
        counted,
        names.experiment_name,
        names.flow_name,
        number,
        rate,
        rate_cell,
        time_span,
        utc,
        names.setting_name,
        listed,
    ):
        environment.globals[function.__name__] = function
    return environment


def _detailed(experiments: Sequence[ExperimentResult]) -> list[tuple[int, ExperimentResult]]:
    """Those to show in full, with their places. The worst comes first, and the page opens on it."""
    chosen: list[tuple[int, ExperimentResult]] = []
    flows = hosts = 0
    for index, one in sorted(
        enumerate(experiments), key=lambda pair: (not pair[1].hosts, rank(pair[1].status))
    ):
        flows += sum(len(entry.flows) for entry in one.traffic)
        hosts += len(one.hosts)
        if chosen and (flows > _MOST_DETAILED_FLOWS or hosts > _MOST_DETAILED_HOSTS):
            break
        chosen.append((index, one))
    return chosen[:_MOST_DETAILED]
