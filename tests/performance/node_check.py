"""The processor time of rdmalab-node-check on eight ports of the real libmlx5, with no card."""

import json
import resource
import subprocess

from support.engine import engine_path
from support.mlx5 import mlx5_environment
from support.playbooks import ROOT

from plugins.module_utils._node_check import Installation
from plugins.module_utils._program import Program
from plugins.plugin_utils._rdmalab.deploy import bundle

from .measure import Measure

PYTHON = "/usr/bin/python3"  # It has pyverbs.


def measures(folder):
    environment = {**mlx5_environment(folder, devices=8), "RDMALAB_ENGINE": str(engine_path())}
    installation = Installation(str(folder), "node")
    program = Program(PYTHON, [str(installation.library / "program-bench")])
    bundle.copy_program(ROOT / "plugins/plugin_utils/_rdmalab", installation.library / "program-bench")
    bundle.byte_compile(installation.library / "program-bench")
    host = program.ask(["facts"], {"name": "node"}, environment)
    installation.write(
        program, installation.outdated(program, environment, json.dumps({"host": host, "run": "bench"}))
    )

    def cpu_s(*arguments):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        line = subprocess.check_output(
            [installation.script, "--state", folder / "state", *arguments], text=True
        )
        assert "8 ports as accepted" in line, line
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    yield Measure("The node check of eight ports", "s of CPU", cpu_s, at_most=1)
    yield Measure("The same, with --loopback", "s of CPU", lambda: cpu_s("--loopback"))
