"""describe_host on real pyverbs and the reference NIC, which has no sysfs entry."""

import os
import subprocess

from _rdmalab import codec
from _rdmalab.model.fleet import Gid, Host
from support.engine import engine_path, refnic_path

SCRIPT = """
from _rdmalab import codec
from _rdmalab.host.description import describe_host
from _rdmalab.preflight.rails import choose_rails
print(codec.dumps(choose_rails([describe_host("node", None, None, ())])[0]).decode())
"""


def test_a_device_without_sysfs_is_described(pytestconfig):
    done = subprocess.run(
        ["/usr/bin/python3", "-B", "-c", SCRIPT],
        cwd=pytestconfig.rootpath / "plugins/plugin_utils",
        env={**os.environ, "LD_PRELOAD": str(refnic_path()), "RDMALAB_ENGINE": str(engine_path())},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    host = codec.loads(Host, done.stdout)
    assert host.no_verbs is None
    (port,) = host.ports
    assert (port.device, port.problem, port.link_layer, port.lid) == ("refnic0", None, "infiniband", 1)
    assert (port.mtu, port.link_gbps, port.gids, port.pkeys) == (
        4096,
        400,
        (Gid(0, "fe80::1", "ib"),),
        (0xFFFF,),
    )
    assert (port.capabilities.read_depth, port.capabilities.multicast, port.pci_address) == (16, False, None)
