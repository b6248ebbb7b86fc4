"""One run of each kind that tests/soak/simulated/test_counter_accuracy.py scores."""

from simulator.counted import counted_run


def test_a_sprayed_cable_explains_its_leafs_slow_uplinks():
    run = counted_run("sprayed", "slow", 2, leaves=2)
    results = run.results()
    assert run.score(results) == (True, [])
    assert any("It caused this: The uplink of" in line for line in results.findings[0].evidence)
    assert results.coverage.switch_links_tested == results.coverage.switch_links_planned == 128


def test_uplinks_that_another_tenant_shared_are_no_fault():
    results = counted_run("sprayed", "tenants", 3).results()
    assert (results.status, results.experiments[0].status) == ("passed", "passed")
    assert any("another tenant had much of the rest" in one.message for one in results.findings)
