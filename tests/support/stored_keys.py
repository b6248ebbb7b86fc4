"""The keys that a type is stored under, to compare with those of a release."""

import dataclasses
import typing

from _rdmalab import codec


def stored_keys(kind):
    """By the path to each place within `kind`: the keys there, or the values of a fixed choice."""
    found = {}

    def visit(one, path):
        if dataclasses.is_dataclass(one):
            hints = typing.get_type_hints(one)
            for name, key in codec.stored_keys(one):
                found.setdefault(path, []).append(key)
                visit(hints[name], f"{path}.{key}")
        elif typing.get_origin(one) is typing.Literal:
            found.setdefault(path, []).extend(typing.get_args(one))
        else:
            for argument in typing.get_args(one):
                visit(argument, path)

    visit(kind, "")
    return found
