"""Making verbs resources on one rail's device, and explaining what the device refuses."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from typing import Any

from ..benchmark.units import format_size
from ..engine.handles import Workspace
from ..engine.readout import UNRESOLVED
from ..errors import RdmalabError
from ..model.fleet import Host

# On RoCE, giving the device a peer's address makes the kernel look up the next hop's MAC address. These are
# its errors when nobody answers. From any other call, or on InfiniBand, they say nothing about the path.
_UNRESOLVED_ERRORS = (errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.ENETUNREACH)


class UnresolvedError(RdmalabError):
    """The peer's address did not resolve."""


class RefusedError(RdmalabError):
    """The device refused a call."""

    def __init__(self, message: str, cause: str, code: object) -> None:
        super().__init__(message)
        self.cause = cause
        self.code = code  # Usually an errno.


class Card:
    """A device as one job uses it."""

    def __init__(self, host: Host, workspace: Workspace, owned: contextlib.ExitStack) -> None:
        """`owned` closes in reverse, so each resource goes before what it was made from."""
        self.port = host.ports[workspace.job.rail]
        self.name = f"{self.port.device} on {host.name}"
        self.owned = owned
        self._memlock_bytes = host.memlock_bytes
        self._buffer_bytes = workspace.buffers.size_bytes

    def make(self, what: str, kind: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with self.explained(f"create {what}"):
            made = kind(*args, **kwargs)
        self.owned.callback(made.close)
        return made

    @contextlib.contextmanager
    def explained(self, action: str, resolves_peer: bool = False) -> Iterator[None]:
        """Turn an error of pyverbs into one that says what failed, on which device, and why."""
        try:
            yield
        except RdmalabError:
            raise
        except Exception as error:  # pyverbs has several unrelated classes of error.
            code = getattr(error, "error_code", None) or getattr(error, "errno", None)
            cause = os.strerror(code) if isinstance(code, int) and code > 0 else str(error)
            failure = f"{self.port.device} could not {action}"
            if resolves_peer and self.port.link_layer == "ethernet" and code in _UNRESOLVED_ERRORS:
                raise UnresolvedError(f"{failure}: {UNRESOLVED} ({cause}).") from None
            fix = ""
            if code == errno.ENOMEM and self._memlock_bytes is not None:
                fix = (
                    f" The follower may lock only {format_size(self._memlock_bytes)}, and this worker's "
                    f"buffers alone take {format_size(self._buffer_bytes)}: raise its memlock limit."
                )
            raise RefusedError(f"{failure}: {cause}.{fix}", cause, code) from None


def accepts(kind: Callable[..., Any], *args: Any) -> bool:
    """Whether the device makes that resource, which is closed again at once."""
    try:
        kind(*args).close()
    except Exception:  # pyverbs has several unrelated classes of error.
        return False
    return True


def largest(works: Callable[[int], bool], most: int) -> int:
    """The largest amount up to `most` that works, or 0. All smaller ones must work too."""
    low, high = 0, most
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if works(middle) else (low, middle - 1)
    return low
