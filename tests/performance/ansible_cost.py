"""What Ansible itself takes for a large fleet. No host is contacted. Times are CPU time."""

import functools
import itertools

from support.playbooks import ROOT, User

from .journals import RAILS, write_full_scan
from .measure import Measure
from .processes import usage_of
from .reports import conclude

# Ends as the experiment module does once the leader has written the results. The peer hands Ansible all of them.
_ACTION = """
import json, pathlib
from ansible.plugins.action import ActionBase
from ansible_collections.rdmalab.bench.plugins.plugin_utils._verdict import stored_verdict, verdict

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        run_dir = self._task.args["run_dir"]
        if self._task.args["whole"]:
            return verdict(json.loads(pathlib.Path(run_dir, "results.json").read_bytes()), run_dir, False)
        return stored_verdict(run_dir, False)
"""


def measures(folder):
    user = User(folder, ROOT, folder / "cache")

    def inventory(hosts):
        devices = ",".join(f"mlx5_{rail}" for rail in range(RAILS))
        racks = {f"node{number:04}": {"rdmalab_rack": f"rack{number // 32}"} for number in range(hosts)}
        return user.inventory(racks, rdmalab_transport="verbs", rdmalab_devices=devices)

    @functools.cache
    def check(hosts, _round):
        play = user.play("run_benchmark.yml", "-i", inventory(hosts), "--check", rdmalab_benchmark="acceptance",
                         rdmalab_set="mode=quick")  # fmt: skip
        return usage_of(play.process).cpu_s, len(play.says("Plan of acceptance").output.splitlines())

    @functools.cache
    def playbook():
        write_full_scan(folder / "scan", 64)
        conclude(folder / "scan", "failed")
        (folder / "action_plugins").mkdir()
        user.write("action_plugins/ended.py", _ACTION)
        tasks = [
            {
                "ended": {"run_dir": str(folder / "scan"), "whole": "{{ whole }}"},
                "register": "rdmalab_result",
            },
            {"assert": {"that": ["rdmalab_result.status == 'failed'"]}},
            {"assert": {"that": ["rdmalab_result.experiments[0].traffic[0].gbps > 3000"]}},
        ]
        return user.write(
            "ended.yml", [{"hosts": "all", "gather_facts": False, "run_once": True, "tasks": tasks}]
        )

    @functools.cache
    def result(whole, _round):
        return usage_of(user.play(playbook(), "-i", inventory(64), whole=whole).process)

    def reader(run, argument, place):
        """Two figures come from each run."""
        rounds = itertools.count()
        return lambda: run(argument, next(rounds))[place]

    for place, (what, unit) in enumerate((("time", "s"), ("peak memory", "MB"))):
        yield Measure(
            f"A play that gets `rdmalab_result` of a full scan of 64 hosts, against all of results.json: {what}",
            unit, reader(result, False, place), reader(result, True, place), at_most=0.25,
        )  # fmt: skip
    yield Measure(
        "`--check` on 1,024 hosts, against 4 hosts",
        "s",
        reader(check, 1024, 0),
        reader(check, 4, 0),
        at_most=6,
    )
    yield Measure("`--check` on 1,024 hosts: its output", "lines", reader(check, 1024, 1), never_above=99)
