"""A thousand trials on Soft-RoCE, each with GPU memory and rdma_cm, leave nothing behind."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.cluster import ROOT
from support.engine import engine_path
from support.gpus import driver_calls, stand_in_environment, write_stand_in

from lab.lab import borrowed_lab

ROUNDS, TRIALS = 10, 100
SLACK = {
    "memory_kib": 512,
    "pinned_kib": 0,
    "threads": 1,
    "descriptors": 0,
    "mappings": 8,
    "kernel_objects": 0,
}
IN_GUEST = Path("/tmp/soak")


def write_program(folder):
    write_stand_in(folder, seen_as=IN_GUEST)
    shutil.copytree(ROOT / "plugins" / "plugin_utils" / "_rdmalab", folder / "_rdmalab")
    shutil.copy(engine_path(), folder)
    shutil.copy(Path(__file__).with_name("trials_in_guest.py"), folder)
    subprocess.run(["/usr/bin/python3", "-m", "compileall", "-q", folder], check=True)  # Slow in the guest.
    return Path(shutil.make_archive(str(folder), "tar", folder))


@pytest.mark.timeout(3600)
def test_nothing_grows(tmp_path):
    environment = {**stand_in_environment(IN_GUEST), "RDMALAB_ENGINE": IN_GUEST / "engine.so"}
    settings = " ".join(f"{name}={value}" for name, value in environment.items())
    readings = []
    with borrowed_lab() as lab:
        lab.start(["node1", "node2"])
        lab.copy_in("guest", write_program(tmp_path / "program"), f"{IN_GUEST}/all.tar")
        command = (
            f"cd {IN_GUEST} && tar -xf all.tar && {settings} python3 trials_in_guest.py {ROUNDS} {TRIALS}"
        )
        with subprocess.Popen(
            [*lab.ssh_command("guest"), command], stdout=subprocess.PIPE, text=True
        ) as trials:
            for line in trials.stdout:
                print(line, end="", flush=True)
                readings.append(json.loads(line))
        assert (trials.returncode, len(readings)) == (0, ROUNDS)
        calls = driver_calls(lab.run("guest", f"cat {IN_GUEST}/log; rm -r {IN_GUEST}").stdout)

    assert calls["allocate"] == calls["free"] == 2 * ROUNDS * TRIALS
    assert calls["open"] - calls["close"] <= 2  # Each vendor's GPU stays open between trials.
    for what, slack in SLACK.items():
        series = [reading[what] for reading in readings]
        assert series[-1] <= series[0] + slack, f"{what} after each round: {series}"
