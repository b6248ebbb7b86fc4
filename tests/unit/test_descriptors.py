"""The committed descriptors and stubs match protos/. To mend a failure, run `python tools/protos.py`."""

import ast

import pytest
from google.protobuf import descriptor_pb2, json_format

from tools.protos import PACKAGES, PROTOS, generate


def meaning(path):
    """Without what one protoc writes and another leaves out."""

    def prune(node):
        if isinstance(node, dict):
            return {key: prune(value) for key, value in node.items() if key != "jsonName" and value != {}}
        return [prune(item) for item in node] if isinstance(node, list) else node

    files = descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file
    return [prune(json_format.MessageToDict(file)) for file in files if not file.name.startswith("google/")]


def attributes(path):
    return {
        (node.name, line.target.id)
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef)
        for line in node.body
        if isinstance(line, ast.AnnAssign) and line.target.id.islower()
    }


@pytest.mark.parametrize("proto", sorted(PROTOS.glob("*.proto")), ids=lambda proto: proto.name)
def test_generated_files_are_current(proto, tmp_path):
    generate(proto, tmp_path)
    assert meaning(PACKAGES[proto.stem] / f"{proto.stem}.binpb") == meaning(tmp_path / f"{proto.stem}.binpb")
    assert attributes(PACKAGES[proto.stem] / f"{proto.stem}_pb2.pyi") == attributes(
        tmp_path / f"{proto.stem}_pb2.pyi"
    )
