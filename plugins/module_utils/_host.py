"""A host's side of deployment. One call does the job, or says what the host lacks for it."""

from __future__ import annotations

import base64
import dataclasses
import functools
import hashlib
import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _route
from ._daemon import Daemon
from ._kind import Digests, choose_python
from ._node_check import Installation
from ._program import Program
from ._store import Store, cache_root

Answer = dict[str, Any]


@dataclass
class HostRequest:
    """What an action plugin sends to its module, beyond the user's options."""

    settings: dict[str, Any]  # The program's description of this follower.
    python: str | None
    environment: dict[str, str]
    folder: str = ""
    digests: dict[str, str] = field(default_factory=dict)
    archives: dict[str, str] = field(default_factory=dict)  # The path of each part that came with this call.
    verbs: bool = True  # False: make do with an engine that has only tcp.
    leave_nothing: bool = False  # Deploy to the task's temporary folder, not to the cache.
    replace: bool = False  # A follower of this leader with other settings may be stopped.
    leader: dict[str, Any] = field(default_factory=dict)
    prefix: str = ""  # Where the node check is installed. The program then goes there, and not to the cache.
    accepted: str = ""  # The node check's state of this host, as JSON.


class HostDeployer:
    def __init__(self, order: HostRequest, key: str | None, scratch: str, check_mode: bool = False) -> None:
        """`scratch` is a folder that its caller removes."""
        self._order = order
        self._key = key
        self._check_mode = check_mode
        self._environment = {**os.environ, **order.environment}
        root = Path(scratch) if order.leave_nothing else cache_root(self._environment)
        self._installation = Installation(order.prefix, order.settings["name"]) if order.prefix else None
        self._store = Store(self._installation.library if self._installation else root / "host")

    def start(self) -> Answer:
        order = self._order
        program, lacks = self._deploy("program", "wheels", "engine")
        target = self._leader_target()
        if target is None:
            return {**lacks, "lacks": [*lacks.get("lacks", ()), "route"]}
        if lacks:
            return lacks

        settings = {**order.settings, "leader": target}
        identity = json.dumps([settings, dataclasses.asdict(program), order.environment], sort_keys=True)
        settings["fingerprint"] = hashlib.sha256(identity.encode()).hexdigest()[:16]
        if self._check_mode:
            return {"changed": self.daemon.started_with().get("settings") != settings}
        with self.daemon.exclusively():
            return {**self._ensure_running(program, settings), "python": program.python, "leader": target}

    def compile(self) -> Answer:
        program, _ = self._deploy("program")
        return {
            "engine": base64.b64encode(program.compile_engine(self._order.verbs, self._environment)).decode()
        }

    def stop(self) -> Answer:
        if self._check_mode or not self.daemon.path.exists():
            return {"changed": self.daemon.is_running()}
        with self.daemon.exclusively():
            return {"changed": self.daemon.stop()}

    def remove(self) -> Answer:
        changed = self.stop()["changed"] or self.daemon.path.exists()
        unused = self._store.unused()
        if not self._check_mode:
            shutil.rmtree(self.daemon.path, ignore_errors=True)
            self._store.remove(unused)
        return {"changed": changed or bool(unused)}

    def facts(self) -> Answer:
        program, lacks = self._deploy("program", "engine")
        return lacks or {"facts": program.ask(["facts"], self._order.settings, self._environment)}

    def install_check(self) -> Answer:
        assert self._installation
        os.umask(0o022)  # Any user may run the check.
        if not self._check_mode:
            self._installation.library.mkdir(parents=True, exist_ok=True)
        program, lacks = self._deploy("program", "engine")
        if lacks:
            return {"changed": True} if self._check_mode else lacks
        files = self._installation.outdated(program, self._order.environment, self._order.accepted)
        if files and not self._check_mode:
            self._installation.write(program, files)
        return {"changed": bool(files), "command": str(self._installation.script)}

    def remove_check(self) -> Answer:
        assert self._installation
        changed = self._installation.exists()
        if changed and not self._check_mode:
            self._installation.remove()
        return {"changed": changed}

    @functools.cached_property
    def daemon(self) -> Daemon:
        return Daemon("follower", self._order.folder, self._environment)

    def _deploy(self, *parts: str) -> tuple[Program, Answer]:
        order, store = self._order, self._store
        for name, archive in order.archives.items():
            store.make(name, functools.partial(_unpack, archive))
        python, kind = choose_python(order.python, self._environment)
        names = Digests(**order.digests).names(kind, verbs=kind.pyverbs and order.verbs)
        folders = {part: str(store.root / names[part]) for part in parts}
        engine = folders.pop("engine", None)
        missing = [part for part in parts if not store.has(names[part])]
        lacks = {"lacks": missing, "kind": dataclasses.asdict(kind)} if missing else {}
        return Program(python, list(folders.values()), engine), lacks

    def _leader_target(self) -> str | None:
        leader = self._order.leader
        address = leader["address"] or _route.leader_address(leader["network"], leader["addresses"])
        if address is None or not _route.answers(address, leader["port"]):
            return None
        return f"[{address}]:{leader['port']}" if ":" in address else f"{address}:{leader['port']}"

    def _ensure_running(self, program: Program, settings: dict[str, Any]) -> Answer:
        leader, running = self._order.leader, self.daemon.started_with()
        if running.get("authority") == leader["authority"]:
            if running["settings"] == settings and self.daemon.answers():
                return {"changed": False, "pid": running["pid"]}
            if running["settings"] != settings and not self._order.replace:
                return {"differs": True}
        self.daemon.stop()
        credentials = {
            "authority": leader["authority"],
            "certificate": leader["certificate"],
            "key": self._key,
        }
        self.daemon.start(
            program,
            settings,
            {"authority": leader["authority"], "settings": settings},
            credentials,
            patience_s=settings.get("dial_timeout_s", 0),
        )
        return {"changed": True, "pid": self.daemon.started_with().get("pid")}


def _unpack(archive: str, folder: Path) -> None:
    shutil.unpack_archive(archive, folder, "zip")
