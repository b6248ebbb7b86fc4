"""Compare this host's RDMA ports with the state in which it was last accepted.

Prints one line. Exits 0 if the host is as good as it was, 1 if it is not, and 2 if the check itself failed.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import select
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import codec
from ..errors import RdmalabError
from ..host.description import describe_host
from ..text import counted, listed
from .accepted import Accepted, read_accepted
from .changes import NodeFault, counter_faults, gpu_faults, port_faults, present_ports
from .last_check import LastCheck, replace_file

NAME = "rdmalab-node-check"
_STATUSES = ("good", "bad", "error")  # By exit code.
_LONGEST_LINE = 200


@dataclass(frozen=True)
class _Outcome:
    faults: tuple[NodeFault, ...] = ()
    ports: int = 0
    error: str = ""  # Why the check itself failed.

    @property
    def code(self) -> int:
        return 2 if self.error else int(bool(self.faults))


def main(accepted_dir: str) -> int:
    options = _parser().parse_args()
    accepted = None
    try:
        accepted = state = read_accepted(Path(accepted_dir), options.host)
        outcome = _in_a_child(lambda: _check(state, options), options.timeout)
    except (RdmalabError, OSError) as error:
        outcome = _Outcome(error=str(error))
    if options.textfile:
        try:
            replace_file(options.textfile, _metrics(outcome).encode())
        except OSError as error:
            # A bad host is still bad.
            problem = f"cannot write {options.textfile}: {error.strerror}"
            outcome = outcome if outcome.code else _Outcome(error=problem)
    line = _line(outcome, accepted)
    report = {
        "status": _STATUSES[outcome.code],
        "reason": line,
        "host": accepted and accepted.host.name,
        "accepted_in": accepted and accepted.run,
        "faults": codec.to_plain(outcome.faults),
    }
    print(json.dumps(report) if options.json else line)
    return outcome.code


def _parser() -> argparse.ArgumentParser:
    def seconds(text: str) -> float:
        if not 0 < float(text) <= 3600:
            raise ValueError(text)
        return float(text)

    parser = argparse.ArgumentParser(prog=NAME, description=__doc__)
    add = parser.add_argument
    add("--loopback", action="store_true", help="also write from each port to itself")
    add("--devices", metavar="LIST", help="check only these ports, such as mlx5_0,mlx5_1, and no GPU")
    add("--json", action="store_true", help="print every fault, as JSON")
    add("--textfile", type=Path, metavar="FILE", help="write metrics for node_exporter")
    add("--timeout", type=seconds, default=20, metavar="SECONDS", help="how long the devices may take (20)")
    add("--host", metavar="NAME", help="this host's inventory name, where hosts share the installation")
    state = Path(f"/var/tmp/{NAME}-{os.geteuid()}")
    add(
        "--state", type=Path, default=state, metavar="FOLDER", help=f"where counters are remembered ({state})"
    )
    return parser


def _check(accepted: Accepted, options: argparse.Namespace) -> _Outcome:
    was = accepted.host
    ports = {port.name: port for port in was.ports}
    if options.devices is not None:
        names = [name.strip().removesuffix(":1") for name in options.devices.split(",")]
        if unknown := [name for name in names if name not in ports]:
            raise RdmalabError(
                f"--devices has {unknown[0]!r}, and the accepted ports are {listed(ports, 16)}."
            )
        ports = {name: ports[name] for name in names}
    last = LastCheck(options.state, was.name)
    now = describe_host(was.name, None, None, (), for_traffic=options.loopback)
    working = {name: port for name, port in present_ports([*ports.values()], now).items() if not port.problem}
    faults = [
        *port_faults([*ports.values()], now),
        *(gpu_faults(was, now) if options.devices is None and now.found else ()),
        *counter_faults(
            {name: last.margins(name, port, now, accepted.limits) for name, port in working.items()}
        ),
    ]
    if options.loopback:
        from .loopback import loopback_problem  # Its imports would double the time of a plain check.

        for name, port in working.items():
            if problem := loopback_problem(now, port):
                faults.append(NodeFault(name, "broken", f"{port.name} cannot write to itself: {problem}"))
    return _Outcome(tuple(faults), len(ports))


def _in_a_child(check: Callable[[], _Outcome], timeout_s: float) -> _Outcome:
    """A call into a stuck driver cannot be interrupted, and its process cannot be killed. So no wait is endless."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            # Whoever reads our output would otherwise wait for this process to close it too.
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            try:
                outcome = check()
            except Exception as error:
                outcome = _Outcome(error=str(error) or type(error).__name__)
            with os.fdopen(writer, "wb") as pipe:
                pipe.write(codec.dumps(outcome))
        finally:
            os._exit(0)
    os.close(writer)
    answer, deadline = b"", time.monotonic() + timeout_s
    while select.select([reader], [], [], max(0, deadline - time.monotonic()))[0]:
        if not (more := os.read(reader, 1 << 16)):
            _reap(child)
            return codec.loads(_Outcome, answer) if answer else _Outcome(error="the check crashed")
        answer += more
    with contextlib.suppress(OSError):
        os.kill(child, signal.SIGKILL)
    return _Outcome((NodeFault("", "stalling", f"the RDMA devices did not answer within {timeout_s:g} s"),))


def _reap(child: int) -> None:
    """It is ending, but may be stuck closing a device. A container's first process might never reap it for us."""
    deadline = time.monotonic() + 1
    while not os.waitpid(child, os.WNOHANG)[0] and time.monotonic() < deadline:
        time.sleep(0.005)


def _line(outcome: _Outcome, accepted: Accepted | None) -> str:
    if outcome.error or accepted is None:
        return " ".join(f"{NAME} failed: {outcome.error}".split())
    if not outcome.faults:
        return f"{NAME}: {counted(outcome.ports, 'port')} as accepted in {accepted.run}"
    first, *others = outcome.faults
    # Slurm takes double quotes out of a reason, and shows one line.
    text = " ".join(first.message.replace('"', "'").split())
    text = text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - 3]}..."
    return f"{NAME}: {text}" + (f" (and {len(others)} more)" if others else "")


def _metrics(outcome: _Outcome) -> str:
    def gauge(name: str, meaning: str, samples: Sequence[str]) -> str:
        lines = [f"# HELP {name} {meaning}", f"# TYPE {name} gauge", *(name + sample for sample in samples)]
        return "".join(f"{line}\n" for line in lines)

    # JSON escapes a string as Prometheus does, for the characters that a device's name can have.
    labels = dict.fromkeys(
        f'{{device={json.dumps(fault.device, ensure_ascii=False)},symptom="{fault.symptom}"}} 1'
        for fault in outcome.faults
    )
    return (
        gauge(
            "rdmalab_node_check_status", "0 if good, 1 if bad, 2 if the check failed.", [f" {outcome.code}"]
        )
        + gauge("rdmalab_node_check_timestamp_seconds", "When the check ran.", [f" {time.time():.0f}"])
        + gauge("rdmalab_node_check_fault", "A fault that the check found.", list(labels))
    )
