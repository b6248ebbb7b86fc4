"""Small healthy fleets, and runs on them, for the tests of preflight and its probes."""

from dataclasses import replace

from _rdmalab.model.benchmark import Benchmark, Entry, Experiment, Op, Placement
from _rdmalab.model.fleet import Capabilities, Gid, Host, PcieLink, Port
from _rdmalab.model.record import Run

HOSTS = ("a", "b", "c", "d")


def port(host, rail):
    return Port(
        f"mlx5_{rail}",
        mtu=4096,
        link_gbps=400.0,
        gids=(Gid(3, f"::ffff:10.{rail}.0.{HOSTS.index(host) + 1}", "roce_v2"),),
        pkeys=(0xFFFF,),
        capabilities=Capabilities(("rc", "uc", "ud"), True, True, True, 220, 16, *[1 << 15] * 8),
        firmware="28.40",
        board="MT_1",
        driver="mlx5_core",
        pcie=PcieLink(32, 16, 32, 16),
        numa_node=rail,
        subnet=f"10.{rail}.0.0/24",
    )


def healthy_fleet():
    facts = {"kernel": "6.8", "rdma_core": "50.0", "governor": "performance", "cpus": tuple(range(16))}
    return {
        name: Host(name, f"r{index // 2}", name, name, ports=(port(name, 0), port(name, 1)), **facts)
        for index, name in enumerate(HOSTS)
    }


def with_port(fleet, host, rail, **fields):
    ports = list(fleet[host].ports)
    ports[rail] = replace(ports[rail], **fields)
    return {**fleet, host: replace(fleet[host], ports=tuple(ports))}


def run_of(*entries, transports=("verbs",)):
    """An experiment for each mapping of an entry's keys. With none, a preflight alone."""
    experiments = tuple(
        Experiment("test", (Entry("load", (Op("write", 64, 64),), duration_s=1, **keys),), Placement(HOSTS))
        for keys in entries
    )
    return Run(Benchmark("test", experiments), HOSTS, transports, 0)
