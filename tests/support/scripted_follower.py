"""The real follower, with a Work that fails or waits where a test tells it to.

Before each step of Work it reads its script, a JSON file, and it notes each step in a file beside it.
"""

import json
import os
import sys
import time
from pathlib import Path

from _rdmalab.errors import FeatureError, RdmalabError

SCRIPT = "SCRIPTED_FOLLOWER_SCRIPT"
CLOCK_SHIFT = "SCRIPTED_FOLLOWER_CLOCK_SHIFT_S"


class Script:
    def __init__(self, path):
        self.path = Path(path)
        self._notes = self.path.with_suffix(".steps")

    def set(self, **actions):
        """By step: `fail`, `crash`, `feature` (once), `feature always`, or `hang` (until reset)."""
        self._notes.write_text("")
        self._write(actions)

    def steps(self):
        return self._notes.read_text().split() if self._notes.exists() else []

    def action(self, step):
        return json.loads(self.path.read_text()).get(step) if self.path.exists() else None

    def play(self, step):
        with self._notes.open("a") as notes:
            print(step, file=notes)
        while (action := self.action(step)) == "hang":
            time.sleep(0.02)
        if action == "feature":
            self._write({})
        if action in ("feature", "feature always"):
            raise FeatureError("multicast", "cannot join the group")
        if action == "fail":
            raise RdmalabError(f"scripted failure in {step}")
        if action == "crash":
            raise KeyError("scripted")

    def _write(self, actions):
        draft = self.path.with_suffix(".draft")
        draft.write_text(json.dumps(actions))
        draft.replace(self.path)


def _main():
    from _rdmalab.__main__ import main
    from _rdmalab.follower import commands, connection

    script = Script(os.environ[SCRIPT])
    # As on another machine, the control plane's monotonic clock is not the leader's.
    shift_ns = int(os.environ.get(CLOCK_SHIFT, "0")) * 10**9
    real_work = commands.Work

    class ShiftedTime:
        monotonic = staticmethod(time.monotonic)
        monotonic_ns = staticmethod(lambda: time.monotonic_ns() + shift_ns)

    class ScriptedWork:
        def __init__(self, *arguments):
            self._work = real_work(*arguments)

        def __getattr__(self, name):
            if name in ("create", "connect", "finish", "close"):
                script.play(name)
            if name == "failure" and script.action("traffic") == "fail":
                return "scripted failure in traffic"
            return getattr(self._work, name)

        def start(self, at_ns):
            script.play("start")
            self._work.start(at_ns - shift_ns)

    commands.Work = ScriptedWork
    commands.time = connection.time = ShiftedTime
    return main()


if __name__ == "__main__":
    sys.exit(_main())
