"""Starts the follower of a host that a burn-in has lost, once the host answers again.

Ansible is busy with the run's one task, so this logs in by itself, as a tunnel does.
"""

from __future__ import annotations

import functools
import subprocess
import threading
from collections import Counter
from collections.abc import Callable

from ...module_utils import _route
from ...module_utils._daemon import START_TIMEOUT_S
from ...module_utils._errors import DeploymentError
from ...module_utils._host import HostRequest
from ...module_utils._parcel import ONLY_NODE
from .._rdmalab.errors import RdmalabError
from .daemons import Daemons, StartNote
from .introductions import Introductions
from .parcels import Delivery, Parcels
from .tunnel import Tunnel

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 5, 60
_MOST_RESTARTS = 3  # Each costs the other hosts a pause in their traffic.
_AT_ONCE = 16


class Restarts:
    def __init__(self, daemons: Daemons, wheels_dir: str | None, say: Callable[[str], None]) -> None:
        self._daemons, self._wheels_dir, self._say = daemons, wheels_dir, say
        self._times: Counter[str] = Counter()
        self._turns = threading.Semaphore(_AT_ONCE)
        self._over = threading.Event()

    def begin(self, name: str) -> None:
        note = self._daemons.start_note(name)
        self._times[name] += 1
        if note.order and self._times[name] <= _MOST_RESTARTS:
            threading.Thread(target=self._keep_trying, args=(name, note), daemon=True).start()

    def close(self) -> None:
        self._over.set()

    def _keep_trying(self, name: str, note: StartNote) -> None:
        pause_s, told = _FIRST_PAUSE_S, False
        while not self._over.wait(pause_s):
            try:
                with self._turns:
                    problem = self._restart(note)
            except (DeploymentError, RdmalabError, OSError, subprocess.TimeoutExpired) as error:
                problem = str(error)
            if problem is None:
                return
            if not (told or self._over.is_set()):
                self._say(
                    f"{name} cannot be started again yet, and will be tried at least once a minute: {problem}"
                )
            pause_s, told = min(2 * pause_s, _LONGEST_PAUSE_S), True

    def _restart(self, note: StartNote) -> str | None:
        assert note.order and note.login
        order, leader = HostRequest(**note.order), Introductions(self._daemons, self._wheels_dir)
        order.replace = True
        key = leader.introduce(order, order.leader["address"], None)
        if note.by_tunnel:
            tunnel = Tunnel(note.login.ssh, leader.port, order.folder, self._daemons.lifeline)
            order.leader.update(address=_route.LOOPBACK, port=tunnel.open())
        timeout_s = START_TIMEOUT_S + order.settings.get("dial_timeout_s", 0)
        deliver = functools.partial(note.login.deliver, timeout_s=timeout_s)
        parcels = Parcels(leader.supply, deliver, self._daemons.notes, self._say)
        return parcels.start({ONLY_NODE: Delivery(order, key)}, None)[ONLY_NODE]
