"""Made-up hosts with GPUs, for planning and preflight."""

from dataclasses import replace

from _rdmalab.model.fleet import Gpu, PcieLink, PcieSwitch
from support.preflight_fleets import healthy_fleet


def below(name, *switches):
    """The PCIe fields of a device under those switches, nearest first."""
    return {
        "pcie": PcieLink(32, 16, 32, 16, name),
        "pcie_upstream": tuple(PcieLink(32, 16, 32, 16, switch) for switch in switches),
        "pcie_switches": tuple(PcieSwitch(switch, f"{switch}>{name}") for switch in switches),
    }


def gpu(index, *switches, numa_node=0, vendor="nvidia", **fields):
    return Gpu(vendor, index, f"gpu{index}", numa_node=numa_node, **below(f"gpu{index}", *switches), **fields)


def gpu_fleet():
    """Each rail shares a switch with one GPU, and rail 0's is GPU 1."""
    return {
        name: replace(
            host,
            ports=tuple(
                replace(port, **below(f"nic{rail}", f"s{rail}")) for rail, port in enumerate(host.ports)
            ),
            gpus=(gpu(0, "s1", numa_node=1), gpu(1, "s0")),
        )
        for name, host in healthy_fleet().items()
    }


def with_gpus(fleet, host, *gpus):
    return {**fleet, host: replace(fleet[host], gpus=gpus)}
