"""The inspect playbook, with no inventory."""

from support.link_samples import mlxlink_json, write_rail_topology


def test_inspect_fails_a_bad_link_and_writes_a_run(user):
    folder = write_rail_topology(user.folder / "topology")
    (folder / "hosts/gpu3/mlxlink/mlx5_2.json").write_text(mlxlink_json(raw_ber=1e-4))
    play = user.play("playbooks/inspect.yml", rdmalab_topology=str(folder)).fails()
    play.says("gpu3 port mlx5_2:1 has had a raw bit error rate (before FEC) of 1.0e-04")
    results = user.results()
    assert (results["status"], len(results["cables"])) == ("failed", 16)

    user.play(
        "playbooks/inspect.yml", rdmalab_topology=str(folder), rdmalab_link_limits="raw_ber=2e-4"
    ).passes()
    assert user.results()["criteria"]["link_limits"]["raw_ber"] == 2e-4
