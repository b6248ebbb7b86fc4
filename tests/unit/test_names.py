"""One word for one thing."""

import ast
from collections import defaultdict

from support.benchmarks import ROOT

NAMED_BY_ANSIBLE = {"ActionModule", "InventoryModule", "LookupModule"}


def type_names(source):
    for node in ast.parse(source.read_text()).body:
        targets = [target for target in getattr(node, "targets", ()) if isinstance(target, ast.Name)]
        names = [node.name] if isinstance(node, ast.ClassDef) else [target.id for target in targets]
        yield from (name for name in names if name[0].isupper() and not name.isupper())


def test_no_public_type_name_has_two_meanings():
    homes = defaultdict(list)
    for source in (ROOT / "plugins").rglob("*.py"):
        for name in type_names(source):
            homes[name].append(source.name)
    assert {name for name, files in homes.items() if files[1:]} == NAMED_BY_ANSIBLE
