"""The real apt and dnf, asked for a package whose dependencies would change a vendor's libibverbs."""

import sys

import pytest
from sites.disposable_root import disposable_root
from support.playbooks import ROOT

VENDOR = "2507mlnx58"
SPEC = """
Name: {name}
Version: {version}
Release: 1
Summary: A made-up package
License: none
BuildArch: noarch
{relation}
%description
%files
"""
INSTALL = """
import sys
from plugins.module_utils import _package_managers
kind, name, stack_version = sys.argv[1:]
manager = getattr(_package_managers, kind)()
manager.refresh()
obstacle = manager.obstacle({name: None}, stack_version)
print(obstacle or manager.install({name: None}) or "", manager.installed().get(manager.library))
"""


@pytest.fixture
def root(tmp_path):
    with disposable_root(tmp_path / "root", ROOT) as root:
        yield root


def install(root, kind, name):
    """The obstacle, and the library's version afterwards."""
    script = 'cd "$1"; shift; exec "$@"'
    said = root.run(script, ROOT, sys.executable, "-Bc", INSTALL, kind, name, f"{VENDOR}-1")
    obstacle, _, version = said.strip().rpartition(" ")
    return obstacle, version


def test_apt_neither_replaces_nor_removes_the_library(root):
    def package(name, version, relation="Section: misc"):
        control = (
            f"Package: {name}\nVersion: {version}-1\nArchitecture: amd64\n{relation}\nDescription: made up\n"
        )
        script = 'mkdir -p /made/DEBIAN /srv/debs; printf %s "$1" > /made/DEBIAN/control; dpkg-deb -b /made /srv/debs'
        root.run(script, control)

    root.run("apt-get purge --yes libibverbs1")
    package("libibverbs1", VENDOR)
    root.run("dpkg --install /srv/debs/*.deb")
    package("libibverbs1", "2510")
    package("upgrades", 1, "Depends: libibverbs1 (>= 2510)")
    package("removes", 1, "Conflicts: libibverbs1")
    package("harmless", 1, "Depends: libibverbs1")
    root.run("""
        cd /srv/debs; dpkg-scanpackages . > Packages; rm -f /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] file:/srv/debs ./' > /etc/apt/sources.list
    """)

    kept = f"{VENDOR}-1"
    assert install(root, "Apt", "upgrades") == (f"apt would replace libibverbs1 {kept} with 2510-1.", kept)
    assert install(root, "Apt", "removes") == ("apt would remove libibverbs1.", kept)
    assert install(root, "Apt", "harmless") == ("", kept)
    root.run("dpkg --status harmless")


def test_dnf_neither_replaces_nor_obsoletes_the_library(root):
    root.run("apt-get update; apt-get install --yes --no-install-recommends dnf rpm createrepo-c")
    for name, version, relation in (
        ("libibverbs", VENDOR, ""),
        ("libibverbs", "48.0", ""),
        ("libibverbs", "2510.0", ""),
        ("downgrades", 1, "Requires: libibverbs = 48.0-1"),
        ("upgrades", 1, "Requires: libibverbs = 2510.0-1"),
        ("obsoletes", 1, "Obsoletes: libibverbs"),
        ("harmless", 1, f"Requires: libibverbs = {VENDOR}-1"),
    ):
        spec = SPEC.format(name=name, version=version, relation=relation)
        root.run('printf %s "$1" > /made.spec; rpmbuild -bb --define "_rpmdir /srv/rpms" /made.spec', spec)
    root.run(f"""
        createrepo_c /srv/rpms; mkdir -p /etc/yum.repos.d
        printf '[made]\\nname=made\\nbaseurl=file:///srv/rpms\\ngpgcheck=0\\n' > /etc/yum.repos.d/made.repo
        dnf install -y libibverbs-{VENDOR}-1
    """)

    for name in ("downgrades", "upgrades", "obsoletes"):
        obstacle, version = install(root, "Dnf", name)
        assert ("libibverbs" in obstacle, version) == (True, f"{VENDOR}-1"), name
    assert install(root, "Dnf", "harmless") == ("", f"{VENDOR}-1")
    root.run("rpm --query harmless")
