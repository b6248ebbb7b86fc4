"""conda-forge's rdma-core, in Debian packages that are named and versioned as DOCA-OFED's are."""

import shutil
import subprocess

import pytest

RELEASE = "65.0"
VERSION = "2610mlnx65-1.2610001"
LIB = "usr/lib/x86_64-linux-gnu"
# Each package's dependencies and files. Those of the headers are exact, as in rdma-core's debian/control.
_PACKAGES = {
    "libibverbs1": ("", ["lib/libibverbs.so.*"]),
    "librdmacm1": ("libibverbs1", ["lib/librdmacm.so.*"]),
    "ibverbs-providers": (
        "libibverbs1",
        ["lib/libibverbs/*", "lib/lib[ehm][fnal]*.so.*", "etc/libibverbs.d/*"],
    ),
    "rdma-core": ("", ["etc/rdma/modules/*"]),
    "libibverbs-dev": (f"libibverbs1 (= {VERSION})", ["lib/libibverbs.so", "include/infiniband/*"]),
    "librdmacm-dev": (f"librdmacm1 (= {VERSION})", ["lib/librdmacm.so", "include/rdma/*"]),
}
RUNTIME = ("libibverbs1", "librdmacm1", "ibverbs-providers", "rdma-core")
HEADERS = ("libibverbs-dev", "librdmacm-dev")


def make_packages(folder):
    """Leave NAME.deb in `folder` for each package."""
    if not shutil.which("micromamba"):
        pytest.fail("This test needs micromamba on PATH, to fetch a newer rdma-core.", pytrace=False)
    prefix = folder / "conda"
    options = ["--yes", "--quiet", "--no-deps", "--channel=conda-forge", "--relocate-prefix=/usr"]
    subprocess.run(["micromamba", "create", *options, "--prefix", prefix, f"rdma-core={RELEASE}"], check=True)
    for name, (depends, patterns) in _PACKAGES.items():
        for file in (file for pattern in patterns for file in prefix.glob(pattern)):
            top, *rest = file.relative_to(prefix).parts
            copy = folder.joinpath(name, {"lib": LIB, "include": "usr/include"}.get(top, top), *rest)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy, follow_symlinks=False)
        pack(folder / name, depends)


def pack(tree, depends):
    (tree / "DEBIAN").mkdir()
    fields = {"Package": tree.name, "Version": VERSION, "Architecture": "amd64", "Depends": depends}
    fields.update({"Source": "rdma-core", "Maintainer": "A test", "Description": "A vendor's package"})
    (tree / "DEBIAN/control").write_text(
        "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
    )
    subprocess.run(["dpkg-deb", "-Znone", "--build", tree], check=True, capture_output=True)


def install(root, folder, *names):
    root.run('dpkg --install --force-confnew "$@"; ldconfig', *(folder / f"{name}.deb" for name in names))


def offer(root, folder, *names):
    """Give the root a repository of the vendor's, with these packages."""
    script = """
        mkdir -p /srv/vendor; cp "$@" /srv/vendor; cd /srv/vendor; dpkg-scanpackages . > Packages
        echo 'deb [trusted=yes] file:/srv/vendor ./' > /etc/apt/sources.list.d/vendor.list
    """
    root.run(script, *(folder / f"{name}.deb" for name in names))
