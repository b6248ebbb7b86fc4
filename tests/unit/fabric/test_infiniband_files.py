import json
import re
from pathlib import Path

import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.summary import preview_topology, rails_by_name
from _rdmalab.model.fleet import Host
from hypothesis import given
from hypothesis import strategies as st

SAMPLES = Path(__file__).parent / "samples"
DUMP, TABLES = ((SAMPLES / name).read_text() for name in ("ibnetdiscover.txt", "dump_fts.txt"))
LEAF = "MF0;leaf-a:MQM9700/U1"
SPINE, OTHER_LEAF = (f"Quantum-2 Mellanox Technologies (0002:c903:0000:0{letter}00)" for letter in "bc")


def read(folder, dump=DUMP, tables=TABLES, **discovery):
    (folder / "ibnetdiscover.txt").write_bytes(dump.encode())
    (folder / "dump_fts.txt").write_bytes(tables.encode())
    (folder / "discovery.json").write_text(json.dumps(discovery))
    return read_topology(folder)


def test_a_dump_with_the_quirks_of_real_fabrics(tmp_path):
    topology = read(tmp_path)
    tables = {LEAF: "ff01ff21", SPINE: "ff01ff02", OTHER_LEAF: ""}
    assert {switch.name: switch.forwarding for switch in topology.switches} == tables
    assert [(str(cable.a), str(cable.b), cable.gbps, cable.lanes) for cable in topology.switch_cables] == [
        (f"{LEAF} port 33", f"{SPINE} port 1", 400, 4),
        (f"{SPINE} port 2", f"{OTHER_LEAF} port 33", None, 4),
    ]
    assert [(c.switch_end.port, c.port_guid, c.port_number, c.lid, c.gbps) for c in topology.host_cables] == [
        ("1", "0002:c903:0000:0010", 1, 1, 400),
        ("2", "0002:c903:0000:0022", 2, 2, 200),
        ("1", "0002:c903:0000:0030", 1, 3, 40),
    ]
    assert re.match(r"The topology is [\d,]+ days old", topology.caveats[0])


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.expandtabs(),
        lambda text: re.sub(r"\b(0x|[SHR]-)000", r"\1", text),
        lambda text: re.sub(r"(?m)^", "  ", text).rstrip(),
        lambda text: text + text,
        # A terminal's log, which may lose the tabs.
        lambda text: "=~=~=~= PuTTY log 2025.01.02 12:06:05 =~=~=~=\n" + text.replace("\t", ""),
    ],
)
def test_ways_to_save_the_same_output(tmp_path, respell):
    assert read(tmp_path, respell(DUMP), respell(TABLES)) == read(tmp_path)


def test_switches_that_can_route_adaptively_are_taken_to_unless_the_user_says(tmp_path):
    assumed = read(tmp_path)
    assert assumed.adaptive_routing and "rdmalab_adaptive_routing=false" in assumed.caveats[-1]
    assert not read(tmp_path, adaptive_routing=False).adaptive_routing
    assert not read(tmp_path, DUMP.replace("0xd2f2", "0xc738")).adaptive_routing
    assert read(tmp_path, DUMP.replace("0xd2f2", "0xc738"), adaptive_routing=True).adaptive_routing


def test_silent_switches_cost_their_tables_and_say_so(tmp_path):
    silence = (
        "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,34 Attr 0x11:0) bad status 110; timed out\n"
    )
    failure = (
        "SubnGet(LFT) failed on switch 'x' DR path Node GUID 0x2c90300000b00 SMA LID 11; MAD status 0x0\n"
    )
    topology = read(tmp_path, silence + DUMP, failure + TABLES)
    assert [switch.name for switch in topology.switches if switch.forwarding] == [LEAF]
    assert not any(switch.fully_known for switch in topology.switches)
    assert "did not answer ibnetdiscover" in " ".join(topology.caveats)


def test_a_name_cannot_drive_a_terminal(tmp_path):
    assert read(tmp_path, DUMP.replace("leaf-a", "\x1b[2J")).switches[0].name == "MF0; [2J:MQM9700/U1"


@pytest.mark.parametrize(
    ("dump", "tables", "message"),
    [
        (
            "\n".join(DUMP.split("\n")[:22]),
            "",
            "ibnetdiscover.txt:22: this cable leads to port 33 of the switch",
        ),
        (DUMP[: DUMP.index("lid 2 ")], "", "ibnetdiscover.txt:12: '[2] "),
        (
            DUMP.replace("[65]", "[2]"),
            "",
            "ibnetdiscover.txt:14: port 2 of 'MF0;leaf-a:MQM9700/U1' already has",
        ),
        (
            DUMP.replace('0a00"[33]', '0a00"[1]'),
            "",
            "ibnetdiscover.txt:13: this cable's far end leads elsewhere",
        ),
        ("\n".join(DUMP.split("\n")[10:]), "", "ibnetdiscover.txt:1: this port comes before any Switch"),
        (
            "SwitchName=leaf Nodes=a",
            "",
            "ibnetdiscover.txt:1: 'SwitchName=leaf Nodes=a' is not something that",
        ),
        ("", "", "there is no cable from a host to a switch"),
        (DUMP, TABLES.rpartition("2 valid")[0], "dump_fts.txt:7: this switch's table has no last line"),
        (
            DUMP,
            TABLES.replace("0x0003 002 \n", ""),
            "dump_fts.txt:11: this table should have 2 LIDs, but has 1",
        ),
        (DUMP, TABLES.replace(" 033", " 333"), "dump_fts.txt:5: "),
        (DUMP, "0x0001 001", "dump_fts.txt:1: '0x0001 001' comes before any switch's heading"),
    ],
    ids=range(11),
)
def test_a_malformed_file_gets_its_line_and_the_cause(tmp_path, dump, tables, message):
    with pytest.raises(RdmalabError, match=re.escape(message)):
        read(tmp_path, dump, tables)


@given(st.integers(0, len(DUMP)), st.integers(0, 40), st.text('[]"#x0 9\n-', max_size=3))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, at, lost, added):
    dump, tables = (text[: at % len(text)] + added + text[at % len(text) + lost :] for text in (DUMP, TABLES))
    for files in ((dump, TABLES), (DUMP, tables)):
        try:
            topology = read(tmp_path_factory.mktemp("damaged"), *files)
        except RdmalabError as error:
            assert re.search(r"\.txt:\d+: ", str(error))
        else:
            assert topology.host_cables


def test_check_says_what_it_found_by_name(tmp_path):
    topology, hosts = read(tmp_path), {name: Host(name) for name in ("gpu01.example.org", "gpu02")}
    assert rails_by_name(topology, hosts) == {"gpu01.example.org": 1, "gpu02": 0}
    assert preview_topology(topology, hosts).startswith(
        "The topology has 3 switches, 2 cables between them (4 links, one for each direction), and 3 cables to "
        "hosts. By name, it has 1 port of 1 of the 2 hosts."
    )
