"""What prepare_hosts decides, on made-up hosts. tests/sites has it with the real package managers."""

from pathlib import Path

import pytest

from plugins.module_utils import _kind
from plugins.module_utils._errors import DeploymentError
from plugins.module_utils._package_managers import PYVERBS, Apt, apt_trespass
from plugins.module_utils._preparation import Preparation
from plugins.module_utils._pyverbs_build import CYTHON_FILE, SOURCE_FILE, BuildTarget
from plugins.module_utils._verbs_host import VerbsLibrary
from plugins.plugin_utils._deployment.pyverbs_sources import pyverbs_sources

DEBIAN, OLD_VENDOR, VENDOR = "44.0-2", "2410mlnx54-1.2410068", "2507mlnx58-1.2507097"
RELEASES = {DEBIAN: 44, OLD_VENDOR: 54, VENDOR: 58}
STACK = (Apt.library, *Apt.providers, *Apt.headers)


class Machine(Apt):
    """Both the host and its package manager. Debian's repository is always there."""

    def __init__(self, folder, stack, pyverbs=None, offered=()):
        self.folder, self.offered, self.built, self.build_loads = folder, offered, False, True
        self.versions = dict.fromkeys([*Apt.tools, "libpython3.11-dev"], "1")
        self.versions.update(dict.fromkeys(STACK if stack else (), stack))
        self.versions.update({PYVERBS: pyverbs} if pyverbs else {})
        self.packaged = True
        (folder / "Python.h").touch()

    def installed(self):
        return dict(self.versions)

    def files(self, name):
        return [self.library_found().path] if self.packaged else []

    def refresh(self):
        pass

    def obstacle(self, wanted, stack_version):
        absent = [name for name, version in wanted.items() if version not in (None, DEBIAN)]
        return "not found." if set(absent) - set(self.offered) else None

    def install(self, wanted):
        self.versions.update({name: version or DEBIAN for name, version in wanted.items()})

    def library_found(self):
        release = RELEASES.get(self.versions.get(Apt.library))
        return VerbsLibrary(self.folder / f"libibverbs.so.1.14.{release}.0") if release else None


class Host:
    def __init__(self, machine):
        self.machine, self.library = machine, machine.library_found

    def python(self):
        return "python3"

    def import_error(self):
        pyverbs, library = RELEASES.get(self.machine.versions.get(PYVERBS)), self.library().release
        packaged_loads = pyverbs and (pyverbs == library or max(pyverbs, library) <= 56)
        return (
            None if (self.machine.build_loads if self.machine.built else packaged_loads) else "no interface"
        )

    def build_target(self):
        return BuildTarget("python3", "3.11", self.machine.folder, self.machine.folder, ".so")

    def build(self, sources, target, library):
        self.machine.built = True


def prepare(machine, check_mode=False, sources=Path("sources")):
    preparation = Preparation(Host(machine), machine, check_mode)
    preparation.run(sources)
    return preparation


@pytest.mark.parametrize(
    ("stack", "before", "offered", "after", "built"),
    [
        (None, None, (), DEBIAN, False),
        (DEBIAN, None, (), DEBIAN, False),
        (OLD_VENDOR, None, (), DEBIAN, False),
        (OLD_VENDOR, None, [PYVERBS], OLD_VENDOR, False),
        (VENDOR, None, [PYVERBS], VENDOR, False),
        (VENDOR, DEBIAN, [PYVERBS], VENDOR, False),
        (VENDOR, DEBIAN, (), DEBIAN, True),
        (VENDOR, None, (), None, True),
    ],
)
def test_it_does_the_least_that_imports_and_does_it_once(tmp_path, stack, before, offered, after, built):
    machine = Machine(tmp_path, stack, before, offered)
    untouched = machine.installed()
    assert prepare(machine, check_mode=True).changes
    assert (machine.installed(), machine.built) == (untouched, False)

    assert prepare(machine).changes
    assert (machine.versions.get(PYVERBS), machine.built) == (after, built)
    assert {machine.versions[name] for name in STACK} == {stack or DEBIAN}
    assert prepare(machine).changes == []


def test_sources_are_asked_for_only_for_a_build(tmp_path):
    assert prepare(Machine(tmp_path, VENDOR), sources=None).needs_sources
    assert not prepare(Machine(tmp_path, DEBIAN), sources=None).needs_sources


def test_headers_that_the_vendor_does_not_offer_are_a_warning_if_pyverbs_imports(tmp_path):
    machine = Machine(tmp_path, VENDOR, VENDOR)
    del machine.versions["libibverbs-dev"]
    preparation = prepare(machine)
    assert preparation.changes == []
    assert [f"libibverbs-dev {VENDOR}" in warning for warning in preparation.warnings] == [True]


def test_a_build_without_the_vendors_headers_is_refused_before_anything_is_fetched(tmp_path):
    machine = Machine(tmp_path, VENDOR)
    del machine.versions["librdmacm-dev"]
    with pytest.raises(DeploymentError, match=f"needs librdmacm-dev {VENDOR}.*vendor's repository"):
        prepare(machine, sources=None)


def test_no_package_is_laid_over_a_library_that_was_installed_by_hand(tmp_path):
    machine = Machine(tmp_path, VENDOR, offered=[*STACK, PYVERBS])
    machine.packaged = False
    del machine.versions["ibverbs-providers"]
    assert [change.split()[0] for change in prepare(machine).changes] == ["build"]


def test_a_build_that_does_not_import_is_a_failure(tmp_path):
    machine = Machine(tmp_path, VENDOR)
    machine.build_loads = False
    with pytest.raises(DeploymentError, match=r"over libibverbs 58 .* does not import either"):
        prepare(machine)


def test_a_pyverbs_that_someone_else_put_there_is_not_overwritten(tmp_path):
    (tmp_path / "pyverbs").mkdir()
    with pytest.raises(DeploymentError, match="would overwrite"):
        prepare(Machine(tmp_path, VENDOR))


@pytest.mark.parametrize(
    ("simulation", "trespass"),
    [
        (f"Inst libibverbs1 [{VENDOR}] ({DEBIAN} Debian:12/stable [amd64])", "replace libibverbs1"),
        (f"Inst librdmacm1:i386 [{OLD_VENDOR}] ({VENDOR} doca [i386])", "replace librdmacm1:i386"),
        (f"Inst ibverbs-providers ({DEBIAN} Debian:12/stable [amd64])", "add ibverbs-providers"),
        ("The following packages will be REMOVED:\n  ucx\n  sharp\n0 upgraded", "remove ucx, sharp"),
        (f"Inst libibverbs-dev ({VENDOR} doca [amd64])\nInst libc6 [2.36-8] (2.36-9 Debian [amd64])", None),
        (f"Inst {PYVERBS} [{DEBIAN}] ({VENDOR} doca [amd64])", None),
    ],
)
def test_apt_may_only_add_to_the_stack_and_only_at_its_version(simulation, trespass):
    found = apt_trespass(simulation, VENDOR)
    assert trespass in found if trespass else found is None


def test_sources_that_are_missing_or_altered_are_refused(tmp_path):
    with pytest.raises(DeploymentError, match=rf"lacks {SOURCE_FILE}.*pip download"):
        pyverbs_sources(str(tmp_path))
    for name in (SOURCE_FILE, CYTHON_FILE):
        (tmp_path / name).write_text("something else")
    with pytest.raises(DeploymentError, match="damaged or altered"):
        pyverbs_sources(str(tmp_path))


@pytest.mark.parametrize(("status", "chosen"), [(0, "python3.12"), (1, "python3")])
def test_a_follower_prefers_a_pyverbs_that_imports_and_then_one_that_is_there(
    tmp_path, monkeypatch, status, chosen
):
    for name, import_status in (("python3", 1), ("python3.12", status)):
        (tmp_path / name).write_text(
            f"""#!/bin/sh\ncase "$2" in "import pyverbs"*) exit {import_status};; esac\n"""
            """echo '["3.12", "x86_64", "2.34", 1]'\n"""
        )
        (tmp_path / name).chmod(0o700)
    monkeypatch.setattr(_kind, "SYSTEM_BIN", tmp_path)
    assert _kind.choose_python(None, {"PATH": str(tmp_path)})[0] == str(tmp_path / chosen)
