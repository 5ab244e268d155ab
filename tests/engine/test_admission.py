"""Load is shed before anything is enqueued."""

import asyncio

import pytest

from tests.support.rig import PLAYER, Rig
from twinstep import Rejected
from twinstep.engine.environment import INLINE_RUNS_AT_ONCE

pytestmark = pytest.mark.virtual_time


async def codes(purchases):
    answers = await asyncio.gather(*purchases, return_exceptions=True)
    return [answer.code if isinstance(answer, Rejected) else "taken" for answer in answers]


async def test_a_burst_of_100_from_one_player_is_taken():
    async with Rig() as rig:
        assert set(await codes(rig.buy(PLAYER, "pull_1") for _ in range(100))) == {"taken"}


async def test_a_player_past_the_rate_waits_and_holds_up_no_one_else():
    async with Rig() as rig:
        for _ in range(300):
            await rig.buy(PLAYER, "pull_1")
        rig.calls.clear()

        with pytest.raises(Rejected) as caught:
            await rig.buy(PLAYER, "pull_1")

        assert (caught.value.code, rig.calls) == ("rate_limited", [])
        assert (await rig.buy("p2", "pull_1")).final
        await asyncio.sleep(caught.value.retry_after_s)
        assert (await rig.buy(PLAYER, "pull_1")).final


async def test_work_past_the_cap_is_turned_away_with_nothing_enqueued():
    async with Rig() as rig:
        cap = rig.runtime.settings.max_in_flight

        answers = await codes(rig.buy(f"p{n}", "pull_1") for n in range(cap + 20))

        assert answers.count("overloaded") == 20
        assert rig.calls.count("send") == cap
        assert (await rig.buy(PLAYER, "pull_1")).final


async def test_a_burst_enqueues_only_as_fast_as_it_finishes():
    async def slow(proceed):
        await asyncio.sleep(0.5)
        await proceed()

    async with Rig() as rig:
        rig.spoil("commit", *[slow] * 100)

        burst = asyncio.create_task(codes(rig.buy(f"p{n}", "pull_1") for n in range(100)))
        await asyncio.sleep(0.4)

        assert rig.calls.count("send") == INLINE_RUNS_AT_ONCE
        assert set(await burst) == {"taken"}


async def test_a_queue_that_will_not_empty_sheds_newcomers_and_keeps_the_rest_quick():
    async def slow(proceed):
        await asyncio.sleep(0.32)
        await proceed()

    async def buy_at(at_s):
        await asyncio.sleep(at_s)
        [code] = await codes([rig.buy(f"p{at_s}", "pull_1")])
        return code, now() - began - at_s

    now = asyncio.get_running_loop().time
    async with Rig() as rig:
        rig.spoil("commit", *[slow] * 2000)
        began = now()

        # It can finish 100 a second, and is offered 200.
        answers = await asyncio.gather(*(buy_at(n / 200) for n in range(1200)))

        taken = [virtual_s for code, virtual_s in answers[800:] if code == "taken"]
        assert 190 <= len(taken) <= 210
        assert max(taken) < 0.5
        assert rig.calls.count("send") == sum(code == "taken" for code, _ in answers)
        await asyncio.sleep(1)
        assert set(await codes(rig.buy(f"q{n}", "pull_1") for n in range(100))) == {"taken"}
