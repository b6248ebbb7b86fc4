"""Plans as people save them give the same cables as a clean one, or a message with the row and the cause."""

import datetime
import io
import re

import openpyxl
import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.plan import reading
from _rdmalab.fabric.plan.reading import read_plan, read_rate
from support.cabling import HEADER, compare, fat_tree, infiniband, plan_text

PLAN = fat_tree()
TEXT = plan_text(PLAN)


def read(folder, content):
    (folder / "plan").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_plan(folder / "plan")


def ends(plan):
    return [(cable.a_device, cable.a_port, cable.b_device, cable.b_port) for cable in plan.cables]


def workbook(change=lambda book: None, **sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("#StartDevice,StartPort,EndDevice,EndPort,LinkType", "{0},{1},{2},{3}, Data"),
        (
            ",#Fields:StartDevice,StartPort,StartDeviceLocation,EndDevice,EndPort,,Length,,",
            "x,{0},{1},r,{2},{3},,9",
        ),
        ("STARTDEVICE,STARTPORT,ENDDEVICE,ENDPORT", "{0},{1},{2},{3}"),
        ("A-Node Name,A-Type,A-Port,Z-Node Name,Z-Type,Z-Port,Protocol", "{0},Switch,{1},{2},Host,{3},ib"),
        ("Rack,U,Name,HCA/Port,Rack,U,Name,Port", "r1,4,{0},{1},r2,5,{2},{3}"),
        ("ID,Termination A,Termination B,Device B,Device A,Status,Type", "7,{1},{3},{2},{0},Connected,AOC"),
        (
            "side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name",
            "{0},if,{1},{2},if,{3}",
        ),
        ("Switch,Switch port,HCA,Host", "{0},{1},{3},{2}"),
        ("Device,Port,Remote device,Remote port", "{0},{1},{2},{3}"),
        ("From,From port,To,To port,Cable name", "{0},{1},{2},{3},c"),
        ("Device 1,Port 1,Device 2,Port 2", "{0},{1},{2},{3}"),
        ("A end device,A end port,B end device,B end port", "{0},{1},{2},{3}"),
    ],
)
def test_the_columns_of_each_form_are_found(tmp_path, header, row):
    assert ends(read(tmp_path, "\n".join([header, *(row.format(*cable) for cable in PLAN)]))) == PLAN


@pytest.mark.parametrize(
    "saved",
    [
        f"Cabling, hall 2, rev. B\n\n,,,\n{TEXT},,,\nTotal,12,,\n",
        "sep=;\n" + TEXT.replace(",", ";"),
        TEXT.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        f"Verkabelung Z\u00fcrich \u2013 gepr\u00fcft\n{TEXT}".replace("leaf2,", "leaf2\u00a0,").encode(
            "cp1252"
        ),
        TEXT.encode("utf-8-sig"),
        TEXT.replace(",33,", ",33.0,").replace(",34,", ",3.40E+01,").replace(",2,", ",\uff12,"),
        TEXT.replace("leaf2,1,", f"\nRack 2\n{HEADER}\nleaf2,1,"),
        re.sub(r"[^,\n]+", r' "\g<0>"', TEXT),
        TEXT + "leaf1,9,,\nleaf1,10,spare,-\n# leaf1,11,gpu9,mlx5_0\nleaf1,mgmt0,oob1,3\ngpu1,BMC,oob1,4\n",
    ],
    ids=["title", "semicolons", "utf-16", "cp1252", "bom", "numbers", "titles again", "quotes", "no cables"],
)
def test_ways_to_save_the_same_sheet(tmp_path, saved):
    assert ends(read(tmp_path, saved)) == PLAN


def test_a_workbook_with_several_sheets_merged_cells_and_numbers(tmp_path):
    titles = ["A-Rack", "A-U", "A-Node", "A-Port", "Z-Rack", "Z-RU", "Z-Node", "Z-Port", "Speed", "Cable ID"]
    rows = [
        ["R1", 40, a, int(a_port), "R2", 7.0, b, b_port, 400, f"c{a_port}"] for a, a_port, b, b_port in PLAN
    ]

    def change(book):
        book["One"].merge_cells("C3:C8")
        book["Old"].sheet_state = "hidden"

    sheets = {"Notes": [["Read me"]], "One": [["Hall 2"], titles, *rows[:6]], "Two": [titles, *rows[6:]]}
    plan = read(tmp_path, workbook(change, **sheets, Old=[titles, *rows]))
    assert ends(plan) == PLAN
    assert (plan.cables[1].row, plan.cables[1].gbps, plan.cables[1].label) == ("sheet One, row 4", 400, "c2")
    assert (plan.racks["leaf1"], plan.units["leaf1"], plan.units["gpu1"]) == ("R1", "40", "7")
    assert plan.how_read[0] == (
        "Sheet One gives one end from columns C (A-Node) and D (A-Port); the other from G (Z-Node) and H (Z-Port); "
        "racks from A (A-Rack) and E (Z-Rack); units from B (A-U) and F (Z-RU); rates from I (Speed); labels from "
        "J (Cable ID)."
    )
    assert "Notes" in plan.how_read[2] and "Old" in plan.how_read[3]


def test_graphviz_with_comments_attributes_and_parallel_cables(tmp_path):
    plan = read(
        tmp_path,
        """// Hall 2
        graph "dc 1" {
          "leaf1" [function="leaf" mgmt_ip="192.0.2.1"]
          "leaf1":"swp51" -- "spine1":"swp1" [speed="100G"];
          spine1:swp2 -- leaf1:swp52
          "leaf1:swp1" -- "gpu1:eth1"
        }""",
    )
    assert sorted(ends(plan)) == [
        ("leaf1", "swp1", "gpu1", "eth1"),
        ("leaf1", "swp51", "spine1", "swp1"),
        ("spine1", "swp2", "leaf1", "swp52"),
    ]
    assert {cable.gbps for cable in plan.cables} == {100, None}


@pytest.mark.parametrize("header", ["Nr;Ger\u00e4t;Anschluss;Gegenstelle;Anschluss", ""])
def test_without_titles_that_are_known_the_fabrics_names_show_the_columns(tmp_path, header):
    cabling = compare(tmp_path, plan_text([(7, *cable) for cable in PLAN], header, ";"), infiniband(PLAN))
    assert (
        ends(cabling.plan) == PLAN and "columns B and C; the other from D and E" in cabling.plan.how_read[0]
    )


@pytest.mark.parametrize(
    ("gbps", "texts"),
    [
        (
            400,
            [
                "400",
                "400G",
                "400 Gb/s",
                "400GbE",
                "400000",
                "400,000",
                "NDR",
                "4xNDR",
                "2x400G",
                "400GBASE-DR4",
            ],
        ),
        (200, ["NDR200", "2xNDR", "hdr", "200000 Mb/s", "200000000"]),
        (1, ["1G", "1000", "1000BASE-T"]),
        (1600, ["1.6T", "1,6 Tb/s", "1600"]),
        (None, ["", "auto", "N/A"]),
    ],
)
def test_rates(gbps, texts):
    assert [read_rate(text) for text in texts] == [gbps] * len(texts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "leaf1,9,gpu9,\n", "plan, row 14: the second end's port is missing"),
        (TEXT + ",9,gpu9,mlx5_0\n", "row 14: the first end's device is missing"),
        (TEXT + "leaf1,02-Jan,gpu9,mlx5_0\n", "row 14: the first end's port is the date 02-Jan"),
        (TEXT.replace("leaf1,3,", 'leaf1,"3,'), "row 4: a quote is not closed"),
        (f"{HEADER},speed\nleaf1,1,gpu1,1,fast", "row 2: 'fast' is not a rate"),
        ("Device,Port,Device,Port,Device,Port\na,1,b,2,c,3", "row 1: it is not clear which of the columns"),
        ("#StartDevice,EndDevice,EndPort,LinkType\na,b,Port 1,Data", "no cables were found"),
        ("", "no cables were found"),
        (b"\x7fELF\0\0\x81\x8d", "neither a workbook nor text"),
        (workbook(Links=[HEADER.split(",")])[:-40], "cannot be read as a workbook"),
        (
            workbook(Links=[HEADER.split(","), ["leaf1", datetime.date(2025, 1, 2), "gpu1", 1]]),
            "sheet Links, row 2: the first end's port is the date 2025-01-02",
        ),
        ("graph { a:1 -- }", "Graphviz cannot read it"),
        ("graph { a -- b }", "the first end's port is missing"),
        ("strict graph { a:1 -- b:1; a:2 -- b:2 }", "remove the word `strict`"),
    ],
    ids=range(14),
)
def test_what_is_ambiguous_gets_its_place_and_the_cause(tmp_path, content, message):
    with pytest.raises(RdmalabError, match=re.escape(message)):
        read(tmp_path, content)


def test_a_plan_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_CABLES", 5)
    with pytest.raises(RdmalabError, match="row 7: the plan has more than the limit of 5 cables"):
        read(tmp_path, TEXT)
