"""The collection's own files, in a clone and once installed."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ansible.module_utils.common.yaml import yaml_load

COLLECTION_DIR = Path(__file__).resolve().parents[3]
BENCHMARKS_DIR = COLLECTION_DIR / "playbooks" / "benchmarks"


def role_variables(role: str) -> dict[str, dict[str, Any]]:
    """Each one's specification, by its name."""
    specs = yaml_load((COLLECTION_DIR / "roles" / role / "meta" / "argument_specs.yml").read_bytes())
    return dict(specs["argument_specs"]["main"]["options"])


def collection_version() -> str:
    """Installing puts MANIFEST.json in the place of galaxy.yml."""
    manifest = COLLECTION_DIR / "MANIFEST.json"
    if manifest.exists():
        return str(json.loads(manifest.read_bytes())["collection_info"]["version"])
    return str(yaml_load((COLLECTION_DIR / "galaxy.yml").read_bytes())["version"])
