import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.playbooks import ROOT

from plugins.plugin_utils._deployment.collection import role_variables
from plugins.plugin_utils._inventory import variables
from plugins.plugin_utils._rdmalab.errors import RdmalabError


@given(st.lists(st.from_regex(r"[a-z][a-z0-9_]{0,8}(:[12])?", fullmatch=True), max_size=5))
def test_a_list_means_the_same_however_it_is_typed(names):
    for typed in (names, ",".join(names), ", ".join(names), repr(names), f"[{','.join(names)}]"):
        assert variables.words(typed) == tuple(names)


def test_yaml_and_ini_spellings_agree():
    hostvars = {
        "a": {"rdmalab_transport": ["verbs", "tcp"], "rdmalab_keep": True, "rdmalab_leader_port": 4000},
        "b": {"rdmalab_transport": "verbs,tcp", "rdmalab_keep": "yes", "rdmalab_leader_port": "4000"},
    }
    assert variables.read_inventory(hostvars, "ab") == hostvars


def test_a_run_wide_variable_on_only_some_hosts_is_a_disagreement():
    with pytest.raises(RdmalabError, match=r"rdmalab_benchmark .* unset on a; incast on b"):
        variables.read_inventory({"a": {}, "b": {"rdmalab_benchmark": "incast"}}, "ab")


def test_only_near_misses_are_taken_for_misspellings():
    names = ["rdmalab_device", "rdmalab_result", "rdmalab_site_notes", "rdmalab_soft_roce"]
    assert [text.split()[-1] for text in variables.misspellings(names)] == ["rdmalab_devices?"]


@pytest.mark.parametrize(
    ("parse", "value"),
    [
        ("transports", "rdma"),
        ("transports", ""),
        ("tunnel", "maybe"),
        ("tolerance", "0.05"),
        ("devices", "mlx5_0:x"),
    ],
)
def test_a_bad_value_names_its_variable(parse, value):
    with pytest.raises(RdmalabError, match=f"rdmalab_{parse[:6]}"):
        getattr(variables, parse)(value)


def test_the_manual_lists_exactly_the_variables_that_exist():
    listed = set(
        re.findall(r"^\| `(rdmalab_\w+)` \|", (ROOT / "docs/variables.md").read_text(), re.MULTILINE)
    )
    roles = {name for role in (ROOT / "roles").iterdir() for name in role_variables(role.name)}
    assert listed == roles | set(variables.PLAYBOOK_VARIABLES)


@pytest.mark.parametrize("typed", ["400Gb/s", "400 Gbps", "400G", " 400 GbE ", "0.4Tb/s", "400000Mb/s"])
def test_a_link_rate_is_read_as_people_type_it(typed):
    assert variables.link_rate_gbps(typed) == 400


@pytest.mark.parametrize("typed", [400, "50GB/s", "400/s", "NDR", "0Gb/s", ["400Gb/s", "200Gb/s"], True])
def test_a_link_rate_that_is_not_one_rate_in_bits_is_refused_with_its_host(typed):
    with pytest.raises(RdmalabError, match=r"a: rdmalab_link_rate is .* such as 400Gb/s"):
        variables.read_inventory({"a": {"rdmalab_link_rate": typed}}, "a")


def test_patience_is_a_time_that_heartbeats_can_meet():
    assert [variables.patience_s(typed) for typed in (None, "5m", 90, "90")] == [None, 300, 90, 90]
    for typed in ("1s", "long", "48h"):
        with pytest.raises(RdmalabError, match="rdmalab_patience"):
            variables.patience_s(typed)
