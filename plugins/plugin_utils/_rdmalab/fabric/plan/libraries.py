"""The libraries that read plans. Only the control node needs them, and only when it is given such a file."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

from ...errors import RdmalabError


def library(name: str, path: Path) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise RdmalabError(
            f"{path}: reading it needs a library on the control node ({error}). "
            f"Run: {sys.executable} -m pip install {name.replace('_', '-')}"
        ) from None
