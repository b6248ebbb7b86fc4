import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.fabric.signals.limits import read_link_limits
from _rdmalab.fabric.signals.margins import describe_margin, judge_light, judge_rises, judge_totals
from _rdmalab.model.link_limits import LinkLimits
from _rdmalab.model.link_signals import LinkTally, signals_of
from hypothesis import given, settings
from hypothesis import strategies as st

LIMITS, DAY_S = LinkLimits(), 86400
ORDER = ["good", "thin", "past"]


def state(judge, seconds=60, limits=LIMITS, **counts):
    [margin] = judge({"end": LinkTally(counts, seconds, 400)}, limits)["end"]
    return margin.state


@pytest.mark.parametrize(
    ("counts", "want"),
    [
        ({"symbol_errors": 0}, "good"),
        ({"symbol_errors": 1}, "thin"),
        ({"symbol_errors": 3600}, "past"),
        ({"damaged_packets": 30}, "past"),
        ({"raw_errors": 24 * 10**4}, "good"),
        ({"raw_errors": 5 * 24 * 10**6}, "thin"),
        ({"raw_errors": 24 * 10**8}, "past"),
        ({"effective_errors": 2}, "good"),
        ({"effective_errors": 100}, "past"),
        ({"near_misses": 1}, "good"),
        ({"near_misses": 50}, "past"),
        ({"flaps": 1}, "past"),
        ({"retrains": 1}, "thin"),
        ({"overruns": 1}, "past"),
        ({"integrity_errors": 1}, "past"),
    ],
)
def test_a_minute_at_400g(counts, want):
    assert state(judge_rises, **counts) == want


def test_totals_are_judged_as_rates():
    assert state(judge_totals, 81 * 3600, near_misses=4) == "good"
    assert state(judge_totals, 300 * DAY_S, symbol_errors=3600) == "good"
    assert state(judge_totals, DAY_S, symbol_errors=3600) == "past"
    assert state(judge_totals, 600, flaps=2) == "good"
    assert state(judge_totals, 2 * DAY_S, flaps=87) == "past"
    assert state(judge_totals, None, flaps=87) == "thin"


def test_flaps_that_every_link_has_are_no_links_fault():
    totals = {n: LinkTally({"flaps": 30 if n else 9}, DAY_S) for n in range(2)} | {
        2: LinkTally({"flaps": 9}, DAY_S)
    }
    assert [own[0].state for own in judge_totals(totals, LIMITS).values()] == ["good", "past", "good"]


def test_a_raw_rate_far_above_the_fleets_is_thin_within_the_limit():
    rises = {n: LinkTally({"bits": 10**12, "raw_errors": 500_000 if n == 2 else 100}) for n in range(4)}
    margins = judge_rises(rises, LIMITS)
    assert [own[0].state for own in margins.values()] == ["good", "good", "thin", "good"]
    assert "(before FEC) of 5.0e-07, where the limit is 1e-05. A typical link has 1e-10" in describe_margin(
        margins[2][0]
    )


@settings(derandomize=True, max_examples=60)
@given(st.integers(0, 10**6), st.integers(0, 10**6), st.floats(1, 1e6))
def test_more_errors_or_less_time_never_look_better(count, more, seconds):
    base = ORDER.index(state(judge_rises, seconds, symbol_errors=count))
    assert ORDER.index(state(judge_rises, seconds, symbol_errors=count + more)) >= base
    assert ORDER.index(state(judge_rises, seconds / 2, symbol_errors=count)) >= base


def test_light():
    assert [judge_light(dbm, -10, LIMITS).state for dbm in (-1, -7.5, -8.5, -40)] == [*ORDER, "past"]


def test_counters_of_the_same_thing_are_not_added():
    counters = {"rx_crc_errors": 5, "rx_crc_errors_phy": 7, "port_xmit_data": 10, "other": 1}
    assert signals_of(counters) == {"damaged_packets": 7, "sent_bytes": 40}


@pytest.mark.parametrize(
    "limits", [{"raw_ber": "1e-7"}, {"raw_ber": 1e-7}, "raw_ber=1E-7", " raw_ber = 1e-7,"]
)
def test_limits_are_overridden(limits):
    assert read_link_limits(limits) == LinkLimits(raw_ber=1e-7)
    assert state(judge_rises, limits=read_link_limits(limits), raw_errors=24 * 10**6) == "past"


@pytest.mark.parametrize(
    ("limits", "says"),
    [
        ({"ber": 1}, "no limit 'ber'"),
        ("raw_ber=1e7", "a rate such as"),
        ("raw_ber", "must be a number"),
        ({"flaps_per_day": "nan"}, "more than 0"),
        ([1], "give a mapping"),
    ],
)
def test_bad_limits_are_refused(limits, says):
    with pytest.raises(RdmalabError, match=says):
        read_link_limits(limits)
