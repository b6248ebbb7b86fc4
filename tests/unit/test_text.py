import pytest
from _rdmalab.text import rate, rate_cell, rough_time, time_span
from hypothesis import given
from hypothesis import strategies as st

GBPS = {"Gb/s": 1, "Mb/s": 1e-3, "kb/s": 1e-6, "b/s": 1e-9}


@given(st.floats(1e-9, 1e5))
def test_a_rate_keeps_its_value_and_starts_with_no_zero(gbps):
    digits, unit = rate(gbps).split()
    assert float(digits.replace(",", "")) * GBPS[unit] == pytest.approx(gbps, rel=0.006)
    assert not digits.startswith("0")


def test_a_cell_names_only_a_unit_that_differs_from_its_heading():
    assert [rate_cell(gbps) for gbps in (None, 0, 0.000002048, 385)] == ["-", "0", "2.05 kb/s", "385.0"]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0, "0 s"),
        (9.4e-8, "94 ns"),
        (0.9999, "1 s"),
        (1.5, "1.5 s"),
        (130, "2 min 10 s"),
        (43200, "12 h 0 min"),
    ],
)
def test_a_time_has_a_unit_that_suits_it(seconds, text):
    assert time_span(seconds) == text


@pytest.mark.parametrize(
    ("seconds", "text"), [(31.5, "31.5 s"), (355, "6 min"), (3590, "1 h 0 min"), (9350, "2 h 36 min")]
)
def test_an_estimate_of_minutes_has_no_seconds(seconds, text):
    assert rough_time(seconds) == text
