"""Other versions of Python, and environments made from them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def find_python(*versions):
    """The first of these versions that RDMALAB_PYTHON_3_N names, or PATH has, or pyenv has installed."""
    for version in versions:
        if named := os.environ.get(_variable(version)):
            if not _is_python(named, version):
                pytest.fail(f"{_variable(version)} is {named}, which is not Python {version}.", pytrace=False)
            return named
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    for version in versions:
        on_path = [shutil.which(f"python{version}", path=folder) for folder in os.get_exec_path()]
        for python in filter(None, [*on_path, *sorted(pyenv.glob(f"versions/{version}.*/bin/python"))]):
            # pyenv puts a shim on PATH for every version, but only that of the selected one runs.
            if _is_python(python, version):
                return str(python)
    return pytest.fail(
        f"This test needs Python {' or '.join(versions)}. Run `pyenv install {versions[0]}`, "
        f"put python{versions[0]} on PATH, or set {_variable(versions[0])} to its path.",
        pytrace=False,
    )


def make_venv(python, folder, *requirements):
    """Return its bin folder. It has only what is asked for: not even pip."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    pip("--python", folder, "install", "--quiet", *requirements)
    return folder / "bin"


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _variable(version):
    return f"RDMALAB_PYTHON_{version.replace('.', '_')}"


def _is_python(python, version):
    try:
        done = subprocess.run([python, "-V"], capture_output=True, text=True, check=False)
    except OSError:
        return False
    return done.stdout.startswith(f"Python {version}.")
