"""The results as JUnit XML: a suite for the run and its findings, and one for each experiment."""

from __future__ import annotations

from xml.etree import ElementTree

from ..findings.traffic import describe_errors
from ..model.findings import Finding, Status
from ..model.results import EntryResult, ExperimentResult, Results
from ..results.names import experiment_name
from ..text import number, rate
from .cables import cable_lines
from .phrases import describe_entry, printable, verdict_line

_TAGS = {"failed": "failure", "error": "error", "not_run": "skipped"}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render_junit(results: Results) -> bytes:
    root = ElementTree.Element("testsuites", name=printable(results.name))
    _add_run(root, results)
    for experiment in results.experiments:
        _add_experiment(root, experiment)
    for element in (root, *root):
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _add_run(root: ElementTree.Element, results: Results) -> None:
    suite = _suite(root, f"{results.name} run", ", ".join(results.transports))
    _case(suite, "status", results.status, verdict_line(results))
    errors = [finding for finding in results.findings if finding.severity == "error"]
    for position, finding in enumerate(errors, 1):
        _case(suite, f"finding {position}: {finding.kind}", finding.verdict, finding.message, _lines(finding))
    warnings = [f"warning: {one.message}" for one in results.findings if one.severity == "warning"]
    if warnings:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(map(printable, warnings))


def _add_experiment(root: ElementTree.Element, experiment: ExperimentResult) -> None:
    suite = _suite(root, experiment_name(experiment), experiment.transport or "")
    suite.set("time", f"{experiment.elapsed_s or experiment.measured_s or 0:.3f}")
    for entry in experiment.traffic:
        problems = (flow.problem for flow in entry.flows if flow.problem) if entry.status != "passed" else ()
        reasons = [*map(str, experiment.failures), *problems]
        _case(suite, entry.name, entry.status, _summary(entry), list(dict.fromkeys(reasons))[:10])
    for check in experiment.checks:
        _case(suite, f"expect {check.name}", check.status, check.message)


def _suite(root: ElementTree.Element, name: str, transport: str) -> ElementTree.Element:
    suite = ElementTree.SubElement(root, "testsuite", name=printable(name))
    ElementTree.SubElement(
        ElementTree.SubElement(suite, "properties"), "property", name="transport", value=transport
    )
    return suite


def _case(
    suite: ElementTree.Element, name: str, status: Status, message: str, lines: list[str] | None = None
) -> None:
    case = ElementTree.SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))
    if status == "passed":
        detail = ElementTree.SubElement(case, "system-out")
    else:
        detail = ElementTree.SubElement(case, _TAGS[status], message=printable(message))
    detail.text = "\n".join(map(printable, [message, *(lines or ())]))


def _lines(finding: Finding) -> list[str]:
    return [*cable_lines(finding), *finding.evidence, *finding.reproduce]


def _summary(entry: EntryResult) -> str:
    if entry.gbps is None:
        return f"{describe_entry(entry)}: not measured"
    facts = [f"{rate(entry.gbps)}", f"{number(entry.ops_per_s)} ops/s"]
    if entry.latency_us:
        facts.append(f"p50 {number(entry.latency_us.p50)} us, p99 {number(entry.latency_us.p99)} us")
    if entry.errors:
        facts.append(describe_errors(entry.errors))
    return f"{describe_entry(entry)}: {', '.join(facts)}"
