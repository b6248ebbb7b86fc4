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
from .._rdmalab.model.benchmark import Benchmark
from .._rdmalab.model.plan import traffic_s
from .._rdmalab.store.link_readings import folder_during
from .._rdmalab.text import listed
from .answers import QueryAnswer, Reader, write_sweep
from .snmp import snmp_agents, walk_switches

REPEATED_QUERIES = ("counters", "switch_links")  # A host's own links are watched by its follower.
_STRETCHES = 12  # A night is read once an hour. Each reading adds to the time that the results take.
_SHORTEST_STRETCH_S = 60
_LONGEST_QUERY_S = 600
_AT_ONCE = 16
_CONTROL_NODE = ""


@dataclass(frozen=True)
class _Readers:
    readers: tuple[Reader, ...] = ()


def note_readers(daemons: Daemons, readers: Sequence[Reader]) -> None:
    daemons.note(_CONTROL_NODE, _Readers(tuple(readers)))


def sweep_times_s(benchmark: Benchmark) -> list[float]:
    """When to read, counted from the start of the run. Only a burn-in is read, so that no latency test is disturbed."""
    burn_ins = (one for one in benchmark.experiments if all(it.on_error == "reconnect" for it in one.traffic))
    length_s = sum(traffic_s(one.traffic) for one in burn_ins)
    stretches = min(_STRETCHES, int(length_s // _SHORTEST_STRETCH_S))
    return [length_s * number / stretches for number in range(1, stretches)]


class BurnInSweeps:
    def __init__(
        self,
        daemons: Daemons,
        times_s: Sequence[float],
        hostvars: Mapping[str, Mapping[str, Any]],
        say: Callable[[str], None],
    ) -> None:
        self._daemons, self._times_s, self._say = daemons, times_s, say
        noted = daemons.noted(_CONTROL_NODE, _Readers) if times_s else None
        self._readers = noted.readers if noted else ()
        self._agents = snmp_agents([one["host"] for one in self._readers if one["query"] == "snmp"], hostvars)
        self._told: set[str] = set()
        self._over = threading.Event()
        self._thread: threading.Thread | None = None

    def begin(self, run_dir: str) -> None:
        if self._readers:
            self._thread = threading.Thread(target=self._keep_reading, args=(Path(run_dir),), daemon=True)
            self._thread.start()

    def close(self) -> None:
        """It waits for the machines that are being read, so that the last reading comes after theirs."""
        self._over.set()
        if self._thread:
            self._thread.join()

    def _keep_reading(self, run_dir: Path) -> None:
        began = time.monotonic()
        for due_s in self._times_s:
            wait_s = began + due_s - time.monotonic()
            if wait_s < 0:
                continue  # The reading before took longer than a stretch.
            if self._over.wait(wait_s):
                return
            answers = self._sweep()
            if not self._over.is_set():
                self._keep(folder_during(run_dir, due_s), answers)

    def _sweep(self) -> list[QueryAnswer]:
        walks = walk_switches(self._agents, COUNTER_OIDS) if self._agents else {}
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(lambda one: walks.get(one["host"]) or self._ask(one), self._readers))

    def _ask(self, reader: Reader) -> QueryAnswer:
        from .._deployment.parcels import pack_code  # Not at the top: a check needs no keys.

        login = self._daemons.noted(reader["host"], Login)
        if login is None or self._over.is_set():
            return QueryAnswer(problems=("that needs a login by SSH and, for root, no password.",))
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

    def _keep(self, folder: Path, answers: Sequence[QueryAnswer]) -> None:
        silent = {
            one["host"]: answer.problems for one, answer in zip(self._readers, answers) if not answer.files
        }
        if new := [host for host in silent if host not in self._told]:
            self._told.update(new)
            self._say(
                f"The switches' counters could not be read on {listed(new)} during the burn-in, and will be tried "
                f"again. On {new[0]}: {' '.join(silent[new[0]])}"
            )
        unfinished = folder.with_name(f".{folder.name}")
        try:
            write_sweep(unfinished, ({"item": one, **it.packed()} for one, it in zip(self._readers, answers)))
            unfinished.rename(folder)
        except OSError as error:
            self._say(f"A reading of the switches' counters could not be kept: {error}")
