"""Nothing is lost for lack of room, and nothing in the inbox is claimed twice."""

import pytest

from tests.economy.shops import Shop, code, draw, tier
from tests.support.rig import PLAYER, REMOTE, grant, use
from twinstep import Refused, Rejected
from twinstep.core.limits import MAX_AMOUNT

pytestmark = pytest.mark.virtual_time


def gift(*rewards, **more):
    return {"action": "inbox.send", "rewards": [*rewards], **more}


async def test_a_paid_draw_into_a_full_stack_overflows_to_the_inbox(fuse):
    async with Shop(fuse=fuse) as shop:
        await shop.amend(lotteries={"standard": {"tiers": [tier("elixir")]}})
        await shop.fund(9000)
        for _ in range(3):
            assert code(await shop.buy(PLAYER, "pull_10")) == "completed"
        assert shop.held("elixir") == 20
        assert list(shop.inbox().values()) == [[{"item": "elixir", "count": 10}]]


async def test_a_claim_takes_what_fits_and_leaves_the_rest():
    async with Shop() as shop:
        granted = await shop.run(PLAYER, acquire=[grant("elixir", 22), grant("elixir", 3)])
        entry = granted.steps[0].result["inbox"]
        assert code(await shop.claim(entry)) == "no_room"
        await shop.run(PLAYER, consume=[use("elixir", 2)])
        assert code(await shop.claim(entry)) == "completed"
        assert shop.inbox() == {entry: [{"item": "elixir", "count": 3}]}
        await shop.run(PLAYER, consume=[use("elixir", 20)])
        assert code(await shop.claim(entry)) == "completed"
        assert (shop.held("elixir"), shop.inbox()) == (3, {})


async def test_raced_claims_deliver_once(fuse):
    async with Shop(fuse=fuse) as shop:
        await shop.run(PLAYER, acquire=[gift({"item": "potion"}, {"currency": "gem", "amount": 5})])
        [entry] = shop.inbox()
        assert code(await shop.claim(entry, "another player")) == "not_in_inbox"
        raced = await shop.race(
            6, lambda orders, key, **how: orders.claim(PLAYER, key, entry, **how)
        )
        assert sorted(map(code, raced)) == ["completed"] + ["not_in_inbox"] * 5
        assert (shop.held("potion"), shop.gems()) == (1, 5)


@pytest.mark.parametrize("entry", ["0", "../wallet#gem", "😀" * 255])
async def test_a_made_up_entry_is_refused(entry):
    async with Shop() as shop:
        assert code(await shop.claim(entry)) == "not_in_inbox"


async def test_a_gift_can_be_claimed_until_it_expires():
    present = gift({"item": "potion"}, expires_at="2030-04-01 15:00")
    async with Shop() as shop:
        await shop.run(PLAYER, acquire=[present, present])
        first, second = shop.inbox()
        shop.go_to("2030-04-01T14:59:59+09:00")
        assert code(await shop.claim(first)) == "completed"
        shop.go_to("2030-04-01T15:00:00+09:00")
        assert code(await shop.claim(second)) == "gift_expired"
        with pytest.raises(Rejected, match="already passed"):
            await shop.run(PLAYER, acquire=[present])
        assert shop.held("potion") == 1


async def test_duplicates_convert_down_the_chain():
    async with Shop() as shop:
        await shop.run(PLAYER, acquire=[grant("shard", 9990)])
        granted = await shop.run(PLAYER, acquire=[grant("moon_oracle", 3)])
        assert (shop.held("moon_oracle"), shop.held("shard")) == (1, 9999)
        assert shop.wallet("coin").free == (100 - 9) * 10
        assert granted.steps[0].result == {
            "item": "moon_oracle",
            "converted": 2,
            "into": {
                "item": "shard",
                "count": 100,
                "converted": 91,
                "into": {"currency": "coin", "amount": 910},
            },
        }


async def test_a_conversion_too_large_to_count_leaves_the_rest_in_the_inbox():
    async with Shop() as shop:
        await shop.run(PLAYER, acquire=[grant("shard", MAX_AMOUNT)])
        [[waiting]] = shop.inbox().values()
        assert shop.held("shard") + shop.wallet("coin").free // 10 + waiting["count"] == MAX_AMOUNT


async def test_a_refund_of_items_is_exact_even_if_the_stack_has_refilled():
    async with Shop() as shop:
        await shop.run(PLAYER, acquire=[grant("elixir", 20)])
        shop.guild.answers = [OSError()] * 3 + [Refused("guild_full")]
        await shop.run(PLAYER, consume=[use("elixir", 5), REMOTE])
        await shop.run(PLAYER, acquire=[grant("elixir", 5)])
        await shop.settle()
        assert shop.held("elixir") == 25


@pytest.mark.parametrize("letter", ["x", "😀"])
async def test_the_largest_draw_that_is_accepted_can_be_recorded_and_delivered(letter):
    names = [f"{n:04}{letter * 60}" for n in range(3000)]
    items = {name: {"max": 1} for name in names}
    prizes = [{"item": name, "count": 10**9, "featured": True} for name in names]
    tiers = [{"name": letter * 64, "featured": {"rate": "100%"}, "prizes": prizes}]
    async with Shop() as shop:
        await shop.amend(items=items, lotteries={"wide": {"tiers": tiers}})
        for pulls in range(1000, 0, -10):
            try:
                drawn = await shop.run(PLAYER, acquire=[draw("wide", pulls)])
                break
            except Rejected:
                continue
        assert (code(drawn), len(drawn.prizes)) == ("completed", pulls)
        assert 100 <= pulls < 1000
