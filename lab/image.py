"""The guest's kernel, initramfs and root disk, built once for each recipe."""

from __future__ import annotations

import fcntl
import hashlib
import lzma
import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import debian
from .commands import LabError, call, cpio_archive

DEFAULT_SUITE = "bookworm"
SUITES = (DEFAULT_SUITE, "sid")

# The cloud flavour is smaller, but has no rdma_rxe.
KERNEL = "linux-image-6.12-amd64"
# In loading order: ext4 and rdma_rxe ask for their checksums by name, without depending on them.
MODULES = """
    virtio_pci virtio_blk virtio_net virtio_rng crc32c_generic crc32_generic ext4 overlay
    veth bridge macvlan sch_netem sch_htb cls_u32 rdma_rxe rdma_ucm
""".split()  # noqa: SIM905
PACKAGES = """
    base-files bash coreutils dash diffutils findutils grep gzip hostname libc-bin mawk mount procps sed tar
    util-linux iproute2 openssh-server podman crun lldpd snmpd ethtool
    libstdc++6 python3 python3-pyverbs ibverbs-providers ibverbs-utils perftest
""".split()  # noqa: SIM905
UNUSED = (
    *(f"./usr/share/{name}/*" for name in ("doc", "man", "info", "locale")),
    # An absolute link, so it cannot be compiled from outside. It only looks for a crash reporter.
    "./usr/lib/python3*/sitecustomize.py",
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rdmalab-lab"


def ensure_image(suite: str) -> Path:
    """The folder with the files `kernel`, `initramfs` and `root.ext4`. Builds it unless it is cached."""
    recipe = Path(__file__).read_bytes() + Path(debian.__file__).read_bytes()
    image = cache_folder() / f"{suite}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    image.parent.mkdir(parents=True, exist_ok=True)
    with (image.parent / f"{suite}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.exists():
            print(f"Building the lab's image in {image}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=image.parent, prefix="building-") as work:
                _build(suite, Path(work)).rename(image)
    return image


def _build(suite: str, work: Path) -> Path:
    image = work / "image"
    image.mkdir()
    stable = debian.Archive(DEFAULT_SUITE, work / "apt")
    archive = stable if suite == DEFAULT_SUITE else debian.Archive(suite, work / f"apt-{suite}")
    with ThreadPoolExecutor() as pool:
        boot_files = pool.submit(_build_boot_files, stable, work, image)
        # Naming usr-is-merged keeps apt from choosing usrmerge, and with it Perl.
        packages = [*PACKAGES, "usr-is-merged"] if suite == DEFAULT_SUITE else PACKAGES
        _build_root(archive.download_with_dependencies(packages), work / "root")
        call("mkfs.ext4", "-q", "-O", "^has_journal", "-d", work / "root", image / "root.ext4", "1G")
        boot_files.result()
    return image


def _build_root(packages: list[Path], root: Path) -> None:
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")

    def unpack(package: Path) -> None:
        debian.unpack(package, root, *(f"--exclude={pattern}" for pattern in UNUSED))

    # base-files may replace the links above, so nothing else can be unpacked meanwhile.
    base = next(package for package in packages if package.name.startswith("base-files_"))
    unpack(base)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(unpack, (package for package in packages if package != base)))
    (root / "usr/bin/awk").symlink_to("mawk")
    for name in ("lldpctl", "ethtool"):  # an ordinary user's PATH lacks /usr/sbin
        (root / "usr/bin" / name).symlink_to(f"../sbin/{name}")
    call(root / "sbin/ldconfig", "-r", root)
    _compile_python(root)


def _compile_python(root: Path) -> None:
    """Byte-compile with the guest's own interpreter, but out here, where it is not emulated."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    call(
        libraries / "ld-linux-x86-64.so.2",
        *("--library-path", libraries, root / "usr/bin/python3", "-S", "-m", "compileall", "-q", "-f"),
        *("-s", root, "-p", "/"),
        *(root / "usr/lib").glob("python3*"),
        environment={"PYTHONHOME": str(root / "usr"), "PYTHONPATH": "", "PYTHONPYCACHEPREFIX": ""},
    )


def _build_boot_files(archive: debian.Archive, work: Path, image: Path) -> None:
    unpacked, initramfs = work / "kernel", work / "initramfs"
    for folder in (unpacked, initramfs / "modules", initramfs / "bin"):
        folder.mkdir(parents=True)
    debian.unpack(archive.download(archive.package_behind(KERNEL)), unpacked)
    debian.unpack(archive.download("busybox-static"), unpacked)
    shutil.copy(next(unpacked.glob("boot/vmlinuz-*")), image / "kernel")
    shutil.copy(unpacked / "bin/busybox", initramfs / "bin")
    for position, (name, code) in enumerate(_modules_in_order(unpacked).items()):
        (initramfs / "modules" / f"{position:02}-{name}.ko").write_bytes(code)
    (image / "initramfs").write_bytes(cpio_archive(initramfs))


def _modules_in_order(kernel: Path) -> dict[str, bytes]:
    """MODULES, each after those it needs. depmod would decompress thousands of others to tell us this."""

    def name_of(path: str) -> str:
        return Path(path).name.split(".")[0].replace("-", "_")

    files = {name_of(path.name): path for path in kernel.rglob("*.ko.xz")}
    built_in = set(map(name_of, next(kernel.rglob("modules.builtin")).read_text().split()))
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in ordered or name in built_in:
            return
        if name not in files:
            raise LabError(f"{KERNEL} has no module {name}. Change KERNEL or MODULES in {__file__}.")
        code = lzma.decompress(files[name].read_bytes())
        for needed in re.findall(rb"[\w-]+", re.findall(rb"\0depends=([^\0]*)", code)[0]):
            add(name_of(needed.decode()))
        ordered[name] = code

    for name in MODULES:
        add(name)
    return ordered
