import dataclasses

from _rdmalab.blame.cautions import cautions
from _rdmalab.blame.explaining import merge
from _rdmalab.fabric.locator import Locator
from _rdmalab.findings.compose import findings_of
from _rdmalab.model.measurement import HopCount, Measurement, WorkerCount
from _rdmalab.model.plan import Trial
from _rdmalab.model.results import EntryResult, ExperimentResult, SlowHop
from _rdmalab.results.observations import Observations
from _rdmalab.results.slow_hops import slow_hops
from support.records import entry, flow, outcome


def hop(mean_us, *, min_us=None, once_us=0, sharing=1, size_bytes=65536):
    sum_ns, max_ns = 1000 * (10 * mean_us + once_us), 1000 * (mean_us + once_us)
    return HopCount("next", size_bytes, 3, sharing, 10, sum_ns, 1000 * (min_us or mean_us), max_ns)


def named(*hops, transport="verbs", iteration_us=600):
    ran = dataclasses.replace(
        outcome([flow("a", "b", 1)]),
        trial=Trial((entry(),), tuple("abcd"), transport),
        measurements={
            host: Measurement(workers=(WorkerCount("load", 0, True, hops=(one,)),))
            for host, one in zip("abcd", hops)
        },
    )
    return [one.from_ for one in slow_hops(ran, "load", 0, 1000 * iteration_us)]


def test_a_hop_at_half_the_rate_is_named():
    assert named(hop(100), hop(200), hop(105), hop(98)) == ["b"]
    assert named(hop(100), hop(200)) == ["b"]


def test_healthy_differences_name_nobody():
    assert not named(hop(100), hop(130), hop(100))
    assert not named(hop(2), hop(8), hop(2), iteration_us=24)  # A hop between racks.
    assert not named(hop(100), hop(100, once_us=50_000), hop(100))
    assert not named(hop(100), hop(300, sharing=3), hop(100))
    assert not named(hop(100), hop(200, size_bytes=131072), hop(100))
    assert not named(hop(100), hop(200), hop(100), iteration_us=10_000)  # Something else took the time.


def test_on_tcp_only_a_hop_that_is_always_slow_is_named():
    assert named(hop(100), hop(900, min_us=110), hop(900), transport="tcp") == ["c"]


def test_one_warning_names_the_hop_and_the_host_that_all_slow_hops_share():
    hops = (SlowHop("a", "b", 0, 65536, 900, 100), SlowHop("b", "c", 0, 65536, 800, 100))
    held = ExperimentResult(
        "e", {}, 0, "passed", traffic=(EntryResult("ring", "passed", {}, slow_hops=hops),)
    )
    [fault] = cautions(held, Observations(), searching=False)
    twice = merge(dataclasses.replace(fault, experiments=(index,)) for index in (0, 1))
    [warning] = findings_of(twice, Locator({}))
    assert warning.message.startswith("ring was held up by the hop a -> b on rail 0: a message of 64")
    assert "All 2 slow hops begin or end at b rail 0." in warning.message
    assert (warning.severity, warning.experiment, warning.also_in) == ("warning", 0, (1,))
