"""A topology.dot against the lab's routed fabric, as real lldpd sees it while its cables are wrong."""

import contextlib

from lab import network
from lab.cables import CABLES
from lab.topology import FABRIC_HOSTS

PLAN = "\n".join(
    [
        "graph lab {",
        *(
            " -- ".join(f'"{end.owner}":"{end.link}"' for end in cable.ends)
            for cable in CABLES.values()
            if cable.is_routed
        ),
        '"leaf1":"eth0" -- "oob-mgmt-switch":"swp1"',
        '"gpu1":"eth0" -- "oob-mgmt-switch":"swp2"',
        "}",
    ]
)


@contextlib.contextmanager
def crossed_uplinks(lab):
    """A veth is a whole cable, so exchanging the names of two ends puts each cable into the other's port."""

    cables = [CABLES["leaf1:spine1"], CABLES["leaf1:spine2"]]
    changes = (
        "swp5 down",
        "swp6 down",
        "swp5 name spare",
        "swp6 name swp5",
        "spare name swp6",
        "swp5 up",
        "swp6 up",
    )
    script = [
        "set -e",
        *(f"ip -n leaf1 link set {change}" for change in changes[:2]),
        "sleep 2",  # So that the spines see their links go down, and forget their neighbours.
        *(f"ip -n leaf1 link set {change}" for change in changes[2:]),
        *network.leaf_routes(()),
        network.meet_neighbours(cables),
    ]

    def exchange():
        lab.run("guest", "\n".join(script))

    exchange()
    try:
        yield
    finally:
        exchange()


def test_a_swap_a_missing_cable_and_a_switch_that_is_off_are_one_finding_each(lab, user):
    inventory = lab.write_inventory(user.folder / "inventory.yml", FABRIC_HOSTS)
    files = {
        "rdmalab_topology": str(user.folder / "topology"),
        "rdmalab_plan": str(user.write("plan.dot", PLAN)),
    }
    with contextlib.ExitStack() as faults:
        faults.enter_context(crossed_uplinks(lab))
        for cable in ("leaf2:spine3", "leaf1:spine4", "leaf2:spine4", "leaf3:spine4"):
            faults.enter_context(lab.fault(cable, pulled=True))
        user.play("playbooks/discover.yml", "-i", inventory, **files).passes().says("Swap these two ends")

    user.play("playbooks/inspect.yml", **files).fails()
    absent, missing, swap = (
        one["message"] for one in user.results()["findings"] if one["severity"] == "error"
    )
    assert absent.startswith("The switch spine4 is absent: none of its 3 cables")
    assert missing.startswith("The cable between leaf2 port swp7 and spine3 port swp2 is missing")
    assert "Swap these two ends: leaf1 port swp5 and leaf1 port swp6." in swap
