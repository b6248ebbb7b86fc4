"""The failures that users are meant to read."""

from __future__ import annotations


class RdmalabError(Exception):
    """Says what is wrong, where, and what to do about it. Shown without a traceback."""


class FeatureError(RdmalabError):
    """An optional feature could not be set up, so the team may go on without it."""

    def __init__(self, feature: str, message: str) -> None:
        super().__init__(message)
        self.feature = feature
