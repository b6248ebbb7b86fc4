import pytest
from _rdmalab.errors import RdmalabError
from _rdmalab.model.fleet import Port
from _rdmalab.planning.partitions import choose_pkeys


def choose(ours, theirs, pkey=None):
    return choose_pkeys(Port("a", pkeys=ours), Port("b", pkeys=theirs), pkey)


@pytest.mark.parametrize(
    ("ours", "theirs", "pkey", "indexes"),
    [
        ((0xFFFF, 0x8001), (0x7FFF, 0x8001), None, (0, 0)),
        ((0x7FFF, 0x8001), (0x7FFF, 0, 0x0001), None, (1, 2)),
        ((0x8002, 0x8001), (0x8001,), None, (1, 0)),
        ((0x8002, 0x8001), (0x8001, 0x8002), None, (1, 0)),
        ((0x0001, 0x8001), (0x0001,), 0x0001, (1, 0)),
        ((), (), None, (0, 0)),
    ],
)
def test_both_ends_get_one_partition_in_which_they_can_talk(ours, theirs, pkey, indexes):
    assert choose(ours, theirs, pkey) == indexes == choose(theirs, ours, pkey)[::-1]


@pytest.mark.parametrize(
    ("ours", "theirs", "pkey", "words"),
    [
        ((0x7FFF,), (0x7FFF,), None, "limited members .* a has 0x7fff, and b has 0x7fff"),
        ((0xFFFF, 0x0001), (0xFFFF, 0x0001), 0x8001, "limited members .* or change pkey"),
        ((0x8001,), (0x8002,), None, "share no partition"),
        ((0xFFFF, 0x8001), (0xFFFF,), 0x8001, "b is not in the partition 0x8001"),
    ],
)
def test_keys_that_cannot_work_are_refused(ours, theirs, pkey, words):
    with pytest.raises(RdmalabError, match=words):
        choose(ours, theirs, pkey)
