"""The two files from which a host builds pyverbs. The control node fetches them, so hosts need no internet."""

from __future__ import annotations

import hashlib
import os
import shlex
from pathlib import Path

from ...module_utils._errors import DeploymentError
from ...module_utils._pyverbs_build import CYTHON_FILE, CYTHON_RELEASE, RELEASE, SOURCE_FILE
from ...module_utils._store import Store, cache_root
from .._rdmalab.deploy import wheels

# Root runs what is in these files, so only this content is accepted. The folder of pyverbs in the first
# equals that of rdma-core's tag v57.0. The second is Cython in pure Python, which suits every host.
_SHA256 = {
    SOURCE_FILE: "6d3a452bf14b8c56dec9281d64101573a7574bc879471bf0d3521168755ca9fe",
    CYTHON_FILE: "0038c9bae46c459669390e53a1ec115f8096b2e4647ae007ff1bf4e6dee92806",
}
_REQUIREMENTS = {SOURCE_FILE: f"pyverbs=={RELEASE}", CYTHON_FILE: f"cython=={CYTHON_RELEASE}"}
_DOWNLOAD = ("download", "--no-deps", "--platform", "any")
_BY_HAND = shlex.join(["pip", *_DOWNLOAD, "--dest", "wheels", *_REQUIREMENTS.values()])
_ADVICE = (
    f"On a machine with internet, run `{_BY_HAND}`. "
    "Then copy that folder to the control node, and add -e rdmalab_wheels=wheels. "
    "Or install the python3-pyverbs of the vendor who supplied libibverbs."
)


def pyverbs_sources(wheels_dir: str | None) -> list[Path]:
    """From the user's folder if there is one, and otherwise from pip's index."""
    store = Store(cache_root(os.environ) / "control")
    name = f"pyverbs-{RELEASE}-cython-{CYTHON_RELEASE}"
    folder = Path(wheels_dir).absolute() if wheels_dir else store.make(name, _download)
    for file, sha256 in _SHA256.items():
        if not (folder / file).is_file():
            raise DeploymentError(f"{folder} lacks {file}. {_ADVICE}")
        if hashlib.sha256((folder / file).read_bytes()).hexdigest() != sha256:
            raise DeploymentError(f"{folder / file} is damaged or altered. Delete it. {_ADVICE}")
    return [folder / file for file in _SHA256]


def _download(folder: Path) -> None:
    pins = folder / "requirements.txt"
    pins.write_text("".join(f"{pin} --hash=sha256:{_SHA256[file]}\n" for file, pin in _REQUIREMENTS.items()))
    options = ["--quiet", "--no-input", "--disable-pip-version-check", "--retries=2", "--dest", str(folder)]
    if problem := wheels.problem_running(
        [*wheels.pip_command(), *_DOWNLOAD, *options, "--requirement", str(pins)]
    ):
        raise DeploymentError(f"pip on the control node could not fetch the source:\n{problem}\n{_ADVICE}")
