"""Properties of the choice of rails, on fleets with random damage."""

import random

import pytest
from _rdmalab.model.fleet import FoundPort, HostDescription, Port
from _rdmalab.preflight.rails import choose_rails


def damaged_fleet(seed):
    """Hosts with like cards, each of which has its true rail as its LID, and a dual-port storage card."""
    draw = random.Random(seed)
    ethernet, cards = draw.random() < 0.5, draw.choice([2, 4, 8])
    subnets = draw.sample(range(cards), cards)
    hosts = []
    for number in range(draw.randint(3, 9)):
        ports = []
        hit = draw.sample(range(cards), draw.randint(0, cards // 2)) if number else []
        for card in range(cards):
            damage = draw.choice(["missing", "down", "replaced", "closed"]) if card in hit else None
            up = damage in (None, "replaced")
            port = Port(
                f"mlx5_{len(ports)}",
                problem=None if up else "is down",
                link_layer="ethernet" if ethernet or damage == "closed" else "infiniband",
                link_gbps=400 if up else None,
                lid=subnets[card] if ethernet else card,
                board="OEM" if damage == "replaced" else "CX7",
                pci_address=f"0000:1{card}:00.0",
                subnet=f"10.{subnets[card]}.0.0/16" if ethernet and up else None,
            )
            if damage != "missing":
                ports.append(FoundPort(port, opens=damage != "closed", cabled=up))
        for function in (0, 1):
            port = Port(
                f"storage{function}",
                link_gbps=100,
                board="dual",
                pci_address=f"0000:05:00.{function}",
                subnet=f"172.16.{function}.0/24",
            )
            ports.append(FoundPort(port, cabled=True))
        hosts.append(HostDescription(f"h{number}", found=tuple(ports)))
    return cards, hosts


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in (0, 100, 200)], ids=str)
def test_damage_moves_no_working_port_and_every_port_is_accounted_for(seeds):
    for seed in seeds:
        cards, described = damaged_fleet(seed)
        hosts = choose_rails(described)
        for description, host in zip(described, hosts):
            assert len(host.ports) == cards, seed
            assert all(port.problem or port.lid == rail for rail, port in enumerate(host.ports)), seed
            assert [port.device for port in host.left_out] == ["storage0", "storage1"], seed
            assert sum(not port.missing for port in host.ports) + 2 == len(description.found), seed
        assert choose_rails(described[::-1])[::-1] == hosts, seed
