"""Regenerate the descriptor set and the type stubs of every protos/*.proto: `python tools/protos.py`.

For NAME.proto, a package holds NAME.binpb and NAME_pb2.pyi (both made here), and a NAME_pb2.py that loads the
first through descriptors.py.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROTOS = ROOT / "protos"
PROGRAM = ROOT / "plugins/plugin_utils/_rdmalab"
PACKAGES = {"control": PROGRAM / "wire", "verbsmarks": PROGRAM / "foreign/verbsmarks"}


def generate(proto: Path, output: Path) -> None:
    options = [
        f"--proto_path={proto.parent}",
        "--include_imports",
        f"--descriptor_set_out={output / proto.stem}.binpb",
        f"--pyi_out={output}",
    ]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, proto.name], check=True)


if __name__ == "__main__":
    for source in sorted(PROTOS.glob("*.proto")):
        generate(source, PACKAGES[source.stem])
