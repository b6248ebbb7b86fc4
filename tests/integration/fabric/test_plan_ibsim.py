"""The guide's commands on a subnet in ibsim, whose console moves the cables. The tools are the real ones."""

import csv
import sys

import pytest
from support import ibsim, manual

GUIDE = "docs/guides/check-the-cabling.md"


@pytest.fixture
def net():
    return ibsim.two_tiers(4, rails=(0,), hosts_per_leaf=2, spines=3)


def plan_of(net):
    """As UFM's NDT has it, with every cable listed from its switches."""
    rows = ["#StartDevice,StartPort,EndDevice,EndPort,Speed,Label,StartRack,EndRack"]
    for name, ports in net.ports.items():
        for number, (far, far_port, _) in enumerate(ports if "mlx5" not in name else (), 1):
            device, _, card = far.partition(" ")
            label = "/".join(sorted((name, device)))
            port = far if card else f"Port {far_port}"
            rows.append(f"{name.upper()},Port {number},{device},{port},EDR,{label},R-{name},R-{device}")
    return "\n".join(rows)


def test_a_swap_a_missing_cable_and_a_switch_that_is_off_are_one_finding_each(user, clone, net):
    discover, inspect = manual.commands(GUIDE)
    manual.install(user, clone)
    user.write("plan.csv", plan_of(net))
    with ibsim.subnet(user.folder / "sim", net) as subnet:
        for line in ('Unlink "leaf0"[1]', 'Unlink "leaf0"[2]', 'Unlink "leaf1"[3]', 'Unlink "spine2"'):
            subnet.tell(line)
        subnet.tell('Link "leaf0"[1] "gpu2 mlx5_0"[1]')
        subnet.tell('Link "leaf0"[2] "gpu1 mlx5_0"[1]')
        subnet.route()
        tools = ibsim.tools_of_host(user.folder / "gpu3", "gpu3", [subnet])
        python = user.write("python", f'#!/bin/sh\nPATH={tools}:$PATH exec {sys.executable} "$@"\n')
        python.chmod(0o700)
        host = {
            "ansible_python_interpreter": str(python),
            "ansible_become": False,
            "ansible_connection": "local",
        }
        user.write("hosts.yml", {"followers": {"hosts": {"gpu3": host}}})
        found = user.type(f"{discover} -e rdmalab_plan=plan.csv").passes()
    found.says("Swap these two ends").says("columns A (#StartDevice) and B (StartPort)")

    assert "leaf0,1,gpu2,mlx5_0,100 Gb/s" in (user.folder / "topology/cabling.csv").read_text()

    user.type(inspect).fails()
    errors = [one for one in user.results()["findings"] if one["severity"] == "error"]
    absent, missing, swap = (one["message"] for one in errors)
    assert absent.startswith("The switch spine2 (rack R-spine2) is absent: none of its 2 cables")
    assert "between leaf1 port 3 and spine0 port 2 is missing or down (label leaf1/spine0; row 9" in missing
    assert "Swap these two ends: leaf0 port 1 and leaf0 port 2." in swap
    assert swap.partition(" Then ")[0] in " ".join((manual.ROOT / GUIDE).read_text().split())
    with (user.results_dir / "latest/repairs.csv").open(encoding="utf-8-sig") as file:
        [row] = [row for row in csv.DictReader(file) if row["id"] == errors[1]["id"]]
    assert (row["a_rack"], row["b_rack"], row["label"]) == ("R-leaf1", "R-spine0", "leaf1/spine0")
