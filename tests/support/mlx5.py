"""The real libmlx5 with no card: tests/native/mlx5nic.c, and the sysfs tree in which libibverbs finds it."""

from contextlib import contextmanager

from support.cluster import Cluster, Follower
from support.engine import preload_path
from support.workloads import nodes


def mlx5_environment(folder, devices=1):
    """The variables under which a process sees mlx5_0 and so on, each with one 400G InfiniBand port."""
    files = {"infiniband_verbs/abi_version": 6}
    for number in range(devices):
        verbs, device = f"infiniband_verbs/uverbs{number}", f"infiniband/mlx5_{number}"
        files |= {
            f"{verbs}/ibdev": f"mlx5_{number}",
            f"{verbs}/dev": "1:5",  # /dev/zero, which the stand-in opens in place of the device.
            f"{verbs}/abi_version": 1,
            f"{device}/node_type": "1: CA",
            f"{device}/node_guid": f"0200:0000:0000:{number:04x}",
            f"{device}/device/modalias": "pci:v000015B3d00001021sv000015B3sd00000041bc02sc07i00",
            f"{device}/ports/1/gids/0": f"fe80:0000:0000:0000:0200:0000:0001:{number:04x}",
            f"{device}/ports/1/pkeys/0": "0xffff",
        }
    for name, text in files.items():
        path = folder / "sys" / "class" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return {"SYSFS_PATH": str(folder / "sys"), "LD_PRELOAD": str(preload_path("mlx5nic"))}


@contextmanager
def verbs_cluster(folder, environment, hosts=2):
    """Followers on the system's Python, which has pyverbs."""
    followers = [Follower(name, environment=environment, python="/usr/bin/python3") for name in nodes(hosts)]
    with Cluster(folder, followers) as cluster:
        yield cluster
