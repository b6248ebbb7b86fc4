"""The engine's C files include and call each other in one direction only."""

import graphlib
import re
import subprocess

import pytest
from _rdmalab.engine.build import SOURCE_DIR

# From the bottom up. Each is a folder, or a file at the top of src/ without its suffix.
LAYERS = ("engine", "layout", "base", "tcp", "core", "roles", "dispatch")


def dependencies(sources, scratch):
    """Maps each module (a .c file and its header) to the others that it includes or whose symbols it uses."""

    def module_of(path):
        return str(path.resolve().relative_to(sources.resolve()).with_suffix(""))

    uses, needs, owners = {}, {}, {}
    for path in sources.rglob("*.[ch]"):
        names = re.findall(r'^\s*#\s*include\s*"(.+)"', path.read_text(), re.MULTILINE)
        headers = [path.parent / name if (path.parent / name).exists() else sources / name for name in names]
        uses.setdefault(module_of(path), set()).update(map(module_of, headers))
    for path in sources.rglob("*.c"):
        flags = ["-D_GNU_SOURCE", "-DRL_VERBS", f"-I{sources}"]
        subprocess.run(["gcc", *flags, "-c", "-o", scratch / "module.o", path], check=True)
        table = subprocess.check_output(["nm", "--portability", "-g", scratch / "module.o"], text=True)
        symbols = [line.split()[:2] for line in table.splitlines()]
        needs[module_of(path)] = [name for name, kind in symbols if kind == "U"]
        owners.update({name: module_of(path) for name, kind in symbols if kind != "U"})
    for module, names in needs.items():
        uses[module].update(owners[name] for name in names if name in owners)
    return {module: used - {module} for module, used in uses.items()}


def violations(uses):
    layer = {module: LAYERS.index(module.split("/")[0]) for module in uses}
    found = [f"{user} uses {used}" for user in uses for used in uses[user] if layer[used] > layer[user]]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        found.append(f"a circle of {', '.join(sorted(set(error.args[1])))}")
    return found


def test_no_file_uses_a_higher_layer_or_is_part_of_a_circle(tmp_path):
    uses = dependencies(SOURCE_DIR, tmp_path)
    assert {module.split("/")[0] for module in uses} == set(LAYERS)
    assert violations(uses) == []


A_CALLS_B = "void b(void); void a(void) { b(); }"
B_CALLS_A = "void a(void); void b(void) { a(); }"


@pytest.mark.parametrize(
    ("files", "violation"),
    [
        ({"core/a.h": '#include "roles/b.h"', "roles/b.h": ""}, "core/a uses roles/b"),
        ({"core/a.h": '#include "../roles/b.h"', "roles/b.h": ""}, "core/a uses roles/b"),
        ({"core/a.c": A_CALLS_B, "dispatch.c": "void b(void) {}"}, "core/a uses dispatch"),
        ({"roles/a.c": A_CALLS_B, "roles/b.c": B_CALLS_A}, "a circle of roles/a, roles/b"),
    ],
)
def test_the_check_notices(tmp_path, files, violation):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert violations(dependencies(tmp_path, tmp_path)) == [violation]
