import random

import pytest
from _rdmalab.model.packed import Packed


@pytest.mark.parametrize("count", [0, 1, 255, 256, 257, 1000])
@pytest.mark.parametrize("most_loose", [0, 600, 2000])
def test_it_reads_as_a_tuple_does(count, most_loose):
    draw = random.Random(count)
    values = tuple((number, draw.random()) for number in range(count))
    packed = Packed(values[: count // 3], most_loose)
    packed.extend(values[count // 3 :])

    assert (len(packed), tuple(packed), packed[3:400:7]) == (count, values, values[3:400:7])
    assert packed == values != Packed((*values, None))
    assert (count > 0 and packed[0] is not values[0]) == (count > max(255, most_loose))
    for index in draw.sample(range(-count, count), min(count, 20)):
        assert packed[index] == values[index]
    with pytest.raises(IndexError):
        packed[count]
