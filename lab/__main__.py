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

from .cables import find_cable
from .commands import LabError
from .faults import KINDS, PULLED, describe, faults_on
from .image import SUITES, cache_folder
from .lab import DIR_VARIABLE, Lab, booted, borrowed_lab
from .topology import DEFAULT_HOSTS, FABRIC_HOSTS, GUEST, NODES, find_host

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


def _plant(options: argparse.Namespace, _: list[str]) -> int:
    faults = faults_on(options.cable, {options.kind: options.amount}, options.towards)
    lab = Lab(options.dir)
    lab.require_running()
    lab.faults.plant(faults)
    return _list_faults(options, _)


def _clear(options: argparse.Namespace, _: list[str]) -> int:
    lab = Lab(options.dir)
    lab.require_running()
    lab.faults.clear(options.cable)
    return _list_faults(options, _)


def _list_faults(options: argparse.Namespace, _: list[str]) -> int:
    lab = Lab(options.dir)
    lab.require_running()
    print("\n".join(describe(*planted) for planted in lab.faults.read().items()) or "No fault is planted.")
    return 0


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


def _add_fault_commands(parser: argparse.ArgumentParser, folder: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, summary: str, **defaults: object) -> argparse.ArgumentParser:
        command = subparsers.add_parser(
            name, parents=[folder], help=summary, description=summary, allow_abbrev=False
        )
        command.set_defaults(**defaults)
        return command

    cable_help = "a host and its rail, such as gpu1:0, or two switches, such as leaf1:spine2"
    for kind in KINDS.values():
        command = add(kind.name, kind.summary, action=_plant, kind=kind, amount=1, towards=None)
        command.add_argument("cable", type=find_cable, help=cable_help)
        if kind is not PULLED:
            command.add_argument("amount", type=kind.parse, help=f"in {kind.unit}".replace("%", "percent"))
        if kind.has_direction:
            command.add_argument("--towards", metavar="END", help="only the traffic to this host or switch")
    add("list", "show the planted faults", action=_list_faults)
    add("clear", "repair one cable, or all of them", action=_clear).add_argument(
        "cable", type=find_cable, nargs="?", help=cable_help
    )


def _parser() -> argparse.ArgumentParser:
    folder, hosts, suite = (argparse.ArgumentParser(add_help=False) for _ in range(3))
    folder.add_argument(
        "--dir",
        type=Path,
        default=os.environ.get(DIR_VARIABLE) or cache_folder() / "default",
        help=f"the lab's state folder; {DIR_VARIABLE} sets it too (default: %(default)s)",
    )
    choice = hosts.add_mutually_exclusive_group()
    choice.add_argument(
        "--hosts",
        type=_parse_hosts,
        default=DEFAULT_HOSTS,
        help=f"a number of nodes, or names such as node1,dual1 (default: {len(DEFAULT_HOSTS)})",
    )
    choice.add_argument(
        "--fabric",
        dest="hosts",
        action="store_const",
        const=FABRIC_HOSTS,
        help=f"the hosts of the routed fabric: {', '.join(FABRIC_HOSTS)}",
    )
    suite.add_argument("--suite", choices=SUITES, help=f"the guest's Debian suite (default: {SUITES[0]})")

    parser = argparse.ArgumentParser(prog="python -m lab", description="Soft-RoCE hosts in a QEMU guest.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    commands = {}
    for name, action, parents, summary in (
        ("up", _up, [folder, hosts, suite], "boot a lab, write its inventory and leave it running"),
        ("down", _down, [folder], "shut a lab down"),
        ("ssh", _ssh, [folder], "run a command or a shell on a host or a switch, or as root in the guest"),
        ("run", _run, [folder, hosts, suite], "run a benchmark; other arguments go to ansible-playbook"),
        ("with", _with, [suite], f"run a command with {DIR_VARIABLE} naming a running lab"),
    ):
        commands[name] = subparsers.add_parser(
            name, parents=parents, help=summary, description=summary, allow_abbrev=False
        )
        commands[name].set_defaults(action=action)
    commands["up"].add_argument("--inventory", type=Path, help="where to write it (default: in --dir)")
    commands["ssh"].add_argument("host", help=f"the name of a host or a switch, or {GUEST}")
    commands["ssh"].add_argument("command", nargs=argparse.REMAINDER)
    commands["with"].add_argument("command", nargs="+", help="put -- before it")
    _add_fault_commands(subparsers.add_parser("fault", help="plant, list or clear faults in cables"), folder)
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
