"""The common names in a leader's certificates. The name decides which calls a certificate allows."""

from __future__ import annotations

import hashlib

LEADER = "leader"
OPERATOR = "operator"


def follower(name: str) -> str:
    # A digest, since a common name holds 64 characters and a host's name may be longer.
    return f"follower {hashlib.sha256(name.encode()).hexdigest()[:48]}"
