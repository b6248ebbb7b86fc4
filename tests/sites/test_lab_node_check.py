"""The node check on real Soft-RoCE, as a user who is not root."""

import pytest
from support.engine import engine_path

FOLDER = "/tmp/node-check"
START = f"cd {FOLDER} && RDMALAB_ENGINE={FOLDER}/engine.so python3"
ACCEPT = """
import pathlib
from _rdmalab import codec
from _rdmalab.host.description import describe_host
from _rdmalab.node.accepted import Accepted
from _rdmalab.preflight.rails import choose_rails
host = choose_rails([describe_host("dual1", None, None, ())])[0]
pathlib.Path("dual1.json").write_bytes(codec.dumps(Accepted(host, "lab")))
"""
CHECK = "from _rdmalab.node.command import main; print(main('.'))"

pytestmark = pytest.mark.timeout(1800)


def test_it_sends_only_when_asked_and_sees_a_link_that_is_down(lab, pytestconfig):
    lab.start(["dual1"])
    lab.copy_in("dual1", pytestconfig.rootpath / "plugins/plugin_utils/_rdmalab", f"{FOLDER}/_rdmalab")
    lab.copy_in("dual1", engine_path(), f"{FOLDER}/engine.so")
    lab.run("dual1", f"{START} -", stdin=ACCEPT)

    def check(options=""):
        return lab.run("dual1", f"{START} - --timeout 600 {options}", stdin=CHECK).stdout.splitlines()

    def packets():
        files = " ".join(f"/sys/class/infiniband/rxe{n}/ports/1/hw_counters/sent_pkts" for n in (11, 12))
        return [int(count) for count in lab.run("dual1", f"cat {files}").stdout.split()]

    good, before = ["rdmalab-node-check: 2 ports as accepted in lab", "0"], packets()
    assert (check(), packets()) == (good, before)
    assert check("--loopback") == good
    assert all(now >= earlier + 64 for now, earlier in zip(packets(), before))
    with lab.link_down("dual1"):
        line, code = check()
    assert (code, "is down" in line) == ("1", True), line
