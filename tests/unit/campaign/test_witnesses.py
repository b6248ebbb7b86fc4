"""Faults that a link's own signals or a topology showed, across runs."""

import dataclasses
import shutil

from _rdmalab.campaign.digest import digest_of
from _rdmalab.campaign.history import history
from _rdmalab.campaign.ledger import follow
from _rdmalab.campaign.sign_off import SignOffRequest, sign_off
from _rdmalab.fabric.folder import read_topology
from _rdmalab.fabric.signals.sweep import read_sweep
from _rdmalab.leader.run_folder import keep_inspection
from _rdmalab.model.link_limits import LinkLimits
from _rdmalab.model.link_readings import LinkReadings
from _rdmalab.model.link_signals import signals_of
from _rdmalab.store.results_file import read_results
from _rdmalab.verdicts.inspection import inspection_of
from simulator.counted import counted_run
from support.link_samples import mlxlink_json, write_rail_topology


def inspect(tmp_path, changes=(), mlxlink=True, **reading):
    folder = tmp_path / "topology"
    shutil.rmtree(folder, ignore_errors=True)
    write_rail_topology(folder, changes, mlxlink)
    if reading:
        (folder / "hosts/gpu3/mlxlink/mlx5_2.json").write_text(mlxlink_json(**reading))
    saved = read_sweep(folder)
    record = inspection_of(read_topology(folder), saved, LinkLimits())
    return read_results(keep_inspection(record, saved, tmp_path / "results"))


def test_dim_light_is_cleared_only_by_reading_the_light_again(tmp_path):
    (repair,) = inspect(tmp_path, light="1,-9.5,1,1").repairs
    assert (repair.part.a.device, repair.part.b.device, repair.part.serial) == ("gpu3", "leaf2", "AB1234")
    assert inspect(tmp_path, mlxlink=False).open_faults == 1
    assert inspect(tmp_path).open_faults == 0


def test_a_missing_cable_is_not_cleared_by_losing_the_whole_host(tmp_path):
    assert inspect(tmp_path, {("gpu2", 1): None}, mlxlink=False).open_faults == 1
    assert inspect(tmp_path, {("gpu2", rail): None for rail in range(4)}, mlxlink=False).open_faults == 1
    assert inspect(tmp_path, mlxlink=False).open_faults == 0


def undamaged(end):
    errors = ("damaged_packets", "symbol_errors")
    counters = {
        name: 0 if set(errors) & set(signals_of({name: 1})) else count for name, count in end.counters.items()
    }
    return dataclasses.replace(end, counters=counters)


def without_loss(record):
    def uncounted(outcome):
        measured = {host: dataclasses.replace(one, counters=()) for host, one in outcome.measurements.items()}
        return dataclasses.replace(outcome, measurements=measured)

    (ran,) = record.experiments
    ran = dataclasses.replace(ran, outcomes=tuple(map(uncounted, ran.outcomes)))
    return dataclasses.replace(record, experiments=(ran,))


def test_what_the_switches_counted_covers_their_links_and_must_be_counted_again():
    def digest(run, at, loaded=True):
        results = run.results()
        cables = tuple(dataclasses.replace(one, loaded=loaded) for one in results.cables)
        stored = {"started_at": at, "read_from": at, "over_at": at + 0.5, "run_dir": str(at)}
        return digest_of(dataclasses.replace(results, cables=cables)).stored(**stored)

    bad = counted_run("adaptive", "lossy", 1, leaves=2, gbps=400)
    # The repaired fabric is the same one, with no damaged or lost packets.
    unread = dataclasses.replace(bad, record=without_loss(bad.record), readings=LinkReadings())
    sweeps = [
        dataclasses.replace(sweep, ends=tuple(map(undamaged, sweep.ends)))
        for sweep in (bad.readings.before, bad.readings.after)
    ]
    clean = dataclasses.replace(unread, readings=LinkReadings(bad.readings.saved, *sweeps))
    runs = [digest(run, at) for at, run in enumerate((bad, unread, clean))]
    (episode,) = follow(runs[:2]).open.values()
    assert "did not read them" in episode.note
    request = SignOffRequest(0, "ada", "0.3.0", {})
    assert sign_off([digest(clean, 0, loaded=False)], [], request).status == "failed"
    signed = sign_off(runs, [], request)
    assert (signed.status, signed.coverage.switch_links_tested) == ("passed", 128)
    worst = history(runs).cables[0]
    assert {worst.name, worst.far_end} == {str(bad.bad.from_), str(bad.bad.to)}
    assert [count > 0 for count in worst.error_counts] == [True, False]
