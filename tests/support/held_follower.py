"""The deployed follower, held at a point of its work for as long as a test wishes.

`Hold.python` stands in for the follower's interpreter. The two ends talk through files in one folder.
"""

import dataclasses
import os
import shlex
import sys
import time
from pathlib import Path

HELD_ENTRY = "held_entry"  # Only a trial with a traffic entry of this name is held.


class Hold:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.python = self.folder / "python"
        self.leader = self.folder / "leader"  # Where the follower is to dial. It waits for this file.
        self._point = self.folder / "point"
        self._notes = self.folder / "notes"

    def install(self):
        self.folder.mkdir()
        self._notes.touch()
        python = shlex.quote(sys.executable)
        held = shlex.join([__file__, str(self.folder)])
        self.python.write_text(
            f'#!/bin/sh\n[ "$3" = follower ] && exec {python} {held} "$3" "$4"\nexec {python} "$@"\n'
        )
        self.python.chmod(0o755)
        return self

    def at(self, point):
        """One of `describe`, `create`, `connect`, `connected`, `wait` and `finish`."""
        self._point.write_text(point)

    def let_go(self):
        self._point.write_text("")

    def notes(self):
        """The points that it has reached and the calls that it has made, in order."""
        return self._notes.read_text().split()

    def note(self, word):
        with self._notes.open("a") as notes:
            notes.write(f"{word}\n")

    def reach(self, point):
        self.note(point)
        while self._point.exists() and self._point.read_text() == point:
            time.sleep(0.05)


def _hold_steps(hold):
    from _rdmalab.follower import commands

    describe_host, real_work = commands.describe_host, commands.Work

    def held_description(*arguments):
        hold.reach("describe")
        return describe_host(*arguments)

    class HeldWork(real_work):
        def create(self):
            hold.reach("create")
            return super().create()

        def connect(self, peers):
            hold.reach("connect")
            super().connect(peers)
            hold.reach("connected")

        def wait(self, timeout_s):
            hold.reach("wait")
            return super().wait(timeout_s)

        def finish(self, *arguments):
            hold.reach("finish")
            return super().finish(*arguments)

    def work(assignment, host):
        return (HeldWork if HELD_ENTRY in repr(assignment) else real_work)(assignment, host)

    commands.describe_host, commands.Work = held_description, work


def _watch_link(hold):
    from _rdmalab.follower import daemon

    class WatchedConnection(daemon.LeaderConnection):
        def __init__(self, settings, credentials):
            while not (hold.leader.exists() and (address := hold.leader.read_text())):
                time.sleep(0.05)
            super().__init__(dataclasses.replace(settings, leader=address), credentials)

        def call(self, name, *arguments):
            hold.note(name)
            return super().call(name, *arguments)

    daemon.LeaderConnection = WatchedConnection


def _main():
    from _rdmalab import __main__ as program

    # gRPC reads these when it is imported, which here is sooner than the program expects.
    os.environ.update(program._GRPC_ENVIRONMENT)
    hold = Hold(sys.argv.pop(1))
    _hold_steps(hold)
    _watch_link(hold)
    return program.main()


if __name__ == "__main__":
    sys.exit(_main())
