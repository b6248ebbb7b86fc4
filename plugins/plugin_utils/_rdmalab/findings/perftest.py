"""The perftest commands that reproduce a flow, since vendors ask for them."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping, Sequence

from ..blame.shortfalls import Replay
from ..model.benchmark import ATOMICS
from ..model.fleet import Endpoint, Gpu, Host, Port
from ..model.port_names import port_of
from ..planning.gpus import path_between
from ..planning.reach import pkey_index


def perftest_commands(
    replays: Sequence[Replay], fleet: Mapping[str, Host], blamed: Collection[Endpoint]
) -> tuple[str, ...]:
    """The server's, then the client's. They avoid the `blamed` ports, which would be slow for another reason."""
    if not replays:
        return ()
    replay = min(replays, key=lambda one: sum(end in blamed for end in one.ends))
    entry, setup, by_latency = replay.entry, replay.setup, replay.by_latency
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
    target = replay.ends[1].host
    address = (target in fleet and fleet[target].default_address) or target
    if ":" in address:
        shared.append("--ipv6-addr")

    def command(side: int, *server: str) -> str:
        end, gid_index, gpu = replay.ends[side], setup.gid_indexes[side], replay.gpus[side]
        port = port_of(fleet, end)
        own: list[object] = ["-d", port.device, "-i", port.number] if port else []
        if gid_index is not None:
            own += ["-x", gid_index]
        if port and entry.pkey is not None and (index := pkey_index(port, entry.pkey)) is not None:
            own.append(f"--pkey_index={index}")
        if gpu:
            own += _gpu_options(gpu, port)
        return f"{shlex.join(map(str, (program, *own, *shared, *server)))}  # on {' '.join(end.host.split())}"

    return command(1), command(0, address)


def _gpu_options(gpu: Gpu, port: Port | None) -> list[str]:
    """perftest registers by peer memory unless it is told otherwise."""
    name = "use_cuda" if gpu.vendor == "nvidia" else "use_rocm"
    choice = f"--use_cuda_bus_id={gpu.pci_address}" if gpu.vendor == "nvidia" else f"--use_rocm={gpu.index}"
    if port and path_between(port, gpu).data_direct:
        return [choice, "--use_cuda_dmabuf", "--use_data_direct"]
    return [choice] if gpu.peer_memory else [choice, f"--{name}_dmabuf"]
