"""Generates the JSON Schema of results.json from its dataclasses.

After a change to them: PYTHONPATH=plugins/plugin_utils python tests/support/results_schema.py
"""

import dataclasses
import json
import typing
from collections.abc import Sequence
from pathlib import Path

from _rdmalab import codec
from _rdmalab.model.results import FORMAT, Results

SCHEMA_FILE = Path(__file__).parents[2] / "docs" / "results.schema.json"
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def generate():
    definitions = {}
    root = _object(Results, definitions)
    root["properties"]["format"] = {"const": FORMAT}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "results.json of rdmalab.bench",
        **root,
        "$defs": dict(sorted(definitions.items())),
    }


def _object(kind, definitions):
    hints = typing.get_type_hints(kind)
    properties = {key: _schema(hints[name], definitions) for name, key in codec.stored_keys(kind)}
    # Without a docstring of its own, a dataclass is given its signature.
    described = (
        {}
        if kind.__doc__.startswith(f"{kind.__name__}(")
        else {"description": " ".join(kind.__doc__.split())}
    )
    return {**described, "type": "object", "required": list(properties), "properties": properties}


def _schema(kind, definitions):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        if kind.__name__ not in definitions:
            definitions[kind.__name__] = _object(kind, definitions)
        return {"$ref": f"#/$defs/{kind.__name__}"}
    if origin is typing.Union:
        return {"anyOf": [_schema(argument, definitions) for argument in arguments]}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin is Sequence or (origin is tuple and arguments[-1] is Ellipsis):
        return {"type": "array", "items": _schema(arguments[0], definitions)}
    if origin is tuple:
        return {"type": "array", "prefixItems": [_schema(argument, definitions) for argument in arguments]}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1], definitions)}
    return {} if kind is typing.Any else {"type": _TYPES[kind]}


def _as_text(value, indent="", unfold=True):
    """JSON with one line for each property."""
    if not (isinstance(value, dict) and (unfold or "properties" in value)):
        return json.dumps(value)
    inner = indent + "  "
    members = [
        f"{inner}{json.dumps(key)}: {_as_text(item, inner, key in ('properties', '$defs'))}"
        for key, item in value.items()
    ]
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(_as_text(generate()) + "\n")
