"""Bring a run of the real ansible-playbook to a phase, and break something there."""

import contextlib
import json
import os
import random
import re
import shlex
import signal
import socket
import time
from dataclasses import dataclass
from pathlib import Path

from _rdmalab.store.journal import JOURNAL
from support.control_plane import Relay, pair
from support.held_follower import HELD_ENTRY, Hold
from support.playbooks import BIN, User, wait_until

HOST_FAULTS = ("follower_killed", "follower_frozen", "network_cut")
INTERRUPTIONS = ("ctrl_c", "playbook_killed")
FAULTS = (*HOST_FAULTS, "leader_killed", *INTERRUPTIONS)
# Where a follower is held for each phase. In `start` the victim is at the barrier, so its peer is held.
POINTS = {
    "quorum": "describe",
    "ready": "create",
    "exchange": "connect",
    "start": "connected",
    "traffic": "wait",
    "finish": "finish",
}


@dataclass(frozen=True)
class Case:
    fault: str
    phase: str
    finished: int = 1  # Experiments before the one that breaks.
    victim_sends: bool = True
    spare: bool = False  # Whether a third host has work with the peer, after the broken experiment.
    delay_s: float = 0  # Moves the fault against the heartbeats.
    silent: bool = False  # A cut swallows packets, and does not reset connections.
    thaws: bool = True  # Otherwise a frozen follower is still there when the next run comes.

    @classmethod
    def drawn(cls, fault, phase, seed):
        draw = random.Random(f"{fault} {phase} {seed}")
        choices = {name: draw.random() < 0.5 for name in ("victim_sends", "spare", "silent", "thaws")}
        return cls(fault, phase, finished=draw.randint(1, 2), delay_s=round(draw.random(), 2), **choices)

    @property
    def has_traffic(self):
        return self.phase in ("traffic", "finish")

    @property
    def benchmark(self):
        ends = ("victim", "peer") if self.victim_sends else ("peer", "victim")
        broken = pair(*ends, duration="2s") if self.has_traffic else pair(*ends)
        broken["traffic"][0]["name"] = HELD_ENTRY
        last = pair("peer", "spare" if self.spare else "victim")
        return {"experiments": [*[pair(*ends)] * self.finished, broken, last]}


class Network(Relay):
    def swallow(self):
        """Pass nothing on, and tell neither end. A follower that dials again gets no further."""
        self._cut = True
        for connection in self._sockets:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RD)


class Scene:
    """One user's lab of local followers: `victim`, `peer` and perhaps `spare`."""

    def __init__(self, case, folder, clone, cache):
        self.case = case
        self.user = User(folder, clone, cache, bin_dir=folder)
        self.user.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        # As a shell does, give the playbook a process group, to which Ctrl-C goes.
        playbook = shlex.quote(str(BIN / "ansible-playbook"))
        self.user.write("ansible-playbook", f'#!/bin/sh\nexec setsid {playbook} "$@"\n').chmod(0o755)
        self._holds = {name: Hold(folder / name).install() for name in ("victim", "peer")}
        self._network = None
        self.play = None

    def run(self, held=False, **variables):
        hosts = {
            name: {"rdmalab_python": str(hold.python if held else BIN / "python")}
            for name, hold in self._holds.items()
        }
        if self.case.spare:
            hosts["spare"] = {"rdmalab_python": str(BIN / "python")}
        inventory = self.user.inventory(hosts)
        self.play = self.user.run("-i", inventory, rdmalab_benchmark=self.case.benchmark, **variables)
        return self.play

    def reach_phase(self):
        phase, victim = self.case.phase, self._holds["victim"]
        held = self._holds["peer"] if phase == "start" else victim
        held.at(POINTS[phase])
        self.run(held=True)
        leader = self._await(lambda: self._ready("leader"), "the leader listens")
        self._network = Network(leader["port"])
        victim.leader.write_text(self._network.address)
        self._holds["peer"].leader.write_text(leader["address"])

        self._await(lambda: POINTS[phase] in held.notes(), f"phase {phase}")
        if phase == "start":
            # A heartbeat that was sent after the barrier's call, and answered, shows that the call is in.
            arrived = re.compile(r"connected.* StartExperiment.* Heartbeat.* Heartbeat")
            self._await(lambda: arrived.search(" ".join(victim.notes())), "the victim is at the barrier")
        if self.case.has_traffic:
            second = re.compile(rf'{HELD_ENTRY}.*({{"Seconds":|"seconds":\[\[)', re.DOTALL)
            self._await(
                lambda: second.search(self.journal().rpartition('{"TrialBegan":')[2]), "a second is on disk"
            )
        time.sleep(self.case.delay_s)

    def strike(self):
        faults = {
            "follower_killed": lambda: os.kill(self.pid("victim"), signal.SIGKILL),
            "follower_frozen": lambda: os.kill(self.pid("victim"), signal.SIGSTOP),
            "network_cut": self._network.swallow if self.case.silent else self._network.cut,
            "leader_killed": lambda: os.kill(self.pid("leader"), signal.SIGKILL),
            "ctrl_c": lambda: os.killpg(self.play.process.pid, signal.SIGINT),
            "playbook_killed": self.play.process.kill,
        }
        faults[self.case.fault]()
        # The leader takes a moment to notice a dead playbook, in which the run must not move on.
        if self.case.fault in INTERRUPTIONS:
            time.sleep(2)

    def let_go(self):
        for hold in self._holds.values():
            hold.let_go()

    def pid(self, daemon):
        return self._ready(daemon)["pid"]

    def journal(self):
        return (self.user.results_dir / "latest" / JOURNAL).read_text()

    def processes(self):
        """The commands of all that the playbooks started, by pid: Ansible's workers too."""
        mark, found = f"RDMALAB_STATE_DIR={self.user.state}".encode(), {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (process / "environ").read_bytes().split(b"\0"):
                    found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")[:200]
        return found

    def close(self):
        self.user.clean_up()
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if self._network:
            self._network.close()

    def _ready(self, daemon):
        files = list(self.user.state.glob(f"*-{daemon}*/ready.json"))
        return json.loads(files[0].read_text()) if files else None

    def _await(self, condition, what):
        wait_until(lambda: condition() or self.play.process.poll() is not None, what)
        assert self.play.process.poll() is None, f"it ended before {what}:\n{self.play.output}"
        return condition()
