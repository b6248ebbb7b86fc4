"""A topology's folder, judged with no host: 4 hosts with 4 rails, and a leaf for each rail."""

import pytest
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.signals.sweep import read_sweep
from _rdmalab.model.link_limits import LinkLimits
from _rdmalab.model.link_readings import LinkReadings
from _rdmalab.verdicts.assemble import assemble
from _rdmalab.verdicts.inspection import inspection_of
from support.link_samples import mlxlink_json, write_rail_topology


def inspect(folder, **limits):
    saved = read_sweep(folder)
    record = inspection_of(read_topology(folder), saved, LinkLimits(**limits))
    return assemble(record, readings=LinkReadings(saved))


def about_cables(results):
    return [one for one in results.findings if one.kind != "topology"]


def test_a_healthy_topology_passes_and_lists_what_each_end_said(tmp_path):
    results = inspect(write_rail_topology(tmp_path))
    assert (results.status, about_cables(results)) == ("passed", [])
    assert {one.verdict for one in results.verdicts} == {"not_tested"}
    host, switch = results.cables[5].ends
    assert (str(host), str(switch), host.state, switch.state) == (
        "gpu2 port mlx5_1:1", "leaf1 port 2", "totals", "unread",
    )  # fmt: skip
    assert (host.gbps, host.raw_ber, host.light_dbm, host.flaps) == (400, pytest.approx(2e-9), 0.9, 0)
    assert (results.coverage.cables_known, results.coverage.cables_watched) == (16, 0)


@pytest.mark.parametrize(
    ("reading", "severity", "symptom", "says"),
    [
        ({"raw_ber": 1e-4}, "error", "damaged", "a raw bit error rate (before FEC) of 1.0e-04"),
        ({"raw_ber": 3e-6}, "warning", "damaged", "has a thin margin"),
        ({"Raw Physical BER": "1E-4"}, "error", "damaged", "of 1.0e-04"),
        (
            {"Raw Physical BER": "1E-4", "Time Since Last Clear [Min]": "N/A"},
            "error",
            "damaged",
            "of 1.0e-04",
        ),
        ({"Effective Physical BER": "3E-10"}, "error", "damaged", "(after FEC) of 3.0e-10"),
        ({"Symbol Errors": "9000"}, "error", "damaged", "symbol error rate of 1.3e-13"),
        ({"flaps": 87}, "error", "flapping", "87 flaps"),
        ({"light": "1,-9.5,1,1"}, "error", "dim", "1.0 dB below its module's low alarm"),
        ({"light": "1,-6,1,1"}, "warning", "dim", "2.5 dB above"),
        ({"speed": "IB-HDR"}, "error", "trained_low", "200 Gb/s, where the port and its cable support 400"),
    ],
)
def test_a_bad_signal_names_both_ends_of_its_cable(tmp_path, reading, severity, symptom, says):
    (write_rail_topology(tmp_path) / "hosts/gpu3/mlxlink/mlx5_2.json").write_text(mlxlink_json(**reading))
    results = inspect(tmp_path)
    [finding] = about_cables(results)
    assert (finding.severity, finding.symptom, finding.hosts) == (severity, symptom, ("gpu3",))
    assert says in finding.message
    assert "mlx5_2, cabled to leaf2 port 3" in finding.message
    assert finding.place.id in [cable.id for cable in results.cables]
    assert results.status == ("failed" if severity == "error" else "passed")


def test_limits_are_the_users_to_set(tmp_path):
    results = inspect(write_rail_topology(tmp_path), raw_ber=1e-9)
    assert (results.status, len(about_cables(results))) == ("failed", 16)


@pytest.mark.parametrize(
    ("cables", "symptom", "says"),
    [
        ({("gpu2", 1): (1, "4xHDR")}, "trained_low", "trained at 200 Gb/s, where 400 is expected"),
        ({("gpu2", 1): None}, "down", "gpu2 rail 1 (mlx5_1) has no cable"),
        (
            {("gpu2", 1): (2, "4xNDR"), ("gpu2", 2): (1, "4xNDR")},
            "miscabled",
            "The cables of gpu2 are swapped",
        ),
    ],
)
def test_a_hosts_cable_that_is_slow_absent_or_swapped(tmp_path, cables, symptom, says):
    [finding] = about_cables(inspect(write_rail_topology(tmp_path, cables, mlxlink=False)))
    assert (finding.severity, finding.symptom) == ("error", symptom)
    assert says in finding.message
