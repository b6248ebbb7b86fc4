"""Reading a cabling plan and a topology, and comparing them, each time in a fresh process."""

import functools
import json
import os
import random
import subprocess
import sys

from support.cabling import HEADER, fat_tree, is_host, moved, plan_text

from .measure import Measure

COMPARE = """
import json, re, sys, time
from pathlib import Path
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.plan.joining import with_plan
_, cabling = with_plan(read_topology(Path(sys.argv[1])), Path(sys.argv[2]))
peak_kib = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
print(json.dumps({"s": time.process_time(), "MB": peak_kib * 1024 / 1e6, "repairs": len(cabling.repairs)}))
"""


def ibnetdiscover(cables):
    nodes = {}
    for cable in cables:
        for near, far in ((cable[:2], cable[2:]), (cable[2:], cable[:2])):
            if not is_host(near[0]):
                nodes.setdefault(near[0], []).append((near[1], far))
    guids = {name: 2**40 + number for number, name in enumerate(nodes)}
    for name, ports in nodes.items():
        yield f'Switch 64 "S-{guids[name]:016x}" # "MF0;{name}:MQM9700/U1" enhanced port 0 lid 1 lmc 0\n'
        for port, (far, its) in ports:
            if is_host(far):
                guid = 256 * int(far[3:]) + int(its[5:])
                yield f'[{port}] "H-{guid:016x}"[1]({guid:x}) # "{far} {its}" lid 2 4xNDR\n'
            else:
                yield f'[{port}] "S-{guids[far]:016x}"[{its}] # "MF0;{far}:MQM9700/U1" lid 3 4xNDR\n'


@functools.cache
def files(folder, cables):
    """Leaves with 32 hosts and 32 uplinks. One cable in a hundred is crossed with another."""
    plan = fat_tree(leaves=-(-cables // 64), hosts=32, spines=32, rails=8)
    ends = random.Random(1).sample([cable[:2] for cable in plan], cables // 200 * 2)
    built = moved(plan, *zip(ends[::2], ends[1::2]), *zip(ends[1::2], ends[::2]))
    dump, sheet = folder / f"{cables}.txt", folder / f"{cables}.csv"
    dump.write_text("".join(ibnetdiscover(built)))
    rows = [(*cable, "NDR", f"c{number}") for number, cable in enumerate(plan)]
    sheet.write_text(plan_text(rows, f"{HEADER},speed,label"))
    return dump, sheet


def cost(folder, cables, unit):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", COMPARE, *files(folder, cables)]
    found = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    assert found["repairs"] == cables // 200, found
    return found[unit]


def measures(folder):
    for what, unit, most in (("CPU time", "s", 10), ("peak memory", "MB", 500)):
        small, large = (functools.partial(cost, folder, cables, unit) for cables in (25_000, 250_000))
        yield Measure(f"Cabling plan of 25,000 cables, {what}", unit, small, at_most=most)
        yield Measure(
            f"Cabling plan of 250,000 cables against 25,000, {what}", unit, large, small, at_most=12
        )
