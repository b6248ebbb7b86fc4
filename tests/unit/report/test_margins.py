from _rdmalab.campaign.parts import Labels
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.signals.sweep import read_sweep
from _rdmalab.model.link_limits import LinkLimits
from _rdmalab.model.link_readings import LinkReadings
from _rdmalab.report.files import write_reports
from _rdmalab.report.margins import thinnest_margins
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.verdicts.inspection import inspection_of
from support.link_samples import mlxlink_json, write_rail_topology


def test_the_reports_show_the_thinnest_margins_first(tmp_path):
    folder = write_rail_topology(tmp_path / "topology")
    readings = {"gpu1": {"raw_ber": 5e-8}, "gpu2": {"light": "1,-6,1,1"}, "gpu3": {"raw_ber": 1e-4}}
    for host, reading in readings.items():
        text = mlxlink_json(**reading).replace("AB1234", f"<b>{host}")
        (folder / "hosts" / host / "mlxlink/mlx5_2.json").write_text(text)
    saved = read_sweep(folder)
    results = assemble(
        inspection_of(read_topology(folder), saved, LinkLimits()), readings=LinkReadings(saved)
    )
    assert [(row.end.host, str(row.far), row.margin.state) for row in thinnest_margins(results)[:3]] == [
        ("gpu3", "leaf2 port 3", "past"), ("gpu2", "leaf2 port 2", "thin"), ("gpu1", "leaf2 port 1", "good"),
    ]  # fmt: skip
    assert Labels(results).part(results.findings[0]).serial == "<b>gpu3"

    write_reports(results, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<td>&lt;b&gt;gpu3</td>" in page.partition('id="margins"')[2]
    assert "Error counters were saved for 16 of 16 cables" in page
    labels = 'benchmark="inspect",machine="gpu3",machine_port="mlx5_2:1"'
    assert f"rdmalab_link_raw_bit_error_ratio{{{labels}}} 0.0001" in (tmp_path / "metrics.prom").read_text()
