"""The failure that modules report. They cannot import the program's own."""

from __future__ import annotations


class DeploymentError(Exception):
    """Says what is wrong, where, and what to do about it. Shown without a traceback."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(f"{message}\nThe end of its log:\n{log}" if log else message)
