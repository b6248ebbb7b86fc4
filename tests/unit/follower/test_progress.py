import random

import pytest
from _rdmalab.follower.progress import ProgressReader
from _rdmalab.store.seconds import JoinedSeconds
from support.counting_workers import count_second, counting_worker


def test_every_second_arrives_once_though_replies_are_lost_and_heartbeats_stay_small():
    draw, joined, sizes = random.Random(1), JoinedSeconds(), []
    with counting_worker(3) as worker:
        reader = ProgressReader([worker])
        for second in range(3000):
            count_second(worker, second)
            news = reader.news(second)
            sizes.append(news.progress.ByteSize())
            assert list(news.progress.totals.bytes) == [64 * second * (second + 1) // 2] * 3
            if news.progress.seconds:
                joined.add(news.progress.seconds)
            if draw.random() < 0.8:
                news.mark_sent()
        joined.add(reader.rest())
    expected = [(second, 64 * second) for second in range(3000)]
    assert [list(count.seconds) for count in joined.measurement(None, ()).flows] == [expected] * 3
    assert max(sizes[2000:]) < 1.5 * max(sizes[:1000])


def test_the_first_second_is_sent_at_once_and_a_backlog_in_bounded_pieces():
    with counting_worker(100) as worker:
        reader, joined = ProgressReader([worker]), JoinedSeconds()
        assert not reader.news(0).progress.seconds
        count_second(worker, 1)
        assert reader.news(1).progress.seconds
        for _ in range(1999):
            count_second(worker, 1)
        lengths = []
        for _ in range(4):
            news = reader.news(2000)
            joined.add(news.progress.seconds)
            news.mark_sent()
            lengths.append(len(joined.measurement(None, ()).flows[0].seconds))
    assert lengths == [655, 1310, 1965, 2000]


def test_heartbeats_go_on_while_the_trial_finishes_but_the_engine_forgets_nothing():
    with counting_worker(100) as worker:
        reader = ProgressReader([worker])
        for _ in range(10):
            count_second(worker, 1)
        in_flight = reader.news(10)
        assert not reader.hold()
        in_flight.mark_sent()
        assert reader.news(11).progress.seconds == in_flight.progress.seconds != b""


@pytest.mark.parametrize("heartbeat_interval_s", [0.2, 1, 4])
def test_the_live_rate_drops_a_dead_worker_and_never_a_living_one(heartbeat_interval_s):
    """One worker exits after two seconds, so its series stops at its last good second."""
    with counting_worker(1) as dying, counting_worker(1) as living:
        reader, rates = ProgressReader([dying, living]), []
        for heartbeat in range(round(20 / heartbeat_interval_s)):
            now_s = 1 + heartbeat * heartbeat_interval_s
            for worker, end in ((dying, min(int(now_s), 2)), (living, int(now_s))):
                while worker.status.whole_seconds < end:
                    count_second(worker, 1)
            news = reader.news(now_s)
            news.mark_sent()
            assert sum(news.progress.totals.bytes_per_s) == news.progress.bytes_per_s
            rates.append(news.progress.bytes_per_s)
    assert rates == sorted(rates, reverse=True)
    assert (rates[0], rates[-1]) == (128, 64)
