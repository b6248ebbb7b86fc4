from _rdmalab import codec
from _rdmalab.follower.outbox import Outbox
from _rdmalab.follower.watch import Rises, since
from _rdmalab.model.histogram import Histogram
from _rdmalab.model.sightings import Break, Sightings


def test_a_counter_that_always_rises_is_told_in_bounded_size_and_in_full():
    rises = Rises({"lost": 5})
    told = [rise for look in range(1, 1001) for _, rise in rises.take({"lost": 5 + look}, look % 100 == 0)]
    assert told[:10] == [1] * 10
    assert (len(told), sum(told)) == (20, 1000)


def test_a_latency_sample_has_only_what_is_new():
    earlier, later = Histogram((10,), (99,), 10, 10, 990), Histogram((10, 100), (99, 1), 10, 100, 1090)
    assert since(earlier, later).percentile_ns(50) == 100
    assert since(later, later) is None


def test_sightings_are_sent_until_they_are_acknowledged():
    outbox, began, ended = Outbox(), Break(1, 2.0, "why"), Break(1, 2.0, "why", 3.0)
    outbox.add(Sightings(breaks=(began,)))
    [first] = outbox.unsent()
    outbox.add(Sightings(breaks=(ended,)))
    both = outbox.unsent()
    assert Sightings.joined([codec.loads(Sightings, one.sightings) for one in both]).breaks == (ended,)
    outbox.mark_sent(first.number)
    assert outbox.unsent() == both[1:]
