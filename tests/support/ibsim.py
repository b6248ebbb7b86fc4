"""InfiniBand subnets in ibsim, with real OpenSM and the real tools. They carry management packets and no data."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import uuid

import pytest

from .playbooks import wait_until

TOOLS = ("ibstat", "smpquery", "ibnetdiscover", "dump_fts", "ibqueryerrors")
QUERY_ERRORS = ("ibqueryerrors", "--switch", "--skip-sl", "--threshold-file", os.devnull)
_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])


def program(name):
    return shutil.which(name, path=_PATH) or pytest.fail(f"This test needs {name}. Run `make packages`.")


class Net:
    """The cabling of a subnet. Switches give out their ports in turn."""

    def __init__(self):
        self.ports = {}

    def join(self, a, b, rate="4xEDR"):
        near, far = (self.ports.setdefault(name, []) for name in (a, b))
        near.append((b, len(far) + 1, rate))
        far.append((a, len(near), rate))

    def text(self, first_guid):
        lines = []
        for number, (name, ports) in enumerate(self.ports.items()):
            kind, guid = ("Hca", "caguid") if "mlx5" in name else ("Switch", "switchguid")
            lines += [f"{guid}={first_guid + 256 * number:#x}", f'{kind} {len(ports)} "{name}"']
            for port, (far, far_port, rate) in (each for each in enumerate(ports, 1) if each[1]):
                lines.append(f'[{port}] "{far}"[{far_port}] # "{far}" lid 0 {rate}')
            lines.append("")
        return "\n".join(lines) + "\n"


def two_tiers(hosts=16, rails=(0, 1), hosts_per_leaf=4, spines=4, narrow=()):
    """Each rail of each group of hosts has a leaf of its own."""
    net, leaves = Net(), {}
    for host in range(hosts):
        for place, rail in enumerate(rails):
            leaf = f"leaf{rails[0] * 100 + host // hosts_per_leaf * len(rails) + place}"
            net.join(f"gpu{host + 1} mlx5_{rail}", leaves.setdefault(leaf, leaf))
    for leaf in leaves:
        for spine in (f"spine{rails[0] * 100 + number}" for number in range(spines)):
            net.join(leaf, spine, "1xEDR" if (leaf, spine) in narrow else "4xEDR")
    return net


def three_tiers(pods=3, width=3, narrow=()):
    """A fat tree with `width` hosts on each leaf, leaves and spines in each pod, and cores above each spine."""
    net, places = Net(), [(pod, number) for pod in range(pods) for number in range(width)]
    for leaf, _ in enumerate(places):
        for host in range(width):
            net.join(f"gpu{leaf * width + host + 1} mlx5_0", f"leaf{leaf}")
    lower = [(f"leaf{pod * width + n}", f"spine{pod * width + m}") for pod, n in places for m in range(width)]
    upper = [(f"spine{pod * width + n}", f"core{n * width + m}") for pod, n in places for m in range(width)]
    for pair in lower + upper:
        net.join(*pair, "1xEDR" if pair in narrow else "4xEDR")
    return net


class Subnet:
    def __init__(self, folder, process, environment):
        self.folder, self._process, self.environment = folder, process, environment

    def run(self, tool, *arguments):
        command = [program("ibsim-run"), program(tool), *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, **self.environment},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0 or "## Summary" in done.stdout, done.stderr
        return done.stdout

    def route(self):
        self.run("opensm", "--once", "--routing_engine", "ftree", "--log_file", self.folder / "opensm.log")

    def tell(self, line=""):
        """A command of ibsim's console. Returns once it has been carried out."""
        log = self.folder / "ibsim.log"
        said = log.read_text().count("simulator verbose level is")
        self._process.stdin.write(f"{line}\nVerbose\n")
        self._process.stdin.flush()
        wait_until(lambda: log.read_text().count("simulator verbose level is") > said, "ibsim answers")

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        (folder / "ibnetdiscover.txt").write_text(self.run("ibnetdiscover"))
        (folder / "dump_fts.txt").write_text(self.run("dump_fts"))
        return folder

    def traced(self, from_lid, to_lid):
        """By ibtracert: each hop's port of exit, and the name and port of entry of the next node."""
        hops = re.findall(
            r'^\[(\d+)\] -> \w+ port \{\w+\}\[(\d+)\] .*"(.*)"',
            self.run("ibtracert", from_lid, to_lid),
            re.MULTILINE,
        )
        return [(exit_port, name, entry_port) for exit_port, entry_port, name in hops]


@contextlib.contextmanager
def subnet(folder, net, first_guid=0x100000, limits=()):
    folder.mkdir()
    (folder / "net").write_text(net.text(first_guid))
    environment = {
        "IBSIM_SOCKNAME": uuid.uuid4().hex,
        "OSM_CACHE_DIR": str(folder),
        "OSM_TMP_DIR": str(folder),
    }
    with (folder / "ibsim.log").open("w") as log:
        process = subprocess.Popen(
            [program("stdbuf"), "-o0", program("ibsim"), *limits, "-s", "net"],
            cwd=folder,
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            text=True,
        )
    with process:
        try:
            running = Subnet(folder, process, environment)
            running.tell()
            running.route()
            yield running
        finally:
            process.kill()


def tools_of_host(folder, host, subnets):
    """A folder for PATH, whose tools see the host's mlx5_N in the N-th subnet. ibsim calls every adapter ibsim0."""
    folder.mkdir()
    for tool in TOOLS:
        lines = ["#!/bin/sh"]
        for rail, each in enumerate(subnets):
            settings = " ".join(f"{name}={value}" for name, value in each.environment.items())
            settings += f" SIM_HOST='{host} mlx5_{rail}'"
            real = f"cd {each.folder}; env {settings} {program('ibsim-run')} {program(tool)}"
            if tool == "ibstat":
                lines.append(f"{real} | sed s/ibsim0/mlx5_{rail}/")
            else:
                lines.append(
                    f'case "$*" in *mlx5_{rail}*) {real} $(echo " $*" | sed s/mlx5_{rail}/ibsim0/);; esac'
                )
        (folder / tool).write_text("\n".join(lines) + "\n")
        (folder / tool).chmod(0o700)
    return folder


def inventory(user, subnets, **variables):
    """Each host's Python has that host's tools on its PATH."""
    hosts = {}
    for host in ("gpu1", "gpu2", "gpu3", "gpu4"):
        tools = tools_of_host(user.folder / host, host, subnets)
        python = user.write(f"{host}/python", f'#!/bin/sh\nPATH={tools}:$PATH exec {sys.executable} "$@"\n')
        python.chmod(0o700)
        hosts[host] = {"ansible_python_interpreter": str(python)}
    return "-i", user.inventory(hosts, **variables)
