"""The manual's links lead somewhere, and the errors and commands that it quotes exist."""

import ast
import json
import re
import shlex

import pytest
from support.benchmarks import ROOT, load

from plugins.plugin_utils._inventory.variables import HOST_VARIABLES, PLAYBOOK_VARIABLES, RUN_VARIABLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = [
    command
    for page in PAGES
    for command in re.findall(r"^[ $]*ansible-playbook (.*)", page.read_text(), re.MULTILINE)
]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()
    ] == []


def test_troubleshooting_quotes_real_messages():
    trees = (ast.parse(source.read_text()) for source in (ROOT / "plugins").rglob("*.py"))
    texts = " ".join(
        str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)
    )
    quoted = re.findall(r"^\| `(.*?)` \|", (ROOT / "docs" / "troubleshooting.md").read_text(), re.MULTILINE)
    assert len(quoted) > 20
    assert [message for message in quoted if message not in texts] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_name_a_real_playbook_variables_and_benchmark(command):
    words, options, playbooks = iter(shlex.split(command, comments=True)), [], []
    for word in words:
        if word in ("-i", "-e", "--limit"):
            options.append((word, next(words)))
        elif word != "--check":
            playbooks.append(word.removeprefix("rdmalab.bench.").removesuffix(".yml"))
    variables = {}
    for value in (value for option, value in options if option == "-e" and value[0] != "@"):
        variables.update(json.loads(value) if value.startswith("{") else [value.split("=", 1)])

    (playbook,) = playbooks
    assert (ROOT / "playbooks" / f"{playbook}.yml").exists()
    assert set(variables) <= {*RUN_VARIABLES, *HOST_VARIABLES, *PLAYBOOK_VARIABLES}
    benchmark = variables.get("rdmalab_benchmark", "smoke")
    is_readers_own_file = "." in benchmark
    assert load("smoke" if is_readers_own_file else benchmark, overrides=variables.get("rdmalab_set"))
