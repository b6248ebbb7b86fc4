import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from plugins.plugin_utils._rdmalab.errors import RdmalabError
from plugins.plugin_utils._rdmalab.slurm.topology import racks, read_topology

ROOT = Path(__file__).parents[3]
TREE = "SwitchName=s0 Nodes=n[08-10]\nSwitchName=s1 Nodes=m1,m[3,5]\nSwitchName=top Switches=s[0-1]\n"
TREE_RACKS = {"n08": "s0", "n09": "s0", "n10": "s0", "m1": "s1", "m3": "s1", "m5": "s1"}


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "topology.conf").write_bytes(text.encode(encoding))
        return read_topology(tmp_path / "topology.conf")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        TREE,
        "\ufeff" + TREE.replace("\n", "\r\n"),
        TREE.lower().replace(" ", "\t").rstrip(),
        TREE.replace("=", " = ").replace("m1,", "m1, "),
        "# Made by hand\n\n" + TREE.replace("\n", " LinkSpeed=400  # comment\n"),
        TREE.replace("m1,", "m1,\\\n    ").replace(" Switches", " \\\nSwitches"),
        TREE.replace("m1,m[3,5]", '"m1,m[3,5]"'),
        "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[08-10],m[1,3,5] Switches=s[0-1]\n"
        + TREE.rpartition("SwitchName")[0],
        "BlockName=s0 Nodes=n[08-10]\nBlockName=s1 Nodes=m[1,3,5]\nBlockName=spare\nBlockSizes=3,6\n",
        TREE + "SwitchName=spare\nSwitchName=empty Level=0 LinkSpeed=1 Nodes=(null)\n",
        "RingName=s0 Nodes=n[08-10] RingSize=3\nRingName=s1 Nodes=m[1,3,5]\n",
        "TorusName=s0 Dims=3x1x1 Nodes=n[08-10]\n  TorusName=s0 PlacementDims=1x1x1(1) Anchors=3\n"
        "TorusName=s1 Dims=3x1x1 Nodes=m[1,3,5]\n",
    ],
)
def test_ways_to_write_one_topology(read, text):
    assert racks(read(text)) == TREE_RACKS


def test_includes_and_names_with_several_ranges(read, tmp_path):
    (tmp_path / "more.conf").write_text("SwitchName=s2 Nodes=r[1-2]n[1-2]-ib\n")
    assert read(TREE + "Include more.conf\n")[-1].nodes == ("r1n1-ib", "r1n2-ib", "r2n1-ib", "r2n2-ib")


def test_a_node_on_several_leaves_is_in_the_rack_of_the_first(read):
    assert racks(read("SwitchName=rail0 Nodes=a\nSwitchName=rail1 Nodes=a,b")) == {"a": "rail0", "b": "rail1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "lists no nodes"),
        (TREE + "SwitchName=s2 Node=x", ":4: unknown key 'Node': did you mean 'Nodes'?"),
        (TREE + "SwitchName=s0 Nodes=x", ":4: s0 is already defined at"),
        (TREE + "SwitchName= Nodes=x", "needs one SwitchName"),
        (TREE + "SwitchName=s2 Nodes=x y", "separate names with commas"),
        (TREE + "SwitchName=s2 Nodes=x;y", "separate names with commas"),
        (TREE + "SwitchName=s2 Nodes=x Nodes=y", "given twice"),
        (TREE + "SwitchName=s2 Nodes=x[3-1]", "backwards"),
        (TREE + "SwitchName=s2 Nodes=x[1-3", "do not pair up"),
        (TREE + "SwitchName=s2 Nodes=x[0-999][0-999]", "more than 100,000"),
        (TREE + "SwitchName=s2 Switches=tp", "no line defines the switch 'tp': did you mean 'top'?"),
        (TREE + "SwitchName=a Switches=b\nSwitchName=b Switches=a", "form a loop"),
        ("Include topology.conf", "include each other"),
        ("Include gone.conf", "cannot be read"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(RdmalabError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize("case", sorted((ROOT / "tests/cases/slurm").iterdir()), ids=lambda path: path.name)
def test_cases(case):
    assert racks(read_topology(case)) == {f"gpu0{n}": "east" if n < 5 else "west" for n in range(1, 9)}


YAML = """
- {topology: none, flat: true, cluster_default: true}
- topology: blocks
  block:
    block_sizes: [2]
    blocks:
      - block: 010
        nodes: n[1-2]
      - block: spare
        nodes:
- topology: rings
  cluster_default: true
  ring: {rings: [{ring: r0, nodes: [n1, n2]}]}
- topology: toruses
  torus3d:
    toruses:
      - name: pod
        dims: {x: 2, y: 1, z: 1}
        regions:
          - {anchor: {x: 0, y: 0, z: 0}, nodes: n1}
          - {anchor: {x: 1, y: 0, z: 0}, nodes: n2}
"""


@pytest.mark.parametrize(("name", "rack"), [(None, "r0"), ("blocks", "010"), ("toruses", "pod")])
def test_each_kind_of_topology_in_yaml(tmp_path, name, rack):
    (tmp_path / "topology.yaml").write_text(YAML)
    assert racks(read_topology(tmp_path / "topology.yaml", name)) == {"n1": rack, "n2": rack}


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (YAML, "block", "no topology named 'block' lists nodes: did you mean 'blocks'?"),
        (YAML.replace("nodes: n[", "node: n["), "blocks", ":7: unknown key 'node': did you mean 'nodes'?"),
        (YAML.replace("block: spare", "block: 010"), "blocks", ":9: 010 is already defined at"),
        (YAML.replace("- block: spare", "  nodes: n3"), "blocks", "`nodes` is given twice"),
        (YAML.replace("[n1, n2]", "n[1-2]"), None, ":13: this is not YAML"),
        (YAML.replace("[n1, n2]", "{n1: n2}"), None, "must have a name, or a list of names"),
        (YAML.replace("ring: r0, ", ""), None, ":13: each of the rings needs `ring`"),
        ("- {topology: none, flat: true}", None, "lists no nodes"),
        ("", None, "the file must be a list"),
    ],
)
def test_refusals_of_yaml(tmp_path, text, name, message):
    (tmp_path / "topology.yaml").write_text(text)
    with pytest.raises(RdmalabError, match=re.escape(message)):
        read_topology(tmp_path / "topology.yaml", name)


def ansible_inventory(source, **environment):
    command = [Path(sys.executable).with_name("ansible-inventory"), "-i", source, "--list"]
    environment = {
        **os.environ,
        "ANSIBLE_HOME": str(source.parent / "home"),
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "1",
        **environment,
    }
    return subprocess.run(
        command,
        cwd=ROOT,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


def test_the_example_in_the_docs(tmp_path):
    for name, text in re.findall(
        r"```\w+\n# (\S+)\n(.*?)```", (ROOT / "docs/slurm.md").read_text(), re.DOTALL
    ):
        (tmp_path / name).write_text(text)
    run = ansible_inventory(tmp_path / "slurm.yml")
    assert run.returncode == 0 and "[WARNING]" not in run.stderr, run.stderr
    # Newer versions of Ansible wrap text that is not to be templated.
    inventory = json.loads(run.stdout, object_hook=lambda mapping: mapping.get("__ansible_unsafe", mapping))
    assert inventory["spine"] == {"children": ["leaf_1", "leaf_2"]}
    assert inventory["leaf_2"]["hosts"] == ["gpu05", "gpu06", "gpu07", "gpu09", "login1"]
    assert inventory["followers"]["hosts"] == [f"gpu0{number}" for number in (1, 2, 3, 4, 5, 6, 7, 9)]
    assert inventory["_meta"]["hostvars"]["gpu09"] == {"rdmalab_rack": "leaf-2"}


def test_the_file_itself_as_the_inventory(tmp_path):
    (tmp_path / "topology.conf").write_text("BlockName=01 Nodes=n[1-2]\n")
    run = ansible_inventory(
        tmp_path / "topology.conf", ANSIBLE_INVENTORY_ENABLED="rdmalab.bench.slurm_topology"
    )
    assert run.returncode == 0 and "[WARNING]" not in run.stderr, run.stderr
    assert json.loads(run.stdout)["_01"] == {"hosts": ["n1", "n2"]}


def test_topology_yaml_itself_as_the_inventory(tmp_path):
    (tmp_path / "topology.yaml").write_text(YAML)
    run = ansible_inventory(
        tmp_path / "topology.yaml", ANSIBLE_INVENTORY_ENABLED="rdmalab.bench.slurm_topology"
    )
    assert run.returncode == 0 and "[WARNING]" not in run.stderr, run.stderr
    assert json.loads(run.stdout)["r0"] == {"hosts": ["n1", "n2"]}


def test_a_group_that_would_hide_a_host_is_refused_until_it_has_a_prefix(tmp_path):
    (tmp_path / "topology.conf").write_text("SwitchName=n1 Nodes=n[1-2]\n")
    source = tmp_path / "slurm.yml"
    source.write_text("plugin: rdmalab.bench.slurm_topology\npath: topology.conf\n")
    assert "set group_prefix" in " ".join(ansible_inventory(source).stderr.split())
    source.write_text(source.read_text() + "group_prefix: switch_\n")
    assert json.loads(ansible_inventory(source).stdout)["switch_n1"] == {"hosts": ["n1", "n2"]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("topology.conf", "SwitchName=s0 Nodes=ALL"),
        ("topology.yaml", "- {topology: t, block: {blocks: [{block: b, nodes: all}]}}"),
    ],
)
def test_all_is_no_host(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(RdmalabError, match=":1: ALL is Slurm's word for every node"):
        read_topology(tmp_path / name)


def test_scontrols_output_may_have_prompts_around_it(tmp_path):
    text = "[root@head ~]# scontrol show topology\nSwitchName=s0 Level=0 Nodes=n[1-2]\nme@head:~$ "
    (tmp_path / "topology.conf").write_text(text)
    assert racks(read_topology(tmp_path / "topology.conf")) == {"n1": "s0", "n2": "s0"}
