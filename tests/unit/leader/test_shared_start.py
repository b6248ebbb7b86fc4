import asyncio

from _rdmalab.leader.shared_start import SharedStart


def test_no_trial_of_a_step_starts_until_each_is_ready_or_has_ended():
    async def step():
        start, woken = SharedStart([1, 2, 3]), []
        start.ready(1, 2, 0, lambda: woken.append(1))
        start.ready(2, 2, 0, lambda: woken.append(2))
        before = start.at_ns, [*woken]
        start.do_without(3)
        chosen_ns = start.at_ns
        start.do_without(1)
        await start.passed()
        return before, woken, start.at_ns == chosen_ns > 0

    assert asyncio.run(step()) == ((0, []), [1, 2], True)
