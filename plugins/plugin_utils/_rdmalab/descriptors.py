"""Message classes from a committed descriptor set, which tools/protos.py makes.

protoc's own Python output refuses any runtime older than itself, and hosts have old ones.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def load(module_file: str) -> dict[str, Any]:
    """Return DESCRIPTOR and the top-level message classes of the NAME.binpb beside NAME_pb2.py, by name."""
    name = Path(module_file).name.removesuffix("_pb2.py")
    files = descriptor_pb2.FileDescriptorSet.FromString(
        Path(module_file).with_name(f"{name}.binpb").read_bytes()
    )
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.AddSerializedFile(file.SerializeToString())
    descriptor = pool.FindFileByName(f"{name}.proto")
    classes = {
        key: message_factory.GetMessageClass(kind) for key, kind in descriptor.message_types_by_name.items()
    }
    return {"DESCRIPTOR": descriptor, **classes}
