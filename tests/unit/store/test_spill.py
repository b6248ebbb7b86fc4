from array import array

from _rdmalab.model.series import OPS, Series, added, padded
from _rdmalab.store.spill import GrowingSeries, Spill
from hypothesis import given
from hypothesis import strategies as st

CUTS = st.one_of(st.none(), st.integers(-2000, 2000))


@given(st.lists(st.integers(0, 700), max_size=5), CUTS, CUTS, st.integers(0, 3000))
def test_a_spilled_series_reads_cuts_and_joins_as_a_list_does(tmp_path_factory, lengths, start, stop, length):
    spill, plain = Spill(tmp_path_factory.getbasetemp()), []
    growing, other = GrowingSeries(spill), GrowingSeries(spill)
    for count in lengths:
        more = [(n, 7 * n) for n in range(len(plain), len(plain) + count)]
        plain += more
        growing.extend(*(array("Q", (second[column] for second in more)) for column in (0, 1)))
        other.extend(array("Q", [1] * count), array("Q", [2] * count))
    series = growing.series()
    assert (len(growing), list(series)) == (len(plain), plain)
    assert list((series + series[start:stop])[start:stop]) == (plain + plain[start:stop])[start:stop]
    assert list(padded(series, length)) == plain + [(0, 0)] * (length - len(plain))
    assert list(added([series, *[other.series()] * 40, Series()], OPS)) == [ops + 40 for ops, _ in plain]
