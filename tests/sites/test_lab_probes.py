"""Preflight's second round of probes, on real Soft-RoCE."""

import pytest
from support.records import read_record

from lab.topology import FABRIC_HOSTS

pytestmark = pytest.mark.timeout(1800)


def test_a_port_that_gets_no_answer_is_tried_on_every_rail_and_is_not_called_swapped(lab, user):
    hosts = FABRIC_HOSTS[:3]
    lab.start(hosts)
    inventory = lab.write_inventory(user.folder / "hosts.yml", hosts)
    with lab.fault("gpu3:0", loss_percent=100):
        play = user.play("playbooks/preflight.yml", "-i", inventory)
        assert play.process.wait(1500) != 0
    errors = [one for one in user.results()["findings"] if one["severity"] == "error"]
    assert [(one["kind"], one["hosts"]) for one in errors] == [("no_path", ["gpu3"])], play.output
    _, again = read_record(user.results_dir / "latest").probes
    assert again.failure is None
    assert {
        flow.to.rail for flow in again.plan.flows if (flow.from_.host, flow.from_.rail) == ("gpu3", 0)
    } == {0, 1}
