"""prepare_hosts with the real apt, over Debian's libibverbs and over a vendor's newer one."""

import os
import re
import shlex

import pytest
from sites import vendor_stack
from sites.disposable_root import disposable_root
from sites.machine import run_playbooks_under
from sites.pythons import pip
from sites.vendor_stack import HEADERS, RUNTIME, VERSION
from support.engine import refnic_path
from support.workloads import passed

from plugins.plugin_utils._deployment.pyverbs_sources import pyverbs_sources

pytestmark = pytest.mark.timeout(1200)

BUILT = "/usr/local/lib/python3.11/dist-packages/pyverbs"
PACKAGED = "/usr/lib/python3/dist-packages/pyverbs"


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendor")
    vendor_stack.make_packages(folder)
    return folder


@pytest.fixture
def root(user, tmp_path_factory):
    """The control node and the host. It starts with no verbs package at all."""
    base = tmp_path_factory.getbasetemp()
    with disposable_root(user.folder / "root", base, refnic_path().parent) as root:
        root.run("apt-get purge --yes libibverbs1 librdmacm1 rdma-core")
        run_playbooks_under(user, *root.enter, "-W", user.cwd)
        yield root


def inventory(user, *hosts, **variables):
    system = {"ansible_python_interpreter": "/usr/bin/python3"}
    return "-i", user.inventory(dict.fromkeys(hosts, system), **variables)


def prepare(user, *arguments, **variables):
    play = user.play("playbooks/prepare_hosts.yml", *inventory(user, "a"), "-v", *arguments, **variables)
    play.process.wait()
    return play


def packages(root):
    return dict(
        line.split() for line in root.run("dpkg-query --show -f '${Package} ${Version}\n'").splitlines()
    )


def stack(root):
    """The vendor's packages, none of whose files may have changed."""
    assert root.run('dpkg --verify "$@"', *RUNTIME) == ""
    return {name: version for name, version in packages(root).items() if name in (*RUNTIME, *HEADERS)}


def pyverbs_of_nobody(root):
    script = "import os, pyverbs.addr; print(os.path.dirname(pyverbs.addr.__file__))"
    return root.run('setpriv --reuid=nobody /usr/bin/python3 -c "$1"', script).strip()


def run_on_verbs(user):
    device = {"rdmalab_environment": {"LD_PRELOAD": str(refnic_path())}, "rdmalab_devices": "refnic0"}
    return user.run(*inventory(user, "a", "b", **device, rdmalab_transport="verbs"))


def carries_traffic(user, release):
    run_on_verbs(user).passes()
    assert passed(user.results())["traffic"][0]["ops"] == 100
    assert {host["rdma_core"] for host in user.results()["fleet"]} == {release}


def test_over_the_distributions_libibverbs_it_installs_the_distributions_pyverbs(user, root):
    before = packages(root)
    prepare(user, "--check").passes().says("changed=1")
    assert packages(root) == before

    prepare(user).passes().says("changed=1")
    assert pyverbs_of_nobody(root) == PACKAGED
    prepare(user).passes().says("changed=0")
    carries_traffic(user, "44.0")


def test_over_a_vendors_libibverbs_it_builds_pyverbs_or_takes_the_vendors(user, root, vendor, monkeypatch):
    vendor_stack.install(root, vendor, *RUNTIME, "libibverbs-dev")
    root.run("apt-get install --yes --no-install-recommends python3-pyverbs")
    vendor_stack.offer(root, vendor, *HEADERS)
    run_on_verbs(user).fails().says("pyverbs 44.0-2 was built for another libibverbs").says("libibverbs 65.0")

    # The control node reaches no index, and the error's own command is enough.
    online = dict(user.environment)
    user.environment = {name: value for name, value in online.items() if not name.startswith("PIP_")}
    user.environment.update(PIP_CONFIG_FILE=os.devnull, PIP_NO_INDEX="1")
    refused = prepare(user).fails().says("rdmalab_wheels=wheels")
    monkeypatch.chdir(user.folder)
    pip(*shlex.split(re.search(r"`pip (download .*?)`", refused.words)[1]))
    prepare(user, "--check").passes().says("build pyverbs 57.0 for libibverbs 65")
    root.run(f"test ! -e {BUILT}")

    prepare(user, rdmalab_wheels=str(user.folder / "wheels")).passes().says("changed=1")
    assert pyverbs_of_nobody(root) == BUILT
    assert stack(root) == dict.fromkeys([*RUNTIME, *HEADERS], VERSION)
    prepare(user).passes().says("changed=0")
    user.environment = online
    carries_traffic(user, "65.0")

    # That build now plays the vendor's package, which takes the place of the distribution's.
    tree = vendor / "python3-pyverbs"
    root.run('mkdir -p "$(dirname "$2")"; mv "$1" "$2"', BUILT, f"{tree}{PACKAGED}")
    vendor_stack.pack(tree, "libibverbs1")
    vendor_stack.offer(root, vendor, tree.name)
    prepare(user).passes().says(f"install python3-pyverbs {VERSION}")
    assert pyverbs_of_nobody(root) == PACKAGED
    assert stack(root) == dict.fromkeys([*RUNTIME, *HEADERS], VERSION)


def test_over_an_old_libibverbs_whose_packaged_pyverbs_does_not_load_it_builds_one(user, root):
    root.run(f"apt-get install --yes --no-install-recommends python3-pyverbs; rm {PACKAGED}/*.so")
    prepare(user).passes().says("build pyverbs 57.0 for libibverbs 44")
    assert pyverbs_of_nobody(root) == BUILT
    carries_traffic(user, "44.0")


def test_without_the_vendors_headers_it_refuses_to_take_the_distributions(user, root, vendor):
    """Debian's headers need Debian's library, and this pin lets apt downgrade to it."""
    vendor_stack.install(root, vendor, *RUNTIME)
    root.run(
        "printf 'Package: *verbs* *rdma*\nPin: release o=Debian\nPin-Priority: 1001\n' > /etc/apt/preferences"
    )

    prepare(user).fails().says(f"libibverbs-dev {VERSION}").says("enable the vendor's repository")
    assert stack(root) == dict.fromkeys(RUNTIME, VERSION)
    assert "python3-pyverbs" not in packages(root)


def test_the_index_has_the_sources_with_the_pinned_content(tmp_path, monkeypatch):
    monkeypatch.setenv("RDMALAB_CACHE_DIR", str(tmp_path))
    assert [file.is_relative_to(tmp_path) for file in pyverbs_sources(None)] == [True, True]
