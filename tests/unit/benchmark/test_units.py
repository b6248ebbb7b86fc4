import contextlib

import pytest
from _rdmalab.benchmark import units
from _rdmalab.errors import RdmalabError
from _rdmalab.model.benchmark import Rate
from hypothesis import given
from hypothesis import strategies as st

PARSERS = [getattr(units, name) for name in dir(units) if name.startswith("parse_")]


@pytest.mark.parametrize(
    "text",
    [
        "64KiB",
        "64K",
        "64 kib",
        "65536",
        65536,
        65536.0,
        "64Ki",
        "0x10000",
        "65_536",
        "0.0625MiB",
        "64\u00a0KiB",
    ],
)
def test_spellings_of_a_size(text):
    assert units.parse_size(text) == 65536


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("500ms", 0.5),
        ("5", 5),
        (5, 5),
        ("1m30s", 90),
        ("1 h 30 min", 5400),
        ("10\u00b5s", 1e-5),
        ("1e-3", 0.001),
        ("2 Seconds", 2),
    ],
)
def test_spellings_of_a_duration(text, seconds):
    assert units.parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["10Gb/s", "10 Gbps", "10gbps", "10Gbit/s", "10 GBit/sec", "10000Mb/s", "1e10 b/s", "10gbit"]
)
def test_spellings_of_a_bit_rate(text):
    assert units.parse_rate(text) == Rate(10, "gbps")


@pytest.mark.parametrize(
    "text", ["50000/s", "50k/s", "50K ops/s", "0.05Mpps", "50 kops", "5e4 IOPS", "50000 msg/s"]
)
def test_spellings_of_an_operation_rate(text):
    assert units.parse_rate(text) == Rate(50000, "ops_per_s")


@pytest.mark.parametrize("text", ["10GB", "10GB/s", "10GBps", "10G", "10 GBPS", "10Gb", "10 Gbytes/s"])
def test_a_rate_that_may_be_in_bytes_gets_both_readings(text):
    with pytest.raises(RdmalabError, match="10Gb/s if you mean bits, or 80Gb/s if you mean bytes"):
        units.parse_rate(text)


@pytest.mark.parametrize(
    ("parse", "text", "reason"),
    [
        (units.parse_rate, "10", "write 10Gb/s or 10/s"),
        (units.parse_rate, "10Gib/s", "ambiguous"),
        (units.parse_rate, "10ms", "not a rate"),
        (units.parse_integer, "010", "octal"),
        (units.parse_integer, "1,000", "ambiguous"),
        (units.parse_integer, "1.5", "whole number"),
        (units.parse_integer, True, "whole number"),
        (units.parse_size, "-1", "negative"),
        (units.parse_size, "0.3K", "whole number of bytes"),
        (units.parse_size, "64 kbit", "not a size"),
        (units.parse_duration, "1:30", "not a duration"),
        (units.parse_duration, "1m30", "not a duration"),
        (units.parse_duration, "1,5s", "ambiguous"),
        (units.parse_number, "nan", "not a number"),
        (units.parse_number, "1e999999999", "not a number"),
        (units.parse_boolean, "maybe", "true or false"),
        (units.parse_percentage, "0.05", "5% or 0.05%"),
    ],
)
def test_refusals_give_their_reason(parse, text, reason):
    with pytest.raises(RdmalabError, match=reason):
        parse(text)


def test_booleans_and_percentages():
    assert [units.parse_boolean(text) for text in (True, "Yes", "on", "1", "FALSE", "no", 0)] == [
        True
    ] * 4 + [False] * 3
    assert [units.parse_percentage(text) for text in ("5%", "5 %", 5, "0.5%")] == [5, 5, 5, 0.5]


@given(st.integers(0, 2**41), st.sampled_from([1, 1024, 2**20]))
def test_a_formatted_size_reads_back(number, unit):
    assert units.parse_size(units.format_size(number * unit)) == number * unit


@given(st.floats(1e-9, 1e6))
def test_a_formatted_duration_reads_back(seconds):
    assert units.parse_duration(units.format_duration(seconds)) == pytest.approx(seconds)


@given(st.floats(1e-9, 1e12), st.sampled_from(["gbps", "ops_per_s"]))
def test_a_formatted_rate_reads_back(value, unit):
    rate = units.parse_rate(units.format_rate(Rate(value, unit)))
    assert (rate.value, rate.unit) == (pytest.approx(value), unit)


@given(st.text() | st.text("0123456789.eE-+_,xKkGgbBs/% "))
def test_any_text_gives_an_amount_that_is_not_negative_or_a_clear_error(text):
    for parse in PARSERS:
        with contextlib.suppress(RdmalabError):
            amount = parse(text)
            assert 0 <= getattr(amount, "value", amount) < float("inf")
