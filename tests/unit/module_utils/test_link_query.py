"""What the module fabric_query collects on a made-up host is what the readers expect."""

import os

import pytest
from _rdmalab.fabric.signals.sweep import read_sweep
from support.link_samples import mlxlink_json

from plugins.module_utils import _fabric_query, _link_files
from plugins.plugin_utils._actions.answers import QueryAnswer

FILES = {
    "pci/0000:10:00.0/vendor": "0x15b3",
    "pci/0000:10:00.0/uevent": "DRIVER=mlx5_core\nPCI_SLOT_NAME=0000:10:00.0",
    "class/infiniband/mlx5_0/ports/1/link_layer": "InfiniBand",
    "class/infiniband/mlx5_0/ports/1/rate": "400 Gb/sec (4X NDR)",
    "class/infiniband/mlx5_0/ports/1/gids/0": "fe80:0000:0000:0000:a088:c203:0001:0002",
    "class/infiniband/mlx5_0/ports/1/counters/symbol_error": "65535",
}


# It has no histogram.
MSTLINK = """#!/bin/sh
echo "$@" >>"$0.log"
case "$*" in *--show_histogram) echo "-E- Unknown option" >&2; exit 1 ;; *) cat "$0.json" ;; esac
"""


@pytest.mark.parametrize("is_root", [True, False])
def test_a_hosts_links(tmp_path, monkeypatch, is_root):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    (tmp_path / "class/infiniband/mlx5_0/device").symlink_to(tmp_path / "pci/0000:10:00.0")
    monkeypatch.setattr(_fabric_query, "DEVICES", tmp_path / "class/infiniband")
    monkeypatch.setattr(
        _fabric_query,
        "link_files",
        lambda *asked: _link_files.link_files(*asked).replace(str(tmp_path), "/sys"),
    )
    monkeypatch.setattr(os, "geteuid", lambda: 0 if is_root else 1000)
    tool = tmp_path / "mstlink"
    tool.write_text(MSTLINK)
    tool.chmod(0o755)
    tool.with_suffix(".json").write_text(mlxlink_json())
    tool.with_suffix(".log").touch()
    monkeypatch.setattr(_fabric_query, "_find_tool", {"mstlink": tool}.get)
    answer = _fabric_query.ask("host_links")
    QueryAnswer.of(answer).write(tmp_path / "topology/hosts/n1")

    kernel, *mlxlink = read_sweep(tmp_path / "topology").ends
    assert (kernel.port, kernel.gbps, kernel.stuck) == ("mlx5_0:1", 400, ("symbol_error",))
    assert (kernel.port_guid, kernel.pci_address) == ("a088:c203:0001:0002", "0000:10:00.0")
    assert [(one.port, one.serial) for one in mlxlink] == [("mlx5_0:1", "AB1234")] * is_root
    assert tool.with_suffix(".log").read_text().splitlines()[1:] == ["-d 0000:10:00.0 -m -c --json"] * is_root
    assert any("rdmalab_become" in note for note in answer["notes"]) != is_root
