from types import SimpleNamespace

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.transport import pyverbs_versions

PACKAGED = "/usr/lib/python3/dist-packages/pyverbs/device.cpython-311-x86_64-linux-gnu.so"


@pytest.fixture
def message(monkeypatch):
    def of(error):
        def import_module(name):
            raise error

        monkeypatch.setattr(pyverbs_versions, "importlib", SimpleNamespace(import_module=import_module))
        with pytest.raises(RdmalabError, match="cannot import pyverbs") as raised:
            pyverbs_versions.load.__wrapped__()
        return str(raised.value)

    return of


@pytest.fixture
def mismatch(tmp_path, monkeypatch):
    """The loader's words over libibverbs 58, on a host with no package manager."""
    monkeypatch.setenv("PATH", str(tmp_path))
    library = tmp_path / "libibverbs.so.1"
    library.symlink_to("libibverbs.so.1.14.58.0")
    return lambda user: ImportError(f"{library}: version `IBVERBS_PRIVATE_34' not found (required by {user})")


@pytest.mark.parametrize("tool", ["dpkg-query", "rpm"])
def test_a_mismatch_names_both_versions_and_never_advises_the_package(message, mismatch, tmp_path, tool):
    (tmp_path / tool).write_text("#!/bin/sh\nprintf 44.0-2")
    (tmp_path / tool).chmod(0o700)
    said = message(mismatch(PACKAGED))
    assert "pyverbs 44.0-2 was built for another libibverbs than this host's libibverbs 58.0" in said
    assert "prepare_hosts" in said
    assert "python3-pyverbs" not in said
    assert "pyverbs 34 or later (in /opt/pyverbs)" in message(mismatch("/opt/pyverbs/device.so"))


def test_a_provider_of_another_release_is_not_blamed_on_pyverbs(message, mismatch):
    said = message(mismatch("/usr/lib/libmlx5.so.1"))
    assert "libmlx5.so.1 needs IBVERBS_PRIVATE_34" in said
    assert "built for another" not in said


def test_only_an_absent_pyverbs_is_called_not_installed(message):
    assert "not installed" in message(ModuleNotFoundError("No module named 'pyverbs'", name="pyverbs"))
    said = message(ImportError("librdmacm.so.1: cannot open shared object file"))
    assert "librdmacm.so.1: cannot open" in said
    assert "not installed" not in said


def test_the_attribute_that_crashes_pyverbs_54_to_60_is_never_read(monkeypatch):
    class Cq:
        __slots__ = ("first_field",)
        cq = property(lambda self: pytest.fail("read CQ.cq"))

    monkeypatch.setattr(
        pyverbs_versions, "load", lambda: SimpleNamespace(base=SimpleNamespace(PyverbsCM=object))
    )
    cq = Cq()
    cq.first_field = structure = object()
    assert pyverbs_versions._pointer(cq, "cq") == id(structure)
