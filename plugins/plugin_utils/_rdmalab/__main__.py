"""The program's command line: `python -m _rdmalab COMMAND`. The values named here are in launch.py.

Daemons run in the foreground, and log to standard error:

    leader DIR      Needs DIR's settings. Makes the leader's authority and keys itself.
    follower DIR    Needs DIR's settings and credentials.

The other commands read one JSON value from standard input, and print JSON lines: any number of
{"progress": text}, and then {"result": value} (exit status 0) or {"error": text} (exit status 1).

    check                  loading.Request -> Benchmark
    facts                  {"name", "rack"?, "devices"?, "addresses"?} -> Host
    conclude RUN_DIR       Nothing -> {"status", "run_dir"}. Writes a run's results from its journal.
    control DIR status     Nothing -> LeaderStatus. With no leader, this and the next four say `running: false`.
    control DIR hold       LeaderSettings -> LeaderStatus. `accepted` unless the leader's version, port or
                           interfaces do not suit. The holder in a new leader's settings holds it already.
    control DIR release    Holder -> LeaderStatus. If that ends the leader, returns once the daemons have left.
    control DIR cancel     {"run"?: id or folder} -> LeaderStatus. Without `run`, cancels every run.
    control DIR shutdown   {"force"?: bool, "holder"?: Holder} -> LeaderStatus, once the daemons have left.
                           Without `force`, not `accepted` while anyone but `holder` holds the leader.
    control DIR submit     Submission -> {"status", "run_dir"}, for a failed run too, even with no leader.
                           It also prints {"run_dir": folder} first, {"awaited": host} when a burn-in has lost
                           that host, and {"burn_in_s": length} when one begins or ends.
                           An error means that no results could be written.
"""

# Each command imports only what it needs: hosts lack the control node's packages, and `check` needs no gRPC.
from __future__ import annotations

import argparse
import contextlib
import faulthandler
import json
import logging
import os
import resource
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from . import codec
from .errors import RdmalabError
from .launch import DaemonFolder, Failed

_GRPC_ENVIRONMENT = {
    "GRPC_VERBOSITY": "ERROR",
    "GRPC_DNS_RESOLVER": "native",  # Resolve names as every other program on the host does.
    "GRPC_ENABLE_FORK_SUPPORT": "0",  # Children only ever exec.
}


@dataclass(frozen=True)
class _FactsRequest:
    name: str
    rack: Optional[str] = None
    devices: Optional[tuple[str, ...]] = None
    addresses: tuple[str, ...] = ()
    built_gbps: Optional[float] = None


def main() -> int:
    arguments = _parser().parse_args()
    for name, value in _GRPC_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if arguments.command in ("leader", "follower"):
        # An orderly exit would wait for threads that may be stuck in a driver.
        os._exit(_be_daemon(arguments.command, DaemonFolder(arguments.folder.absolute())))
    try:
        _say("result", _answer(arguments))
    except RdmalabError as error:
        _say("error", str(error))
        return 1
    except (KeyboardInterrupt, BrokenPipeError):
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="_rdmalab", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("check", "facts"):
        commands.add_parser(name)
    for name in ("leader", "follower", "conclude"):
        commands.add_parser(name).add_argument("folder", type=Path)
    control = commands.add_parser("control")
    control.add_argument("folder", type=Path)
    control.add_argument("action", choices=("status", "hold", "release", "cancel", "shutdown", "submit"))
    return parser


def _be_daemon(role: str, folder: DaemonFolder) -> int:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    faulthandler.enable()
    # A leader has a socket for each follower, and a `tcp` follower one for each queue pair.
    with contextlib.suppress(ValueError, OSError):
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        with folder.occupied():
            failed = _serve(role, folder)
            if failed:
                logging.error("%s", failed.message)
                folder.write(folder.failed, failed)
    except (RdmalabError, OSError) as error:
        logging.error("%s", error)
        return 1
    return 1 if failed else 0


def _serve(role: str, folder: DaemonFolder) -> Failed | None:
    try:
        if role == "leader":
            from .leader.daemon import lead

            lead(folder)
            return None
        from .follower.daemon import follow

        return follow(folder)
    except RdmalabError as error:
        return Failed("error", str(error))
    except ImportError as error:
        return Failed("error", f"{sys.executable} cannot load the {role}'s packages: {error}")


def _answer(arguments: argparse.Namespace) -> object:
    if arguments.command == "check":
        from .loading import Request, load_benchmark

        return load_benchmark(codec.loads(Request, sys.stdin.buffer.read()))
    if arguments.command == "facts":
        from .host.description import describe_host
        from .preflight.rails import choose_rails

        request = codec.loads(_FactsRequest, sys.stdin.buffer.read())
        host = describe_host(
            request.name, request.rack, request.devices, request.addresses, request.built_gbps
        )
        return choose_rails([host])[0]
    if arguments.command == "conclude":
        from .leader.run_folder import conclude

        return conclude(arguments.folder)
    from .leader.operator import control

    request_json = b"" if arguments.action == "status" else sys.stdin.buffer.read().strip()
    folder = DaemonFolder(arguments.folder)
    return control(folder, arguments.action, request_json or b"{}", _say)


def _say(kind: str, value: object) -> None:
    print(json.dumps({kind: codec.to_plain(value)}), flush=True)


if __name__ == "__main__":
    sys.exit(main())
