"""The perftest commands that reproduce a flow, since vendors ask for them."""

from __future__ import annotations

import shlex

from ..blame.scan_readings import Reading
from ..blame.survey import Survey
from ..model.benchmark import ATOMICS
from ..model.fleet import Endpoint, Gpu
from ..model.port_names import port_of
from ..planning.reach import pkey_index


def perftest_commands(survey: Survey, reading: Reading, by_latency: bool) -> tuple[str, ...]:
    """The server's, then the client's. Empty for tcp."""
    setup = reading.setup
    if setup is None:
        return ()
    entry = survey.traffic[0 if by_latency else -1]
    op = max(entry.ops, key=lambda op: op.weight)
    verb = "atomic" if op.op in ATOMICS else op.op.removesuffix("_imm")
    program = f"ib_{verb}_{'lat' if by_latency else 'bw'}"
    load = [] if by_latency else ["-q", setup.queue_pairs, "-D", 10, "--report_gbits"]
    shared = ["-m", setup.mtu, *(() if verb == "atomic" else ("-s", op.max_bytes)), *load, "-F"]
    if entry.connection != "rc":
        shared += ["-c", entry.connection.upper()]
    if entry.traffic_class:
        shared.append(f"--tclass={entry.traffic_class}")
    if entry.service_level:
        shared += ["-S", entry.service_level]

    def command(end: Endpoint, gid_index: int | None, *server: str) -> str:
        port = port_of(survey.fleet, end)
        own: list[object] = ["-d", port.device, "-i", port.number] if port else []
        if gid_index is not None:
            own += ["-x", gid_index]
        if port and entry.pkey is not None and (index := pkey_index(port, entry.pkey)) is not None:
            own.append(f"--pkey_index={index}")
        if path := survey.capacities.gpu_path(end, sends=end == reading.from_):
            own += _gpu_options(path.gpu)
        return f"{shlex.join(map(str, (program, *own, *shared, *server)))}  # on {' '.join(end.host.split())}"

    poster, target = (reading.to, reading.from_) if survey.pulls else (reading.from_, reading.to)
    server = survey.fleet.get(target.host)
    address = (server and server.default_address) or target.host
    return command(target, setup.gid_indexes[1]), command(poster, setup.gid_indexes[0], address)


def _gpu_options(gpu: Gpu) -> list[str]:
    """perftest registers by peer memory unless it is told otherwise."""
    name = "use_cuda" if gpu.vendor == "nvidia" else "use_rocm"
    choice = f"--use_cuda_bus_id={gpu.pci_address}" if gpu.vendor == "nvidia" else f"--use_rocm={gpu.index}"
    return [choice] if gpu.peer_memory else [choice, f"--{name}_dmabuf"]
