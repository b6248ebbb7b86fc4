"""Parses a VerbsMarks file with protobuf's own text parser. Nothing else in `benchmark` needs protobuf."""

from __future__ import annotations

import re
from typing import Any

from google.protobuf import text_format

from ...benchmark.problems import suggest
from ...errors import RdmalabError
from . import verbsmarks_pb2 as pb


def parse_config(text: str, origin: str) -> Any:
    """Return a LeaderConfig or an ExperimentConfig, whichever the text is."""
    errors = []
    for config in (pb.LeaderConfig(), pb.ExperimentConfig()):
        try:
            return text_format.Parse(text, config)
        except text_format.ParseError as error:
            errors.append(error)
        except ValueError as error:
            raise RdmalabError(f"{origin}: not a VerbsMarks file: {error}") from None
    # The kind that was meant is the one that was read further.
    worst = max(errors, key=lambda error: (error.GetLine() or 0, error.GetColumn() or 0))
    line = f":{worst.GetLine()}" if worst.GetLine() else ""
    raise RdmalabError(f"{origin}{line}: {_explain(str(worst), config.DESCRIPTOR.file.pool)}")


def enum_name(message: Any, field: str) -> str:
    number = getattr(message, field)
    value = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number.get(number)
    if value is None:
        raise RdmalabError(f"`{field}` has no value {number}: write its name")
    return str(value.name)


def _explain(message: str, pool: Any) -> str:
    if match := re.search(r'type "([\w.]+)" has no field named "(\w+)"', message):
        fields = pool.FindMessageTypeByName(match[1]).fields_by_name
        return f"unknown field {match[2]!r}: {suggest(match[2], fields, 'fields here')}"
    if match := re.search(r'type "([\w.]+)" has no value named (\w+)', message):
        values = pool.FindEnumTypeByName(match[1]).values_by_name
        return f"unknown value {match[2]!r}: {suggest(match[2], values, 'values')}"
    if match := re.search(r'should not have multiple "(\w+)" fields', message):
        return f"duplicate field {match[1]!r}: keep one of them"
    if match := re.search(r'Field "(\w+)" is specified along with field "(\w+)"', message):
        return f"{match[1]!r} and {match[2]!r} exclude each other: keep one of them"
    return "not valid text protobuf: " + re.sub(r"^\d+:\d+ : ", "", message)[:300]
