from dataclasses import dataclass, field
from typing import Any, Literal, Optional, Union

import pytest
from _rdmalab import codec
from _rdmalab.errors import RdmalabError
from _rdmalab.model.record import RunRecord
from hypothesis import given
from hypothesis import strategies as st
from support.sample_runs import varied_run


@dataclass(frozen=True)
class Inner:
    from_: str
    pair: tuple[int, float] = (0, 0.0)


@dataclass(frozen=True)
class Outer:
    kind: Literal["a", "b"]
    inner: Optional[Inner] = None
    items: tuple[Inner, ...] = ()
    by_number: dict[int, bool] = field(default_factory=dict)
    either: Union[int, str] = 0
    anything: Any = None


floats = st.floats(allow_nan=False, allow_infinity=False)
inners = st.builds(Inner, st.text(), st.tuples(st.integers(), floats))
outers = st.builds(
    Outer,
    st.sampled_from("ab"),
    st.none() | inners,
    st.lists(inners).map(tuple),
    st.dictionaries(st.integers(), st.booleans()),
    st.integers() | st.text(),
    st.dictionaries(st.text(), st.lists(st.integers())),
)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | floats | st.sampled_from(["a", "x"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["from", "pair", "7"]), inner),
    max_leaves=6,
)


@given(outers)
def test_a_value_comes_back_equal(value):
    assert codec.loads(Outer, codec.dumps(value)) == value
    assert codec.from_plain(Outer, codec.to_plain(value)) == value


def test_a_whole_record_comes_back_equal():
    record = varied_run()
    assert codec.loads(RunRecord, codec.dumps(record)) == record


def test_a_trailing_underscore_is_not_stored():
    assert codec.to_plain(Inner("x")) == {"from": "x", "pair": [0, 0.0]}


def test_unknown_keys_are_ignored_and_missing_ones_take_defaults():
    assert codec.from_plain(Outer, {"kind": "a", "newer": 1}) == Outer("a")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{", "not a valid Outer"),
        ("[]", "expected dict"),
        ("{}", "the key 'kind' is missing"),
        ('{"kind": "c"}', "kind: expected a or b"),
        ('{"kind": "a", "inner": {"from": 3}}', "inner: from: expected str, found 3"),
        ('{"kind": "a", "items": "ab"}', "items: expected list"),
        ('{"kind": "a", "inner": {"from": "x", "pair": [1]}}', "pair: "),
        ("[" * 100_000, "not a valid Outer"),
    ],
    ids=range(8),
)
def test_bad_input_is_refused_with_its_place(text, said):
    with pytest.raises(RdmalabError, match=said):
        codec.loads(Outer, text)


@given(st.sampled_from(["kind", "inner", "items", "by_number", "either"]), any_json)
def test_any_json_is_either_read_or_refused(key, plain):
    try:
        value = codec.from_plain(Outer, {"kind": "a", key: plain})
    except RdmalabError as error:
        assert key in str(error)
    else:
        assert codec.loads(Outer, codec.dumps(value)) == value


def test_a_number_that_json_lacks_is_never_written():
    with pytest.raises(ValueError, match="Out of range"):
        codec.dumps(Inner("x", (0, float("nan"))))
