"""Checks Python's copy of src/engine.h against the compiled engine.

Both sides describe the header as named numbers, such as "the offset of rl_op.weight": 24. The engine's
list is in src/layout.c.
"""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Iterator, Mapping

from ..errors import RdmalabError

_MOST_DIFFERENCES_SHOWN = 6


class _RawLayoutEntry(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("value", ctypes.c_uint64))


def check_layout(
    engine: ctypes.CDLL,
    path: str,
    structures: Mapping[str, type[ctypes.Structure]],
    constants: Mapping[str, int],
) -> None:
    """Refuse an engine whose structures or constants differ from these, which are keyed by their C names."""
    refusal = f"the engine {path} was built from other sources than this program"
    if not hasattr(engine, "rl_layout"):
        raise RdmalabError(f"{refusal}: it has no function rl_layout")
    compiled, expected = dict(_compiled_layout(engine)), dict(_expected_layout(structures, constants))
    differences = [
        f"{name} is {compiled.get(name, 'not defined')} in the engine "
        f"but {expected.get(name, 'not defined')} in Python"
        for name in {**compiled, **expected}
        if compiled.get(name) != expected.get(name)
    ]
    if differences:
        shown, rest = differences[:_MOST_DIFFERENCES_SHOWN], differences[_MOST_DIFFERENCES_SHOWN:]
        raise RdmalabError(f"{refusal}: {'; '.join(shown)}" + (f"; and {len(rest)} more" if rest else ""))


def _compiled_layout(engine: ctypes.CDLL) -> Iterator[tuple[str, int]]:
    engine.rl_layout.restype = ctypes.POINTER(_RawLayoutEntry)
    for entry in itertools.takewhile(lambda entry: entry.name, engine.rl_layout()):
        yield entry.name.decode(), entry.value


def _expected_layout(
    structures: Mapping[str, type[ctypes.Structure]], constants: Mapping[str, int]
) -> Iterator[tuple[str, int]]:
    for name, value in constants.items():
        yield f"the value of {name}", value
    for name, structure in structures.items():
        yield f"the size of {name}", ctypes.sizeof(structure)
        for field, field_type, *_ in structure._fields_:
            yield f"the offset of {name}.{field}", getattr(structure, field).offset
            yield f"the size of {name}.{field}", ctypes.sizeof(field_type)
            yield f"the floating-point flag of {name}.{field}", int(field_type is ctypes.c_double)
