"""The rules behind the cases in tests/cases/hosts are general: each holds for other hosts, rates and vendors too."""

import pytest
from support.play_case import play, unmet

CARD = {"name": "mlx5_{i}", "pci": "0000:1{i}:00.0", "board": "CX7", "link": 400, "fabric": "{i}"}
GEN5 = {"pcie": [32, 16, 32, 16], "slot": [32, 16]}
ROCE = {"ethernet": True, "address": "192.0.2.{32*i+h}/27"}
GPU = {"pci": "0000:2{i}:00.0", "pcie": [32, 16, 32, 16], "numa": 0}
PREFLIGHT = {"benchmark": "smoke"}  # These need no scan, and a scan takes longer to play.


def holds(want, usual=(), odd=None, on=(3,), hosts=4, rails=1, **top):
    """The hosts in `on` have the `odd` keys over the `usual` ones."""
    card = {**CARD, "each": list(range(rails)), **dict(usual)}
    others = [number for number in range(1, hosts + 1) if number not in on]
    cards = [card] if odd is None else [{**card, "only": others}, {**card, **odd, "only": list(on)}]
    results = play({"hosts": hosts, "cards": cards, **top})
    assert unmet(want, results) == [], "\n".join(one.message for one in results.findings)
    return results


def only_n3(*says, never=()):
    return {"passes": False, "errors": 1, "blamed": ["n3"], "says": list(says), "never": list(never)}


def counting(**counters):
    return {"counters_when_receiving": {name.replace("__", "/"): values for name, values in counters.items()}}


@pytest.mark.parametrize("top", [{}, PREFLIGHT], ids=["scan", "smoke"])
@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ({}, {"link": 200}),
        (ROCE, {"link": 100, "board": "OEM"}),
        ({}, {"link": 100, "board": "CX6", "part": 4123}),
    ],
)
def test_a_link_that_trained_low_is_one_error(usual, odd, top):
    results = holds(only_n3("trained at [12]00"), usual, odd, **top)
    assert [one.host for one in results.verdicts if one.verdict == "bad"] == ["n3"]


def test_the_few_healthy_ports_are_not_blamed_for_the_many():
    holds(
        {"passes": False, "blamed": ["n2", "n3", "n4", "n5"]}, {"link": 200}, {"link": 400}, on=(1,), hosts=5
    )


def test_a_large_fleet_that_trained_low_everywhere_is_one_error():
    want = {"passes": False, "errors": 1, "says": ["20 ports .* rdmalab_link_rate says 400"]}
    holds(want, {"link": 200}, hosts=5, rails=4, rdmalab_link_rate="400Gb/s")


def test_a_fleet_that_is_mixed_by_design_passes_and_the_criteria_say_at_what():
    rate = "{200 if h > 2 else 400}Gb/s"
    results = holds({"passes": True}, {}, {"link": 200}, on=(3, 4), rdmalab_link_rate=rate)
    assert [(one.gbps, one.ports, one.standard) for one in results.criteria.link_rates] == [
        (400, 2, "variable"),
        (200, 2, "variable"),
    ]


@pytest.mark.parametrize(
    ("odd", "says", "never"),
    [
        (
            {"pcie": [32, 8, 32, 16], "slot": [32, 8], "board": "OEM", "gbps": 215},
            "faster slot",
            "(?i)reseat",
        ),
        ({"pcie": [32, 8, 32, 16], "gbps": 215}, "Reseat the card", "faster slot"),
        ({"pcie": [16, 16, 16, 16], "board": "OEM", "gbps": 215}, "Use a card like", "(?i)reseat"),
        (
            {"bridges": [{"name": "0000:01:00.0", "speed": 16, "width": 16}], "gbps": 215},
            "bridge 0000:01:00",
            "(?i)reseat",
        ),
    ],
)
def test_pcie_is_held_to_that_of_like_cards(odd, says, never):
    holds(only_n3(says, never=[never, "(?i)both ends of the cable"]), GEN5, odd)


def test_a_pcie_link_that_costs_nothing_fails_only_if_it_is_degraded():
    usual = {**GEN5, "link": 200}
    holds({"passes": True, "never": ["PCIe"]}, usual, {"pcie": [16, 16, 32, 16], "slot": [16, 16]})
    holds(only_n3("both of its ends"), usual, {"pcie": [16, 16, 32, 16]})


def test_a_port_is_not_held_to_its_own_mtu():
    holds(only_n3("1024 on n3"), ROCE, {"mtu": 1024, "gbps": 368})
    holds({"passes": True}, ROCE, {"mtu": 1024}, rdmalab_set="mtu=1024", **PREFLIGHT)


@pytest.mark.parametrize(
    ("usual", "counter"),
    [
        ({}, "counters/port_rcv_errors"),
        ({}, "counters/local_link_integrity_errors"),
        ({}, "counters/link_error_recovery"),
        (ROCE, "ethtool/rx_crc_errors_phy"),
        (ROCE, "ethtool/rx_pcs_symbol_err_phy"),
        ({**ROCE, "vendor": 0x14E4}, "ethtool/rx_fec_uncorrectable_blocks"),
        ({**ROCE, "vendor": 0x14E4}, "hw_counters/rx_roce_errors"),
        ({**ROCE, "vendor": 0x1DD8}, "ethtool/frames_rx_bad_fcs"),
        ({**ROCE, "vendor": 0x8086}, "hw_counters/CRC errors"),
        ({**ROCE, "vendor": 0x1234}, "net/statistics/rx_crc_errors"),
        ({**ROCE, "vendor": 0x1234}, "net/carrier_down_count"),
    ],
)
def test_errors_past_the_limit_fail_a_port_of_any_vendor(usual, counter):
    holds(only_n3(), usual, {"counters_when_receiving": {counter: [0, 12]}}, hosts=3)


def test_errors_fail_a_burn_in_too_unless_they_are_within_the_limit():
    holds(only_n3("symbol"), {}, counting(counters__symbol_error=[0, 600]), benchmark="burn_in")
    holds({"passes": True}, {}, counting(counters__symbol_error=[0, 2]), benchmark="burn_in")


def test_old_errors_pass_unless_new_ones_could_not_show():
    holds({"passes": True}, {}, counting(counters__symbol_error=[9000, 9000]), **PREFLIGHT)
    holds(only_n3("stuck"), {}, counting(counters__symbol_error=[65535, 65535]), **PREFLIGHT)


def test_flaps_since_boot_count_only_beyond_those_of_the_rail():
    downs = "{40*i + (60 if (h, i) == (3, 0) else 1)}"
    holds(only_n3("60 flaps"), counting(counters__link_downed=[downs, downs]), rails=2, **PREFLIGHT)


def test_damage_that_a_switch_passes_on_is_not_the_fault_of_each_port():
    results = holds(
        {"passes": False, "errors": 1}, {**ROCE, **counting(ethtool__rx_crc_errors_phy=[0, 900])}, counting()
    )
    assert "bad" not in [one.verdict for one in results.verdicts]


@pytest.mark.parametrize(
    ("hosts", "rails", "odd"),
    [
        (3, 1, {"gbps": 4}),
        (8, 1, {"gbps": 90}),
        (5, 2, {"gbps": "{4 if i else 392}"}),
        (6, 1, {"gbps_sending": 4}),
    ],
)
def test_a_burn_in_names_the_port_that_lags(hosts, rails, odd):
    holds(only_n3(), {}, odd, hosts=hosts, rails=rails, benchmark="burn_in")


def test_a_scan_does_not_pass_half_its_cards_as_never_cabled():
    dark = {**CARD, "each": [2, 3], "state": "polling"}
    cards = [{**CARD, "each": [0, 1]}, dark]
    assert play({"hosts": 4, "cards": cards}).status != "passed"
    assert play({"hosts": 4, "cards": cards, **PREFLIGHT}).status == "passed"


def test_a_port_with_one_partner_is_not_told_from_it():
    results = holds({"passes": False, "errors": 1, "blamed": ["n1", "n3"]}, {}, {"gbps": 4}, **PREFLIGHT)
    assert "bad" not in [one.verdict for one in results.verdicts]


@pytest.mark.parametrize("benchmark", ["smoke", "burn_in", "incast"])
def test_slower_cards_and_busier_paths_do_not_lag(benchmark):
    odd = {"link": 25, "part": 4117, "board": "CX4"}
    holds(
        {"passes": True}, {}, odd, on=(3, 6), hosts=8, benchmark=benchmark, pairs={"n1-n8": 50, "n1-n5": 50}
    )


@pytest.mark.parametrize(("gbps", "passes"), [(356, True), (340, False)])
def test_the_floor_from_gpu_memory(gbps, passes):
    holds({"passes": passes}, GEN5, hosts=3, benchmark="gpu_acceptance", gpus=[{**GPU, "gbps": gbps}])


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        ({"each": [0]}, "1 of the 2 NVIDIA GPUs"),
        ({"pcie": [32, "{8 if i else 16}", 32, "{8 if i else 16}"]}, "x8"),
    ],
)
def test_a_hosts_gpus_are_held_to_those_of_the_others(odd, words):
    gpus = [{**GPU, "each": [0, 1], "only": [1, 2]}, {**GPU, "each": [0, 1], "only": [3], **odd}]
    holds(only_n3(words), GEN5, hosts=3, rails=2, benchmark="gpu_acceptance", gpus=gpus)


@pytest.mark.parametrize(
    ("fabric", "on", "words"),
    [
        ("{[2, 1, 0][i]}", (3,), "Two cables of n3 are swapped"),
        ("{(i + 1) % 3}", (3,), "cables of n3 are crossed"),
        ("{i or 1}", (3,), "n3 is in the wrong rail's switch: n3 rail 0 .* reaches only rail 1"),
        ("{[1, 0, 2][i]}", (3, 4), "Two cables of n4 are swapped"),
    ],
)
def test_cables_in_another_rails_switch(fabric, on, words):
    want = {
        "errors": len(on),
        "kinds": ["cabling"],
        "blamed": [f"n{n}" for n in on],
        "says": [words],
        "never": ["BIOS"],
    }
    holds(want, {}, {"fabric": fabric}, on=on, hosts=6, rails=3)


def test_a_port_that_reaches_no_rail_is_not_called_swapped():
    holds(only_n3("No path", never=["swapped|crossed|wrong rail"]), {}, {"fabric": "{i or 9}"}, rails=2)


def test_pods_that_are_given_virtual_functions_pass_beside_their_machines_cards():
    cards = [
        {**CARD, "each": [0, 1], "verbs": "unlisted"},
        {
            **CARD,
            "each": [0, 1],
            "name": "mlx5_{i+2}",
            "pci": "0000:1{i}:00.{h}",
            "physfn": "0000:1{i}:00.0",
            "part": 4126,
        },
    ]
    results = play({"hosts": 3, "cards": cards})
    assert (results.status, results.findings) == ("passed", ())


@pytest.mark.parametrize(("usual", "state"), [({}, "held_down"), (ROCE, "disabled")])
def test_a_virtual_function_that_is_down_is_not_sent_to_the_cable(usual, state):
    results = holds(only_n3("(?i)virtual function"), {**usual, "part": 4126}, {"state": state}, **PREFLIGHT)
    assert "vf N state" in results.findings[0].action


def test_cables_swapped_between_ethernet_subnets_among_three_hosts():
    holds(only_n3("swapped"), ROCE, {"fabric": "{1 - i}"}, hosts=3, rails=2)


def test_a_container_in_a_virtual_machine_that_lacks_a_device_file():
    odd = {"verbs": "{'unlisted' if i else 'listed'}"}
    holds(
        only_n3("/dev/infiniband", never=["(?i)is missing"]),
        {"pci": "{h}00{i}:00:00.0"},
        odd,
        rails=2,
        **PREFLIGHT,
    )


@pytest.mark.parametrize(("gbps", "passes"), [(780, True), (380, False)])
def test_a_token_link_sets_no_ceiling_with_data_direct_either(gbps, passes):
    gpu = {"pci": "0009:06:00.0", "grace": True, "pcie": [16, 1, 16, 1], "numa": 0, "gbps": 380}
    card = {**GEN5, "link": 800, "gbps": gbps, "numa": 0, "data_direct": gpu["pci"]}
    holds({"passes": passes}, card, hosts=3, benchmark="gpu_acceptance", gpus=[gpu])
