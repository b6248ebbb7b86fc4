import math
from fractions import Fraction

import pytest
from _rdmalab.model.histogram import BUCKETS, MAX_BITS, bucket_of, merge, middle_ns
from hypothesis import given
from hypothesis import strategies as st
from support.records import histogram_of

values = st.integers(0, MAX_BITS).flatmap(lambda bits: st.integers(0, (1 << bits) - 1))
samples = st.lists(values, min_size=1)


@given(values)
def test_a_buckets_middle_is_within_half_a_percent(value_ns):
    assert middle_ns(bucket_of(value_ns)) == pytest.approx(value_ns, rel=0.004)


def test_buckets_rise_without_gaps_and_the_last_takes_the_rest():
    assert [bucket_of(int(middle_ns(bucket))) for bucket in range(BUCKETS)] == list(range(BUCKETS))
    assert bucket_of(1 << 63) == BUCKETS - 1


@given(samples, st.sampled_from([0, 50, 90, 99, 99.9, 99.99, 100]))
def test_a_percentile_is_the_nearest_rank_of_the_samples(values_ns, percent):
    rank = max(1, math.ceil(Fraction(str(percent)) * len(values_ns) / 100))
    found = histogram_of(values_ns).percentile_ns(percent)
    assert found == pytest.approx(sorted(values_ns)[rank - 1], rel=0.004)
    assert min(values_ns) <= found <= max(values_ns)


def test_one_slow_sample_in_a_thousand_is_past_p99_9():
    assert histogram_of([100] * 999 + [9000]).percentiles_ns([99.9, 99.99]) == [
        100,
        pytest.approx(9000, rel=0.004),
    ]


@given(st.lists(samples, min_size=1))
def test_merging_is_exact(parts):
    assert merge([None, *map(histogram_of, parts)]) == histogram_of(
        [value for part in parts for value in part]
    )


def test_nothing_merges_to_nothing():
    assert merge([None, None]) is None
