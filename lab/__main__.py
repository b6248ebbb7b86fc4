"""The lab's command line. docs/lab.md describes it."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .commands import LabError
from .image import SUITES, cache_folder
from .lab import DIR_VARIABLE, Lab, booted, borrowed_lab
from .topology import DEFAULT_HOSTS, GUEST, NODES, find_host

PLAYBOOK = Path(__file__).resolve().parent.parent / "run_benchmark.yml"


def _up(options: argparse.Namespace, _: list[str]) -> int:
    lab = Lab(options.dir)
    lab.boot(options.suite)
    inventory = lab.write_inventory(options.inventory or lab.folder / "inventory.yml", options.hosts)
    print(f"The lab is up with {', '.join(options.hosts)}. Its inventory is {inventory}")
    return 0


def _down(options: argparse.Namespace, _: list[str]) -> int:
    Lab(options.dir).shut_down()
    return 0


def _ssh(options: argparse.Namespace, _: list[str]) -> int:
    lab = Lab(options.dir)
    if options.host != GUEST:
        lab.start([options.host])
    return _run_in_foreground([*lab.ssh_command(options.host), *options.command], lab)


def _run(options: argparse.Namespace, playbook_arguments: list[str]) -> int:
    with booted(Lab(options.dir), options.suite) as lab, tempfile.TemporaryDirectory() as scratch:
        inventory = lab.write_inventory(Path(scratch) / "inventory.yml", options.hosts)
        command = ["ansible-playbook", "-i", str(inventory), str(PLAYBOOK), *playbook_arguments]
        return _run_in_foreground(command, lab)


def _with(options: argparse.Namespace, _: list[str]) -> int:
    with borrowed_lab(options.suite) as lab:
        return _run_in_foreground(options.command, lab)


def _run_in_foreground(command: Sequence[str], lab: Lab) -> int:
    # The tools of this Python's virtual environment are found without activating it.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    try:
        child = subprocess.Popen(command, env={**os.environ, "PATH": path, DIR_VARIABLE: str(lab.folder)})
    except OSError as error:
        raise LabError(
            f"Cannot run {command[0]}: {error.strerror}. `make setup` installs the tools."
        ) from None
    # The command needs the lab while it cleans up. Ctrl-C reaches it from the terminal.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: child.send_signal(received))
    status = child.wait()
    return status if status >= 0 else 128 - status


def _parse_hosts(text: str) -> tuple[str, ...]:
    if not text.isdecimal():
        return tuple(find_host(name).name for name in text.split(","))
    if not 1 <= int(text) <= len(NODES):
        raise LabError(f"--hosts is {text}, but the lab has room for 1 to {len(NODES)} nodes.")
    return NODES[: int(text)]


def _parser() -> argparse.ArgumentParser:
    folder, hosts, suite = (argparse.ArgumentParser(add_help=False) for _ in range(3))
    folder.add_argument(
        "--dir",
        type=Path,
        default=os.environ.get(DIR_VARIABLE) or cache_folder() / "default",
        help=f"the lab's state folder; {DIR_VARIABLE} sets it too (default: %(default)s)",
    )
    hosts.add_argument(
        "--hosts",
        type=_parse_hosts,
        default=DEFAULT_HOSTS,
        help=f"a number of nodes, or names such as node1,dual1 (default: {len(DEFAULT_HOSTS)})",
    )
    suite.add_argument("--suite", choices=SUITES, help=f"the guest's Debian suite (default: {SUITES[0]})")

    parser = argparse.ArgumentParser(prog="python -m lab", description="Soft-RoCE hosts in a QEMU guest.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    commands = {}
    for name, action, parents, summary in (
        ("up", _up, [folder, hosts, suite], "boot a lab, write its inventory and leave it running"),
        ("down", _down, [folder], "shut a lab down"),
        ("ssh", _ssh, [folder], "run a command or a shell in a container, or as root in the guest"),
        ("run", _run, [folder, hosts, suite], "run a benchmark; other arguments go to ansible-playbook"),
        ("with", _with, [suite], f"run a command with {DIR_VARIABLE} naming a running lab"),
    ):
        commands[name] = subparsers.add_parser(
            name, parents=parents, help=summary, description=summary, allow_abbrev=False
        )
        commands[name].set_defaults(action=action)
    commands["up"].add_argument("--inventory", type=Path, help="where to write it (default: in --dir)")
    commands["ssh"].add_argument("host", help=f"a container's name, or {GUEST}")
    commands["ssh"].add_argument("command", nargs=argparse.REMAINDER)
    commands["with"].add_argument("command", nargs="+", help="put -- before it")
    return parser


def main() -> int:
    # Unwind, so that a guest which is still booting is shut down.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    parser = _parser()
    try:
        options, others = parser.parse_known_args()
        if others and options.action is not _run:
            parser.error(f"unrecognized arguments: {' '.join(others)}")
        return int(options.action(options, [argument for argument in others if argument != "--"]))
    except (LabError, OSError, subprocess.TimeoutExpired) as error:
        print(f"lab: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
