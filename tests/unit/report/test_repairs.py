import csv
import io

import pytest
from _rdmalab.model.fleet import Endpoint
from _rdmalab.model.open_faults import Location, PartEnd, PhysicalPart, Repair
from _rdmalab.report.repairs import render_repairs
from _rdmalab.report.table import render_table
from simulator import faults
from support.campaigns import Campaign
from support.prometheus import Samples, promtool


def rows_of(content):
    assert content.startswith(b"\xef\xbb\xbf") and content.endswith(b"\r\n")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_the_list_has_both_ends_and_follows_the_room_and_the_metrics_keep_it_after_a_preflight(tmp_path):
    room = {"node0000": ("r10", 5), "node0003": ("r2", 7), "node0006": ("r2", 31), "leaf0": ("r9", 42)}
    campaign = Campaign(
        tmp_path,
        lambda site: [faults.slow_cable(site, Endpoint(host, 1), 0.5) for host in list(room)[:3]],
        lambda site: faults.bad_link(site, 0, 0.6, both_ways=True),
        hosts=12, tiers=2, leaf_cables=4, topology=True,
    )  # fmt: skip
    scan = campaign.scan("mode=cover", locations={name: Location(*place) for name, place in room.items()})
    assert render_table(scan).startswith("Repairs")
    links = Samples((tmp_path / "latest/metrics.prom").read_bytes()).where("switch_link_carried_ratio")
    assert {labels["switch"] for labels, ratio in links if ratio < 0.6} >= {"leaf0"}

    campaign.preflight(topology=False)
    rows = rows_of((tmp_path / "latest/repairs.csv").read_bytes())
    assert [(row["a_device"], row["a_rack"], row["a_unit"]) for row in rows] == [
        (name, room[name][0], str(room[name][1])) for name in ("node0006", "node0003", "leaf0", "node0000")
    ]
    assert {row["id"] for row in rows} == {one.id for one in scan.findings if one.severity == "error"}
    assert all(
        row["b_device"] and row["b_port"] and row["action"] != row["next_action"] != "" for row in rows
    )

    text = (tmp_path / "latest/metrics.prom").read_bytes()
    promtool("check", "metrics", text=text)
    samples = Samples(text)
    assert (samples.state, samples.value("open_faults"), samples.total("host_bad")) == ("passed", 4, 3)
    assert samples.value("fault_open", a_device="leaf0", rack="r9") == 1


@pytest.mark.parametrize(
    ("name", "is_marked"),
    [
        *(
            (name, True)
            for name in ("=1+1", " @x", "-3", "17/1", "1-2", "007", "1E5", "12:30", "Mar1", "1.10", "TRUE")
        ),
        ("123456789012", True),
        *(
            (name, False)
            for name in ("17", "0", "swp1", "mlx5_0", "Ethernet1/1", 'é "a", b', "MT2244E5", "0000:3b:00.0")
        ),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(name, is_marked):
    part = PhysicalPart(PartEnd(name, name), serial=name)
    (row,) = rows_of(render_repairs([Repair("id", "open", "slow", "", "", "", part, "", 1, "")]))
    assert {row["a_device"], row["a_port"], row["serial"]} == {"'" * is_marked + name}
