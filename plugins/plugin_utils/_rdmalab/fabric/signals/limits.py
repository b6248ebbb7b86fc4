"""Reads `rdmalab_link_limits`."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Mapping

from ...errors import RdmalabError
from ...model.link_limits import LinkLimits
from ...text import listed

_KEYS = tuple(field.name for field in dataclasses.fields(LinkLimits))


def read_link_limits(given: object) -> LinkLimits:
    """`given` is None, a mapping, or text such as `raw_ber=1e-7,flaps_per_day=1`."""
    if isinstance(given, str):
        pairs = (part.partition("=") for part in re.split(r"[,;]", given) if part.strip())
        given = {key.strip(): value for key, _, value in pairs}
    if not isinstance(given, (Mapping, type(None))):
        raise RdmalabError("rdmalab_link_limits: give a mapping, or text such as raw_ber=1e-7.")
    return LinkLimits(**{key: _limit(key, value) for key, value in (given or {}).items()})


def _limit(key: str, value: object) -> float:
    if key not in _KEYS:
        raise RdmalabError(f"rdmalab_link_limits: there is no limit '{key}'. There are {listed(_KEYS, 9)}.")
    try:
        # YAML reads 1e-7 as text, since it has no decimal point.
        limit = float(str(value))
    except ValueError:
        raise RdmalabError(f"rdmalab_link_limits: {key} must be a number, and is '{value}'.") from None
    if key.endswith("_ber") and not 0 < limit <= 1:
        raise RdmalabError(f"rdmalab_link_limits: {key} must be a rate such as 1e-7, and is {value}.")
    if not math.isfinite(limit) or limit < 0 or (limit == 0 and key != "light_margin_db"):
        raise RdmalabError(f"rdmalab_link_limits: {key} must be a finite number more than 0, and is {value}.")
    return limit
