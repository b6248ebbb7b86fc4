"""Reads the switches' counters again and again while a burn-in runs.

Ansible is busy with the run's one task, so this logs in by itself. The tasks that took the first reading have left
notes of what they read, and of how they got there.
"""

from __future__ import annotations

import json
import subprocess
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._deployment.daemons import Daemons
from .._deployment.logins import Login
from .._rdmalab.fabric.names import printable
from .._rdmalab.fabric.signals.snmp import COUNTER_OIDS
from .._rdmalab.store.link_readings import empty_first_folder, folder_during
from .._rdmalab.text import listed
from .answers import QueryAnswer, Reader, write_sweep
from .snmp import snmp_agents, walk_switches

REPEATED_QUERIES = ("counters", "switch_links")  # A host's own links are watched by its follower.
_STRETCHES = 12  # A night is read once an hour. Each reading adds to the time that the results take.
_SHORTEST_STRETCH_S = 60
_LONGEST_QUERY_S = 600
_AT_ONCE = 16
_CONTROL_NODE = ""
_NO_LOGIN = "these readings need the `ssh` connection with a key, and no password for `become`."


@dataclass(frozen=True)
class _Readers:
    readers: tuple[Reader, ...] = ()


def note_readers(daemons: Daemons, readers: Sequence[Reader]) -> None:
    daemons.note(_CONTROL_NODE, _Readers(tuple(readers)))


def noted_readers(daemons: Daemons) -> tuple[Reader, ...]:
    return (daemons.noted(_CONTROL_NODE, _Readers) or _Readers()).readers


def sweep_waits_s(length_s: float) -> list[float]:
    """When to read, counted from the start of a burn-in of this length."""
    stretches = min(_STRETCHES, int(length_s // _SHORTEST_STRETCH_S))
    return [length_s * number / stretches for number in range(1, stretches)]


class BurnInSweeps:
    def __init__(
        self,
        daemons: Daemons,
        readers: Sequence[Reader],
        hostvars: Mapping[str, Mapping[str, Any]],
        say: Callable[[str], None],
    ) -> None:
        self._daemons, self._readers, self._say = daemons, readers, say
        self._agents = snmp_agents([one["host"] for one in readers if one["query"] == "snmp"], hostvars)
        self._told: set[str] = set()
        self._threads: list[threading.Thread] = []
        self._over = threading.Event()  # Of the latest call of `read_after`.

    def begin_run(self, run_dir: str) -> None:
        self._run_dir, self._began = Path(run_dir), time.monotonic()

    def read_after(self, waits_s: Sequence[float]) -> None:
        """These readings replace any that are still to come."""
        self._over.set()
        self._over = threading.Event()
        if self._readers and waits_s:
            times_s = [time.monotonic() - self._began + wait_s for wait_s in waits_s]
            self._threads.append(
                threading.Thread(target=self._keep_reading, args=(times_s, self._over), daemon=True)
            )
            self._threads[-1].start()

    def close(self) -> None:
        """It waits for the machines that are being read, so that the last reading comes after theirs."""
        self._over.set()
        for thread in self._threads:
            thread.join()

    def _keep_reading(self, times_s: Sequence[float], over: threading.Event) -> None:
        # Ansible keeps its own first reading until the run ends, so a night that is cut short would lose it.
        if first := empty_first_folder(self._run_dir):
            self._keep(first, over)
        for due_s in times_s:
            wait_s = self._began + due_s - time.monotonic()
            if wait_s < 0:
                continue  # The reading before took longer than a stretch.
            if over.wait(wait_s):
                return
            self._keep(folder_during(self._run_dir, due_s), over)

    def _sweep(self, over: threading.Event) -> list[tuple[Reader, QueryAnswer]]:
        walks = walk_switches(self._agents, COUNTER_OIDS) if self._agents else {}

        def answer(reader: Reader) -> QueryAnswer:
            return QueryAnswer() if over.is_set() else walks.get(reader["host"]) or self._ask(reader)

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(zip(self._readers, pool.map(answer, self._readers)))

    def _ask(self, reader: Reader) -> QueryAnswer:
        # Not at the top: the tasks that only leave notes here have no need to load cryptography.
        from .._deployment.parcels import pack_code

        login = self._daemons.noted(reader["host"], Login)
        if login is None:
            return QueryAnswer(problems=(_NO_LOGIN,))
        main = f"from deployer._fabric_query import main\nmain({reader['query']!r}, {reader.get('port')!r})\n"
        try:
            with tempfile.NamedTemporaryFile(prefix="parcel-", dir=self._daemons.notes) as file:
                with zipfile.ZipFile(file.name, "w") as parcel:
                    pack_code(parcel, ("_fabric_query", "_link_files"), main)
                lines = login.deliver(Path(file.name), _LONGEST_QUERY_S).splitlines() or [
                    "it printed nothing"
                ]
        except subprocess.TimeoutExpired:
            return QueryAnswer(problems=(f"it did not answer in {_LONGEST_QUERY_S} s.",))
        except OSError as error:
            return QueryAnswer(problems=(f"{error}.",))
        # A login may print other lines too.
        answer = next((line for line in lines if line.startswith('{"files"') and line.endswith("}")), None)
        if answer is None:
            return QueryAnswer(problems=(f"{printable(lines[-1])[:200].rstrip('.')}.",))
        return QueryAnswer.of(json.loads(answer))

    def _keep(self, folder: Path, over: threading.Event) -> None:
        answers = self._sweep(over)
        if over.is_set():
            return
        silent = {reader["host"]: answer.problems for reader, answer in answers if not answer.files}
        if new := [host for host in silent if host not in self._told]:
            self._told.update(new)
            self._say(
                f"The switches' counters could not be read on {listed(new)} during the burn-in, and will be tried "
                f"again. On {new[0]}: {' '.join(silent[new[0]])}"
            )
        try:
            write_sweep(folder, answers)
        except OSError as error:
            self._say(f"A reading of the switches' counters could not be kept: {error}")
